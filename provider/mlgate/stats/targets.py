"""Any metric of one target, for a model of several. A row stays one unit, since its targets err together."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mlgate.errors import CheckError
from mlgate.stats.intervals import Linearised, weighted_mean
from mlgate.stats.rows import Array, Outputs, Truth

Figure = Callable[[Truth, Outputs], Linearised]


def of_target(figure: Figure, truth: Truth, outputs: Outputs, name: str) -> Linearised:
    place = truth.parts.index(name)
    return figure(*_as_one_target(truth, outputs, lambda columns: columns[:, place], truth.weights))


def micro(figure: Figure, truth: Truth, outputs: Outputs) -> Linearised:
    """On all the pairs of a row and a target together."""
    weights = None if truth.weights is None else np.tile(truth.weights, len(truth.parts))
    pooled = figure(*_as_one_target(truth, outputs, lambda columns: columns.ravel("F"), weights))
    return Linearised(pooled.value, pooled.influence.reshape(-1, len(truth)).sum(axis=0), pooled.support)


def averaged(figure: Figure, truth: Truth, outputs: Outputs, *, by_positives: bool = False) -> Linearised:
    """Over the targets for which these rows define it, as an average over classes is."""
    defined = dict(each_target(figure, truth, outputs))
    if not defined:
        return of_target(figure, truth, outputs, truth.parts[0])
    positives = truth.values[:, [truth.parts.index(name) for name in defined]] if by_positives else None
    sizes = np.ones(len(defined)) if positives is None else truth.row_weights @ positives
    shares, values = sizes / (sizes.sum() or 1), np.array([part.value for part in defined.values()])
    parts, value = list(zip(shares, defined.values(), strict=True)), float(shares @ values)
    influence = sum((share * part.influence for share, part in parts), np.zeros(len(truth)))
    if positives is not None:
        influence += truth.row_weights * (positives @ (values - value)) / (sizes.sum() or 1)
    return Linearised(value, influence, min((part.support / share for share, part in parts if share), default=0))


def each_target(figure: Figure, truth: Truth, outputs: Outputs) -> Iterator[tuple[str, Linearised]]:
    """A label that is all of one class in these rows has no ranking, and with no positives no recall either."""
    for name, labels in zip(truth.parts, truth.values.T, strict=True):
        with suppress(*[CheckError] * (truth.task == "multilabel" and not np.ptp(labels))):
            if not math.isnan((part := of_target(figure, truth, outputs, name)).value):
                yield name, part


def all_right(truth: Truth, outputs: Outputs) -> Linearised:
    """scikit-learn's accuracy: the share of rows with every label right."""
    return weighted_mean((truth.values == outputs.predictions).all(axis=1), truth.row_weights)


def _as_one_target(
    truth: Truth, outputs: Outputs, take: Callable[[Array], Array], weights: Array | None
) -> tuple[Truth, Outputs]:
    labels, predictions = take(truth.values), take(outputs.predictions)
    if truth.task == "multioutput":
        return Truth(labels, (), weights, task="regression"), Outputs(predictions)
    scores = None if outputs.scores is None else take(outputs.scores)
    said = replace(outputs, predictions=predictions.astype(np.intp), scores=scores)
    return Truth(labels.astype(np.intp), ("0", "1"), weights), said
