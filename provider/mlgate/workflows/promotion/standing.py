"""Where a version stands, and a person's yes or no."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Literal

from mlgate.errors import UsageError
from mlgate.phrases import listed
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.alias import Alias
from mlgate.registry.connection import Registry
from mlgate.registry.earlier import earlier_results
from mlgate.registry.entries import Action, Entries, Entry, answers_to
from mlgate.registry.ledger import MAX_REASON_LENGTH
from mlgate.registry.rules import NotAllowedError, Standing, may_answer, weigh
from mlgate.registry.runs import load_report


def alias_of(registry: Registry, policy: Policy, actor: Actor | None) -> Alias:
    return Alias(registry, policy.registered_model, policy.alias, actor, policy.via if policy.rollout else None)


class Candidacy:
    """One version's bid for the policy's alias."""

    def __init__(
        self, registry: Registry, policy: Policy, version: int, actor: Actor | None, alias: Alias | None = None
    ) -> None:
        policy.checks("gate")
        self.policy = policy
        self.rules_hash = policy.rules_hash("gate")
        self.alias = alias or alias_of(registry, policy, actor)
        found = registry.version(policy.registered_model, version)
        if not found.ready:
            raise UsageError(f"Version {version} of {policy.model} is not ready: its registration has not succeeded.")
        self.version = found.number
        self.report_of = cache(partial(load_report, registry))

    def look(self) -> tuple[Standing, list[Entry]]:
        """The standing now, and the entries that it follows from."""
        # Any version may be the challenger, or wait to be.
        entries = self.alias.settle(0 if self.policy.rollout else self.version)
        return self.weigh(entries), entries

    def weigh(self, entries: Entries) -> Standing:
        known = (entries, self.alias.model, self.version, self.policy)
        return weigh(*known, rules_hash=self.rules_hash, report_of=self.report_of, now=datetime.now(UTC))

    def entry_on(self, found: Standing, action: Action, reason: str) -> Entry:
        last = found.entries[-1]
        evidence = last.model_dump(include={"previous", "rules_hash", "fingerprint", "report", "refit_of"})
        evidence |= found.win.model_dump(include={"previous", "report"}) if found.win else {}
        if action == "promote" and last.refit_of:
            reason = f"As the refit of version {last.refit_of}. {reason}"[:MAX_REASON_LENGTH]
        return self.alias.entry(action, self.version, reason=reason, result=found.result, **evidence)


def standing(registry: Registry, policy: Policy, version: int, *, actor: Actor | None = None) -> Standing:
    """Whether a version may be promoted, needs approval or is refused, and why; with what an approver should know."""
    candidacy = Candidacy(registry, policy, version, actor)
    found, entries = candidacy.look()
    if not found.entries:
        return found
    earlier = earlier_results(entries, found.entries, candidacy.alias.actor.dag_id)
    return replace(found, data=candidacy.report_of(str(found.entries[-1].report)).data, earlier=earlier)


def answer(
    registry: Registry,
    policy: Policy,
    version: int,
    action: Literal["approve", "decline"],
    *,
    reason: str,
    actor: Actor | None = None,
    result: str | None = None,
) -> Standing:
    """Record a person's yes or no to a version's results. `result` names those that the person was shown.

    Someone who was asked has left by the time that their answer is refused, so that refusal is recorded too.
    """
    if not reason.strip():
        raise UsageError("The ledger records why, so a reason is needed.")
    candidacy = Candidacy(registry, policy, version, actor)
    try:
        found = _record_answer(candidacy, action, reason.strip(), result)
    except NotAllowedError as refusal:
        if result is not None:
            _record_void(candidacy, action, reason, str(refusal))
        raise
    if found.decision == "champion" and result is not None:
        _record_void(candidacy, action, reason, found.reason)
    return found


def _record_void(candidacy: Candidacy, action: Action, reason: str, why: str) -> None:
    told = f"The {'yes' if action == 'approve' else 'no'} did not count. {why} Its reason was: {reason.strip()}"
    void = candidacy.alias.entry("void_answer", candidacy.version, reason=told[:MAX_REASON_LENGTH])
    entries = candidacy.alias.settle(candidacy.version)
    if not any(void.actor.is_retry_of(entry.actor) and entry.reason == void.reason for entry in entries):
        candidacy.alias.record(void)


def _record_answer(candidacy: Candidacy, action: Action, reason: str, result: str | None) -> Standing:
    policy, actor = candidacy.policy, candidacy.alias.actor
    if action == "approve" and not may_answer(actor, policy.promotion):
        approvers = listed(policy.promotion.approvers or (), joiner="or")
        raise NotAllowedError(f"Only {approvers}, signed in to Airflow, may approve a version of {policy.model}.")
    while True:
        found, entries = candidacy.look()
        if found.decision == "champion" and action == "approve":
            return found
        if found.result is None or (found.decision == "staged" and action == "approve"):
            raise NotAllowedError(found.reason, found)
        if result not in (None, found.result):
            raise NotAllowedError(f"The results of version {found.version} have changed since they were shown.", found)
        answers = answers_to(entries, found.result)
        # A task that was cleared asks again, and may get the other answer.
        own = [(entry.action, entry.actor.user) for entry in answers if actor.is_retry_of(entry.actor)]
        if own[-1:] == [(action, actor.user)]:
            return found
        if candidacy.alias.ledger.append(candidacy.entry_on(found, action, reason), after=entries):
            return candidacy.look()[0]
