"""Performance before the labels arrive."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from mlgate.checks.base import Stage
from mlgate.checks.monitoring.clocks import left_out
from mlgate.checks.monitoring.metric_over_time import (
    MetricOverTime,
    charted,
    chiefly,
    labelled_sample,
    too_little,
)
from mlgate.checks.window import Window
from mlgate.measurements import Estimate, Limit, Measurement, Search, Unmeasured
from mlgate.phrases import figure, sentences
from mlgate.roles import ROW_BY_ROW, Roles
from mlgate.stats.variation import Reading, rarity

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison

_DOUBT = "so the estimate may be well off"


class EstimatedPerformance(MetricOverTime):
    """The window's inputs do not lead one to expect a worse metric than the reference's. It needs no labels.

    It assumes that labels follow from the features as they did in the reference, so it cannot see concept drift.
    It does not pass if so much of the window lies outside what the reference covers that a loss could hide there, or
    if the reference's own windows show that the inputs do not tell when the model does badly.
    """

    tasks = ROW_BY_ROW
    retraining_helps = False

    check: Literal["estimated_performance"] = "estimated_performance"

    def misfit(self, roles: Roles, stage: Stage) -> str | None:
        if self.metric.reads == "quantiles":
            return "Without labels, only the error of the middle quantile can be estimated. Use `mae` or `rmse`."
        return super().misfit(roles, stage)

    def measure(self, window: Window) -> Iterator[Measurement]:
        from mlgate.outcomes.track_record import luck_of_labels, track_record

        metric, level = self.metric, self.level(window)
        self.require_outputs(window)
        comparison = self.compare(window, labelled=False)
        if reason := too_little(comparison.reference.rows.truth, comparison.window.truth, "row"):
            yield Unmeasured(metric.subject, reason, n=window.rows)
            return
        reference = self.reference_value(comparison.reference)
        record = track_record(comparison.reference, metric, window.days)

        def change_at(confidence: float) -> Estimate:
            return record.believed(comparison.expected_change(metric, confidence))

        if math.isnan((change := change_at(self.confidence)).value):
            yield Unmeasured(metric.subject, f"{metric.heading} is not defined on these rows.", n=window.rows)
            return
        luck, missed = luck_of_labels(comparison, metric, self.confidence), record.reach(self.confidence)
        own = reference.high - reference.value, reference.value - reference.low
        down = math.hypot(change.value - change.low, luck.low, own[1], missed)
        up = math.hypot(change.high - change.value, luck.high, own[0], missed)
        estimate = self.moved(reference, replace(change, low=change.value - down, high=change.value + up))
        drop, limit, outside = self.drop(reference, estimate), self.allowed_drop(reference), comparison.shift.outside()
        ordinary = record.losses.chance([Reading(-metric.sign * estimate.value, 0, len(comparison.window))])
        by_variation = min(ordinary * level / rarity(window.days, self.false_alarms), 1)

        figures = (
            f"{metric.heading} is estimated at {figure(estimate.value)} ({figure(estimate.low)} to "
            f"{figure(estimate.high)}), against {figure(reference.value)} in the reference"
        )
        remark = sentences(left_out(comparison.left_out), window.if_sampled(labelled_sample(window).window_size))
        worst = reference.value - metric.sign * (limit.max or 0)
        search = Search(
            metric.subject,
            sentences(f"{figures}.", "Without labels, concept drift would not show.", remark),
            value=estimate.value,
            interval=(estimate.low, estimate.high),
            effect=drop,
            limit=limit,
            p_value=max(self.p_value(change_at, change, level), by_variation),
            level=level,
            n=window.rows,
            chart=charted(metric, worst, reference=reference, estimate=estimate),
        )
        columns, doubt, told = [], "", {}
        if search.stands_out:
            columns = comparison.columns_behind(metric, change.value)
            advice = "Find out why the inputs moved; only labels will show whether the concept changed too."
            change_in_words = f"from {figure(reference.value)} in the reference to {figure(estimate.value)}"
            gist = f"{metric.heading} is estimated to have gone {change_in_words}{chiefly(columns)}."
            told = {"gist": gist, "advice": advice}
            if_found = sentences(
                f"{figures}; {self.allowance(reference)}.",
                f"The inputs have moved towards cases that are harder for the model{chiefly(columns)}.",
                outside.warning(_DOUBT),
                advice,
                remark,
            )
            search = replace(search, if_found=if_found)
        elif outside.is_notable or self._could_hide_a_loss(comparison, drop, limit):
            doubt = outside.sentence(_DOUBT)
        elif window.last_failed("concept_drift"):
            doubt = f"The latest labels showed a change of concept, {_DOUBT}."
        elif not record.slope and not limit.allows(missed):
            doubt = f"In the reference it swung by {figure(missed)} between windows, and the inputs did not show when."
        elif not limit.allows(drop):
            unproven = f"The loss of {figure(drop)} is more than is allowed, but may be luck or ordinary variation."
            search = replace(search, doubt=sentences(f"{figures}.", unproven, remark))
        blind_spot = sentences(f"{figures}.", doubt, "Only labels will tell.", remark) if doubt else None
        details = {"drop": drop, "columns": columns} | outside.details | told
        yield replace(search, blind_spot=blind_spot, details=details)

    def _could_hide_a_loss(self, comparison: Comparison, drop: float, limit: Limit) -> bool:
        at_stake = -self.metric.sign * comparison.change_at_stake(self.metric)
        return at_stake > 0 and not limit.allows(drop + at_stake)
