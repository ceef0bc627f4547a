"""What the checks that claim merit have in common."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from mlgate.checks.base import Needs
from mlgate.checks.trial import GateCheck, Trial
from mlgate.judge import Kind
from mlgate.measurements import Claim, Comparison, Inconclusive, Limit, Measurement
from mlgate.options import Confidence
from mlgate.phrases import counted, figure
from mlgate.stats.intervals import MIN_CLUSTERS, has_too_few_clusters
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs, Truth


def _parse_margin(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+) ?%?", given.strip()):
        raise ValueError(f"{given!r} is not a number such as 0.01 or a percentage such as -2%.")
    return given.replace(" ", "") if "%" in given else float(given)


Margin = Annotated[float | str, BeforeValidator(_parse_margin)]
"""A number in the metric's own units, or a percentage of what it is compared with."""


def share_in(margin: float | str) -> float:
    """The relative part of a margin: -0.02 for `-2%`, and 0 for a plain number."""
    return float(margin.removesuffix("%")) / 100 if isinstance(margin, str) else 0.0


def resolve_margin(margin: float | str, reference: float) -> float:
    return share_in(margin) * abs(reference) if isinstance(margin, str) else margin


def unless_too_few_clusters(measured: Comparison, truth: Truth) -> Measurement:
    if not has_too_few_clusters(truth):
        return measured
    doubt = f"The rows make up only {counted(truth.units, 'cluster')}, and an interval needs {MIN_CLUSTERS}."
    message, value = f"{measured.message} {doubt}", measured.estimate.value
    return Inconclusive(measured.subject, message, value=value, n=len(truth), details=measured.details)


class MetricClaim(GateCheck):
    """A Claim about a metric. Its interval widens with each attempt on the same rows."""

    kind: ClassVar[Kind] = "claim"

    metric: Metric = Field(description="What to measure.")
    confidence: Confidence = 0.95

    def needs(self) -> Needs:
        return Needs(labels=True)

    def finish(self, claim: Claim, trial: Trial) -> Measurement:
        """Say what reusing the rows has cost, where that is what stands between the candidate and a pass."""
        estimate, limit, message = claim.estimate, claim.limit, claim.message
        is_doubtful = limit.allows(estimate.value) and not (limit.allows(estimate.low) and limit.allows(estimate.high))
        if trial.attempt > 1 and is_doubtful:
            message += f" This is attempt {trial.attempt:,} on these rows, which widens the interval; use fresh rows."
        details = {**claim.details, "confidence": trial.claim_confidence(self.confidence), "attempt": trial.attempt}
        return unless_too_few_clusters(replace(claim, message=message, details=details), trial.truth)


class GainClaim(MetricClaim):
    """A Claim that the candidate does better than a rival on the same rows."""

    by: Margin = Field(0.0, description="The gain to exceed. Negative allows that much loss; `2%` is relative.")

    def compare(self, trial: Trial, rival: Outputs, *, role: str, whose: str) -> Measurement:
        metric, confidence = self.metric, trial.claim_confidence(self.confidence)
        ours, theirs, gain = metric.compare(
            trial.truth, trial.candidate, rival, confidence, relative_margin=share_in(self.by)
        )
        claim = Claim(
            metric.subject,
            f"{metric.heading} is {figure(ours)} against {whose} {figure(theirs)}.",
            estimate=gain,
            limit=Limit(above=resolve_margin(self.by, theirs)),
            quantity="gain",
            details={"candidate": ours, role: theirs},
        )
        return self.finish(claim, trial)
