"""Whether columns still move together as they did."""

from __future__ import annotations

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


def change_p_values(before: Pairs, after: Pairs) -> Floats:
    """A two-sample z-test for each pair, with the larger of the two variances. Assumes independent rows."""
    from scipy.special import ndtr

    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.maximum(before.variance, after.variance) * (1 / before.rows + 1 / after.rows))
    p_values: Floats = 2 * ndtr(-np.abs(after.correlation - before.correlation) / error)
    return p_values
