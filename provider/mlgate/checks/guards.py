"""What the gate checks that keep out harm have in common."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from mlgate.checks.comparisons import Margin, resolve_margin, unless_too_few_clusters
from mlgate.checks.trial import GateCheck, Trial
from mlgate.judge import Kind
from mlgate.measurements import Comparison, Estimate, Guard, Limit
from mlgate.options import Confidence
from mlgate.stats.rows import Truth


def _refuse_negative(margin: float | str) -> float | str:
    if resolve_margin(margin, 1) < 0:
        raise ValueError("`max_drop` cannot be negative.")
    return margin


MaxDrop = Annotated[Margin, AfterValidator(_refuse_negative)]


class GateGuard(GateCheck):
    """A Guard, which the policy can turn into a Claim."""

    kind: ClassVar[Kind] = "guard"

    require: Literal["proof"] | None = Field(None, description="Pass only if the whole interval is within the limit.")
    confidence: Confidence = 0.95

    @property
    def proof(self) -> bool:
        return self.require == "proof"

    def confidence_in(self, trial: Trial) -> float:
        """Like any Claim, a proof needs more with each attempt on the same rows."""
        return trial.claim_confidence(self.confidence) if self.proof else self.confidence

    def guard(
        self, truth: Truth, subject: str, message: str, quantity: str, estimate: Estimate, limit: Limit, **more: Any
    ) -> Comparison:
        """`truth` has the units that the estimate rests on."""
        guard = Guard(subject, message, quantity=quantity, estimate=estimate, limit=limit, proof=self.proof, **more)
        return unless_too_few_clusters(guard, truth)
