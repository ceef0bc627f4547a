"""`robustness`: what a change costs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from mlgate.changes import AnyChange
from mlgate.checks.base import Needs
from mlgate.checks.behaviour.counterexamples import keep_altered
from mlgate.checks.behaviour.metamorphic import alter, inputs_among, not_an_input
from mlgate.checks.comparisons import resolve_margin, share_in
from mlgate.checks.guards import GateGuard, MaxDrop
from mlgate.checks.trial import Trial
from mlgate.measurements import Estimate, Limit, Measurement
from mlgate.phrases import counted, figure
from mlgate.roles import WITH_A_TARGET
from mlgate.stats.metrics import Metric


class Robustness(GateGuard):
    """A metric holds up when the test rows are changed, as by noise, typos or missing values."""

    tasks = WITH_A_TARGET
    family = "behaviour"
    check: Literal["robustness"] = "robustness"
    change: AnyChange = Field(description="What to do to each row.")
    metric: Metric = Field(description="What to measure.")
    max_drop: MaxDrop = Field(description="How much worse the metric may get; `5%` is relative.")

    @property
    def subject(self) -> str:
        return str(self.change)

    def needs(self) -> Needs:
        return Needs(columns=self.change.columns, labels=True)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        rng = self.rng()
        trial = trial.within_memory(rng)
        metric, truth, before = self.metric, trial.truth, trial.candidate
        changed, moved = alter(trial, self.change, rng)
        if not inputs_among(trial, self.change.columns):
            yield not_an_input(self.subject, self.change.columns)
            return

        after = trial.score(changed)
        if trial.task.has_classes:
            spoilt = np.flatnonzero((before.predictions == truth.values) & (after.predictions != truth.values))
            keep_altered(self, trial.subset(spoilt), changed[spoilt])
        confidence, margin = self.confidence_in(trial), share_in(self.max_drop)
        new, old, gain = metric.compare(truth, after, before, confidence, relative_margin=-margin)
        message = (
            f"{metric.heading} goes from {figure(old)} to {figure(new)} under the change ({self.change}), which "
            f"altered {len(moved):,} of {counted(len(trial), 'row')}."
        )
        details = {"metric": metric.subject, "before": old, "after": new, "changed_rows": len(moved)}
        drop = Estimate(0 - gain.value, 0 - gain.high, 0 - gain.low, gain.n, gain.evidence)
        limit = Limit(max=resolve_margin(self.max_drop, old))
        yield self.guard(truth, self.subject, message, "drop", drop, limit, details=details)
