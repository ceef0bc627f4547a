"""A metric read in one window after another, and in the reference's own stretches, so that all can be compared."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mlgate.errors import CheckError
from mlgate.measurements import Estimate
from mlgate.outcomes.comparison import FittedReference
from mlgate.profiles.coded_rows import CodedRows, whole_hours
from mlgate.stats.harm import MIN_ROWS, MIN_SIZE
from mlgate.stats.intervals import MIN_CLUSTERS, has_too_few_clusters
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs, Truth
from mlgate.stats.variation import Reading, Usual, is_excess

ONE_ERROR = 0.6827
"""The confidence at which an interval reaches one standard error to each side."""

_MANY_CLUSTERS = 30
"""Fewer may well understate their own spread."""


@dataclass(frozen=True, eq=False)
class Gauge:
    """Its readings are the metric with the sign that makes higher worse."""

    metric: Metric
    rows: CodedRows
    """The reference's."""
    _usual: dict[int, Usual] = field(default_factory=dict, init=False)

    @cached_property
    def reference(self) -> Reading:
        estimate = self.metric.estimate(self.rows.truth, self.rows.require_outputs(), ONE_ERROR)
        return Reading(self.signed(estimate.value), _error(estimate), self._size(self.rows.truth))

    def signed(self, value: float) -> float:
        """From the metric to a reading's value, and back."""
        return -self.metric.sign * value

    def read(self, estimate: Estimate, truth: Truth) -> Reading | None:
        """Of an estimate at ONE_ERROR. Where few events or clusters show its error, the reference stands in."""
        if not (math.isfinite(estimate.value) and (size := self._size(truth))):
            return None
        error, expected = _error(estimate), self.expected_error(size)
        if truth.clusters is not None and truth.units < _MANY_CLUSTERS:
            expected = self.reference.error * math.sqrt(self.rows.truth.units / truth.units)
            error = expected if has_too_few_clusters(truth) else max(error, expected)
        elif (estimate.low, estimate.high) == self.metric.definition.bounds and not self.metric.is_custom:
            return None  # Such as the precision of a window in which no row is flagged.
        elif not math.isfinite(error) or size < MIN_SIZE:
            error = max(error, expected) if math.isfinite(error) else expected
        return Reading(self.signed(estimate.value), error, size) if math.isfinite(error) else None

    def expected_error(self, size: float) -> float:
        return self.reference.error * math.sqrt(self.reference.size / size)

    def scaled(self, reading: Reading) -> Reading:
        """On the scale where windows vary alike to both sides of the reference, which is 0 there.

        For a loss that is its logarithm. A small window's loss may be 0 by chance, so sampling error is added first.
        """
        value, error, size = reading
        if not self._usual_loss:
            return Reading(value - self.reference.value, error, size)
        unit = self._usual_loss + self.expected_error(size)
        ratio = max(1 + (value - self.reference.value) / unit, 1e-3)
        slope = unit / self._usual_loss
        return Reading(slope * math.log(ratio), error / self._usual_loss / ratio, size)

    def usual(self, days: float) -> Usual:
        """How the reference's own windows vary. If its times are not known, it counts as one window."""
        if (hours := whole_hours(days)) not in self._usual:
            truth, outputs = self.rows.truth, self.rows.require_outputs()
            readings = [self._stretch(truth[rows], outputs[rows]) for rows in self.rows.stretches(days)]
            usual = Usual.of(map(self.scaled, [*filter(None, readings)] or [self.reference]))
            self._usual[hours] = usual._replace(signs=int(not usual.varies and self._days_differ))
        return self._usual[hours]

    def ordinary_range(self, usual: Usual) -> list[float]:
        """The least and the most of the metric in about 19 of 20 such windows."""
        ends = [usual.mean + reach * usual.deviation for reach in (-2, 2)]
        if loss := self._usual_loss:
            unit = loss + self.expected_error(usual.size / usual.windows)
            ends = [unit * math.expm1(end * loss / unit) for end in ends]
        least, most = self.metric.definition.bounds
        return sorted(min(max(self.signed(self.reference.value + end), least), most) for end in ends)

    @property
    def gross_loss(self) -> float:
        """What no check should miss: half of a loss, or a quarter of a score or of what it lacks to be perfect."""
        least, most = self.metric.definition.bounds
        return max(abs(self.reference.value), self._shortfall) / (4 if math.isfinite(most - least) else 2)

    @cached_property
    def _days_differ(self) -> bool:
        """A few weeks can agree by chance, while their many days show that rows err together."""
        if self.rows.hours is None or not self.reference.error:
            return False
        days, blocks = np.unique(self.rows.hours // 24, return_inverse=True)
        if len(days) < MIN_CLUSTERS:
            return False
        by_days = self.metric.estimate(replace(self.rows.truth, blocks=blocks), self.rows.require_outputs(), ONE_ERROR)
        return is_excess((_error(by_days) / self.reference.error) ** 2, len(days) - 1)

    @cached_property
    def _shortfall(self) -> float:
        perfect = min(map(self.signed, self.metric.definition.bounds))
        return self.reference.value - perfect if math.isfinite(perfect) else 0.0

    @cached_property
    def _usual_loss(self) -> float:
        """The reference's distance from perfection, if the metric can get worse without end. Otherwise 0."""
        return self._shortfall if math.isinf(max(map(self.signed, self.metric.definition.bounds))) else 0.0

    def _stretch(self, truth: Truth, outputs: Outputs) -> Reading | None:
        if self._size(truth) < MIN_SIZE:
            return None
        try:
            if self.metric.is_custom:  # A bootstrap of each would take minutes.
                return self.read(Estimate(self.metric.value(truth, outputs), -math.inf, math.inf, 0), truth)
            return self.read(self.metric.estimate(truth, outputs, ONE_ERROR), truth)
        except (CheckError, ValueError):
            return None

    def _size(self, truth: Truth) -> float:
        """The rows or, for a metric that weighs classes apart, about those outside the commonest class."""
        rows = truth.rows
        if self.metric.is_custom or self.metric.definition.loss or truth.task != "classification":
            return rows
        commonest = rows - truth.beyond_commonest
        return commonest * (rows - commonest) / rows if rows else 0


def gauge_for(metric: Metric, reference: FittedReference) -> Gauge:
    """The same one for every window."""
    return reference.once(("gauge", metric.model_dump_json()), lambda: Gauge(metric, reference.rows))


def share_of_enough(truth: Truth) -> float:
    """How much these are of the rows and the clusters that it takes to judge a metric."""
    return min(truth.rows / MIN_ROWS, math.inf if truth.clusters is None else truth.units / MIN_CLUSTERS)


def _error(estimate: Estimate) -> float:
    return (estimate.high - estimate.low) / 2
