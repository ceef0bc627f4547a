"""Metrics of how scores rank one class above the rest, with each row's influence from a single sort."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlgate.errors import CheckError
from mlgate.stats.confusion import Average
from mlgate.stats.intervals import Linearised
from mlgate.stats.rows import Array, Outputs, Truth, rows_with


class RankedScores:
    """The share of the positives' weight, and of the negatives', at each distinct score, highest first."""

    def __init__(self, is_positive: Array, scores: Array, weights: Array, counts: Array | None = None) -> None:
        self._is_positive, self._weights = is_positive, weights
        self._rank = _dense_ranks(scores)
        positives: Array = np.bincount(self._rank, weights * is_positive)
        negatives: Array = np.bincount(self._rank, weights * ~is_positive)
        self.positive_weight, self.negative_weight = float(positives.sum()), float(negatives.sum())
        positives /= self.positive_weight
        negatives /= self.negative_weight
        self.positives, self.negatives = positives, negatives
        self.positive_rows = rows_with(weights * is_positive, counts)
        self.negative_rows = rows_with(weights, counts) - self.positive_rows

    def linearised(self, value: float, by_positives: Array, by_negatives: Array) -> Linearised:
        """The figure, from its derivatives by the weight of a positive and of a negative at each score."""
        influence = by_negatives[self._rank]
        influence[self._is_positive] = by_positives[self._rank[self._is_positive]]
        influence *= self._weights
        return Linearised(value, influence, min(self.positive_rows, self.negative_rows))


def _dense_ranks(scores: Array) -> Array:
    """0 for the highest score. `np.unique` takes twice the memory, which a test set of many millions feels."""
    order = np.argsort(scores)[::-1]
    ranks = np.zeros(len(scores), np.intp)
    ranks[order[1:]] = np.cumsum(np.diff(scores[order]) != 0)
    return ranks


def roc_auc(ranking: RankedScores) -> Linearised:
    """The influences are DeLong's placement values, so their squares sum to his variance, single or paired."""
    negatives_below = 1 - np.cumsum(ranking.negatives) + ranking.negatives / 2
    positives_above = np.cumsum(ranking.positives) - ranking.positives / 2
    area = min(max(float((ranking.positives * negatives_below).sum()), 0.0), 1.0)
    for placements, rows, weight in (
        (negatives_below, ranking.positive_rows, ranking.positive_weight),
        (positives_above, ranking.negative_rows, ranking.negative_weight),
    ):
        placements -= area
        placements *= _bessel(rows) / weight
    return ranking.linearised(area, negatives_below, positives_above)


def average_precision(ranking: RankedScores) -> Linearised:
    """The mean precision at each positive's score, without interpolation."""
    hits = np.cumsum(ranking.positives) * ranking.positive_weight
    flagged = hits + np.cumsum(ranking.negatives) * ranking.negative_weight
    flagged[flagged == 0] = 1
    precision = hits / flagged
    value = min(float((ranking.positives * precision).sum()), 1.0)
    # A row also changes the precision at every score under its own.
    lifts = np.cumsum((ranking.positives * (1 - precision) / flagged)[::-1])[::-1]
    drags = np.cumsum((ranking.positives * precision / flagged)[::-1])[::-1]
    return ranking.linearised(value, (precision - value) / ranking.positive_weight + lifts, -drags)


def recall_at_fpr(ranking: RankedScores, fpr: float) -> Linearised:
    """The highest recall within the false positive rate. Assumes that the ROC curve is smooth near that rate.

    The threshold is itself estimated. Its error enters by the curve's slope, taken over Woodruff's band.
    """
    recalls, rates = (np.concatenate([[0], np.cumsum(side)]) for side in (ranking.positives, ranking.negatives))
    cut = int(np.searchsorted(rates, fpr * (1 + 1e-9), side="right")) - 1
    band = 2 * math.sqrt(fpr * (1 - fpr) / ranking.negative_rows)
    low, high = max(fpr - band, 0), min(fpr + band, 1)
    slope = float(np.diff(np.interp([low, high], rates, recalls))[0]) / (high - low)
    flagged = np.arange(len(ranking.positives)) < cut
    return ranking.linearised(
        min(float(recalls[cut]), 1.0),
        (flagged - recalls[cut]) / ranking.positive_weight,
        -slope * (flagged - rates[cut]) / ranking.negative_weight,
    )


def one_against_rest(
    figure: Callable[[RankedScores], Linearised], truth: Truth, outputs: Outputs, over: int | Average
) -> Linearised:
    """The figure for one class, or its average over the classes that the rows have."""
    outputs.require_scores()
    weights = truth.row_weights
    totals = np.bincount(truth.values, weights, len(truth.classes))
    if np.count_nonzero(totals) < 2:
        raise CheckError("The rows have only one class, so there is nothing to rank it against.")

    def of_class(code: int) -> Linearised:
        return figure(RankedScores(truth.values == code, outputs.scores_of(code), weights, truth.counts))

    if isinstance(over, int):
        if totals[over] == 0:
            raise CheckError(f"No row has the class {truth.classes[over]!r}.")
        return of_class(over)

    shares = totals / totals.sum() if over == "weighted" else (totals > 0) / np.count_nonzero(totals)
    values, influence, support = np.zeros(len(totals)), np.zeros(len(truth)), math.inf
    for code in np.flatnonzero(totals).tolist():
        part = of_class(code)
        values[code], support = part.value, min(support, part.support / shares[code])
        influence += shares[code] * part.influence
    value = float(shares @ values)
    if over == "weighted":
        influence += weights * (values[truth.values] - value) / totals.sum()
    return Linearised(value, influence, support)


def _bessel(rows: int) -> float:
    return math.sqrt(rows / max(rows - 1, 1))
