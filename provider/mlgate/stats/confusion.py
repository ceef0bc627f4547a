"""Metrics made of counts of labels, with their exact derivatives."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from mlgate.stats.intervals import Linearised
from mlgate.stats.rows import Array, Outputs, Truth

Average = Literal["macro", "weighted"]


class Confusion:
    """For each class, the weight of the rows that have it, that are given it, and that are rightly given it."""

    def __init__(self, truth: Truth, outputs: Outputs) -> None:
        self._truth, self._predictions = truth, outputs.predictions.astype(np.intp, copy=False)
        self._right = truth.values == self._predictions
        self._size = max(len(truth.classes), int(self._predictions.max()) + 1)
        self.hits, self.actual, self.predicted = self._totals(truth.row_weights)

    def _totals(self, weights: Array) -> tuple[Array, Array, Array]:
        return (
            np.bincount(self._truth.values, weights * self._right, self._size),
            np.bincount(self._truth.values, weights, self._size),
            np.bincount(self._predictions, weights, self._size),
        )

    def row_counts(self) -> tuple[Array, Array]:
        """How many rows have each class, and are given it, whatever they weigh."""
        if self._truth.weights is None:
            return self.actual, self.predicted
        counts = self._truth.counts
        return self._totals((self._truth.weights > 0) * (1 if counts is None else counts))[1:]

    def influence(self, by_hits: Array, by_actual: Array, by_predicted: Array) -> Array:
        """Each row's influence, from a figure's derivatives by the three totals."""
        labels = self._truth.values
        slopes = by_hits[labels] * self._right + by_actual[labels] + by_predicted[self._predictions]
        influence: Array = self._truth.row_weights * slopes
        return influence


def f_score(
    truth: Truth, outputs: Outputs, recall_weight: float, over: int | Average | Literal["actual"]
) -> Linearised:
    """The harmonic mean of recall and precision, for one class or averaged: weight 1 is recall, and 0 precision.

    As in scikit-learn, a class that is never predicted has precision 0. `actual` averages over the true classes only.
    """
    counts = Confusion(truth, outputs)
    actual, predicted = counts.actual, counts.predicted
    if isinstance(over, int):
        shares = (np.arange(len(actual)) == over) * 1.0
    else:
        shares = {"macro": (actual + predicted > 0) * 1.0, "actual": (actual > 0) * 1.0, "weighted": actual}[over]
        shares = shares / shares.sum()

    inverse = _reciprocal(recall_weight * actual + (1 - recall_weight) * predicted)
    scores = counts.hits * inverse
    value = float(shares @ scores)
    if isinstance(over, int) and actual[over] == 0 and inverse[over] == 0:
        value = math.nan

    by_hits = shares * inverse
    by_actual = -by_hits * scores * recall_weight
    if over == "weighted":
        by_actual += (scores - value) / actual.sum()
    influence = counts.influence(by_hits, by_actual, -by_hits * scores * (1 - recall_weight))

    have, given = counts.row_counts()
    step = float((shares * _reciprocal(recall_weight * have + (1 - recall_weight) * given)).max())
    return Linearised(value, influence, 1 / step if step else 0)


def matthews(truth: Truth, outputs: Outputs) -> Linearised:
    """Gorodkin's form for any number of classes. As in scikit-learn, it is 0 where either side has one class."""
    counts = Confusion(truth, outputs)
    total = counts.actual.sum()
    actual, predicted, right = counts.actual / total, counts.predicted / total, counts.hits.sum() / total
    if min(np.count_nonzero(actual), np.count_nonzero(predicted)) < 2:
        return Linearised(0.0, np.zeros(len(truth)), truth.beyond_commonest)

    actual_spread, predicted_spread = 1 - actual @ actual, 1 - predicted @ predicted
    scale = math.sqrt(actual_spread * predicted_spread)
    value = float(right - actual @ predicted) / scale
    influence = counts.influence(
        np.full(len(actual), 1 / scale),
        value * actual / actual_spread - predicted / scale,
        value * predicted / predicted_spread - actual / scale,
    )
    influence = (influence - truth.row_weights * influence.sum() / total) / total
    have, given = counts.row_counts()
    return Linearised(value, influence, float(have.sum() - have.max() + given.sum() - given.max()))


def _reciprocal(values: Array) -> Array:
    inverse: Array = np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)
    return inverse
