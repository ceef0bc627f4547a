"""What the checks on the outcome model share: the comparison with the reference, and the words for it."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field, field_validator

from mlgate.charts import Performance, Span
from mlgate.checks.comparisons import Margin, resolve_margin
from mlgate.checks.monitoring.clocks import without_clocks
from mlgate.checks.window import SearchOverTime, Window
from mlgate.errors import CheckError, UnmeasurableError
from mlgate.measurements import Estimate, Limit
from mlgate.options import Confidence
from mlgate.phrases import counted, figure, listed
from mlgate.predictions.task import Binary, Task
from mlgate.stats.harm import MIN_ROWS
from mlgate.stats.intervals import MIN_CLUSTERS, has_too_few_clusters, normal_quantile
from mlgate.stats.metrics import Metric
from mlgate.tables.table import count_of

if TYPE_CHECKING:
    from collections.abc import Callable

    from mlgate.outcomes.comparison import Comparison, FittedReference
    from mlgate.profiles.labelled_sample import LabelledSample
    from mlgate.stats.rows import Truth

MAX_UNLOGGED = 0.2
"""Rows without an output are left out. Beyond this share, the rest are no fair sample of the window."""
MIN_EVENTS = 3
"""Rows outside the commonest class. With fewer, a metric of that class is mere luck."""


class MetricOverTime(SearchOverTime):
    """A metric in the window, against its value in the reference."""

    metric: Metric = Field(description="What to measure.")
    max_drop: Margin = Field("3%", description="How much worse than the reference it may get. With % it is relative.")
    confidence: Confidence = 0.95

    @field_validator("max_drop")
    @classmethod
    def _refuse_a_rise(cls, given: float | str) -> float | str:
        if resolve_margin(given, 1) < 0:
            raise ValueError("A drop is written as a positive number, whichever way the metric is better.")
        return given

    def reference(self, window: Window) -> FittedReference:
        from mlgate.outcomes.comparison import fitted_to

        reference = fitted_to(labelled_sample(window))
        if self.metric.name == "mean_grade" and (reference.real[1].human is None) == bool(window.roles.human):
            raise CheckError("The policy's `human` has changed since the profile was built; run `mlgate adopt` again.")
        return reference if self._takes_weights(window) else reference.unweighted

    def compare(self, window: Window, *, labelled: bool) -> Comparison:
        from mlgate.outcomes.comparison import Comparison

        sample, stratify = labelled_sample(window), self._takes_weights(window)
        rows = sample.window(window.predictions, labelled=labelled, stratify=stratify)
        return without_clocks(Comparison(self.reference(window), rows), window)

    def _takes_weights(self, window: Window) -> bool:
        """A user's function need take them only if the policy has them."""
        return not self.metric.is_custom or window.roles.weight is not None

    def require_outputs(self, window: Window) -> None:
        """Refuse a window in which the outputs that the metric reads were not logged, or too often not."""
        from mlgate.outcomes.realised import as_arrays

        rows, table, roles = window.predictions, window.table, window.roles
        if rows.task != (Task.named_by(roles) or rows.task):
            raise CheckError(
                "The profile was built for another task, targets or quantiles than the policy's. Build it again."
            )
        if self.metric.reads == "quantiles":
            list(map(table.require, roles.score_columns))
        has_predictions = all(map(table.find, roles.prediction_columns))
        if not (rows.score_columns or has_predictions):
            raise CheckError(f"The window has no logged predictions or scores, which {self.metric.title} needs.")
        is_flagged = has_predictions and (window.profile.prediction or not isinstance(rows.task, Binary))
        if self.metric.reads == "labels" and not is_flagged:
            raise CheckError(f"{self.metric.heading} needs logged predictions, or a `threshold` that is a number.")
        names = (self.metric.reads not in ("labels", "values") and rows.score_columns) or roles.prediction_columns
        if as_arrays(rows):
            return
        for name, logged in table.aggregate({name: count_of(rows.has(name)) for name in names}).items():
            if (missing := window.rows - logged) > MAX_UNLOGGED * window.rows:
                total = counted(window.rows, "row")
                raise CheckError(f"{name} is missing in {missing:,} of {total}; see to the logging.")

    def drop(self, reference: Estimate, now: Estimate) -> float:
        """How much worse the metric is, whichever way is better."""
        return self.metric.sign * (reference.value - now.value)

    def allowed_drop(self, reference: Estimate) -> Limit:
        return Limit(max=resolve_margin(self.max_drop, reference.value))

    def p_value(self, change_at: Callable[[float], Estimate], usual: Estimate, level: float) -> float:
        """One-sided, for a loss. `usual` is the change at `confidence`.

        Far in the tail a metric is not normal, so a loss that may matter is read off the interval at `level` itself.
        """
        p_value = self._read_off(usual, self.confidence)
        strict = 1 - 2 * min(level, 0.25)
        return p_value if p_value > max(level, 0.05) else self._read_off(change_at(strict), strict)

    def _read_off(self, change: Estimate, confidence: float) -> float:
        reach = change.high - change.value if self.metric.higher_is_better else change.value - change.low
        return NormalDist().cdf(self.metric.sign * change.value / max(reach, 1e-300) * normal_quantile(confidence))

    def moved(self, reference: Estimate, change: Estimate) -> Estimate:
        """The reference's value with this change, kept to the values that the metric can take."""
        ends = reference.value + np.array([change.value, change.low, change.high])
        value, low, high = np.clip(ends, *self.metric.definition.bounds).tolist()
        return Estimate(value, low, high, change.n)

    def reference_value(self, fitted: FittedReference) -> Estimate:
        self.metric.refuse_wrong_way(*fitted.real)
        if self.metric.reads == "quantiles" and fitted.real[1].scores is None:
            raise CheckError(f"{self.metric.heading} needs the quantiles in the reference too.")
        try:
            reference = fitted.metric(self.metric, self.confidence)
        except UnmeasurableError as lack:
            raise CheckError(f"{self.metric.heading} cannot be measured on the reference. {lack}") from None
        if not math.isfinite(reference.value):
            raise CheckError(f"{self.metric.heading} is not defined on the reference.")
        return reference

    def allowance(self, reference: Estimate) -> str:
        return f"a loss of up to {figure(self.allowed_drop(reference).max or 0)} is allowed"


def labelled_sample(window: Window) -> LabelledSample:
    if window.profile.sample is None:
        raise CheckError("The reference has no labels, so it does not show how they follow from the features.")
    return window.profile.sample


def too_little(reference: Truth, window: Truth, rows: str) -> str | None:
    """Why no comparison can be made, if so."""
    for side, truth, noun in (("reference", reference, "labelled row"), ("window", window, rows)):
        if (size := truth.rows) < MIN_ROWS:
            return f"The {side} has {counted(size, noun)}; at least {MIN_ROWS} are needed."
        if has_too_few_clusters(truth):
            return f"The {side} has {counted(truth.units, 'cluster')}; at least {MIN_CLUSTERS} are needed."
    if reference.task == "classification" and reference.beyond_commonest < MIN_EVENTS:
        return "Nearly all the reference's labels are of one class, so it does not show what leads to another."
    return None


def charted(metric: Metric, limit: float | None, normal: Span = (None, None), **estimates: Estimate) -> Performance:
    values = {name: each.value for name, each in estimates.items()}
    intervals = {f"{name}_interval": (each.low, each.high) for name, each in estimates.items()}
    words = {"heading": metric.heading, "better": "higher" if metric.higher_is_better else "lower"}
    return Performance.model_validate({**values, **intervals, **words, "limit": limit, "normal": normal})


def chiefly(columns: list[str]) -> str:
    return f", chiefly through {listed(columns)}" if columns else ""
