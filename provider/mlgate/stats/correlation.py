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


def correlate(ranks: Floats) -> Pairs:
    """Spearman's correlation, from the rows in which both columns are present (not NaN)."""
    present = (~np.isnan(ranks)).astype(float)
    centred = np.nan_to_num(ranks - np.nansum(ranks, axis=0) / np.maximum(present.sum(axis=0), 1))
    rows, sums, squares = present.T @ present, centred.T @ present, (centred**2).T @ present
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = squares - sums**2 / rows
        scale = np.where((spread > 1e-9) & (spread.T > 1e-9), spread * spread.T, np.nan)
        correlation = (centred.T @ centred - sums * sums.T / rows) / np.sqrt(scale)
        variance = np.maximum(rows * ((centred**2).T @ centred**2) / scale, 1)
    upper = np.triu_indices(ranks.shape[1], 1)
    return Pairs(correlation[upper], variance[upper], rows[upper])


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
