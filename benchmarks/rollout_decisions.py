"""How often a rollout that is read on each of 90 days promotes a model that is no better."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

import mlgate
from mlgate.predictions.task import Binary, Regression
from mlgate.stats.intervals import MIN_CLUSTERS
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs
from mlgate.stats.sequential import level_of_one_look

TRIALS = int(sys.argv[1]) if len(sys.argv) > 1 else 400
DAYS, ROWS = 90, 80
NEAR = 0.7
"""A look is put to `mlgate.rollout` if the gain has come this far towards its boundary. The others could not pass."""


def live_rows(rng, is_regression):
    """Days differ in how hard they are, and in which model they suit. Over all days the two are equal."""
    day = np.repeat(np.arange(DAYS), ROWS)
    signal = rng.normal(0, 1.5, len(day)) + rng.normal(0, 0.3, DAYS)[day]
    new, old = (signal + rng.normal(size=len(day)) * rng.lognormal(-0.5, 0.4, DAYS)[day] for _ in range(2))
    if is_regression:
        y = signal + rng.normal(size=len(day))
    else:
        y, new, old = (rng.random(len(day)) < expit(signal)).astype(int), expit(new), expit(old)
    served = rng.random(len(day)) < 0.25
    columns = {"y": y, "new": new, "old": old, "output": np.where(served, new, old), "version": 1 + served}
    return pl.DataFrame(columns).with_columns(day=day, date=pl.Series(day + 20_000).cast(pl.Date))


def near_looks(metric, rows, is_canary):
    task = Regression() if metric.reads == "values" else Binary((0, 1))
    served = rows["version"].to_numpy() == 2 if is_canary else None
    truth = replace(task.truth(rows["y"].to_numpy()), blocks=rows["day"].to_numpy(), served_by_new=served)
    values = [rows[name].to_numpy() for name in ("new", "old")]
    new, old = (Outputs(task.decide(each), each) if task.has_classes else Outputs(each) for each in values)
    for days in range(MIN_CLUSTERS, DAYS + 1):
        so_far = slice(days * ROWS)
        gain = metric.gain(truth[so_far], new[so_far], old[so_far], level_of_one_look(0.95, days))
        if gain.value > NEAR * (gain.value - gain.low):
            yield rows[so_far]


def is_promoted(metric, rows, is_canary):
    """Even if it would have been withdrawn on an earlier day."""
    task, kind = ("regression", "prediction") if metric.reads == "values" else ("classification", "score")
    policy = {"task": task, "target": "y", "time": "date", "scored_by": "version", "features": ["day"]}
    policy["rollout"] = [{"check": "beats_champion", "metric": metric.name}]
    new = mlgate.Scored(**{kind: "output" if is_canary else "new"}, version=2)
    old = mlgate.Scored(**{kind: "output" if is_canary else "old"}, version=1)
    looks = near_looks(metric, rows, is_canary)
    return any(mlgate.rollout(new, policy, so_far, champion=old).verdict == "pass" for so_far in looks)


if __name__ == "__main__":
    print("| Metric | Shadow | Canary |\n|---|---|---|")
    for name in ("roc_auc", "f1", "log_loss", "rmse"):
        metric, rng = Metric(name=name), np.random.default_rng(0)
        rates = [
            np.mean([is_promoted(metric, live_rows(rng, name == "rmse"), is_canary) for _ in range(TRIALS)])
            for is_canary in (False, True)
        ]
        print(f"| {metric.heading} | {rates[0]:.1%} | {rates[1]:.1%} |", flush=True)
