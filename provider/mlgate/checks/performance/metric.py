from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from mlgate.checks.champion_figures import for_champion
from mlgate.checks.performance.claims import MetricClaim
from mlgate.checks.trial import Trial
from mlgate.measurements import Claim, Limit, Measurement
from mlgate.options import mistake
from mlgate.phrases import counted
from mlgate.tables.conditions import bounds_in


class MetricCheck(MetricClaim):
    """A metric of the candidate is within limits, and so is the whole of its interval."""

    check: Literal["metric"] = "metric"
    min: float | None = Field(None, description="The least allowed value.")
    max: float | None = Field(None, description="The greatest allowed value.")
    above: float | None = Field(None, description="It must be greater than this.")
    below: float | None = Field(None, description="It must be less than this.")

    @model_validator(mode="after")
    def _require_a_limit(self) -> Self:
        if self.limit == Limit():
            raise mistake("The check needs `min`, `max`, `above` or `below`.")
        return self

    @property
    def limit(self) -> Limit:
        return Limit(**bounds_in(self))

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        confidence = trial.claim_confidence(self.confidence)
        estimate = self.metric.estimate(trial.truth, trial.candidate, confidence, skewed=True)
        rows = counted(trial.count(), "test row") + (f" with {self.where}" if self.where else "")
        message = f"The candidate was measured on {rows}."
        theirs = for_champion(trial, lambda other: self.metric.value(other.truth, other.candidate))
        claim = Claim(
            self.metric.subject,
            message,
            estimate=estimate,
            limit=self.limit,
            quantity=self.metric.title,
            details=self.rivals(estimate.value, champion=theirs),
        )
        yield self.finish(claim, trial)
