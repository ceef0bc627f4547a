"""How often a check with `each` is wrong, when it has many values.

python -m benchmarks.each_decisions [GATES FORTNIGHTS]
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

import mlgate
from mlgate import Scored

VALUES, ROWS = 50, 200
MONDAY = np.datetime64("2026-01-05", "us")


def shops(rng, new_noise=1.0):
    """`new` and `old` are unbiased. `new_noise` may differ by shop."""
    shop = np.arange(VALUES * ROWS) % VALUES
    noise = np.broadcast_to(new_noise, VALUES)[shop]
    return pl.DataFrame({"shop": shop, "y": 0.0, "new": rng.normal(0, noise), "old": rng.normal(0, 1, len(shop))})


def gated(rows, *checks):
    policy = {"task": "regression", "target": "y", "gate": list(checks)}
    return mlgate.gate(Scored(prediction="new"), policy, rows, Scored(prediction="old")).verdict


def gate(trials):
    rng, unbiased = np.random.default_rng(0), {"check": "bias", "max": 0}
    better = {"check": "beats_champion", "metric": "mae", "each": "shop"}
    others = [0.5] * (VALUES - 1)
    situations = {
        "no bias, under `max: 0`": (1.0, [unbiased | {"each": "shop"}]),
        "the same, with a `where` for each value": (1.0, [unbiased | {"where": {"shop": n}} for n in range(VALUES)]),
        "an equal model": (1.0, [better]),
        "equal for one value and better for the rest": ([1.0, *others], [better]),
        "far worse for one value and better for the rest": ([1.5, *others], [better]),
        "better for all": (0.65, [better]),
    }
    for name, (noise, checks) in situations.items():
        print(f"{name}: {dict(Counter(gated(shops(rng, noise), *checks) for _ in range(trials)))}", flush=True)


def traffic(rng, first, days, values=20, rows=100):
    day = np.sort(rng.uniform(first, first + days, days * values * rows))
    at = MONDAY + day * np.timedelta64(86_400_000_000, "us")
    return pl.DataFrame({"at": at, "shop": rng.integers(values, size=len(day)), "x": rng.normal(size=len(day))})


def monitoring(fortnights):
    """A fortnight gets the whole budget of false alarms, which a year's windows would share."""
    rng, check = np.random.default_rng(0), {"check": "feature_drift", "columns": ["x"], "each": "shop"}
    policy = {"time": "at", "monitor": [check | {"per_windows": 14}]}
    results = (mlgate.backtest(traffic(rng, 21, 14), policy, traffic(rng, 0, 21)) for _ in range(fortnights))
    print(f"drift in 20 values: an alert in {sum(bool(each.alerts) for each in results)} of {fortnights} fortnights")


if __name__ == "__main__":
    gates, fortnights = map(int, sys.argv[1:] or (300, 60))
    gate(gates)
    monitoring(fortnights)
