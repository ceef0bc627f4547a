"""How much a metric depends on each input."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from mlgate.errors import CheckError
from mlgate.explanations.probe import Probe
from mlgate.progress import tracked
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs, Truth

if TYPE_CHECKING:
    import polars as pl

SAMPLE_SIZE = 10_000
REPEATS = 3


def default_metric(truth: Truth, outputs: Outputs) -> Metric:
    """One that moves when a rare class is got wrong."""
    if not truth.classes:
        return Metric(name="r2")
    return Metric(name="balanced_accuracy" if outputs.scores is None else "roc_auc")


def permutation_drops(
    probe: Probe,
    rows: pl.DataFrame,
    truth: Truth,
    metric: Metric,
    rng: np.random.Generator,
    *,
    population: pl.DataFrame,
    repeats: int = REPEATS,
) -> dict[str, float]:
    """Permutation importance (Breiman), largest first: how much worse the metric is with one input's values mixed up.

    The values come from `population`, since `rows` may be stratified by class. It assumes that a row still makes
    sense with another's value, so inputs that nearly copy each other can both look unimportant.
    """
    import polars as pl

    unshuffled = probe.outputs(rows)
    metric.refuse_wrong_way(truth, unshuffled)
    before = metric.value(truth, unshuffled)
    if not math.isfinite(before):
        raise CheckError(f"{metric.heading} is not defined on these rows.")
    donors = np.concatenate([rng.choice(len(population), len(rows), replace=False) for _ in range(repeats)])
    repeated, drops = pl.concat([rows.select(probe.inputs)] * repeats), {}
    for name in tracked(probe.inputs, "Shuffling features"):
        outputs = probe.outputs(repeated.with_columns(population[name].gather(donors)))
        changes = [
            before - metric.value(truth, outputs[at : at + len(rows)]) for at in range(0, len(donors), len(rows))
        ]
        drops[name] = metric.sign * float(np.mean(changes)) + 0.0
        if not math.isfinite(drops[name]):
            raise CheckError(f"{metric.heading} is not defined once {name} is shuffled.")
    return dict(sorted(drops.items(), key=lambda item: -item[1]))


def as_shares(amounts: Mapping[str, float]) -> dict[str, float]:
    """Negative amounts count as zero. If none is positive, so is no share."""
    total = sum(max(amount, 0) for amount in amounts.values())
    return {name: max(amount, 0) / total if total else 0.0 for name, amount in amounts.items()}
