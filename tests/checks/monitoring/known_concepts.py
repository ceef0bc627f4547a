"""Rows whose true concept is known, scored by a model that has most of it right."""

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from mlgate.workflows import profile as profiling
from mlgate.workflows.monitoring import monitor as monitoring

EFFECTS = {"x0": 1.2, "x1": -0.8, "x2": 0.6, "x3": 0.4, "x4": 0.0, "x5": 0.0, "x6": 0.0, "x7": 0.0}
PLANS = {"basic": 0.0, "plus": 0.5, "pro": -0.7}
BASE = {"two classes": -1.0, "rare": -6.9, "three classes": 0.0, "regression": 10.0}
"""`rare` gives about 0.3% positives."""

OTHER_INPUTS = dict(shift={"x0": 0.8, "x2": -0.6, "x3": 0.5}, plans=(0.2, 0.3, 0.5))
CHANGES = {
    "flipped coefficient": (dict(effects={"x2": -0.6}), "x2"),
    "new effect": (dict(effects={"x5": 0.6}), "x5"),
    "new base rate": (dict(lift=0.7), None),
}


def rows(size, seed, task="two classes", *, shift=None, spread=None, plans=(0.5, 0.3, 0.2), effects=None, lift=0.0):
    """`shift`, `spread` and `plans` change the inputs; `effects` and `lift` change the concept."""
    rng = np.random.default_rng(seed)
    x = dict(zip(EFFECTS, rng.normal(size=(len(EFFECTS), size)), strict=True))
    x["x1"] = 0.5 * x["x0"] + 0.87 * x["x1"]
    x = {name: values * (spread or {}).get(name, 1) + (shift or {}).get(name, 0) for name, values in x.items()}
    plan = rng.choice(len(PLANS), size, p=plans)
    learnt = BASE[task] + sum(effect * x[name] for name, effect in EFFECTS.items()) + np.array([*PLANS.values()])[plan]
    missed = 0.3 * x["x0"] * x["x2"] + 0.5 * np.sin(2 * x["x3"])
    true = learnt + missed + lift + sum((effect - EFFECTS[name]) * x[name] for name, effect in (effects or {}).items())

    if task == "regression":
        outcome = {"y": true + rng.standard_t(5, size) * np.exp(0.4 * x["x4"]), "prediction": learnt}
    elif task == "three classes":
        names = np.array(["high", "low", "mid"])
        scores = softmax([learnt, -learnt, 0 * learnt], axis=0)
        drawn = np.argmax(np.array([true, -true, 0 * true]) + rng.gumbel(size=(3, size)), axis=0)
        outcome = {"y": names[drawn], "prediction": names[scores.argmax(axis=0)]}
        outcome |= {f"score_{name}": each for name, each in zip(names, scores, strict=True)}
    else:
        outcome = {"y": (rng.random(size) < expit(true)).astype(int), "score": expit(learnt)}
    return pl.DataFrame({**x, "plan": np.array([*PLANS])[plan], **outcome})


def dated(given, first_day, days):
    """Spread evenly over some days, in a column `at`."""
    seconds = (20_458 + first_day) * 86_400 + pl.int_range(pl.len()) * days * 86_400 // pl.len()
    return given.with_columns(at=pl.from_epoch(seconds))


def policy(*checks, task="two classes", **keys):
    kind = {"regression": {"task": "regression"}, "rare": {"threshold": 0.05}}.get(task, {})
    return {"target": "y", "features": [*EFFECTS, "plan"], "monitor": list(checks), **kind, **keys}


def profile(reference, **keys):
    return profiling.profile(reference, policy({"check": "concept_drift"}, **keys))


def finding(check, window, reference, **keys):
    (only,) = monitoring.monitor(window, policy(check, **keys), reference).findings
    return only
