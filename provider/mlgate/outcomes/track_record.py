"""How well the estimate without labels did in the reference's own stretches of time, which says how far to trust it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from mlgate.measurements import Estimate
from mlgate.outcomes.comparison import Comparison, FittedReference
from mlgate.outcomes.symptoms import loss_of
from mlgate.profiles.coded_rows import whole_hours
from mlgate.stats.intervals import MIN_CLUSTERS, student_quantile
from mlgate.stats.metrics import Metric
from mlgate.stats.variation import Reading, Usual

_CLEAR = 2
"""In standard errors."""
_BEYOND_DOUBT = 0.99


@dataclass(frozen=True)
class TrackRecord:
    slope: float
    """The part of an expected change that is shown to come true."""
    misses: Usual
    """What that part left unexplained."""
    losses: Usual
    """The metric itself, turned so that higher is worse."""

    def believed(self, change: Estimate) -> Estimate:
        """Only that part, unless the change is far larger than anything that was missed."""
        reach = self.reach(_BEYOND_DOUBT)
        trust = max(self.slope, 1 - (reach / change.value) ** 2 if change.value else 0)
        doubted = (1 - trust) * change.value
        return replace(change, value=change.value - doubted, low=change.low - doubted, high=change.high - doubted)

    def reach(self, confidence: float) -> float:
        """How far a window's metric may lie from the estimate, beyond sampling error."""
        if (count := self.misses.windows) < MIN_CLUSTERS:
            return 0.0
        between = max(self.misses.deviation**2 - self.misses.noise / count, 0)
        return student_quantile(confidence, count - 1) * math.sqrt(between * (1 + 1 / count))


def track_record(reference: FittedReference, metric: Metric, days: float) -> TrackRecord:
    key = "track record", metric.model_dump_json(), whole_hours(days)
    return reference.once(key, lambda: _track_record(reference, metric, days))


def luck_of_labels(comparison: Comparison, metric: Metric, confidence: float) -> Estimate:
    """The metric as expected, with the interval in which the luck of the labels' draw leaves it."""
    truth, outputs = comparison.imagined(metric, comparison.plain_forecast)
    rows, before = comparison.window.truth, comparison.reference.rows.truth
    known, scale = comparison.reference.metric(metric, confidence), math.sqrt(before.units / rows.units)
    down, up = scale * (known.value - known.low), scale * (known.high - known.value)
    if not metric.is_custom:
        # Each imagined label counts as the part of a row that its chance is.
        draws = len(truth) // len(rows)
        weights = truth.row_weights.reshape(-1, draws)
        counts = (weights / weights.sum(axis=1, keepdims=True)).ravel()
        weights = counts * np.repeat(rows.row_weights, draws)
        drawn = metric.estimate(replace(truth, weights=weights, counts=counts, clusters=None), outputs, confidence)
        down, up = max(down, drawn.value - drawn.low), max(up, drawn.high - drawn.value)
    return Estimate(0.0, -down, up, len(rows))


def _track_record(reference: FittedReference, metric: Metric, days: float) -> TrackRecord:
    """Each stretch is forecast by models that were fitted on other periods."""
    losses: list[Reading] = []
    expected: list[float] = []
    for rows in reference.stretches(days):
        if loss := loss_of(metric, stretch := reference.rows.take(rows)):
            imagined = reference.model.imagine(stretch, reference.plain_forecast[rows], weighted=True)
            losses.append(loss)
            expected.append(-metric.sign * metric.value(*imagined))

    def misses(slope: float) -> Usual:
        pairs = zip(losses, expected, strict=True)
        return Usual.of(loss._replace(value=loss.value - slope * each) for loss, each in pairs)

    if not misses(1).varies:  # That is too little proof to scale the estimate down, but its interval needs none.
        return TrackRecord(1.0, misses(1), Usual.of(losses))
    moves = np.array(expected) - np.mean(expected)
    spread = float(moves @ moves) or math.inf
    slope = float(moves @ [loss.value for loss in losses]) / spread
    error = misses(slope).deviation / math.sqrt(spread)
    shown = min(max(slope - _CLEAR * error, 0), 1)
    return TrackRecord(shown, misses(shown), Usual.of(losses))
