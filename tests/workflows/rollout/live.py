"""Days of live rows whose truth is known."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

import mlgate
from mlgate import Scored

START = datetime(2026, 3, 2)
SHADOW = Scored(score="new"), Scored(score="old")
CANARY = Scored(version=4), Scored(version=3)


def day(number, rows=300, new=0.5, old=0.5, share=0.25, seed=0):
    """Each model sees the true odds through so much noise. `score` is what the version that served a row said."""
    rng = np.random.default_rng([seed, number])
    odds, served = rng.normal(-0.5, 1.5, rows), rng.random(rows) < share
    ours, theirs = (expit(odds + rng.normal(0, noise, rows)) for noise in (new, old))
    return pl.DataFrame(
        {
            "id": np.arange(rows) + number * rows,
            "at": [START + timedelta(days=number + 0.999 * row / rows) for row in range(rows)],
            "odds": odds,
            "plan": np.where(rng.random(rows) < 0.4, "plus", "basic"),
            "y": (rng.random(rows) < expit(odds)).astype(int),
            "new": ours,
            "old": theirs,
            "version": np.where(served, 4, 3),
            "score": np.where(served, ours, theirs),
        }
    )


def policy(*checks, metric="brier", **keys):
    roles = {"target": "y", "time": "at", "id": "id", "scored_by": "version", "features": ["odds", "plan"]}
    return roles | keys | {"rollout": list(checks) or [{"check": "beats_champion", "metric": metric}]}


def roll(days, rules, models=SHADOW, **options):
    """A report for each day. Each is read back from its JSON, as it would be from the registry."""
    history = []
    for rows in days:
        report = mlgate.rollout(models[0], rules, rows, champion=models[1], history=history, **options)
        history.append(mlgate.Report.from_json(report.to_json()))
    return history
