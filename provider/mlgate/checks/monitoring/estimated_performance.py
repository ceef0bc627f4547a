"""Performance before the labels arrive."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from mlgate.checks.monitoring.metric_over_time import (
    MetricOverTime,
    charted,
    chiefly,
    labelled_sample,
    sentences,
    too_little,
)
from mlgate.checks.window import Window
from mlgate.measurements import Limit, Measurement, Search, Unmeasured
from mlgate.phrases import figure

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison

_DOUBT = "so the estimate may be well off"


class EstimatedPerformance(MetricOverTime):
    """The window's inputs do not lead one to expect a worse metric than the reference's. It needs no labels.

    It assumes that labels follow from the features as they did in the reference, so it cannot see concept drift.
    It does not pass if so much of the window lies outside what the reference covers that a loss could hide there.
    """

    retraining_helps = False

    check: Literal["estimated_performance"] = "estimated_performance"

    def measure(self, window: Window) -> Iterator[Measurement]:
        metric, level = self.metric, self.level(window)
        self.require_outputs(window)
        comparison = self.compare(window, labelled=False)
        if reason := too_little(comparison.reference.rows.truth, comparison.window.truth, "row"):
            yield Unmeasured(metric.subject, reason, n=window.rows)
            return

        reference, change_at = self.reference_value(comparison.reference), partial(comparison.expected_change, metric)
        change = change_at(self.confidence)
        if math.isnan(change.value):
            yield Unmeasured(metric.subject, f"{metric.heading} is not defined on these rows.", n=window.rows)
            return
        estimate, limit = self.moved(reference, change), self.allowed_drop(reference)
        drop, p_value = self.drop(reference, estimate), self.p_value(change_at, change, level)
        outside = comparison.shift.outside()

        figures = (
            f"{metric.heading} is estimated at {figure(estimate.value)}, "
            f"against {figure(reference.value)} in the reference"
        )
        remark = window.if_sampled(labelled_sample(window).window_size)
        search = Search(
            metric.subject,
            sentences(
                f"{figures}.", self.if_noise(drop, limit), "Without labels, concept drift would not show.", remark
            ),
            value=estimate.value,
            interval=(estimate.low, estimate.high),
            effect=drop,
            limit=limit,
            p_value=p_value,
            level=level,
            n=window.rows,
            chart=charted(reference=reference, estimate=estimate),
        )
        columns = []
        if search.stands_out:
            columns = comparison.columns_behind(metric, change.value)
            if_found = sentences(
                f"{figures}; {self.allowance(reference)}.",
                f"The inputs have moved towards cases that are harder for the model{chiefly(columns)}.",
                outside.warning(_DOUBT),
                "Find out why they moved; only labels will show whether the concept changed too.",
                remark,
            )
            search = replace(search, if_found=if_found)
        elif outside.is_notable or self._could_hide_a_loss(comparison, drop, limit):
            blind_spot = sentences(f"{figures}.", outside.sentence(_DOUBT), "Only labels will tell.", remark)
            search = replace(search, blind_spot=blind_spot)
        yield replace(search, details={"drop": drop, "columns": columns} | outside.details)

    def _could_hide_a_loss(self, comparison: Comparison, drop: float, limit: Limit) -> bool:
        at_stake = -self.metric.sign * comparison.change_at_stake(self.metric)
        return at_stake > 0 and not limit.allows(drop + at_stake)
