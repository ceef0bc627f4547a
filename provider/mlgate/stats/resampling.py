"""The bootstrap, for a figure that is known only as a function of rows."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from mlgate.measurements import Estimate
from mlgate.stats.intervals import has_too_few_clusters, student_quantile
from mlgate.stats.rows import Array, Truth

RESAMPLES = 200


def bootstrap(value: float, figure: Callable[[Array], float], truth: Truth, confidence: float) -> Estimate:
    """A t interval from the spread of `figure(rows)` over resamples of rows, or of whole clusters.

    Assumes that the figure is roughly normal. Percentiles would need far more resamples at the levels that later
    attempts ask for. If the figure is undefined on any resample, the rows are too few to bound it.
    """
    unbounded = Estimate(value, -math.inf, math.inf, len(truth))
    if truth.units < 2 or has_too_few_clusters(truth) or not math.isfinite(value):
        return unbounded
    rows = np.arange(len(truth))
    unit = rows if truth.clusters is None else np.unique(truth.clusters, return_inverse=True)[1]
    units, rng = int(unit.max()) + 1, np.random.default_rng(0)
    draws = np.empty(RESAMPLES)
    for index in range(RESAMPLES):
        times_drawn = np.bincount(rng.integers(units, size=units), minlength=units)
        draws[index] = figure(np.repeat(rows, times_drawn[unit]))
    if not np.isfinite(draws).all():
        return unbounded
    error = float(draws.std(ddof=1)) * math.sqrt(units / (units - 1))
    reach = student_quantile(confidence, min(units, RESAMPLES) - 1) * error
    return Estimate(value, value - reach, value + reach, len(truth))
