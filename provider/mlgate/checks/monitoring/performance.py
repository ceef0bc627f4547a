"""Performance on the labels, over as many windows as it takes to tell."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.loss_cause import diagnose
from mlgate.checks.monitoring.metric_over_time import MetricOverTime, too_little
from mlgate.checks.window import Window
from mlgate.measurements import Errored, Measurement, Search, State, Unmeasured
from mlgate.options import mistake
from mlgate.phrases import counted, sentences
from mlgate.roles import ROW_BY_ROW
from mlgate.stats.harm import LONG_BLIND, Phase, Step
from mlgate.stats.variation import Reading, Usual

if TYPE_CHECKING:
    from mlgate.checks.monitoring.sighting import Sighting

_CAUSE_LASTS = 8
"""Windows. Finding a cause takes several fitted models, and an open alert is not told again."""
_KEPT = ("cause", "columns", "advice")


@dataclass(frozen=True, kw_only=True)
class Trail(State):
    """A `Step`, and the cause that was last found."""

    reading: Sequence[float] | None = None
    share_of_enough: float = 0.0
    quiet_before: Sequence[float] = Usual()
    is_quiet: bool = False
    phase: Phase = "blind"
    windows: int = 1
    """How many were pooled to find that phase."""
    diagnosis: Mapping[str, Any] | None = None

    @property
    def step(self) -> Step:
        reading = Reading(*self.reading) if self.reading else None
        return Step(reading, self.share_of_enough, Usual._make(self.quiet_before), self.phase)


class Performance(MetricOverTime):
    """The metric on the labels is not worse than the reference's, in this window or in the last few together.

    A loss must be beyond the limit, beyond sampling error, and beyond the ordinary variation between windows. It is
    then split into the part that changed inputs explain, and the part that retraining can win back. Its alert ends
    only when the metric is shown to have recovered.
    """

    check: Literal["performance"] = "performance"
    min: float | None = Field(None, description="A floor that holds whatever the reference, if higher is better.")
    max: float | None = Field(None, description="A ceiling that holds whatever the reference, if lower is better.")

    @model_validator(mode="after")
    def _refuse_a_limit_on_the_good_side(self) -> Self:
        way, fits, other = ("higher", "min", "max") if self.metric.higher_is_better else ("lower", "max", "min")
        if getattr(self, other) is not None:
            raise mistake(f"{self.metric.heading} is better when {way}, so its limit is `{fits}`.", at=other)
        return self

    @property
    def bound(self) -> float | None:
        return self.min if self.max is None else self.max

    def needs(self) -> Needs:
        return Needs(labels=True)

    def measure(self, window: Window) -> Iterator[Measurement]:
        from mlgate.checks.monitoring.sighting import Sighting

        self.require_outputs(window.labelled)
        seen = Sighting(self, window, self.bound)
        before = seen.fitted.rows.truth
        if reason := too_little(before, before, "labelled row"):
            unmeasured = Unmeasured(self.subject, reason, n=seen.measured.rows, state=Trail())
            yield self._given_up(unmeasured, len(window.earlier(self.subject)) + 1 >= LONG_BLIND)
            return

        trails = window.states(Trail, self.subject, seen.batch)
        step = seen.step(_quiet_so_far(trails, seen))
        course = seen.course([step, *(trail.step for trail in trails)])
        trail = Trail(
            batch=seen.batch,
            reading=step.reading,
            share_of_enough=step.share,
            quiet_before=step.quiet_before,
            is_quiet=course.is_quiet,
            phase=course.phase,
            windows=course.telling.windows if course.telling else 1,
        )
        measured = replace(seen.measurement(course), state=trail)
        if isinstance(measured, Search) and measured.stands_out:
            yield self._with_cause(measured, trail, seen, trails[0].diagnosis if trails else None)
        else:
            yield self._given_up(measured, course.stays_blind)

    def _given_up(self, measured: Measurement, stays_blind: bool) -> Measurement:
        """Nobody is told of a doubt, so a blocking check that can never tell would pass for one that finds nothing."""
        if not stays_blind or self.severity != "block":
            return measured
        why = (isinstance(measured, Search) and measured.doubt) or measured.message
        message = f"{self.metric.heading} could not be judged in any of the last {LONG_BLIND} windows. {why}"
        return Errored(self.subject, message, state=measured.state)

    def _with_cause(self, loss: Search, trail: Trail, seen: Sighting, known: Mapping[str, Any] | None) -> Search:
        if known and (age := known["age"] + 1) < _CAUSE_LASTS:
            words = f"As of {counted(age, 'window')} ago: {known['words']}"
            details = {**loss.details, **{key: known.get(key) for key in _KEPT}}
            state = replace(trail, diagnosis={**known, "age": age})
            return replace(loss, if_found=sentences(loss.if_found or "", words), details=details, state=state)
        is_modelled = seen.window.roles.kind in ROW_BY_ROW and self.metric.reads != "quantiles"
        if not is_modelled or seen.shortcoming or not 0 < self.drop(seen.reference, seen.realised) < math.inf:
            return replace(loss, details={**loss.details, "cause": "unknown"})
        words, found, estimate = diagnose(self, seen.window.labelled, seen.reference, seen.realised)
        expected = {"estimate": estimate.value, "estimate_interval": (estimate.low, estimate.high)}
        return replace(
            loss,
            if_found=sentences(loss.if_found or "", words),
            details={**loss.details, **found},
            chart=loss.chart and loss.chart.model_copy(update=expected),
            state=replace(trail, diagnosis={"age": 0, "words": words, **{key: found[key] for key in _KEPT}}),
        )


def _quiet_so_far(trails: Sequence[Trail], seen: Sighting) -> Usual:
    """From the oldest window at hand, since labels that came late may have changed the others' figures."""
    quiet = trails[-1].step.quiet_before if trails else Usual()
    for trail in reversed(trails):
        if trail.is_quiet and (reading := trail.step.reading):
            quiet = quiet.plus(seen.gauge.scaled(reading))
    return quiet
