"""A group's rate or mean from a few sums that any engine can compute, and how two groups compare."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from mlgate.measurements import Estimate
from mlgate.stats.intervals import MIN_CLUSTERS, normal_quantile, student_quantile, wilson_ends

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


def added(sums: Iterable[Sums]) -> Sums:
    """The sums of several sets of rows that share no unit."""
    return Sums(*map(sum, zip(*sums, strict=True)))


def rate_interval(sums: Sums, confidence: float) -> Estimate:
    """Wilson's interval, at the sample size that the variance implies (Korn and Graubard) or Kish's if that is less."""
    if not sums.weight:
        return Estimate(math.nan, 0, 1, 0)
    rate = sums.mean
    size = sums.effective_units
    if min(rate * (1 - rate), sums.variance) > 1e-14:
        size = min(rate * (1 - rate) / sums.variance, size * sums.rows / sums.units)
    quantile = _quantile(sums, confidence) if sums.is_clustered else normal_quantile(confidence)
    return Estimate(rate, *wilson_ends(rate, size, quantile), int(sums.rows))


def mean_interval(sums: Sums, confidence: float, *, like: Sums | None = None) -> Estimate:
    """Student's interval. Assumes that the mean is roughly normal.

    A few rows often miss the rare large values, so a small group is taken to vary at least as much as `like`.
    """
    if sums.units < 2 or not sums.weight:
        return Estimate(sums.mean, -math.inf, math.inf, int(sums.rows))
    variance = sums.variance * sums.units / (sums.units - 1)
    if like is not None:
        variance = max(variance, like.variance * like.effective_units / sums.effective_units)
    quantile = _quantile(sums, confidence)
    reach = quantile * math.sqrt(variance) if math.isfinite(quantile) else math.inf
    return Estimate(sums.mean, sums.mean - reach, sums.mean + reach, int(sums.rows))


def _quantile(sums: Sums, confidence: float) -> float:
    return math.inf if sums.has_too_few_clusters else student_quantile(confidence, sums.units - 1)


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
