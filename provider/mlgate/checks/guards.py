"""What the gate checks that keep out harm have in common."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from mlgate.checks.comparisons import Margin, resolve_margin
from mlgate.checks.trial import GateCheck, Trial
from mlgate.judge import Kind
from mlgate.options import Confidence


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
