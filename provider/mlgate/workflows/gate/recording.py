"""Put one run of the gate on record: its attempt number, its report and its verdict."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from typing import Any

from mlgate.errors import MlgateError, UnreachableError, UsageError, told_of
from mlgate.judge import decide
from mlgate.models.model import Model
from mlgate.phrases import cut
from mlgate.registry.earlier import earlier_results
from mlgate.registry.entries import Action, Entry, attempts, attempts_on_like_rows, basis_in, last_move, profile_in
from mlgate.registry.rules import Standing, doubts_on_first_promotion, why_wait
from mlgate.registry.runs import save_report
from mlgate.registry.sketch import Sketch
from mlgate.report import Report
from mlgate.workflows.promotion.champions import store_profile
from mlgate.workflows.promotion.standing import Candidacy
from mlgate.workflows.results import Checked

_MAX_RESULT_REASON = 500
"""A whole entry must fit in one MLflow parameter, and the report has the rest."""


class Recording:
    """Begins before anything is measured, because a result is bound to the champion of that moment."""

    def __init__(self, candidacy: Candidacy, only: Iterable[str] | None) -> None:
        self.candidacy, self.alias, self.version = candidacy, candidacy.alias, candidacy.version
        self.families = tuple(sorted({check.family for check in candidacy.policy.checks("gate", only)}))
        entries = self.alias.settle(self.version)
        self.basis = basis_in(entries, self.alias.name)
        self.rival = _rival(last_move(entries, self.alias.name), self.version)
        self.fingerprint: str | None = None
        self.attempt: int | None = None
        self._original: Standing | None = None

    def claim_attempt(self, fingerprint: str, sketch: Sketch | None = None) -> int:
        """This version's place among those tried on these rows, or most of them. It keeps the number if it has one."""
        self.fingerprint = fingerprint
        while True:
            entries = self.alias.settle()
            taken = attempts(entries, fingerprint)
            first = 1 + (attempts_on_like_rows(entries, fingerprint, sketch) if sketch else 0)
            self.attempt = taken.get(self.version) or next(each for each in count(first) if each not in taken.values())
            if self.version in taken or self.alias.ledger.append(self._entry("attempt", sketch=sketch), after=entries):
                return self.attempt

    def stand_on(self, original: Standing, fingerprint: str) -> int:
        """For a refit, in place of an attempt of its own. Returns the original's."""
        if fingerprint != original.entries[-1].fingerprint:
            raise UsageError(f"A refit needs the test rows that version {original.version} was last gated on.")
        self.fingerprint, self._original = fingerprint, original
        return original.entries[-1].attempt or 1

    def finish(self, report: Report, model: Model | None = None, reference: Any = None) -> Checked:
        """Record a report, with the model's profile on the reference if the version may come to need one."""
        policy = self.candidacy.policy
        report = self._with_doubts(report)
        action = _action(report)
        standing, entries = self.candidacy.look()
        earlier = earlier_results(entries, [self._entry(action)], self.alias.actor.dag_id)
        report = report.model_copy(update={"earlier": earlier})
        siblings = [entry for entry in standing.entries if self._is_sibling(entry)]
        # An expired result has no name, and running the task again is how it is renewed.
        renewing = standing.verdict in ("pass", "hold") and standing.result is None
        repeats = [entry for entry in siblings if self._repeats(entry, report) and not renewing]

        if repeats and (repeats[0].profile or not policy.monitor or report.verdict == "fail"):
            run_id = str(repeats[0].report)
        else:
            profile = self._profile(siblings, model, reference) if model and report.verdict != "fail" else None
            run_id = save_report(self.alias.registry, report, self.alias.actor)
            lasting, needs_approval = (
                policy.promotion.expires,
                action == "hold" or why_wait(entries, policy, self.version),
            )
            expires = datetime.now(UTC) + lasting if lasting and needs_approval else None
            told = {"report": run_id, "profile": profile, "obstacles": _obstacles(report), "expires": expires}
            self.alias.record(self._entry(action, report.reason, **told))
        self._tag_version(report, run_id)
        return Checked(report, run_id)

    def _profile(self, siblings: Iterable[Entry], model: Model, reference: Any) -> str | None:
        """Made even for a policy that monitors nothing yet, so that adding a monitor check voids no result."""
        policy = self.candidacy.policy
        if self._original:
            # A refit has seen these rows, and would set monitoring a standard that no later row meets.
            return profile_in(self._original.entries, self._original.version)
        others = [entry for entry in siblings if not set(entry.families) & set(self.families)]
        try:
            return profile_in(others, self.version) or store_profile(self.alias, policy, model, reference)
        except Exception as error:
            # Some inputs, such as images, cannot be profiled, and that is no reason to refuse a model.
            if policy.monitor or isinstance(error, UnreachableError):
                raise
            return None

    def fail(self, error: Exception) -> None:
        """Record that the gate could not run, which gives the attempt back."""
        with suppress(MlgateError):
            self.alias.record(self._entry("error", told_of(error, "The gate")))

    def _with_doubts(self, report: Report) -> Report:
        policy = self.candidacy.policy
        if self.rival or not (doubts := doubts_on_first_promotion(self.alias.model, policy, self.version)):
            return report
        unsure = {"message": f"Not compared, because no version holds the alias {policy.alias!r}."}
        findings = [
            finding.model_copy(update=unsure)
            if (finding.check, finding.status) == ("beats_champion", "skipped")
            else finding
            for finding in report.findings
        ]
        return report.model_copy(update={"findings": (*findings, *doubts)})

    def _is_sibling(self, entry: Entry) -> bool:
        return (entry.fingerprint, entry.basis) == (self.fingerprint, self.basis)

    def _repeats(self, entry: Entry, report: Report) -> bool:
        """A retry that finds the same must leave the result, and any approval of it, as they are."""
        if entry.action == "error" or entry.families != self.families or not self.alias.actor.is_retry_of(entry.actor):
            return False
        return self.candidacy.report_of(str(entry.report)).findings == Report.from_json(report.to_json()).findings

    def _tag_version(self, report: Report, run_id: str) -> None:
        """Show the verdict in MLflow's UI. Tasks for other families may change it meanwhile, so look again."""
        written = None
        while (tags := self._tags(report, run_id)) != written:
            self.alias.registry.tag_version(self.alias.model.name, self.version, written := tags)

    def _tags(self, report: Report, run_id: str) -> dict[str, str]:
        verdict, reason = str(report.verdict), report.reason
        if set(self.families) != {check.family for check in self.candidacy.policy.gate}:
            standing, _ = self.candidacy.look()
            verdict, reason = standing.verdict or "incomplete", standing.reason
            if standing.decision == "champion":
                return {"mlgate_report": run_id}
        return {"mlgate_verdict": verdict, "mlgate_reason": reason[:250], "mlgate_report": run_id}

    def _entry(self, action: Action, reason: str = "", **fields: Any) -> Entry:
        refit_of = self._original.version if self._original else None
        reason = f"As the refit of version {refit_of}. {reason}" if refit_of else reason
        return self.alias.entry(
            action,
            self.version,
            previous=self.rival,
            reason=reason[:_MAX_RESULT_REASON],
            rules_hash=self.candidacy.rules_hash,
            fingerprint=self.fingerprint,
            attempt=self.attempt,
            families=self.families,
            basis=self.basis,
            refit_of=refit_of,
            **fields,
        )


def _rival(move: Entry | None, version: int) -> int | None:
    """The champion; or, for a version that is champion already, the one that it replaced."""
    if move and move.version == version and move.action in ("promote", "move_by_hand"):
        return move.previous
    return move.version if move else None


def _obstacles(report: Report) -> tuple[str, ...] | None:
    """The first few, since a whole entry must fit in one parameter."""
    names = dict.fromkeys(cut(each.name or each.check, 60) for each in decide(report.findings)[1])
    return tuple(names)[:5] or None


def _action(report: Report) -> Action:
    verdict, obstacles = decide(report.findings)
    if verdict != "fail":
        return verdict
    return "error" if all(finding.status == "error" for finding in obstacles) else "reject"
