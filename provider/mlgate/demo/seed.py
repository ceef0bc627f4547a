"""`python -m mlgate.demo.seed` writes the files that the example DAGs read, where they are missing.

`--predictions` adds a drifted yesterday as the champion scores it, with the labels that have come so far.
"""

from __future__ import annotations

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mlgate.demo.customers import dated, last_quarter, make_customers


def write_customers(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, count, seed in (("customers.csv", 12_000, 1), ("test.csv", 8_000, 3)):
        if not (folder / name).exists():
            last_quarter(make_customers(count, seed)).to_csv(folder / name, index=False)


def write_drifted_predictions(folder: Path) -> None:
    from mlgate.demo.candidates import serve

    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    rows = serve(dated(make_customers(3_000, seed=6, price_war=True), yesterday), threshold=0.2)
    rows.drop(columns="churned").to_csv(folder / "predictions.csv", index=False)
    rows[["customer_id", "churned"]][:2_700].to_csv(folder / "labels.csv", index=False)


if __name__ == "__main__":
    write_customers(Path(os.environ["CHURN_DATA"]))
    if "--predictions" in sys.argv:
        write_drifted_predictions(Path(os.environ["CHURN_DATA"]))
