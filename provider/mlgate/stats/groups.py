"""A group's rate or mean from a few sums that any engine can compute, and how two groups compare."""

from __future__ import annotations

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mlgate.measurements import Estimate
from mlgate.stats.intervals import MIN_CLUSTERS, Uncertainty, student_quantile, wilson_ends
from mlgate.stats.rows import Array

MIN_DECISIONS = 30
"""With fewer rows on one side of the threshold, labels that look even or steady say nothing: any model's would."""


class Sums(NamedTuple):
    """Sums over a group's units (rows, or clusters), each of which has a weight and a weighted total of some value."""

    rows: float = 0
    units: float = 0
    weight: float = 0
    total: float = 0
    weight_squares: float = 0
    products: float = 0
    total_squares: float = 0

    @property
    def mean(self) -> float:
        return self.total / self.weight if self.weight else math.nan

    @property
    def variance(self) -> float:
        """The sandwich variance of the mean. Assumes that units are independent."""
        squares = self.total_squares - 2 * self.mean * self.products + self.mean**2 * self.weight_squares
        return max(squares, 0) / self.weight**2

    @property
    def effective_units(self) -> float:
        """Kish's figure: as many units of equal weight would say as much."""
        return self.weight**2 / self.weight_squares

    @property
    def is_clustered(self) -> bool:
        return self.units < self.rows

    @property
    def has_too_few_clusters(self) -> bool:
        return self.is_clustered and self.units < MIN_CLUSTERS


InTime = tuple[Sums, str]
"""A group's `block_sums`, and what a block is called."""


def added(sums: Iterable[Sums]) -> Sums:
    """The sums of several sets of rows that share no unit."""
    return Sums(*map(sum, zip(*sums, strict=True)))


def block_sums(weights: Array, totals: Array) -> list[Sums]:
    """Each group's sums over blocks of time, from arrays with a row for each group and a column for each block.

    What moves all groups alike on a day cancels when two are compared, so it is taken out, as a fixed effect would be.
    """
    of_group = weights / weights.sum(axis=1, keepdims=True).clip(1e-300)
    of_block = weights / weights.sum(axis=0).clip(1e-300)
    of_block[of_block > 1 - 1e-9] = 0  # A group that has a block to itself shares nothing.
    expected = of_group * totals.sum(axis=1, keepdims=True)
    own = (totals - expected - of_block * (totals - expected).sum(axis=0)) / np.sqrt(1 - of_block)
    levelled = expected + own - of_group * own.sum(axis=1, keepdims=True)
    terms = [weights > 0, weights > 0, weights, levelled, weights**2, weights * levelled, levelled**2]
    return [Sums(*each) for each in np.sum(terms, axis=2).T.tolist()]


def _and_in_time(timeless: Uncertainty, blocks: InTime | None) -> Uncertainty:
    if blocks is None:
        return timeless
    sums, name = blocks
    count = sums.effective_units
    variance, degrees = (sums.variance * count / (count - 1), count - 1) if count > 1.1 else (0, 0)
    return timeless.and_in_time(Uncertainty(variance, degrees, int(sums.units), name))


def rate_interval(sums: Sums, confidence: float, blocks: InTime | None = None) -> Estimate:
    """Wilson's interval, at the sample size that the variance implies (Korn and Graubard) or Kish's if that is less."""
    if not sums.weight:
        return Estimate(math.nan, 0, 1, 0)
    rate = sums.mean
    size = sums.effective_units
    if min(rate * (1 - rate), sums.variance) > 1e-14:
        size = min(rate * (1 - rate) / sums.variance, size * sums.rows / sums.units)
    spread = max(rate * (1 - rate), 0)
    found = _and_in_time(Uncertainty(spread / size, _degrees(sums) if sums.is_clustered else math.inf), blocks)
    size = spread / found.variance if spread > 1e-14 else size
    ends = wilson_ends(rate, size, student_quantile(confidence, found.degrees))
    return Estimate(rate, *ends, int(sums.rows), found.evidence(confidence))


def mean_interval(sums: Sums, confidence: float, blocks: InTime | None = None, *, like: Sums | None = None) -> Estimate:
    """Student's interval. Assumes that the mean is roughly normal.

    A few rows often miss the rare large values, so a small group is taken to vary at least as much as `like`.
    """
    if sums.units < 2 or not sums.weight:
        return Estimate(sums.mean, -math.inf, math.inf, int(sums.rows))
    variance = sums.variance * sums.units / (sums.units - 1)
    if like is not None:
        variance = max(variance, like.variance * like.effective_units / sums.effective_units)
    return _and_in_time(Uncertainty(variance, _degrees(sums)), blocks).around(sums.mean, confidence, int(sums.rows))


def _degrees(sums: Sums) -> float:
    return 0 if sums.has_too_few_clusters else sums.units - 1


def without_luck(values: Array, errors: Array) -> Array:
    """Several groups' figures, drawn together as far as chance alone would have spread them (empirical Bayes).

    None moves further than the luckiest of so many is expected to stray (Efron and Morris), so one that is far out
    stays so among any number of equals.
    """
    count, precisions = len(values), 1 / np.square(errors)
    apart = values - np.average(values, weights=precisions)
    pull = min((count - 1) / max(float(precisions @ apart**2), 1e-300), 1)
    furthest = NormalDist().inv_cdf((count - 0.375) / (count + 0.25)) * errors
    return np.asarray(values - np.clip(pull * apart, -furthest, furthest))


def ratio_interval(first: Estimate, second: Estimate) -> Estimate:
    """The first over the second, by Donner and Zou's MOVER-R. Assumes no shared rows, and no negative values.

    Where the second is 0 the first is at least as large, which is given as a ratio of 1.
    """
    low, rows = _least_ratio(first, second), first.n + second.n
    if second.value == 0:
        return Estimate(1.0, min(low, 1.0), 1.0, rows)
    inverse = _least_ratio(second, first)
    return Estimate(first.value / second.value, low, 1 / inverse if inverse else math.inf, rows)


def _least_ratio(top: Estimate, bottom: Estimate) -> float:
    if top.low <= 0 or math.isinf(bottom.high):
        return 0.0
    product = top.value * bottom.value
    above, below = top.low * (2 * top.value - top.low), bottom.high * (2 * bottom.value - bottom.high)
    divisor = product + math.sqrt(max(product**2 - above * below, 0))
    return above / divisor if divisor else math.inf


def unsigned_gap(gap: Estimate) -> Estimate:
    """The size of a gap, whichever way it runs."""
    return Estimate(abs(gap.value), max(gap.low, -gap.high, 0), max(gap.high, -gap.low), gap.n)


def lesser_ratio(first: Estimate, second: Estimate) -> Estimate:
    """The smaller over the larger."""
    ratio = ratio_interval(*sorted((first, second), key=lambda estimate: estimate.value))
    return Estimate(ratio.value, min(ratio.low, 1 / ratio.high if ratio.high else 0), min(ratio.high, 1), ratio.n)
