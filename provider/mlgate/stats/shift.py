"""Whether counts in bins come from the reference's distribution, and how far from it they lie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Layout = Literal["ranges", "values", "levels"]
"""Ranges and values are in order, and levels are not. All end with two more counts: other and missing."""


class UsualRange(NamedTuple):
    """How far each statistic of a ShiftTest strays from one period of the reference to the next."""

    below: Floats
    above: Floats
    noise: Floats | float
    """The uncertainty of those extremes, as one over a number of rows."""


@dataclass(frozen=True)
class Shift:
    """Each field has one entry for each row of counts that was compared."""

    size: Floats
    """From 0 to 1: the Kolmogorov distance for ranges, and otherwise the total variation distance."""
    excess: Floats
    """The part of the size that lies beyond the usual."""
    p_value: Floats
    gaps: Floats
    """How far each statistic lies beyond the usual."""
    z: Floats


@dataclass(frozen=True)
class ShiftTest:
    """A reference's counts, with the statistics by which other counts are compared with them.

    Each statistic is a mean over rows. First come shares (cumulative for ranges), then for ordered bins the rank and
    its distance from the middle, which are stronger than any one share when the whole distribution moves or widens.
    """

    reference: Floats
    layout: Layout
    usual: UsualRange | None = None
    design_effect: float = 1.0
    """How many of the compared rows are worth one independent row."""
    as_other: Sequence[int] = ()
    """Bins whose rows count as "other"."""

    def compare(self, counts: Floats) -> Shift:
        """Two-sample tests joined by weighted Bonferroni. Assumes independent rows, but for the design effect."""
        from scipy.special import ndtr

        counts, observed = counts / self.design_effect, self.statistics(counts)
        expected = _clip(observed, *self._usual_ends)
        z = self.standardise(counts, observed, expected, self._reference_rows)
        # The shares have equal budgets, so the furthest stands for them all.
        shares, budget = self._share_count, self.budget[self._share_count - 1 :]
        furthest = np.maximum.reduceat(np.abs(z), [0, *range(shares, len(self.budget))], axis=-1)
        p_value = (2 * ndtr(-furthest) / budget).min(axis=-1)
        if self.layout != "ranges":
            p_value = np.minimum(p_value, self._all_levels_at_once(counts, z) / self._family_budget)
        gaps = observed - expected
        return Shift(self._size(observed - self._centre), self._size(gaps), np.minimum(p_value, 1), gaps, z)

    def statistics(self, counts: Floats) -> Floats:
        return _shares(counts) @ self.scores

    def variances(self, counts: Floats) -> Floats:
        """Of one row's part in each statistic: the larger of the reference's and these rows' own."""
        return np.maximum(self._variances(counts), self._least_variances)

    def _variances(self, counts: Floats) -> Floats:
        shares = _shares(counts)
        return shares @ self._squares - (shares @ self.scores) ** 2

    @cached_property
    def _squares(self) -> Floats:
        return self.scores**2

    @cached_property
    def _least_variances(self) -> Floats:
        return np.maximum(self._variances(self.reference), 1e-12)

    @cached_property
    def _centre(self) -> Floats:
        return self.statistics(self.reference)

    @cached_property
    def _usual_ends(self) -> tuple[Floats, Floats]:
        below, above = self.usual[:2] if self.usual else (0, 0)
        return self._centre - below, self._centre + above

    def standardise(self, counts: Floats, observed: Floats, expected: Floats, expected_rows: float | Floats) -> Floats:
        """Z-scores that stay honest far into the tail, where a rare level in few rows would fool Pearson's."""
        rows = np.maximum(counts.sum(axis=-1, keepdims=True), 1e-12)
        shares, ranks = np.s_[..., : self._share_count], np.s_[..., self._share_count :]
        z = signed_root_deviance(observed[shares], rows, expected[shares], expected_rows)
        if self.layout == "levels":
            return z
        variances = counts @ self._squares[ranks] / rows - observed[ranks] ** 2
        errors = np.sqrt(np.maximum(variances, self._least_variances[ranks]) * (1 / rows + 1 / expected_rows))
        return np.concatenate([z, (observed[ranks] - expected[ranks]) / errors], axis=-1)

    @cached_property
    def budget(self) -> Floats:
        """Each statistic's part of the error rate. The shares split one part between them."""
        parts = np.full(self.scores.shape[1], self._family_budget)
        parts[: self._share_count] /= self._share_count
        return parts

    @property
    def _family_budget(self) -> float:
        return 1 / {"ranges": 3, "values": 4, "levels": 2}[self.layout]

    @property
    def _share_count(self) -> int:
        return len(self.reference) - (self.layout == "ranges")

    @cached_property
    def _reference_rows(self) -> float | Floats:
        return 1 / (1 / float(self.reference.sum()) + (self.usual.noise if self.usual else 0.0))

    @cached_property
    def scores(self) -> Floats:
        """What a row in each bin gives to each statistic."""
        bins = len(self.reference)
        if self.layout == "levels":
            return np.eye(bins)
        shares = np.tri(bins - 1, bins).T if self.layout == "ranges" else np.eye(bins)
        ordered = _shares(self.reference[:-2])
        rank = ordered.cumsum() - ordered / 2 - 0.5
        spread = rank**2 - ordered @ rank**2
        of_order = np.zeros((bins, 2))
        of_order[: len(ordered)] = np.column_stack([rank, spread])
        scores = np.hstack([shares, of_order])
        scores[list(self.as_other)] = scores[-2]
        return scores

    def _size(self, gaps: Floats) -> Floats:
        shares = np.abs(gaps[..., : self._share_count])
        largest: Floats = shares.max(axis=-1)
        return largest if self.layout == "ranges" else np.maximum(largest, shares.sum(axis=-1) / 2)

    def _all_levels_at_once(self, counts: Floats, z: Floats) -> Floats:
        """A G-test, which finds many small moves. Sparse levels inflate G by up to a sixth, so they are damped."""
        from scipy.special import chdtrc

        pooled = _shares(counts + self.reference)
        fewest = np.minimum(counts.sum(axis=-1, keepdims=True), self._reference_rows) * pooled
        terms = z[..., : self._share_count] ** 2 * (1 - pooled) / (1 + 1 / (6 * np.maximum(fewest, 1)))
        p_value: Floats = chdtrc(np.maximum((pooled > 0).sum(axis=-1) - 1, 1), terms.sum(axis=-1))
        return p_value


@dataclass(frozen=True)
class Ruler:
    """A distance between two windows that, unlike Kolmogorov's, still grows once they have ceased to overlap.

    Of ordered bins it is Cramér and von Mises's, over the reference's ranks, and scaled to match Kolmogorov's for a
    small shift of a normal column. Of levels it is Euclid's, which for a move between two is the share that moved.
    """

    reference: Floats
    layout: Layout

    def step(self, counts: Floats, others: Floats) -> float:
        """The distance to the nearest of the others, less twice what sampling alone would give."""
        rows = others.sum(axis=1)
        if not rows.all():
            return self.step(counts, others[rows > 0])
        distances = np.sqrt(self._measured(others / rows[:, None] - _shares(counts)) ** 2 @ self._weights)
        noise = np.sqrt(self._variance * (1 / max(counts.sum(), 1) + 1 / rows))
        return max(float((distances - 2 * noise).min()), 0.0)

    def _measured(self, shares: Floats) -> Floats:
        return shares if self.layout == "levels" else shares[..., :-1].cumsum(axis=-1)

    @cached_property
    def _weights(self) -> Floats:
        shares = _shares(self.reference)
        return np.full(len(shares), 1 / 2) if self.layout == "levels" else (shares[:-1] + shares[1:]) / 2 * 16 / 9

    @cached_property
    def _variance(self) -> float:
        shares = self._measured(_shares(self.reference))
        return max(float(shares * (1 - shares) @ self._weights), 0.0)


def _shares(counts: Floats) -> Floats:
    shares: Floats = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-12)
    return shares


def _clip(values: Floats, least: float | Floats, most: float | Floats) -> Floats:
    """On a few values, `np.clip` takes several times as long."""
    return np.minimum(np.maximum(values, least), most)


def signed_root_deviance(share: Floats, rows: Floats, other: Floats, other_rows: float | Floats) -> Floats:
    """The likelihood-ratio test of two binomial shares, as a z-score."""
    from scipy.special import rel_entr

    share, other = _clip(share, 0, 1), _clip(other, 0, 1)
    pooled = _clip((share * rows + other * other_rows) / (rows + other_rows), 1e-15, 1 - 1e-15)
    half = sum(n * (rel_entr(p, pooled) + rel_entr(1 - p, 1 - pooled)) for p, n in ((share, rows), (other, other_rows)))
    z: Floats = np.sign(share - other) * np.sqrt(2 * np.maximum(half, 0))
    return z


def usual_range(periods: Floats, layout: Layout, reference: Floats) -> tuple[UsualRange, float]:
    """The extremes among the reference's periods, and the p-value of there being any difference between them.

    Each extreme is shrunk by the part of the spread that sampling explains (from Cochran's Q).
    """
    from scipy.special import chdtrc

    shift_test, count = ShiftTest(reference, layout), len(periods)
    rest = periods.sum(axis=0) - periods
    observed = shift_test.statistics(periods)
    z = shift_test.standardise(periods, observed, shift_test.statistics(rest), rest.sum(axis=1, keepdims=True))
    mean_square = (z**2).mean(axis=0)
    p_value = (chdtrc(count - 1, mean_square * (count - 1)) / shift_test.budget).min()

    real = 1 - 1 / np.maximum(mean_square, 1)
    centre = shift_test.statistics(reference)
    strays = (observed - centre) * np.sqrt(real)
    below, above = (-strays).max(axis=0, initial=0), strays.max(axis=0, initial=0)
    return UsualRange(below, above, float(real.max() * (1 / periods.sum(axis=1)).mean())), min(float(p_value), 1.0)


def intraclass_correlation(shift_test: ShiftTest, clusters: Floats) -> float:
    """How alike the rows of a cluster are, from 0 to 1, by the method of moments: the most in any sound statistic."""
    rows, variances = clusters.sum(axis=1), shift_test.variances(shift_test.reference)
    strays = (shift_test.statistics(clusters) - shift_test.statistics(shift_test.reference)) ** 2 / variances
    correlations = (rows @ strays - len(rows)) / (rows - 1).sum()
    return min(float(correlations[variances >= variances.max() / 4].max(initial=0)), 1.0)


def design_effect(cluster_size: float, correlation: float) -> float:
    """Kish's: how many clustered rows are worth one independent row."""
    return 1 + (cluster_size - 1) * correlation


def effective_counts(layout: Layout, weights: Floats, squares: Floats) -> Floats:
    """Counts of independent rows that have the shares of these sums of weights, and say no more than they do.

    The weights are divided by the largest design effect of any statistic, and at least by Kish's. That is more than
    Kish's where heavy rows crowd into some bins. Assumes that rows are independent.
    """
    if not weights.any():
        return weights
    shift_test = ShiftTest(weights, layout)
    strays = (shift_test.scores - shift_test.statistics(weights)) ** 2
    spread = weights @ strays
    varies = spread > 1e-9 * weights.sum()
    per_row = ((squares @ strays)[varies] / spread[varies]).max(initial=squares.sum() / weights.sum())
    counts: Floats = (weights / per_row).round(4)
    return counts


def population_stability_index(reference: Floats, counts: Floats) -> float:
    """The symmetric Kullback-Leibler divergence. A share under 0.0001 counts as that, so that it stays finite."""
    before, after = np.maximum(_shares(np.array([reference, counts])), 1e-4)
    return float((after - before) @ np.log(after / before))


def jensen_shannon_distance(reference: Floats, counts: Floats) -> float:
    """In base 2, so from 0 to 1."""
    from scipy.special import rel_entr

    both = _shares(np.array([reference, counts]))
    return math.sqrt(max(rel_entr(both, (both[0] + both[1]) / 2).sum() / (2 * math.log(2)), 0))
