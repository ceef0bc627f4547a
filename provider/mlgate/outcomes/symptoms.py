"""What a change of concept shows in, for a window and for each stretch of the reference. Nothing is fitted for it."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

from mlgate.errors import CheckError
from mlgate.outcomes.comparison import Comparison, FittedReference
from mlgate.outcomes.departure import Departure, departures
from mlgate.profiles.coded_rows import CodedRows, whole_hours
from mlgate.stats.intervals import uncertainty
from mlgate.stats.metrics import Metric
from mlgate.stats.shift import Floats
from mlgate.stats.variation import Reading, Usual


class Symptoms(NamedTuple):
    departures: dict[str, Departure]
    """Of the labels from what was expected: in their `rate`, and in the features' `effects`."""
    losses: dict[str, Reading]
    """By the metric's name. A proper score sees a new base rate, and ROC AUC a lost ranking."""
    rows: int

    @classmethod
    def of(cls, comparison: Comparison) -> Symptoms:
        return _symptoms(comparison, comparison.window, comparison.forecast)

    @property
    def readings(self) -> dict[str, Reading]:
        sizes = {name: Reading(each.size, each.error, self.rows) for name, each in self.departures.items()}
        return sizes | self.losses


def usual_symptoms(comparison: Comparison, days: float) -> dict[str, Usual]:
    """How each reading varies between the reference's stretches of so many days."""
    reference = comparison.reference

    def usual() -> dict[str, Usual]:
        found: dict[str, Usual] = {}
        for rows in reference.stretches(days):
            for name, each in _symptoms(
                comparison, reference.rows.take(rows), reference.forecast[rows]
            ).readings.items():
                found[name] = found.get(name, Usual()).plus(each)
        return found

    return reference.once(("symptoms", whole_hours(days), *comparison.left_out), usual)


def reference_losses(reference: FittedReference) -> dict[str, Reading]:
    return reference.once("losses", lambda: _losses(reference.rows))


def loss_of(metric: Metric, rows: CodedRows) -> Reading | None:
    """The metric, turned so that higher is worse. None if the rows or their outputs do not define it."""
    with suppress(CheckError):
        figure = metric.linearised(rows.truth, rows.require_outputs())
        if math.isfinite(figure.value):
            return Reading(-metric.sign * figure.value, uncertainty(figure, rows.truth).error, len(rows))
    return None


def _symptoms(comparison: Comparison, rows: CodedRows, forecast: Floats) -> Symptoms:
    outcomes = list(comparison.reference.model.outcomes(rows.truth.values, forecast))
    found = departures(outcomes, rows.features.blanked(comparison.left_out), rows.truth.row_weights)
    return Symptoms(found._asdict(), _losses(rows), len(rows))


def _losses(rows: CodedRows) -> dict[str, Reading]:
    has_scores = rows.outputs is not None and rows.outputs.scores is not None
    metrics = [rows.task.metric_for("loss", has_scores=has_scores)]
    if rows.task.has_classes:
        metrics.append(rows.task.metric_for("skill", has_scores=has_scores))
    return {metric.name: loss for metric in metrics if (loss := loss_of(metric, rows))}
