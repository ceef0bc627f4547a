"""What the checks that claim merit have in common."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field

from mlgate.charts import Rivals
from mlgate.checks.base import Counted, Needs
from mlgate.checks.comparisons import LeastGain, Margin, resolve_margin, share_in, unless_too_few_clusters
from mlgate.checks.trial import GateCheck, Trial
from mlgate.judge import Kind
from mlgate.measurements import Claim, Guard, Measurement
from mlgate.options import Confidence
from mlgate.phrases import figure
from mlgate.roles import EVERY_TASK
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs


class MetricClaim(GateCheck):
    """A Claim about a metric. Its interval widens with each attempt on the same rows."""

    tasks = EVERY_TASK
    family = "performance"
    kind: ClassVar[Kind] = "claim"

    metric: Metric = Field(description="What to measure.")
    confidence: Confidence = 0.95

    def needs(self) -> Needs:
        return Needs(labels=True)

    def counted(self) -> Counted | None:
        return None if self.metric.is_custom else Counted(self.metric.grain)

    def rivals(self, candidate: float, **others: float | None) -> dict[str, Any]:
        title = self.metric.heading + (f" for {self.where}" if self.where else "")
        rivals = Rivals(candidate=candidate, title=title, higher_is_better=self.metric.higher_is_better, **others)
        return rivals.model_dump(exclude_none=True)

    def finish(self, claim: Claim, trial: Trial) -> Measurement:
        """Say what reusing the rows has cost, where that is what stands between the candidate and a pass."""
        reuse = f"This is attempt {trial.attempt:,} on these rows, which widens the interval; use fresh rows."
        details = {**claim.details, "confidence": trial.claim_confidence(self.confidence), "attempt": trial.attempt}
        claim = replace(claim, if_unproven=reuse if trial.attempt > 1 else "", details=details)
        return unless_too_few_clusters(claim, trial.truth)


class GainClaim(MetricClaim):
    """A Claim that the candidate does better than a rival on the same rows."""

    by: Margin = Field(0.0, description="The gain to exceed. Negative allows that much loss; `2%` is relative.")
    require: Literal["proof", "estimate"] = Field(
        "proof",
        description="With `estimate`, the gain need only be measured and not proven, as long as there is a champion.",
    )

    def compare(self, trial: Trial, rival: Outputs, *, role: str, whose: str) -> Measurement:
        # The first champion has no forerunner to show that the recipe works.
        needs_proof = self.require == "proof" or trial.scored.champion is None
        metric, confidence = self.metric, trial.claim_confidence(self.confidence) if needs_proof else self.confidence
        ours, theirs, gain = metric.compare(
            trial.truth, trial.candidate, rival, confidence, relative_margin=share_in(self.by)
        )
        measured = (Claim if needs_proof else Guard)(
            metric.subject,
            f"{metric.heading} is {figure(ours)} against {whose} {figure(theirs)}.",
            estimate=gain,
            limit=LeastGain(above=resolve_margin(self.by, theirs)),
            quantity="gain",
            details=self.rivals(ours, **{role: theirs}),
        )
        if isinstance(measured, Claim):
            return self.finish(measured, trial)
        return unless_too_few_clusters(measured, trial.truth)
