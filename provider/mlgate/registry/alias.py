"""Keep an alias and its ledger in step, through races, crashes and moves by hand."""

from __future__ import annotations

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from mlgate.errors import UnreachableError, UsageError
from mlgate.registry.actor import Actor
from mlgate.registry.connection import RegisteredModel, Registry
from mlgate.registry.entries import Action, Entries, Entry, action_by_hand, champion_in, unfinished
from mlgate.registry.faults import DeniedError
from mlgate.registry.ledger import NEWEST, Ledger

PATIENCE_SECONDS = 10.0
"""How long a move is left to its own writer, before that writer is taken to have crashed."""


class Alias:
    """One actor's dealings with one alias. To write: `settle`, decide, `append`; and start again if that fails."""

    model: RegisteredModel
    """As it was when last settled."""

    def __init__(self, registry: Registry, model: str, name: str, actor: Actor | None, via: str | None = None) -> None:
        self.registry = registry
        self.name = name
        self._watched = (name, via) if via else (name,)
        self.actor = actor or Actor()
        self.ledger = Ledger(registry, model)
        self.found_unfinished: dict[int, float] = {}
        """The moves that were under way when this actor looked, and since when it has known."""
        self.finished: set[int] = set()
        """The moves that this actor saw through."""

    def entry(self, action: Action, version: int | None, **fields: Any) -> Entry:
        return Entry(action=action, alias=self.name, version=version, actor=self.actor, **fields)

    def own(self, entries: Entries) -> set[int]:
        """The entries that a try of this task wrote, and the moves that one finished."""
        own = (entry for entry in entries if self.actor.is_retry_of(entry.actor))
        return {entry.seq - 1 if entry.action == "applied" else entry.seq for entry in own}

    def settle(self, about: float = 0) -> list[Entry]:
        """Read the ledger once it agrees with the alias: close a move that was cut short, record one made by hand."""
        while intent := unfinished(entries := self._read(about)):
            if not self._is_abandoned(intent):
                time.sleep(0.1)
            elif intent.action in ("promote", "stage") and self.model.aliases.get(intent.alias) == intent.previous:
                # The alias may have moved and been put back by hand, so only a new request may move it again.
                self._close(
                    intent, "cancel", f"The {'promotion' if intent.action == 'promote' else 'staging'} was interrupted."
                )
            else:
                self._finish(intent)
        return entries

    def observe(self, about: float = 0) -> list[Entry]:
        """Read the ledger, and never move the alias. A move by hand is recorded if the credentials allow it."""
        try:
            return self._read(about)
        except DeniedError:
            entries = self.ledger.read()
            return [*entries, self._by_hand(self.name).model_copy(update={"seq": len(entries) + 1})]

    def record(self, entry: Entry) -> Entry:
        """Add an entry that holds whatever others write meanwhile."""
        while not (written := self.ledger.append(entry, after=self.settle(NEWEST))):
            pass
        return written

    def move(self, intent: Entry, *, after: Entries) -> bool:
        """Write the intent, move the alias and write `applied`. False means that someone else wrote first."""
        if not (written := self.ledger.append(intent, after=after)):
            return False
        self.model = self.registry.model(self.ledger.model)
        try:
            return self._see_through(written)
        except UnreachableError:
            # A write may have landed although its reply was lost.
            self.model = self.registry.model(self.ledger.model)
            if self.model.aliases.get(written.alias) != written.version:
                raise
        with suppress(UnreachableError):
            return self._see_through(written)
        return True

    def _see_through(self, written: Entry) -> bool:
        self._finish(written)
        return written.seq in self.finished or any(
            (entry.seq, entry.action) == (written.seq + 1, "applied")
            for entry in self.ledger.read(written.version or 0)
        )

    def _read(self, about: float) -> list[Entry]:
        while True:
            # In this order: if we move the alias between the two reads, the ledger has grown and the entry will lose.
            entries = self.ledger.read(about)
            self.model = self.registry.model(self.ledger.model)
            astray = [name for name in self._watched if self.model.aliases.get(name) != champion_in(entries, name)]
            if unfinished(entries) or not astray:
                return entries
            self.ledger.append(self._by_hand(astray[0]), after=entries)

    def _is_abandoned(self, intent: Entry) -> bool:
        waited = time.monotonic() - self.found_unfinished.setdefault(intent.seq, time.monotonic())
        age = (datetime.now(UTC) - intent.time).total_seconds()
        return self.actor.is_retry_of(intent.actor) or max(waited, age) >= PATIENCE_SECONDS

    def _finish(self, intent: Entry) -> None:
        live = self.model.aliases.get(intent.alias)
        if live not in (intent.previous, intent.version):
            self.ledger.append(self._by_hand(intent.alias), after=[intent])
            return
        if live == intent.previous:
            try:
                self.registry.set_alias(self.model.name, intent.alias, intent.version)
            except UsageError as error:
                # Left open, a move that can never be made would block the ledger for good.
                self._close(intent, "cancel", str(error))
                raise
        if self._close(intent, "applied"):
            self.finished.add(intent.seq)
        elif live == intent.previous:
            self._follow(intent.alias, written=intent.version)

    def _close(self, intent: Entry, action: Action, reason: str = "") -> Entry | None:
        about = intent.model_dump(include={"alias", "version", "previous"})
        return self.ledger.append(Entry(action=action, actor=self.actor, reason=reason, **about), after=[intent])

    def _follow(self, alias: str, written: int | None) -> None:
        """Others went on without us, so our late write may have undone a newer move."""
        while (wanted := champion_in(self.ledger.read(NEWEST), alias)) != written:
            if self.registry.model(self.model.name).aliases.get(alias) != written:
                return
            self.registry.set_alias(self.model.name, alias, written := wanted)

    def _by_hand(self, alias: str) -> Entry:
        everything, version = self.ledger.read(), self.model.aliases.get(alias)
        action = action_by_hand(everything, alias, version)
        reason = (
            "It was the champion when the ledger began." if action == "found" else "The alias was moved outside mlgate."
        )
        if alias != self.name:
            reason = f"The alias {alias!r} was {'set' if version else 'removed'} outside mlgate."
        # MLflow does not say who moved an alias, and whoever noticed is not to blame.
        nobody, previous = Actor(user="unknown"), champion_in(everything, alias)
        return Entry(action=action, alias=alias, version=version, previous=previous, actor=nobody, reason=reason)
