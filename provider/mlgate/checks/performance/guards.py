"""What the checks that keep out a harm have in common."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.performance.claims import unless_too_few_clusters
from mlgate.checks.trial import GateCheck, Trial
from mlgate.judge import Kind
from mlgate.measurements import Guard, Measurement
from mlgate.options import Confidence


class GuardCheck(GateCheck):
    """A Guard on the candidate's outputs and the truth, which `require: proof` turns into a Claim."""

    kind: ClassVar[Kind] = "guard"

    confidence: Confidence = 0.95
    require: Literal["proof"] | None = Field(None, description="`proof`: the whole interval must be within the limit.")

    def needs(self) -> Needs:
        return Needs(labels=True)

    def level(self, trial: Trial) -> float:
        """The confidence to use. Only a Claim pays for earlier attempts: a wider Guard would fail less."""
        return trial.claim_confidence(self.confidence) if self.require else self.confidence

    def finish(self, guard: Guard, trial: Trial) -> Measurement:
        return unless_too_few_clusters(replace(guard, proof=self.require == "proof"), trial.truth)
