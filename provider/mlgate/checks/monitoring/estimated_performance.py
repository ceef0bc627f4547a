"""Performance before the labels arrive."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Literal

from mlgate.checks.monitoring.outcomes import (
    MetricOverTime,
    charted,
    chiefly,
    sentences,
    too_little,
)
from mlgate.checks.window import Window
from mlgate.measurements import Inconclusive, Measurement, Search
from mlgate.phrases import figure


class EstimatedPerformance(MetricOverTime):
    """The window's inputs do not lead one to expect a worse metric than the reference's. It needs no labels.

    It assumes that labels follow from the features as they did in the reference, so it cannot see concept drift.
    It says so when the window lies outside what the reference covers.
    """

    check: Literal["estimated_performance"] = "estimated_performance"

    def measure(self, window: Window) -> Iterator[Measurement]:
        metric, level = self.metric, self.level(window)
        comparison = self.compare(window, labelled=False)
        if reason := too_little(comparison.reference.rows.truth, comparison.window.truth, "row"):
            yield Inconclusive(metric.subject, reason, n=window.rows)
            return

        reference, change_at = self.reference_value(comparison), partial(comparison.expected_change, metric)
        change = change_at(self.confidence)
        if math.isnan(change.value):
            yield Inconclusive(metric.subject, f"{metric.heading} is not defined on these rows.", n=window.rows)
            return
        estimate, limit = self.moved(reference, change), self.allowed_drop(reference)
        drop, p_value = self.drop(reference, estimate), self.p_value(change_at, change, level)
        stands_out = p_value < level and not limit.allows(drop)
        columns = comparison.columns_behind(metric, change.value) if stands_out else []
        outside = comparison.shift.outside()

        figures = (
            f"{metric.heading} is estimated at {figure(estimate.value)}, "
            f"against {figure(reference.value)} in the reference"
        )
        warning = outside.warning("so the estimate may be well off")
        details = charted(reference=reference, estimate=estimate) | {"drop": drop, "columns": columns} | outside.details
        if outside.is_most and not stands_out:
            message = sentences(f"{figures}.", warning, "Only labels will tell.")
            yield Inconclusive(metric.subject, message, value=estimate.value, n=window.rows, details=details)
            return
        yield Search(
            metric.subject,
            sentences(
                f"{figures}.", self.if_noise(drop, limit), warning, "Without labels, concept drift would not show."
            ),
            if_found=sentences(
                f"{figures}; {self.allowance(reference)}.",
                f"The inputs have moved towards cases that are harder for the model{chiefly(columns)}.",
                warning,
                "Find out why they moved; only labels will show whether the concept changed too.",
            ),
            value=estimate.value,
            interval=(estimate.low, estimate.high),
            effect=drop,
            limit=limit,
            p_value=p_value,
            level=level,
            n=window.rows,
            details=details,
        )
