"""Intervals that need no resampling."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from mlgate.measurements import Estimate
from mlgate.stats.rows import Array, Truth, rows_with

MIN_CLUSTERS = 10
"""With fewer, the spread between clusters cannot be estimated, and intervals are unbounded."""

_LARGE_SAMPLE = 30


@dataclass(frozen=True, eq=False)
class Linearised:
    """A figure, with each row's first-order part in its sampling error (the delta method)."""

    value: float
    influence: Array
    """The derivative of the figure by each row's weight, times that weight."""
    support: float
    """The rows that it really rests on, such as the positives for recall: one moves it by about 1 / support."""
    of_ranks: bool = False
    """No row of a rank statistic can lie far out, so it is close to normal however uneven the influences are."""


def weighted_mean(values: Array, weights: Array, counts: Array | None = None) -> Linearised:
    total = weights.sum()
    mean = float((weights * values).sum() / total)
    return Linearised(mean, weights * (values - mean) / total, rows_with(weights, counts))


def normal_quantile(confidence: float) -> float:
    """How many standard errors a two-sided interval reaches to each side."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def confidence_at_attempt(confidence: float, attempt: int) -> float:
    """Alpha spending: attempt k on the same rows gets the error rate divided by k to the power 1.5.

    By the union bound, any number of attempts together stay under 2.62 times the first one's rate.
    """
    return 1 - max((1 - confidence) / math.pow(attempt, 1.5), 1e-15)


def wilson(successes: float, n: float, confidence: float = 0.95) -> Estimate:
    """Wilson's score interval for a share of `n` independent rows. `n` may be an effective, fractional size."""
    if n <= 0:
        return Estimate(math.nan, 0.0, 1.0, 0)
    share = successes / n
    return Estimate(share, *wilson_ends(share, n, normal_quantile(confidence)), round(n))


def wilson_ends(share: float, n: float, quantile: float) -> tuple[float, float]:
    if n <= 0 or math.isinf(quantile):
        return 0.0, 1.0
    pull = quantile**2 / n
    centre, reach = share + pull / 2, math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    low, high = (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
    return max(min(low, share), 0.0), min(max(high, share), 1.0)


def newcombe(first: Estimate, second: Estimate) -> Estimate:
    """The first less the second, by Newcombe's square-and-add method. Assumes that they share no rows."""
    gap = first.value - second.value
    down = math.hypot(first.value - first.low, second.high - second.value)
    up = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(gap, gap - down, gap + up, first.n + second.n)


def unseen_share(rows: float, confidence: float) -> float:
    """How common something can be that none of these rows shows: the rule of three, at any level."""
    return -math.log((1 - confidence) / 2) / max(rows, 1)


def has_too_few_clusters(truth: Truth) -> bool:
    return truth.clusters is not None and truth.units < MIN_CLUSTERS


def standard_error(figure: Linearised, truth: Truth) -> tuple[float, float]:
    """The sandwich standard error and its degrees of freedom. Assumes that rows, or clusters, are independent.

    The degrees are Satterthwaite's, so they are few when a few units carry most of the variance.
    """
    squares = _variance_parts(figure, truth)
    variance = float(squares.sum())
    degrees = min(truth.units, figure.support) - 1
    if degrees < 1 or has_too_few_clusters(truth):
        return math.sqrt(variance), 0
    if variance > 0 and not (figure.of_ranks and truth.clusters is None and truth.weights is None):
        alike = 1 if truth.counts is None else truth.counts
        unevenness = float(((squares / variance) ** 2 / alike).sum()) - 1 / truth.units
        degrees = min(degrees, 2 / max(unevenness, 1e-12))
    if truth.clusters is None and degrees >= _LARGE_SAMPLE:
        return math.sqrt(variance), math.inf
    return math.sqrt(variance * truth.units / (truth.units - 1)), degrees


def _variance_parts(figure: Linearised, truth: Truth) -> Array:
    """What each row, cluster or tally adds to the variance. A count, unlike a weight, is so many separate draws."""
    parts = figure.influence if truth.clusters is None else np.bincount(truth.clusters, figure.influence)
    squares: Array = parts * parts
    return squares if truth.counts is None else squares / truth.counts


def student_quantile(confidence: float, degrees: float) -> float:
    if math.isinf(degrees):
        return normal_quantile(confidence)
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, (1 - confidence) / 2)) if degrees > 0 else math.inf


def student_interval(figure: Linearised, truth: Truth, confidence: float, *, least_reach: float = 0) -> Estimate:
    """The figure, give or take a t quantile of its `standard_error`. Assumes that it is roughly normal."""
    error, degrees = standard_error(figure, truth)
    reach = max(student_quantile(confidence, degrees) * error, least_reach) if degrees else math.inf
    return Estimate(figure.value, figure.value - reach, figure.value + reach, len(truth))


def share_interval(share: Linearised, truth: Truth, confidence: float, *, counted: bool = True) -> Estimate:
    """Wilson's interval for a figure from 0 to 1, at the sample size that its variance implies (Korn and Graubard).

    For a plain share of independent rows, that size is their number. A figure that is not `counted` from labels
    has an estimated variance, as do clustered rows, and so takes a t quantile.
    """
    error, degrees = standard_error(share, truth)
    if counted and truth.clusters is None:
        error, degrees = math.sqrt(float(_variance_parts(share, truth).sum())), math.inf
    spread = share.value * (1 - share.value)
    size = spread / error**2 if min(spread, error) > 1e-12 else min(share.support, truth.units)
    return Estimate(share.value, *wilson_ends(share.value, size, student_quantile(confidence, degrees)), len(truth))
