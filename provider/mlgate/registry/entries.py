"""What the ledger records, and what its entries add up to."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from mlgate.registry.actor import Actor
from mlgate.registry.sketch import Sketch

Action = Literal[
    "attempt", "pass", "hold", "reject", "error",
    "approve", "decline", "void_answer",
    "promote", "rollback", "applied", "cancel",
    "stage", "unstage", "wait", "rollout_pass", "withdraw", "expire",
    "found", "move_by_hand", "revert_by_hand", "adopt", "reset",
]  # fmt: skip

RESULTS = ("pass", "hold", "reject", "error")
INTENTS = ("promote", "rollback", "stage", "unstage")
"""Written before the alias moves, and followed by `applied` or `cancel`."""
MOVES = (*INTENTS, "found", "move_by_hand", "revert_by_hand")
RETREATS = ("rollback", "revert_by_hand")
ROLLOUT = ("stage", "unstage", "wait", "rollout_pass", "withdraw", "expire")
OF_FORMAT_2 = (*ROLLOUT, "void_answer")


class Entry(BaseModel):
    """One thing that happened to a model."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    seq: int = 0
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Action
    alias: str
    version: int | None = Field(None, description="None when the alias was removed.")
    previous: int | None = Field(None, description="The champion until then.")
    actor: Actor
    reason: str = ""
    rules_hash: str | None = None
    fingerprint: str | None = None
    attempt: int | None = None
    sketch: Sketch | None = Field(None, description="Of an attempt's test rows.")
    refit_of: int | None = Field(None, description="The version whose gate result this one stands on.")
    families: tuple[str, ...] = Field((), description="The families of checks that a result covers.")
    obstacles: tuple[str, ...] | None = Field(None, description="The checks that kept a result from being a pass.")
    basis: int | None = Field(None, description="The entry that installed the champion of a result; 0 for none.")
    result: str | None = Field(None, description="Names the results that an answer or a promotion rests on.")
    report: str | None = Field(None, description="The run that holds the report.")
    profile: str | None = Field(None, description="The run that holds the version's profile.")
    last_gated: int | None = Field(None, description="For a reset, the newest version that the lost ledger knew.")
    towards: str | None = Field(None, description="The alias for which a version is staged.")
    expires: datetime | None = Field(None, description="For a result that needs approval, when it is too late for one.")
    moment: datetime | None = Field(None, description="Where the live rows of a rollout's pass end.")

    @property
    def setting(self) -> tuple[object, ...]:
        """Results add up only if they share this: the rules, the rows and the champion."""
        return self.rules_hash, self.fingerprint, self.basis

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"sketch"})


Entries = Sequence[Entry]


def shown(entries: Entries) -> list[Entry]:
    """The entries that a person wants to read: none of the bookkeeping, and no move that never took place."""
    cancelled = {entry.seq - 1 for entry in entries if entry.action == "cancel"}
    return [entry for entry in entries if entry.action not in ("attempt", "applied") and entry.seq not in cancelled]


def moves(entries: Entries, alias: str) -> list[Entry]:
    return [entry for entry in shown(entries) if entry.action in MOVES and entry.alias == alias]


def last_move(entries: Entries, alias: str) -> Entry | None:
    """The entry that installed the champion."""
    return next(reversed(moves(entries, alias)), None)


def champion_in(entries: Entries, alias: str) -> int | None:
    move = last_move(entries, alias)
    return move.version if move else None


def basis_in(entries: Entries, alias: str) -> int:
    move = last_move(entries, alias)
    return move.seq if move else 0


def unfinished(entries: Entries) -> Entry | None:
    """The move that was decided and is not known to be made. Nothing else is written while there is one."""
    return entries[-1] if entries and entries[-1].action in INTENTS else None


def earlier_champions(entries: Entries, alias: str) -> list[int]:
    """The versions that a rollback may return to, oldest first. None that was itself rolled back is one."""
    line: list[int] = []
    for move in moves(entries, alias):
        if move.action in RETREATS:
            line = line[: line.index(move.version)] if move.version in line else line[:-1]
        if move.version is not None:
            line = [*(version for version in line if version != move.version), move.version]
    return [version for version in line if version != champion_in(entries, alias)]


def action_by_hand(entries: Entries, alias: str, version: int | None) -> Action:
    """What to call it when the alias is found at a version where the ledger did not put it."""
    before = [move.version for move in moves(entries, alias)]
    if not before:
        return "found"
    back = version is None or version in before or version < (before[-1] or 0)
    return "revert_by_hand" if back else "move_by_hand"


def answers_to(entries: Entries, result: str | None) -> list[Entry]:
    return [entry for entry in entries if entry.action in ("approve", "decline") and entry.result == result]


def attempts(entries: Entries, fingerprint: str) -> dict[int | None, int]:
    """The attempt number of each version tried on a test set. A version with nothing but errors has none."""
    numbers: dict[int | None, int] = {}
    judged = set()
    for entry in entries:
        if entry.fingerprint != fingerprint or entry.attempt is None:
            continue
        if entry.action == "error" and entry.version not in judged:
            numbers.pop(entry.version, None)
        else:
            numbers.setdefault(entry.version, entry.attempt)
        if entry.action in ("pass", "hold", "reject"):
            judged.add(entry.version)
    return numbers


def attempts_on_like_rows(entries: Entries, fingerprint: str, sketch: Sketch) -> int:
    """How many attempts on other test sets saw most of these rows. A version that is tried again counts again."""
    sketches = {entry.fingerprint: entry.sketch for entry in entries if entry.fingerprint and entry.sketch}
    alike = (name for name, other in sketches.items() if name != fingerprint and sketch.share_in(other) > 0.5)
    return sum(len(attempts(entries, name)) for name in alike)


def profile_in(entries: Entries, version: int) -> str | None:
    """The run with a version's profile: the last that it was installed with, or else the last from its gate."""
    having = [entry for entry in shown(entries) if entry.version == version and entry.profile]
    installed = [entry for entry in having if entry.action not in RESULTS]
    return (installed or having)[-1].profile if having else None
