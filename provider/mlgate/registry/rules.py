"""Whether a version may become champion. Nothing here reads or writes the registry."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from mlgate.errors import MissingError, UsageError
from mlgate.judge import Finding, Verdict, decide, judge
from mlgate.measurements import Unmeasured
from mlgate.options import spell_duration
from mlgate.phrases import listed
from mlgate.policy import Policy, Promotion
from mlgate.registry.actor import Actor
from mlgate.registry.connection import RegisteredModel
from mlgate.registry.entries import (
    RESULTS,
    RETREATS,
    Entries,
    Entry,
    answers_to,
    basis_in,
    champion_in,
    last_move,
    moves,
)
from mlgate.registry.lineup import Lineup
from mlgate.report import DataSummary, Report
from mlgate.report.contents import EarlierResult

Decision = Literal["champion", "allowed", "needs_approval", "refused", "stageable", "staged"]
"""In a rollout, `staged` is also a version that waits to be."""

MAX_UNWATCHED = timedelta(minutes=15)
"""How long an interrupted promotion may lie before its retry needs approval. By default, Airflow takes five minutes to
notice that a worker has died, and five more to retry."""


@dataclass(frozen=True)
class Standing:
    """What a version's recorded results add up to."""

    model: str
    version: int
    champion: int | None
    decision: Decision = "refused"
    reason: str = ""
    verdict: Verdict | None = None
    """None while checks are still to run and none has failed."""
    findings: tuple[Finding, ...] = ()
    entries: tuple[Entry, ...] = ()
    """The results that count."""
    result: str | None = None
    """Names those results, if a person could approve them."""
    ask: bool = False
    """Approval is needed, and the policy says to ask for it."""
    expires: datetime | None = None
    admission: Entry | None = None
    """What staged it, or has it wait."""
    win: Entry | None = None
    """Its rollout's pass."""
    data: DataSummary | None = None
    """The test rows of the results that count."""
    earlier: tuple[EarlierResult, ...] = ()

    @property
    def reports(self) -> tuple[str, ...]:
        return tuple(entry.report for entry in (*self.entries, self.win) if entry and entry.report)


class NotAllowedError(UsageError):
    """The ledger does not allow the promotion or approval. It is an outcome, not a fault: the command exits with 1."""

    def __init__(self, reason: str, standing: Standing | None = None) -> None:
        super().__init__(reason)
        self.standing = standing


def weigh(
    entries: Entries,
    model: RegisteredModel,
    version: int,
    policy: Policy,
    *,
    rules_hash: str,
    report_of: Callable[[str], Report],
    now: datetime,
) -> Standing:
    """A version's standing, from all the entries about it and the last move of the alias."""
    name = f"Version {version} of {model.name}"
    standing = Standing(model.name, version, champion_in(entries, policy.alias))
    if version == standing.champion:
        return replace(standing, decision="champion", reason=f"{name} is the champion already.")

    if not policy.rollout and (alias := _staged_under(entries, model, policy.alias, version)):
        way_out = f"To promote it without one, remove the alias {alias!r} first."
        return replace(standing, reason=f"{name} is in a rollout, and this policy has no `rollout:`. {way_out}")

    lineup = Lineup(entries, policy) if policy.rollout and standing.champion else None
    admission = lineup.admission(version) if lineup else None
    results = results_in(entries, policy.alias, version)
    # A rollout goes on against a new champion, and is what compares the two.
    basis = results[-1].basis if admission and results else basis_in(entries, policy.alias)
    valid = [entry for entry in results if (entry.rules_hash, entry.basis) == (rules_hash, basis)]
    if not valid:
        return replace(standing, reason=f"{name} {_why_void(results, rules_hash)}.")

    same_data = [entry for entry in valid if entry.fingerprint == valid[-1].fingerprint]
    latest = {family: entry for entry in same_data for family in entry.families}
    counting = tuple(entry for entry in same_data if entry in latest.values())
    doubts = doubts_on_first_promotion(model, policy, version)
    try:
        findings = _gather(policy, {family: report_of(entry.report or "") for family, entry in latest.items()}, doubts)
    except MissingError as lost:
        return replace(standing, reason=f"{name} must be gated again, because its report is lost. {lost}")
    verdict, obstacles = decide(findings)
    standing = replace(standing, findings=findings, entries=counting)
    if verdict == "fail":
        return replace(standing, verdict=verdict, reason=f"{name} failed the gate. {obstacles[0].message}")
    if missing := sorted({check.family for check in policy.gate} - latest.keys()):
        return replace(standing, reason=f"{name} has no result for the {listed(missing)} checks on its last test set.")

    standing = replace(standing, verdict=verdict, admission=admission)
    held = f"is on hold. {obstacles[0].message}" if obstacles else None
    if lineup:
        standing = (
            _in_rollout(standing, lineup, held, now) if admission else _before_rollout(standing, lineup, held, now)
        )
        return replace(standing, reason=f"{name} {standing.reason}")

    # An approval from before an interruption is no answer to the doubt that it raises.
    standing = _resting_on(standing, _long_interruptions(entries, policy.alias, version), policy, doubts)
    standing = _with_answer(standing, entries, policy.promotion, held or why_wait(entries, policy, version), now)
    via = None if policy.rollout else policy.via
    if via and standing.decision != "refused" and model.aliases.get(via) != version:
        return replace(standing, decision="refused", ask=False, reason=f"{name} must first hold the alias {via!r}.")
    return replace(standing, reason=f"{name} {standing.reason}")


def _before_rollout(standing: Standing, lineup: Lineup, held: str | None, now: datetime) -> Standing:
    """Approval is for the last step. Only a hold and a second rollout need it to begin."""
    tried = lineup.earlier("stage", standing.version)
    standing = _resting_on(standing, tried, lineup.policy)
    if any(entry.result == standing.result for entry in lineup.earlier("wait", standing.version)):
        return replace(standing, reason="was passed over while it waited, and must be gated again.")
    again = "passed, but has had a rollout already, and another waits for a person." if tried else None
    standing = _with_answer(standing, lineup.entries, lineup.policy.promotion, held or again, now)
    return replace(standing, decision="stageable") if standing.decision == "allowed" else standing


def _in_rollout(standing: Standing, lineup: Lineup, held: str | None, now: datetime) -> Standing:
    entries, policy, admission = lineup.entries, lineup.policy, standing.admission
    if admission != lineup.staged or (win := lineup.win) is None:
        reason = "has yet to pass its rollout." if admission == lineup.staged else "waits for its rollout."
        return replace(_resting_on(standing, (), policy), decision="staged", reason=reason)
    assert admission
    interruptions = _long_interruptions(entries, policy.alias, standing.version)
    standing = _resting_on(replace(standing, win=win), (win, *interruptions), policy)
    # A hold that let it in has been approved.
    is_new = any(str(entry.seq) not in (admission.result or "").split("+") for entry in standing.entries)
    doubt = (held if is_new else None) or why_wait(entries, policy, standing.version)
    return _with_answer(standing, entries, policy.promotion, doubt, now)


def _resting_on(standing: Standing, further: Entries, policy: Policy, doubts: Iterable[Finding] = ()) -> Standing:
    """With the name of all that an answer is bound to, and the time until which one can be given."""
    names = [*(str(entry.seq) for entry in (*standing.entries, *further)), *(doubt.check for doubt in doubts)]
    since, lasting = (standing.win or standing.entries[0]).time, policy.promotion.expires
    return replace(standing, result="+".join(names), expires=since + lasting if lasting else None)


def _staged_under(entries: Entries, model: RegisteredModel, alias: str, version: int) -> str | None:
    """The alias that a version holds for a rollout towards this one."""
    last_moves = (last_move(entries, each) for each in {entry.alias for entry in entries if entry.towards == alias})
    staged = (move.alias for move in last_moves if move and (move.towards, move.version) == (alias, version))
    return next((each for each in staged if model.aliases.get(each) == version), None)


def results_in(entries: Entries, alias: str, version: int) -> list[Entry]:
    """A version's gate runs that got as far as a report."""
    about = (entry for entry in entries if (entry.alias, entry.version) == (alias, version))
    return [entry for entry in about if entry.action in RESULTS and entry.report]


def may_answer(actor: Actor, promotion: Promotion) -> bool:
    return promotion.approvers is None or (actor.authenticated and actor.user in promotion.approvers)


def doubts_on_first_promotion(model: RegisteredModel, policy: Policy, version: int) -> list[Finding]:
    """A model with no champion but other aliases may well be serving under one of them."""
    staged = ((policy.via or "").lower(), version)
    others = {name: held for name, held in model.aliases.items() if (name.lower(), held) != staged}
    if policy.alias in model.aliases or not (others or model.stages):
        return []
    places = [f"the alias {alias!r} (version {held})" for alias, held in sorted(others.items())]
    places += [f"the stage {stage} (version {held})" for stage, held in sorted(model.stages.items())]
    message = (
        f"No version holds the alias {policy.alias!r}, but the model has {listed(places)}, so it may be serving"
        " already. Set `alias` in the policy to the one that serving reads, or approve this first promotion."
    )
    details = {"aliases": others, "stages": model.stages}
    return [judge(Unmeasured(None, message, details=details), check="first_promotion")]


def _why_void(results: Entries, rules_hash: str) -> str:
    if not results:
        return "has no gate result"
    if results[-1].rules_hash != rules_hash:
        return "was gated under other rules, and must be gated again"
    return "was gated before the alias last moved, and must be gated again"


def _gather(policy: Policy, reports: dict[str, Report], doubts: Iterable[Finding]) -> tuple[Finding, ...]:
    """Each check's findings from the last report on its family, in the policy's order; then those of no check."""
    families = {check.identity: check.family for check in policy.gate if check.family in reports}
    findings = [
        finding
        for identity, family in families.items()
        for finding in reports[family].findings
        if finding.identity == identity
    ]
    known = {check.identity for check in policy.gate}
    others = [finding for report in reports.values() for finding in report.findings if finding.identity not in known]
    return (*findings, *{finding.message: finding for finding in (*others, *doubts)}.values())


def why_wait(entries: Entries, policy: Policy, version: int) -> str | None:
    """Why a version that passed must still be approved."""
    move = last_move(entries, policy.alias)
    if move and move.action in RETREATS:
        return f"passed, but version {move.previous} was rolled back, and the next promotion waits for a person."
    displaced = [move for move in moves(entries, policy.alias) if move.previous == version]
    if displaced and displaced[-1].action != "promote":
        return "passed, but a person took the alias from it before."
    if _long_interruptions(entries, policy.alias, version):
        return "passed, but its promotion was interrupted, and a person may have put the champion back since."
    if policy.promotion.approval == "always":
        return "passed, and the policy always wants approval."
    return None


def _long_interruptions(entries: Entries, alias: str, version: int) -> list[Entry]:
    """Promotions over today's champion that were found undone so late that a person may have undone them.

    MLflow keeps no trace of an alias's moves, so a move that was reverted looks like one that was never made.
    """
    basis = basis_in(entries, alias)
    return [
        end
        for intent, end in pairwise(entries)
        if (intent.action, intent.alias, intent.version, end.action) == ("promote", alias, version, "cancel")
        and intent.seq > basis
        and end.time - intent.time > MAX_UNWATCHED
    ]


def _with_answer(
    standing: Standing, entries: Entries, promotion: Promotion, doubt: str | None, now: datetime
) -> Standing:
    answers = answers_to(entries, standing.result)
    answer = next((entry for entry in reversed(answers) if may_answer(entry.actor, promotion)), None)
    if answer and answer.action == "decline":
        return replace(standing, reason=f"was declined by {answer.actor.user}: {answer.reason}")
    if doubt is None:
        return replace(
            standing, decision="allowed", reason=f"passed the gate{' and its rollout' * bool(standing.win)}."
        )
    if promotion.expires and standing.expires and now > standing.expires:
        reason = f"needs approval, but its result is over {spell_duration(promotion.expires)} old; gate it again."
        return replace(standing, result=None, reason=reason)
    if answer:
        return replace(standing, decision="allowed", reason=f"was approved by {answer.actor.user}: {answer.reason}")
    # Named approvers can answer only in Airflow, so after a rollback they must be asked whatever `approval` says.
    ask = promotion.approval != "never" or (standing.verdict == "pass" and promotion.approvers is not None)
    return replace(standing, decision="needs_approval", ask=ask, reason=doubt)
