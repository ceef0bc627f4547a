"""The bootstrap, for a figure that is known only as a function of rows."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlgate.measurements import Estimate
from mlgate.stats.intervals import Uncertainty, between, by_series, cells_of, has_too_few_clusters
from mlgate.stats.rows import Array, Truth

RESAMPLES = 200


def bootstrap(value: float, figure: Callable[[Array], float], truth: Truth, confidence: float) -> Estimate:
    """A t interval from the spread of `figure(rows)` over resamples of rows, or of whole clusters or series.

    Assumes that the figure is roughly normal. Percentiles would need far more resamples at the levels that later
    attempts ask for. If the figure is undefined on any resample, the rows are too few to bound it.
    """
    truth, unbounded = by_series(truth), Estimate(value, -math.inf, math.inf, len(truth))
    if truth.units < 2 or has_too_few_clusters(truth) or not math.isfinite(value):
        return unbounded
    clusters, blocks = truth.clusters, truth.blocks
    found = _resampled(figure, np.arange(len(truth)) if clusters is None else clusters)
    if not math.isfinite(found.variance):
        return unbounded
    found = found._replace(name=None if clusters is None else truth.cluster_name)
    if blocks is not None:
        by_cells = None if clusters is None else _resampled(figure, cells_of(clusters, blocks))
        if by_cells and not math.isfinite(by_cells.variance):
            return unbounded
        found = found.and_in_time(_jackknife(figure, truth, blocks), by_cells)
    return found.around(value, confidence, len(truth))


def _resampled(figure: Callable[[Array], float], of_rows: Array) -> Uncertainty:
    rows, unit = np.arange(len(of_rows)), np.unique(of_rows, return_inverse=True)[1]
    units, rng = int(unit.max()) + 1, np.random.default_rng(0)
    draws = np.empty(RESAMPLES)
    for index in range(RESAMPLES):
        times_drawn = np.bincount(rng.integers(units, size=units), minlength=units)
        draws[index] = figure(np.repeat(rows, times_drawn[unit]))
    variance = float(draws.var(ddof=1)) * units / (units - 1) if np.isfinite(draws).all() else math.inf
    return Uncertainty(variance, min(units, RESAMPLES) - 1, units)


def _jackknife(figure: Callable[[Array], float], truth: Truth, blocks: Array) -> Uncertainty:
    """Leaves out each block in turn, since a few blocks have too few different resamples."""
    found = between(blocks, np.zeros(len(blocks)), truth.weights, truth.block_name)
    if not found.degrees:
        return found
    without = np.array([figure(np.flatnonzero(blocks != block)) for block in np.unique(blocks)])
    if not np.isfinite(without).all():
        return found._replace(degrees=0)
    return found._replace(variance=float(without.var()) * (len(without) - 1))
