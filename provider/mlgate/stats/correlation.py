"""Whether columns still move together as they did."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlgate.stats.shift import Floats, design_effect


class Pairs(NamedTuple):
    """One entry for each pair of columns, in the order of `numpy.triu_indices`. NaN where a column is constant."""

    correlation: Floats
    variance: Floats
    """Of one row's part in the correlation."""
    rows: Floats

    def in_clusters(self, size: float, likeness: Floats) -> Pairs:
        """With rows counted for what they are worth."""
        return self._replace(rows=self.rows / [design_effect(size, each) for each in likeness])


def correlate(values: Floats, weights: Floats) -> Pairs:
    """Spearman's correlation, from the rows in which both columns are present (not NaN), with Kish's count of them."""
    present = (~np.isnan(values)).astype(float)
    ranks = np.column_stack([_centred_ranks(column, weights) for column in values.T])
    weighed, weighed_ranks = present * weights[:, None], ranks * weights[:, None]
    totals, sums, squares = present.T @ weighed, ranks.T @ weighed, (ranks**2).T @ weighed
    with np.errstate(divide="ignore", invalid="ignore"):
        rows = np.nan_to_num(totals**2 / (weighed.T @ weighed))
        spread = squares - sums**2 / totals
        varies = spread > 1e-12 * totals
        scale = np.where(varies & varies.T, spread * spread.T, np.nan)
        correlation = (ranks.T @ weighed_ranks - sums * sums.T / totals) / np.sqrt(scale)
        variance = np.maximum(rows * ((ranks**2).T @ weighed_ranks**2) / scale, 1)
    upper = np.triu_indices(values.shape[1], 1)
    return Pairs(correlation[upper], variance[upper], rows[upper])


def _centred_ranks(values: Floats, weights: Floats) -> Floats:
    """The share of the weight below each value, with half of its ties, less one half. Zero where it is missing."""
    present, places = ~np.isnan(values), np.unique(values, return_inverse=True)[1]
    shares = np.bincount(places, weights * present) / ((weights * present).sum() or 1)
    return np.where(present, (shares.cumsum() - shares / 2 - 0.5)[places], 0)


def change_p_values(before: Pairs, after: Pairs, usual_variance: Floats) -> Floats:
    """A two-sample z-test for each pair, with a normal random effect for the period. Assumes independent rows."""
    from scipy.special import ndtr

    error = np.sqrt(_sampling_variance(before, after) + usual_variance)
    p_values: Floats = 2 * ndtr(-np.abs(after.correlation - before.correlation) / error)
    return p_values


def variance_between(whole: Pairs, periods: Sequence[Pairs]) -> Floats:
    """How much more each correlation strays in these periods than sampling explains. 0 unless it clearly does."""
    from scipy.special import chdtrc

    squares = np.array([(period.correlation - whole.correlation) ** 2 for period in periods])
    sampling = np.array([_sampling_variance(whole, period) for period in periods])
    seen = np.maximum(np.isfinite(squares).sum(axis=0), 1)
    is_clear = chdtrc(seen, np.nansum(squares / sampling, axis=0)) < 0.01
    return np.where(is_clear, np.maximum(np.nansum(squares - sampling, axis=0) / seen, 0), 0)


def _sampling_variance(one: Pairs, other: Pairs) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        variance: Floats = np.maximum(one.variance, other.variance) * (1 / one.rows + 1 / other.rows)
    return variance
