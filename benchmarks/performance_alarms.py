"""How often `performance` alerts on independent rows when nothing changed, and how soon when the model got worse.

python -m benchmarks.performance_alarms [YEARS TRIALS] [SET_UP...]
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

from mlgate.workflows.monitoring.monitor import replay
from mlgate.workflows.profile import profile
from tests.checks.monitoring import known_concepts as known

# The task, its metric, the rows of a day, and a change of concept that a single day shows only at times.
SET_UPS = {
    "roc_auc": ("two classes", "roc_auc", 500, dict(effects={"x0": 0.7})),
    "f1": ("two classes", "f1", 100, dict(effects={"x0": 0.2})),
    "brier": ("rare", "brier", 1_000, dict(lift=1.3)),
    "rmse": ("regression", "rmse", 100, dict(lift=1.2)),
}
REFERENCE_DAYS, QUIET_DAYS = 28, 6
START = np.datetime64("2026-01-05", "us")


def days(name, first, count, seed, **change):
    task, _, per_day, _ = SET_UPS[name]
    elapsed = first + np.arange(count * per_day) / per_day
    rows = known.rows(len(elapsed), seed, task, **change)
    return rows.with_columns(at=START + elapsed * np.timedelta64(86_400_000_000, "us"))


def statuses(name, rows, seed, **options):
    """Against a new reference each time, since its luck is shared by all windows."""
    task, metric, *_ = SET_UPS[name]
    policy = known.policy({"check": "performance", "metric": metric, **options}, task=task, time="at", features=["x0"])
    reference = profile(days(name, -REFERENCE_DAYS, REFERENCE_DAYS, [*seed, 0]), policy)
    return (report.findings[0].status for report in replay(rows, policy, reference))


def false_alarms(name, years):
    """With `max_drop: 0`, so that nothing but the budget keeps alerts away."""
    found = [Counter(statuses(name, days(name, 0, 365, [0, year, 1]), [0, year], max_drop=0)) for year in range(years)]
    alerts = sum(bool(each["fail"] or each["error"]) for each in found)
    print(f"{name}: any alert in {alerts} of {years} quiet years", flush=True)


def delays(name, trials):
    found = []
    for trial in range(trials):
        worse = days(name, QUIET_DAYS, 8, [1, trial, 2], **SET_UPS[name][3])
        heard = statuses(name, pl.concat([days(name, 0, QUIET_DAYS, [1, trial, 1]), worse]), [1, trial])
        found.append(next((day for day, status in enumerate(heard, 1 - QUIET_DAYS) if status == "fail"), np.inf))
    within = ", ".join(f"{sum(0 < day <= most for day in found)} within {most}" for most in (1, 2, 4, 8))
    print(f"{name}: of {trials} losses, found {within} days", flush=True)


def main(years="40", trials="100", *names):
    for name in names or SET_UPS:
        false_alarms(name, int(years))
        delays(name, int(trials))


if __name__ == "__main__":
    main(*sys.argv[1:])
