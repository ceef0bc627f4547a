"""How often `feature_drift` alerts when nothing changed, and how soon when something did.

python -m benchmarks.drift_alarms [YEARS TRIALS]
python -m benchmarks.drift_alarms breaks [YEARS]
"""

import sys
from collections import Counter

import numpy as np
import polars as pl
from scipy.special import ndtr

from mlgate.checks.monitoring import FeatureDrift
from mlgate.stats.pooling import POOLS
from mlgate.stats.shift import effective_counts
from mlgate.workflows.monitoring.backtest import backtest
from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.profile import profile

POLICY = {"time": "at", "monitor": [{"check": "feature_drift"}]}
LEVELS = pl.Series(list("abcde"))
SHARES = [0.4, 0.3, 0.2, 0.09, 0.01]
MONDAY = np.datetime64("2026-01-05", "us")
YEAR = 365


def traffic(rng, days, rows_per_day, *, shift=0.0, weekend=0.0):
    """15 normal and 5 categorical columns. At weekends, five of the normal ones are higher by `weekend`."""
    rows = days * rows_per_day
    day = np.arange(rows) / rows_per_day
    numbers = rng.standard_normal((15, rows))
    numbers[0] += shift
    numbers[10:] += weekend * (day % 7 >= 5)
    columns = {f"x{index}": values for index, values in enumerate(numbers)}
    for index in range(5):
        columns[f"c{index}"] = LEVELS.gather(rng.choice(5, rows, p=SHARES))
    return pl.DataFrame(columns | {"at": MONDAY + day * np.timedelta64(86_400_000_000, "us")})


def true_shares(binning, weekend):
    """The chance of each bin on each day of the year after the reference, to draw counts without drawing rows."""
    if binning.levels:
        kept = [SHARES[LEVELS.index_of(level)] for level in binning.levels]
        return np.tile([*kept, max(1 - sum(kept), 0), 0], (YEAR, 1))
    means = weekend * (int(binning.column[1:]) >= 10) * ((10 + np.arange(YEAR)) % 7 >= 5)
    return np.diff(ndtr(np.array([-np.inf, *binning.points, np.inf, np.inf, np.inf]) - means[:, None]))


def has_an_alert(distribution, daily, columns):
    """Tests every pool of every window at once. It never forgets after a recovery, so it can only overcount."""
    check, ends = FeatureDrift(), np.arange(1, YEAR + 1)
    level = check.false_alarms / check.per_windows / columns / len(POOLS)
    totals = np.cumsum([np.zeros_like(daily[0]), *daily], axis=0)
    pooled = np.concatenate([totals[ends] - totals[np.maximum(ends - size, 0)] for size in POOLS])
    shift = distribution.shift_test(np.concatenate([np.minimum(ends, size) for size in POOLS])).compare(pooled)
    return ((shift.p_value < level) & (shift.excess >= check.min_shift)).any()


def year_has_an_alert(rng, rows_per_day, weekend):
    columns = profile(traffic(rng, 10, 500, weekend=weekend), POLICY).columns
    return any(
        has_an_alert(each, rng.multinomial(rows_per_day, true_shares(each.binning, weekend)), len(columns))
        for (each,) in columns.values()
    )


WEIGHTS = {
    "uneven weights": lambda rng, x: rng.lognormal(0, 1, x.shape),
    "weights that grow with the column": lambda rng, x: np.exp(x),
    "one row in twenty 30 times as heavy": lambda rng, x: np.where(x + rng.standard_normal(x.shape) > 2.3, 30.0, 1.0),
}


def weighted_year_has_an_alert(rng, weigh):
    """One column, which has the whole budget."""
    before, year = rng.standard_normal(5_000), rng.standard_normal((YEAR, 500))
    reference = profile(pl.DataFrame({"x": before, "w": weigh(rng, before)}), POLICY | {"weight": "w"})
    (distribution,) = reference.columns["x"]
    places, size = np.searchsorted(distribution.binning.points, year), len(distribution.counts)
    daily = [
        effective_counts("ranges", np.bincount(place, weights, size), np.bincount(place, weights**2, size))
        for place, weights in zip(places, weigh(rng, year), strict=True)
    ]
    return has_an_alert(distribution, daily, columns=1)


def episode(rng, reference, quiet, shift, windows):
    """Through `monitor`: whether the shifted column alone is named in time, and whether that then resolves in two."""
    history = list(quiet)

    def alerts(shift):
        history.append(monitor(traffic(rng, 1, 500, shift=shift), POLICY, reference, history=history))
        return {finding.subject for finding in history[-1].findings if finding.is_problem}

    during = [alerts(shift) for _ in range(windows)]
    return {"x0"} in during, ("x0" in during[-1]) and any("x0" not in alerts(0) for _ in range(2)), "x0" in during[-1]


def false_alarms(years):
    rng = np.random.default_rng(0)
    for name, rows, weekend in [
        ("windows of 500", 500, 0),
        ("windows of 50", 50, 0),
        ("weekends 0.5 sd higher", 500, 0.5),
        ("weekends 0.15 sd higher", 500, 0.15),
    ]:
        alerted = sum(year_has_an_alert(rng, rows, weekend) for _ in range(years))
        print(f"{name}: an alert in {alerted} of {years} quiet years", flush=True)
    for name, weigh in WEIGHTS.items():
        alerted = sum(weighted_year_has_an_alert(rng, weigh) for _ in range(years))
        print(f"{name}: an alert in {alerted} of {years} quiet years", flush=True)


def detection(trials):
    rng = np.random.default_rng(1)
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
        print(f"resolved within 2 in {resolved} of {open_at_end}", flush=True)


def untidy(rng, first, days):
    """Independent rows that have, by nature, a little of all that looks like a break. Weekends are higher."""
    day = np.sort(rng.uniform(first, first + days, rng.poisson(200 * days)))
    rows = len(day)
    return pl.DataFrame(
        {
            "at": MONDAY + day * np.timedelta64(86_400_000_000, "us"),
            "gappy": np.where(rng.random(rows) < 0.02, np.nan, rng.normal(0.5 * (day % 7 >= 5))),
            "sparse": rng.pareto(1, rows) * (rng.random(rows) < 0.05),
            "level": rng.zipf(1.7, rows).astype(str).astype(object) + "th",
        }
    )


def false_breaks(years):
    """Through `backtest`, so with all that is learned from window to window."""
    rng, alerted = np.random.default_rng(2), Counter()
    policy = {"time": "at", "monitor": [{"check": "feature_drift"}, {"check": "volume"}]}
    for _ in range(years):
        alerted.update({alert.check for alert in backtest(untidy(rng, 21, YEAR), policy, untidy(rng, 0, 21)).alerts})
    for check in ("feature_drift", "volume"):
        print(f"untidy columns: an alert from {check} in {alerted[check]} of {years} quiet years")


if __name__ == "__main__":
    if sys.argv[1:2] == ["breaks"]:
        false_breaks(*map(int, sys.argv[2:] or [20]))
    else:
        years, trials = map(int, sys.argv[1:] or (200, 200))
        detection(trials)
        false_alarms(years)
