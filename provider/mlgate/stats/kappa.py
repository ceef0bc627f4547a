"""Agreement between two sets of labels, beyond what chance would give."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from mlgate.measurements import Estimate
from mlgate.stats.intervals import Linearised, student_interval, unseen_share
from mlgate.stats.rows import Array, Truth


def cohens_kappa(decisions: Truth, predictions: Array, confidence: float) -> Estimate:
    """Cohen's kappa, with an interval by the delta method.

    It is NaN if both sides always give the same one label.
    """
    shares = decisions.row_weights / decisions.row_weights.sum()
    size = max(decisions.values.max(), predictions.max()) + 1
    theirs, ours = np.bincount(decisions.values, shares, size), np.bincount(predictions, shares, size)
    agrees, by_chance = decisions.values == predictions, float(theirs @ ours)
    if math.isclose(by_chance, 1):
        return Estimate(math.nan, -1, 1, len(decisions))
    observed = float(shares @ agrees)
    kappa = (observed - by_chance) / (1 - by_chance)
    moves_chance = ours[decisions.values] + theirs[predictions] - 2 * by_chance
    influence = shares * (agrees - observed - (1 - kappa) * moves_chance) / (1 - by_chance)
    # Rows that all agree show no variance, but leave room for a share of unseen ones that do not.
    unseen = unseen_share(decisions.units, confidence) / (1 - by_chance)
    ends = student_interval(Linearised(kappa, influence, decisions.units), decisions, confidence, least_reach=unseen)
    return replace(ends, low=max(ends.low, -1), high=min(ends.high, 1))
