"""What the checks on the outcome model share: the comparison with the reference, and the words for it."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, field_validator

from mlgate.checks.comparisons import Margin, resolve_margin
from mlgate.checks.window import SearchOverTime, Window
from mlgate.errors import CheckError
from mlgate.measurements import Estimate, Limit
from mlgate.options import Confidence
from mlgate.phrases import counted, figure, listed
from mlgate.stats.intervals import MIN_CLUSTERS, has_too_few_clusters, normal_quantile
from mlgate.stats.metrics import Metric

if TYPE_CHECKING:
    from collections.abc import Callable

    from mlgate.profiles.outcomes.comparison import Comparison
    from mlgate.profiles.outcomes.sample import LabelledSample
    from mlgate.stats.rows import Truth

MIN_ROWS = 30
MAX_UNLOGGED = 0.2
MIN_EVENTS = 3
"""Rows outside the commonest class."""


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

    def compare(self, window: Window, *, labelled: bool) -> Comparison:
        self._refuse_unlogged_rows(window)
        comparison = labelled_sample(window).compare(window.table, window.roles, labelled=labelled)
        if len(comparison.window):
            comparison.window.require_outputs()
        is_flagged = window.profile.prediction is not None and window.table.find(window.roles.prediction)
        if self.metric.reads == "labels" and len(window.profile.classes) == 2 and not is_flagged:
            raise CheckError(f"{self.metric.heading} needs logged predictions, or a `threshold` that is a number.")
        return comparison

    def _refuse_unlogged_rows(self, window: Window) -> None:
        """Rows without an output are left out, and the rest are not a fair sample of the window."""
        table, roles = window.table, window.roles
        logged = roles.score if self.metric.reads == "scores" else roles.prediction
        missing = table.filter(table.is_missing(logged)).row_count if table.find(logged) else 0
        if missing > MAX_UNLOGGED * window.rows:
            raise CheckError(
                f"{logged} is missing in {missing:,} of {counted(window.rows, 'row')}; see to the logging."
            )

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

    def reference_value(self, comparison: Comparison) -> Estimate:
        self.metric.refuse_wrong_way(*comparison.reference.real)
        reference = comparison.reference.metric(self.metric, self.confidence)
        if not math.isfinite(reference.value):
            raise CheckError(f"{self.metric.heading} is not defined on the reference.")
        return reference

    def if_noise(self, drop: float, limit: Limit) -> str:
        return "" if limit.allows(drop) else f"The loss of {figure(drop)} may be noise."

    def allowance(self, reference: Estimate) -> str:
        return f"a loss of up to {figure(self.allowed_drop(reference).max or 0)} is allowed"


def labelled_sample(window: Window) -> LabelledSample:
    if window.profile.sample is None:
        raise CheckError("The reference has no labels, so it does not show how they follow from the features.")
    return window.profile.sample


def too_little(reference: Truth, window: Truth, rows: str) -> str | None:
    """Why no comparison can be made, if so."""
    for side, truth, noun in (("reference", reference, "labelled row"), ("window", window, rows)):
        if len(truth) < MIN_ROWS:
            return f"The {side} has {counted(len(truth), noun)}; at least {MIN_ROWS} are needed."
        if has_too_few_clusters(truth):
            return f"The {side} has {counted(truth.units, 'cluster')}; at least {MIN_CLUSTERS} are needed."
    if reference.classes and beyond_commonest(reference) < MIN_EVENTS:
        return "Nearly all the reference's labels are of one class, so it does not show what leads to another."
    return None


def beyond_commonest(truth: Truth) -> int:
    """How many rows are not of the commonest class."""
    return len(truth) - int(np.bincount(truth.values).max())


def charted(**estimates: Estimate) -> dict[str, Any]:
    """Each figure and its interval, as a chart over time reads them."""
    intervals = {f"{name}_interval": (each.low, each.high) for name, each in estimates.items()}
    return {name: each.value for name, each in estimates.items()} | intervals


def chiefly(columns: list[str]) -> str:
    return f", chiefly through {listed(columns)}" if columns else ""


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
