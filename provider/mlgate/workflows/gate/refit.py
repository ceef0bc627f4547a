"""A model trained again with its test rows. It has no unseen rows left, so it stands on its original's result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from mlgate.checks.base import Needs
from mlgate.checks.comparisons import LeastGain, unless_too_few_clusters
from mlgate.checks.performance import Overlap
from mlgate.checks.performance.claims import MetricClaim
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import UsageError
from mlgate.judge import Finding, Kind, judge
from mlgate.measurements import Guard, Measurement, Rule
from mlgate.phrases import figure
from mlgate.policy import Policy
from mlgate.registry.entries import Entries, answers_to, last_move
from mlgate.registry.rules import Standing
from mlgate.stats.metrics import Metric
from mlgate.workflows.promotion.standing import Candidacy

ORIGINAL = "mlgate original"
TOLERANCE = 0.01
"""Of the metric. Training again moves it a little either way, even on rows that the refit has seen."""


@dataclass(frozen=True)
class Original:
    """The gated model that a refit is declared to repeat."""

    model: Any
    name: str
    findings: Sequence[Finding]
    refusal: str | None = None
    """Why its result is no ground for a promotion."""

    def carried_over(self, checks: Sequence[GateCheck]) -> Iterator[Finding]:
        """The declaration, and the original's findings for the checks that the refit cannot be put to."""
        declared = f"The candidate is declared to be {self.name}, trained again with the test rows."
        message = f"{declared} {self.refusal}" if self.refusal else declared
        yield judge(Rule(None, message, holds=self.refusal is None), check="refit")
        inherited = {check.identity for check in checks if needs_unseen_rows(check)}
        for finding in self.findings:
            if finding.identity in inherited:
                yield finding.model_copy(update={"message": f"For {self.name}: {finding.message}"})


def needs_unseen_rows(check: GateCheck) -> bool:
    return check.needs().labels or isinstance(check, Overlap)


class NoWorseThanOriginal(GateCheck):
    """A refit has seen the test rows, so it should do better on them. If it does worse, its training went wrong."""

    family = "performance"
    kind: ClassVar[Kind] = "guard"
    check: Literal["refit"] = "refit"
    metrics: tuple[Metric, ...]
    original: str

    @classmethod
    def under(cls, policy: Policy, original: Original) -> NoWorseThanOriginal:
        named = {check.metric.subject: check.metric for check in policy.gate if isinstance(check, MetricClaim)}
        return cls(metrics=tuple(named.values()), original=original.name)

    def needs(self) -> Needs:
        return Needs(labels=True)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        for metric in self.metrics or [trial.task.metric_for("loss", has_scores=trial.candidate.scores is not None)]:
            ours, theirs, gain = metric.compare(trial.truth, trial.candidate, trial.model(ORIGINAL, metric))
            guard = Guard(
                metric.subject,
                f"{metric.heading} is {figure(ours)} for the refit, against {figure(theirs)} for {self.original}.",
                estimate=gain,
                limit=LeastGain(min=-TOLERANCE * abs(theirs)),
                quantity="gain",
                details={"candidate": ours, "original": theirs},
            )
            yield unless_too_few_clusters(guard, trial.truth)


def recorded_original(refit: Candidacy, version: int) -> tuple[Standing, str | None]:
    """The standing of the version that was gated, as it is now or as it was when promoted, and any refusal."""
    if version == refit.version:
        raise UsageError(f"Version {version} cannot be a refit of itself.")
    gated = Candidacy(refit.alias.registry, refit.policy, version, refit.alias.actor)
    entries: Entries = gated.alias.settle()
    if (move := last_move(entries, gated.alias.name)) and (move.action, move.version) == ("promote", version):
        entries = [entry for entry in entries if entry.seq < move.seq]
    found = gated.weigh(entries)
    if found.verdict is None:
        raise UsageError(f"A refit stands on the gate's result for its original. {found.reason}")
    if earlier := found.entries[-1].refit_of:
        raise UsageError(
            f"Version {version} is itself a refit of version {earlier}, and was never gated on unseen rows."
        )
    answers = answers_to(entries, found.result) if found.result else []
    is_refused = found.verdict == "fail" or (answers and answers[-1].action == "decline")
    return found, found.reason if is_refused else None
