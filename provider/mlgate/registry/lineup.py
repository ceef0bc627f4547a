"""Who is champion, who challenges it and who waits, as the ledger has it. Nothing here reads or writes the registry.

A decision, such as `wait` or `withdraw`, is one entry about the champion's alias. The `via` alias follows in a move of
its own, which whoever comes next makes if the decider died.
"""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from mlgate.policy import Policy
from mlgate.registry.entries import RESULTS, Entries, Entry, basis_in, champion_in, last_move, shown


@dataclass(frozen=True)
class Contest:
    """Two versions on live rows. Evidence belongs to one contest, so a new champion starts it afresh."""

    candidate: int
    champion: int
    since: datetime
    is_guard: bool = False
    """The candidate has been promoted, and is held against the champion that it replaced."""

    @property
    def name(self) -> str:
        return f"v{self.candidate} against v{self.champion} since {self.since:%Y-%m-%dT%H%M%S.%f}"


@dataclass(frozen=True)
class Lineup:
    entries: Entries
    policy: Policy

    @cached_property
    def champion(self) -> int | None:
        return champion_in(self.entries, self.policy.alias)

    @cached_property
    def holding(self) -> Entry | None:
        """The last move of the `via` alias, if a version holds it."""
        move = last_move(self.entries, self.policy.via or "")
        return move if move and move.version else None

    @cached_property
    def staged(self) -> Entry | None:
        """The entry that staged the challenger, unless its rollout is over."""
        held = self.holding
        if held is None or held.towards != self.policy.alias:
            return None
        return None if self._since(held, "withdraw", "expire") or self._has_served(held) else held

    @cached_property
    def waiting(self) -> list[Entry]:
        """The newest version first. Once one is staged, those that waited with it are passed over."""
        last = max((entry.seq for entry in self._own if entry.action == "stage"), default=0)
        waits = {entry.version: entry for entry in self._own if entry.action == "wait" and entry.seq > last}
        fit = [entry for entry in waits.values() if not (self._has_served(entry) or self.ruled_out(entry))]
        return sorted(fit, key=lambda entry: -(entry.version or 0))

    def admission(self, version: int) -> Entry | None:
        """The entry by which a version is staged or waits."""
        return next((each for each in (self.staged, *self.waiting) if each and each.version == version), None)

    def ruled_out(self, admission: Entry) -> Entry | None:
        """The gate's or a person's no to a version since it was admitted, if that still stands."""
        for actions, no in ((RESULTS, "reject"), (("approve", "decline"), "decline")):
            if (said := self._since(admission, *actions)) and said[-1].action == no:
                return said[-1]
        return None

    def earlier(self, action: str, version: int) -> list[Entry]:
        return [entry for entry in self._own if (entry.action, entry.version) == (action, version)]

    @cached_property
    def win(self) -> Entry | None:
        """The challenger's pass, against today's champion and under today's rules."""
        setting = basis_in(self.entries, self.policy.alias), self.policy.rules_hash("rollout")
        passes = self._since(self.staged, "rollout_pass") if self.staged else []
        return next((entry for entry in passes if (entry.basis, entry.rules_hash) == setting), None)

    @property
    def challenge(self) -> Contest | None:
        crowned = last_move(self.entries, self.policy.alias)
        if not (self.staged and self.staged.version and crowned and crowned.version):
            return None
        return Contest(self.staged.version, crowned.version, max(self.staged.time, crowned.time))

    def guard(self, now: datetime, rows_from: datetime | None = None) -> Contest | None:
        """The last promotion, while `guard_for` runs. In a replay, it also runs out by the dates of the rows."""
        move, lasting = last_move(self.entries, self.policy.alias), self.policy.promotion.guard_for
        if not (lasting and move and move.action == "promote" and move.version and move.previous):
            return None
        replayed = [each.moment for each in self.earlier("rollout_pass", move.version)[-1:] if each.moment]
        if now > move.time + lasting or any(
            self.is_replay(moment) and rows_from and rows_from >= moment + lasting for moment in replayed
        ):
            return None
        return Contest(move.version, move.previous, move.time, is_guard=True)

    def is_replay(self, end: datetime) -> bool:
        """The ledger cannot say who served rows that are older than itself."""
        return end <= self.entries[0].time

    @cached_property
    def _own(self) -> list[Entry]:
        return [entry for entry in shown(self.entries) if self.policy.alias in (entry.alias, entry.towards)]

    def _since(self, admission: Entry, *actions: str) -> list[Entry]:
        about = (entry for entry in self._own if entry.version == admission.version)
        return [entry for entry in about if entry.seq > admission.seq and entry.action in actions]

    def _has_served(self, admission: Entry) -> bool:
        return bool(self._since(admission, "promote", "rollback", "move_by_hand", "revert_by_hand"))
