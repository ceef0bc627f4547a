"""Intervals that need no resampling."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mlgate.measurements import Estimate, Evidence
from mlgate.stats.rows import Array, Truth, rows_with

MIN_CLUSTERS = 5
"""With fewer, the spread between clusters cannot be estimated, and intervals are unbounded."""

_LARGE_SAMPLE = 30
_SPARSE = 2
"""Up to so many cells for each row, counting the empty ones too is quicker than sorting."""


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
    step: float = 0
    """Of a mean of grades, the least difference between two. A few odd rows can carry all of its variance."""
    checked: Array | None = None
    """Of one that people corrected, true for the rows that they graded."""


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


def wilson_ends(share: float, n: float, quantile: float) -> tuple[float, float]:
    """Wilson's score interval for a share of `n` independent rows. `n` may be an effective, fractional size."""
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


class Uncertainty(NamedTuple):
    """A figure's variance, as so many units show it."""

    variance: float
    degrees: float
    units: int = 0
    name: str | None = None
    """What the units are called, unless they are rows."""

    @property
    def error(self) -> float:
        return math.sqrt(self.variance)

    def evidence(self, confidence: float, least_reach: float = 0) -> Evidence | None:
        reach = max(normal_quantile(confidence) * self.error, least_reach) if self.degrees else math.inf
        return Evidence(self.units, self.name, reach) if self.name else None

    def around(self, value: float, confidence: float, rows: int, least_reach: float = 0) -> Estimate:
        reach = max(student_quantile(confidence, self.degrees) * self.error, least_reach) if self.degrees else math.inf
        return Estimate(value, value - reach, value + reach, rows, self.evidence(confidence, least_reach))

    def and_in_time(self, by_blocks: Uncertainty, by_cells: Uncertainty | None = None) -> Uncertainty:
        """The larger variance, since a few blocks can agree by chance, with Student's t on the blocks.

        Given the cells, what a cluster's rows share across blocks comes on top (Cameron, Gelbach and Miller).
        """
        across = max(self.variance - by_cells.variance, 0) if by_cells else 0
        counts_most = self if self.name and self.variance > by_blocks.variance * 1.001 else by_blocks
        variance, degrees = max(self.variance, by_blocks.variance + across), min(self.degrees, by_blocks.degrees)
        return counts_most._replace(variance=variance, degrees=degrees)


def between(units: Array, influence: Array, weights: Array | None, name: str) -> Uncertainty:
    """The sandwich variance over units of unequal size, with Bell and McCaffrey's correction and degrees of freedom.

    For units of equal size that is the plain t test on their means. Assumes that the units are independent.
    """
    sizes, parts = np.bincount(units, weights), np.bincount(units, influence)
    shares, count = sizes / sizes.sum(), int(np.count_nonzero(sizes))
    if shares.max() > 1 - 1e-6:
        return Uncertainty(0, 0, count, name)
    pulls = shares**2 / (1 - shares)
    degrees = 1 / (shares @ shares + pulls @ (pulls.sum() - pulls))
    return Uncertainty(float((parts**2 / (1 - shares)).sum()), float(degrees), count, name)


def by_series(truth: Truth) -> Truth:
    """With a forecast's series as its clusters. A few are no sample of anything: they are the ones to be forecast."""
    if truth.groups is None or truth.clusters is not None or truth.series_are_given:
        return truth
    series = replace(truth, clusters=truth.groups, cluster_name="series")
    return truth if has_too_few_clusters(series) else series


def uncertainty(figure: Linearised, truth: Truth) -> Uncertainty:
    """Between rows, clusters or series, and between blocks of time."""
    truth = by_series(truth)
    timeless = _apart_from_time(figure, truth)
    if figure.checked is not None and timeless.name is None:
        timeless = timeless._replace(units=round(figure.support), name="human grade")
    if truth.blocks is None:
        return timeless
    by_blocks = between(truth.blocks, figure.influence, _resting_on(figure, truth), truth.block_name)
    if truth.clusters is None:
        return timeless.and_in_time(by_blocks)
    by_cells = between(cells_of(truth.clusters, truth.blocks), figure.influence, _resting_on(figure, truth), "cell")
    return timeless.and_in_time(by_blocks, by_cells)


def cells_of(clusters: Array, blocks: Array) -> Array:
    """Small whole numbers, alike for the rows of one cluster in one block."""
    cells: Array = clusters * (blocks.max() + 1) + blocks
    return np.unique(cells, return_inverse=True)[1] if cells.max() > _SPARSE * len(cells) else cells


def _resting_on(figure: Linearised, truth: Truth) -> Array | None:
    """The rows' weights. A day on which people graded nothing is no evidence of how the judge errs."""
    return truth.weights if figure.checked is None else truth.row_weights * figure.checked


def _apart_from_time(figure: Linearised, truth: Truth) -> Uncertainty:
    """The degrees are at most Satterthwaite's, so they are few when a few units carry most of the variance."""
    squares = _variance_parts(figure, truth)
    variance = float(squares.sum())
    degrees = min(truth.units, figure.support) - 1
    if degrees < 1 or has_too_few_clusters(truth):
        return Uncertainty(variance, 0)
    if variance > 0 and not (figure.of_ranks and truth.clusters is None and truth.weights is None):
        alike = 1 if truth.counts is None or truth.clusters is not None else truth.counts
        unevenness = float(((squares / variance) ** 2 / alike).sum()) - 1 / truth.units
        degrees = min(degrees, 2 / max(unevenness, 1e-12))
    if truth.clusters is not None:
        clustered = between(truth.clusters, figure.influence, _resting_on(figure, truth), truth.cluster_name)
        return clustered._replace(degrees=min(clustered.degrees, degrees))
    if degrees >= _LARGE_SAMPLE:
        return Uncertainty(variance, math.inf)
    return Uncertainty(variance * truth.units / (truth.units - 1), degrees)


def _variance_parts(figure: Linearised, truth: Truth) -> Array:
    """What each row, cluster or tally adds to the variance. A count, unlike a weight, is so many separate draws."""
    parts = figure.influence if truth.clusters is None else np.bincount(truth.clusters, figure.influence)
    squares: Array = parts * parts
    return squares if truth.counts is None or truth.clusters is not None else squares / truth.counts


def student_quantile(confidence: float, degrees: float) -> float:
    if math.isinf(degrees):
        return normal_quantile(confidence)
    from scipy.special import stdtrit

    return -float(stdtrit(degrees, (1 - confidence) / 2)) if degrees > 0 else math.inf


def student_interval(
    figure: Linearised, truth: Truth, confidence: float, *, least_reach: float = 0, skewed: bool = False
) -> Estimate:
    """The figure, give or take a t quantile of its standard error.

    If it may be `skewed`, as a mean of losses or grades is, the side on which the odd units lie is longer by Johnson's
    correction: rows that happen to lack such units show both too low a mean and too little spread.
    """
    least_reach = max(least_reach, figure.step * unseen_share(figure.support, confidence))
    found = uncertainty(figure, truth)
    interval = found.around(figure.value, confidence, truth.rows, least_reach)
    if not ((skewed or figure.step) and found.variance):
        return interval
    factor = (2 * normal_quantile(confidence) ** 2 + 1) / 6 / found.variance
    leans = [factor * moment for moment in _third_moments(figure, truth)]
    return replace(interval, low=interval.low + min(0, *leans), high=interval.high + max(0, *leans))


def _third_moments(figure: Linearised, truth: Truth) -> Iterator[float]:
    """Between rows, and between each kind of unit that they come in."""
    counts = truth.counts if truth.counts_in_skew is None else truth.counts_in_skew
    of_one = figure.influence if counts is None else figure.influence / counts
    yield float((figure.influence * of_one) @ of_one)
    for units in (by_series(truth).clusters, truth.blocks):
        if units is not None:
            parts = np.bincount(units, figure.influence)
            yield float((parts * parts) @ parts)


def share_interval(share: Linearised, truth: Truth, confidence: float, *, counted: bool = True) -> Estimate:
    """Wilson's interval for a figure from 0 to 1, at the sample size that its variance implies (Korn and Graubard).

    For a plain share of independent rows, that size is their number. A figure that is not `counted` from labels
    has an estimated variance, as do clusters and blocks, and so takes a t quantile.
    """
    if counted and truth.clusters is None and truth.blocks is None and truth.groups is None:
        found = Uncertainty(float(_variance_parts(share, truth).sum()), math.inf)
    else:
        found = uncertainty(share, truth)
    spread = share.value * (1 - share.value)
    size = spread / found.variance if min(spread, found.error) > 1e-12 else min(share.support, truth.units)
    low, high = wilson_ends(share.value, size, student_quantile(confidence, found.degrees))
    return Estimate(share.value, low, high, truth.rows, found.evidence(confidence))
