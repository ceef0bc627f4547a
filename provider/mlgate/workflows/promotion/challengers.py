"""The life of a challenger: staged by a passing gate, and then promoted, withdrawn or expired."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mlgate.errors import UnreachableError, UsageError
from mlgate.judge import Verdict
from mlgate.models.model import Python
from mlgate.options import spell_duration
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.entries import INTENTS, Action, Entries, Entry, basis_in, shown
from mlgate.registry.ledger import MAX_REASON_LENGTH
from mlgate.registry.lineup import Contest, Lineup
from mlgate.registry.rules import NotAllowedError, Standing
from mlgate.workflows.promotion.promote import Bid, as_it_stands, require_database
from mlgate.workflows.promotion.standing import Candidacy, alias_of
from mlgate.workflows.promotion.turns import RolloutState, Turn, Turns
from mlgate.workflows.results import Move


@dataclass(frozen=True)
class Judgement:
    """What all the live rows of a contest say."""

    contest: Contest
    verdict: Verdict
    reason: str
    moment: datetime
    is_overdue: bool = False
    """`rollout_for` has run out."""
    keep_report: Callable[[], str | None] = lambda: None
    """Stores the report for the ledger, and names its run."""


def release(
    registry: Registry,
    policy: Policy,
    version: int,
    *,
    reference: Any = None,
    model_python: Python | None = None,
    actor: Actor | None = None,
) -> Move | Turns:
    """Take a version as far as a policy with a rollout allows: into the line, to the `via` alias, or to champion."""
    challengers = Challengers(registry, policy, actor)
    bid = Bid(challengers.candidacy(version), reference, model_python=model_python)
    while True:
        found, entries = bid.look()
        lineup = challengers.note(entries)
        if found.decision in ("champion", "staged"):
            break
        if found.decision == "allowed":
            entry = bid.entry_on(found, "promote")
        elif found.decision != "stageable":
            raise NotAllowedError(found.reason, found)
        else:
            entry = bid.entry_on(found, "wait")
            if not (lineup.staged or any((each.version or 0) > found.version for each in lineup.waiting)):
                entry = challengers.staging(entry, lineup)
        if challengers.write(entry, lineup):
            break
    with challengers.keeping_moves():
        challengers.follow_up(over_a_hand=True)
        if challengers.lineup.champion == found.version and all(t.state == "promoted" for t in challengers.turns):
            return as_it_stands(challengers.alias, challengers.lineup.entries)
    return Turns(**challengers.account_of(found.version))


class Challengers:
    """One actor's dealings with a model's rollouts. Each write is decided on the ledger as last read, or not made."""

    lineup: Lineup
    """As last read."""

    def __init__(self, registry: Registry, policy: Policy, actor: Actor | None) -> None:
        policy.require_a_sound_rollout()
        require_database(registry)
        self.policy, self.model = policy, policy.registered_model
        self.alias = alias_of(registry, policy, actor)
        self.setbacks: list[str] = []
        self._turns: dict[int, Turn | None] = {}
        self._blocked: Standing | None = None

    @property
    def turns(self) -> list[Turn]:
        """All that this actor has done, in this try or an earlier one, which may have died before it told anyone."""
        turns = [turn for _, turn in sorted(self._turns.items()) if turn]
        staged = {turn.version for turn in turns if turn.state == "staged"}
        return [turn for turn in turns if not (turn.state == "waiting" and turn.version in staged)]

    def candidacy(self, version: int) -> Candidacy:
        return Candidacy(self.alias.registry, self.policy, version, self.alias.actor, self.alias)

    def look(self) -> Lineup:
        return self.note(self.alias.settle())

    def note(self, entries: Entries) -> Lineup:
        own = self.alias.own(entries) | self.alias.finished
        for entry in shown(entries):
            if entry.seq in own and entry.seq not in self._turns:
                self._turns[entry.seq] = Turn.of(entry, self.model, repeated=entry.seq not in self.alias.finished)
        self.lineup = Lineup(entries, self.policy)
        return self.lineup

    def write(self, entry: Entry, lineup: Lineup) -> bool:
        """False means that someone else wrote first."""
        add = self.alias.move if entry.action in INTENTS else self.alias.ledger.append
        if written := bool(add(entry, after=lineup.entries)):
            self._turns[lineup.entries[-1].seq + 1] = Turn.of(entry, self.model)
        return written

    def staging(self, admission: Entry, lineup: Lineup) -> Entry:
        held = lineup.holding
        if held and held.towards not in (None, self.policy.alias):
            raise UsageError(
                f"The alias {held.alias!r} is in use for a rollout to {held.towards!r}. Give this policy another `via`."
            )
        move = {"action": "stage", "alias": self.policy.via, "previous": held and held.version}
        own = {"towards": self.policy.alias, "actor": self.alias.actor, "time": datetime.now(UTC)}
        return admission.model_copy(update=move | own)

    def follow_up(self, *, over_a_hand: bool = False) -> Lineup:
        """Bring the `via` alias in line with what was decided. Where a person has put it, it stays unless told."""
        while True:
            lineup = self.look()
            held, staged = lineup.holding, lineup.staged
            is_ours = held is not None and held.towards == self.policy.alias
            newest = lineup.waiting[0] if lineup.waiting and lineup.champion else None
            if staged and (no := lineup.ruled_out(staged)):
                why = "It has failed the gate since." if no.action == "reject" else f"{no.actor.user} declined it."
                entry = self._entry("withdraw", staged.version, f"{why} {no.reason}", report=no.report)
            elif staged:
                return lineup
            elif newest and (held is None or is_ours or over_a_hand or held.version == newest.version):
                entry = self.staging(newest, lineup)
            elif held and is_ours:
                entry = self._entry("unstage", None, f"The rollout of version {held.version} is over.")
                entry = entry.model_copy(update={"alias": held.alias, "previous": held.version})
            else:
                return lineup
            self.write(entry, lineup)

    def conclude(self, judgement: Judgement) -> None:
        """Act on the evidence, unless its contest has ended meanwhile."""
        while True:
            lineup, contest = self.look(), judgement.contest
            if contest != (lineup.guard(datetime.now(UTC)) if contest.is_guard else lineup.challenge):
                return
            entry = self._on_guard(judgement) if contest.is_guard else self._on_challenge(judgement, lineup)
            if entry is None or (self.write(entry, lineup) and entry.action != "rollout_pass"):
                return

    def _on_guard(self, judgement: Judgement) -> Entry | None:
        if judgement.verdict != "fail":
            return None
        new, former = judgement.contest.candidate, judgement.contest.champion
        why = f"Version {new} proved worse on live rows. {judgement.reason}"
        return self._entry("rollback", former, why, previous=new, report=judgement.keep_report())

    def _on_challenge(self, judgement: Judgement, lineup: Lineup) -> Entry | None:
        version, self._blocked = judgement.contest.candidate, None

        def decide(action: Action, reason: str, **fields: Any) -> Entry:
            evidence = {"previous": lineup.champion, "rules_hash": self.policy.rules_hash("rollout")}
            return self._entry(action, version, reason, report=judgement.keep_report(), **evidence, **fields)

        if judgement.verdict == "fail":
            return decide("withdraw", judgement.reason)
        late = f"It is undecided after {spell_duration(self.policy.promotion.rollout_for)}."
        if lineup.win is None and judgement.verdict == "pass":
            basis = basis_in(lineup.entries, self.policy.alias)
            return decide("rollout_pass", judgement.reason, basis=basis, moment=judgement.moment)
        if lineup.win is None:
            return decide("expire", f"{late} {judgement.reason}") if judgement.is_overdue else None

        bid = Bid(self.candidacy(version))
        found = bid.candidacy.weigh(lineup.entries)
        if found.decision == "allowed":
            return bid.entry_on(found, "promote")
        if found.decision == "refused" and found.expires and found.expires < datetime.now(UTC):
            return decide("expire", "It passed its rollout, but nobody approved it in time.")
        if found.decision == "refused" and judgement.is_overdue:
            return decide("expire", f"{late} {found.reason}")
        self._blocked = found
        if lineup.win.seq in self._turns:
            need = "awaits approval" if found.decision == "needs_approval" else "cannot be promoted"
            title = f"{self.model} version {version} passed its rollout, and {need}"
            self._turns[lineup.win.seq] = Turn(_state_of(found), version, title, found.reason)
        return None

    def _entry(self, action: Action, version: int | None, reason: str, **fields: Any) -> Entry:
        return self.alias.entry(action, version, reason=reason[:MAX_REASON_LENGTH], **fields)

    @contextmanager
    def keeping_moves(self) -> Iterator[None]:
        """A move that was made must be announced, even if MLflow goes down before the next."""
        try:
            yield
        except UnreachableError as outage:
            if not any(turn.move for turn in self.turns):
                raise
            self.setbacks.append(str(outage))

    def account_of(self, version: int | None) -> dict[str, Any]:
        """The fields of `Turns`, for the version that a step was about."""
        state, summary = self._standing_of(version)
        told = {"turns": self.turns, "setbacks": self.setbacks}
        return {"model": self.model, "version": version, "state": state, "summary": summary, **told}

    def _standing_of(self, version: int | None) -> tuple[RolloutState, str]:
        lineup, name = self.lineup, f"Version {version} of {self.model}"
        if self._blocked and self._blocked.version == version:
            return _state_of(self._blocked), self._blocked.reason
        if own := [turn for turn in self.turns if version and turn.version == version]:
            return own[-1].state, own[-1].summary
        if version and version == lineup.champion:
            return "guarded" if lineup.guard(datetime.now(UTC)) else "idle", f"{name} is the champion, and stays so."
        if version and (admission := lineup.admission(version)):
            if admission != lineup.staged:
                return "waiting", f"{name} waits for its rollout."
            lacking = "" if lineup.champion else " There is no champion to compare it with, so gate it again."
            return "staged", f"{name} stays staged under the alias {self.policy.via!r}.{lacking}"
        held = lineup.holding
        by_hand = f" Version {held.version} holds the alias {held.alias!r}, but no gate staged it." if held else ""
        return (
            "idle",
            f"No version of {self.model} is staged.{by_hand}" if not lineup.staged else f"{name} is not staged.",
        )


def _state_of(blocked: Standing) -> RolloutState:
    return "needs_approval" if blocked.decision == "needs_approval" else "blocked"
