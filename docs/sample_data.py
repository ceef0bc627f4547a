"""Write the made-up customers of the tutorial and the guides into the current folder."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(3)
times = pd.date_range("2026-01-05", "2026-04-13", freq="4min", inclusive="left")
count = len(times)
rows = pd.DataFrame(
    {
        "customer_id": [f"C{number:05}" for number in range(count)],
        "as_of": times,
        "region": rng.choice(["north", "south", "east", "west"], count),
        "contract": rng.choice(["monthly", "yearly"], count, p=[0.6, 0.4]),
        "tenure": rng.integers(1, 73, count),
        "charges": rng.uniform(20, 120, count).round(2),
        "calls": rng.poisson(1.6, count),
    }
)
log_odds = -3.2 + 1.1 * (rows.contract == "monthly") - 0.04 * rows.tenure + 0.025 * rows.charges + 0.5 * rows.calls
rows["churned"] = (rng.random(count) < 1 / (1 + np.exp(-log_odds))).astype(int)

# The table as it grows. In its tenth week, a bad join shuffles the labels of all earlier rows.
rows[rows.as_of < "2026-03-02"].to_csv("customers.csv", index=False)
rows[rows.as_of < "2026-03-09"].to_csv("customers_week_9.csv", index=False)
spoilt = rows.assign(churned=rows.churned.mask(rows.as_of < "2026-03-09", rng.permutation(rows.churned)))
spoilt[spoilt.as_of < "2026-03-16"].to_csv("customers_week_10.csv", index=False)

# What production sees. For two days the charges come in cents, and on the last two Sundays many contracts are blank.
live = rows[rows.as_of.between("2026-03-02", "2026-03-29 23:59")].copy()
live.loc[live.as_of.between("2026-03-03", "2026-03-04 23:59"), "charges"] *= 100
live.loc[(live.as_of > "2026-03-20") & (live.as_of.dt.dayofweek == 6) & (live.index % 3 == 0), "contract"] = None
live.drop(columns="churned").to_csv("live.csv", index=False)
live[["customer_id", "churned"]].to_csv("labels.csv", index=False)
