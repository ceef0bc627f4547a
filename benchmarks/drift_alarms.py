"""How often `feature_drift` alerts when nothing changed, and how soon when something did.

python -m benchmarks.drift_alarms [YEARS] [TRIALS]
"""

import sys

import narwhals as nw
import numpy as np
import polars as pl

from mlgate.checks.monitoring import FeatureDrift
from mlgate.profiles.binning import count_by
from mlgate.stats.pooling import POOLS
from mlgate.tables.sources import open_table
from mlgate.workflows.monitor import monitor
from mlgate.workflows.profile import profile

POLICY = {"time": "at", "monitor": [{"check": "feature_drift"}]}
LEVELS = pl.Series(list("abcde"))
MONDAY = np.datetime64("2026-01-05", "us")
YEAR = 365


def traffic(rng, days, rows_per_day, *, first_day=0, shift=0.0, weekend=0.0):
    """15 normal and 5 categorical columns. At weekends, five of the normal ones are higher by `weekend`."""
    rows = days * rows_per_day
    day = first_day + np.arange(rows) / rows_per_day
    numbers = rng.standard_normal((15, rows))
    numbers[0] += shift
    numbers[10:] += weekend * (day % 7 >= 5)
    columns = {f"x{index}": values for index, values in enumerate(numbers)}
    for index in range(5):
        columns[f"c{index}"] = LEVELS.gather(rng.choice(5, rows, p=[0.4, 0.3, 0.2, 0.09, 0.01]))
    return pl.DataFrame(columns | {"at": MONDAY + day * np.timedelta64(86_400_000_000, "us")})


def year_has_an_alert(rng, rows_per_day, weekend):
    """Tests every pool of every window at once. It never forgets after a recovery, so it can only overcount."""
    reference = profile(traffic(rng, 10, 500, weekend=weekend), POLICY)
    distributions = [each for (each,) in reference.columns.values()]
    year = open_table(traffic(rng, YEAR, rows_per_day, first_day=10, weekend=weekend))
    by_day = count_by(year, [each.binning for each in distributions], nw.col("at").dt.date())
    check = FeatureDrift()
    level = check.false_alarms / check.per_windows / len(distributions) / len(POOLS)
    ends = np.arange(1, YEAR + 1)
    days = np.concatenate([np.minimum(ends, size) for size in POOLS])
    for index, distribution in enumerate(distributions):
        daily = [by_day[day][index] for day in sorted(by_day)]
        totals = np.cumsum([np.zeros_like(daily[0]), *daily], axis=0)
        pooled = np.concatenate([totals[ends] - totals[np.maximum(ends - size, 0)] for size in POOLS])
        shift = distribution.yardstick(days).compare(pooled)
        if ((shift.p_value < level) & (shift.excess >= check.min_shift)).any():
            return True
    return False


def episode(rng, reference, quiet, shift, windows):
    """Through `monitor`: whether the shifted column alone is named in time, and whether that then resolves in two."""
    history = list(quiet)

    def alerts(shift):
        history.append(monitor(traffic(rng, 1, 500, shift=shift), POLICY, reference, history=history))
        return {finding.subject for finding in history[-1].findings if finding.is_problem}

    during = [alerts(shift) for _ in range(windows)]
    return {"x0"} in during, ("x0" in during[-1]) and any("x0" not in alerts(0) for _ in range(2)), "x0" in during[-1]


def main(years=200, trials=200):
    rng = np.random.default_rng(0)
    for name, rows, weekend in [
        ("windows of 500", 500, 0),
        ("windows of 50", 50, 0),
        ("weekends 0.5 sd higher", 500, 0.5),
        ("weekends 0.15 sd higher", 500, 0.15),
    ]:
        alerted = sum(year_has_an_alert(rng, rows, weekend) for _ in range(years))
        print(f"{name}: an alert in {alerted} of {years} quiet years", flush=True)

    cases = {(0.5, 1): [], (0.3, 2): [], (0.2, 4): []}
    for _ in range(trials):
        reference, quiet = profile(traffic(rng, 10, 500), POLICY), []
        for _ in range(3):
            quiet.append(monitor(traffic(rng, 1, 500), POLICY, reference, history=quiet))
        for (shift, windows), outcomes in cases.items():
            outcomes.append(episode(rng, reference, quiet, shift, windows))
    for (shift, windows), outcomes in cases.items():
        caught, resolved, open_at_end = np.sum(outcomes, axis=0)
        print(f"{shift} sd: named within {windows} in {caught} of {trials};", end=" ")
        print(f"resolved within 2 in {resolved} of {open_at_end}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
