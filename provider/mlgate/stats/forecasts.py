"""Metrics of forecasts: of their quantiles, and of their errors beside those of repeating the last season."""

from __future__ import annotations

import numpy as np

from mlgate.errors import CheckError
from mlgate.stats.intervals import Linearised, weighted_mean
from mlgate.stats.losses import absolute_errors
from mlgate.stats.rows import Array, Outputs, Truth


def pinball_losses(truth: Truth, outputs: Outputs, quantile: float | None = None) -> Array:
    """The mean over the quantiles. A model with one value a row, such as a naive baseline, gives that for each."""
    levels = truth.parts if quantile is None else [quantile]
    losses = np.zeros(len(truth))
    for level in levels:
        errors = truth.values - (outputs.predictions if outputs.scores is None else _quantile(truth, outputs, level))
        losses += errors * (level - (errors < 0))
    return losses / len(levels)


def coverage(truth: Truth, outputs: Outputs, between: tuple[float, float]) -> Linearised:
    """The ends count as inside. Quantiles that cross hold nothing."""
    low, high = (_quantile(truth, outputs, level) for level in between)
    return weighted_mean((low <= truth.values) & (truth.values <= high), truth.row_weights, truth.counts)


def mase(truth: Truth, outputs: Outputs, season: int = 1) -> Linearised:
    """Hyndman and Koehler's. The scales come from the training rows, and are taken as known."""
    if truth.history is None:
        raise CheckError("MASE is scaled by each series' past, so it needs the training data; give it as `train`.")
    scales = truth.history.scales(season)[np.zeros(len(truth), np.intp) if truth.groups is None else truth.groups]
    if not (has_scale := scales > 0).any():
        raise CheckError("None of these series has a past to scale its errors by.")
    errors = np.divide(absolute_errors(truth, outputs), scales, out=np.zeros(len(truth)), where=has_scale)
    return weighted_mean(errors, truth.row_weights * has_scale, truth.counts)


def _quantile(truth: Truth, outputs: Outputs, level: float) -> Array:
    return outputs.require_quantiles()[:, truth.parts.index(level)]
