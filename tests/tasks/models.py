"""For each task: days of rows whose truth is known, and a good and a poor model of them."""

from dataclasses import dataclass
from datetime import date, timedelta
from statistics import NormalDist

import numpy as np
import polars as pl

from mlgate import Scored

START = date(2026, 3, 2)
LEVELS = {0.1: "p10", 0.5: "p50", 0.9: "p90"}


@dataclass(frozen=True)
class Model:
    """It sees `x`, and a poor one also `noise`. In `region` south, `blind` makes it see nothing else."""

    task: str
    noise: float = 0
    blind: bool = False
    feature_names_in_ = ("x", "noise", "region")

    def predict(self, rows):
        seen = rows["x"].to_numpy() + self.noise * rows["noise"].to_numpy()
        if self.blind:
            seen = np.where(rows["region"] == "south", 2 * rows["noise"], seen)
        return TASKS[self.task].outputs(seen)


class Forecast:
    init = ("--target", "y", "--group", "sku", "--quantile", "0.1", "--quantile", "0.5", "--quantile", "0.9")
    metric, targets, ids, logged = "pinball", ("y",), ("sku", "day"), tuple(LEVELS.values())

    def rows(self, rng, x, day):
        return {"sku": [f"s{n}" for n in range(len(x))], "y": 20 + 3 * x + rng.normal(size=len(x))}

    def outputs(self, x):
        return 20 + 3 * x[:, None] + [NormalDist().inv_cdf(level) for level in LEVELS]


class Ranking:
    init = ("--target", "y", "--task", "ranking", "--group", "query")
    metric, targets, ids, logged = {"name": "ndcg", "k": 5}, ("y",), ("query", "item_id"), ("score",)

    def rows(self, rng, x, day):
        place = np.arange(len(x))
        relevance = np.digitize(x + 0.5 * rng.normal(size=len(x)), [0.3, 1.2])
        return {"query": day * 1000 + place // 10, "item_id": place % 10, "y": relevance}

    def outputs(self, x):
        return x


class MultiLabel:
    init = ("--target", "a", "--target", "b")
    metric, targets, ids, logged = "f1_macro", ("a", "b"), ("id",), ("score_a", "score_b")

    def rows(self, rng, x, day):
        labels = rng.random((len(x), 2)) < self.outputs(x)
        return {"id": day * 10_000 + np.arange(len(x)), "a": labels[:, 0] * 1, "b": labels[:, 1] * 1}

    def outputs(self, x):
        return 1 / (1 + np.exp(-np.column_stack([3 * x, -3 * x - 1])))


class MultiOutput(MultiLabel):
    metric, logged = "rmse", ("prediction_a", "prediction_b")

    def rows(self, rng, x, day):
        values = self.outputs(x) + rng.normal(size=(len(x), 2)) * [1, 10]
        return {"id": day * 10_000 + np.arange(len(x)), "a": values[:, 0], "b": values[:, 1]}

    def outputs(self, x):
        return np.column_stack([3 * x, 100 - 20 * x])


TASKS = {"forecast": Forecast(), "ranking": Ranking(), "multilabel": MultiLabel(), "multioutput": MultiOutput()}


def days(task, first, last, size=300):
    parts = []
    for day in range(first, last):
        rng = np.random.default_rng(day)
        x, noise = rng.normal(size=(2, size))
        region = np.where(np.arange(size) // 10 % 3 == 0, "south", "north")
        columns = {"day": START + timedelta(day), "x": x, "noise": noise, "region": region}
        parts.append(pl.DataFrame(columns | TASKS[task].rows(rng, x, day)))
    return pl.concat(parts)


def logged(rows, model, under=None):
    """With the model's outputs as production logs them or, `under` a name, as a shadow does."""
    names, outputs = TASKS[model.task].logged, model.predict(rows.to_pandas()).reshape(len(rows), -1)
    if under:
        names = [under if name == "score" else f"{under}_{name.split('_')[-1]}" for name in names]
    return rows.with_columns(map(pl.Series, names, outputs.T))


SHADOWS = Scored(score="new"), Scored(score="old")
