"""What has become of a challenger, as plain values and in words."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mlgate.registry.entries import INTENTS, Entry
from mlgate.workflows.results import Checked, Move

RolloutState = Literal[
    "staged", "waiting", "needs_approval", "blocked",
    "promoted", "withdrawn", "expired", "guarded", "rolled_back", "idle",
]  # fmt: skip


@dataclass(frozen=True)
class Turn:
    """One piece of news. A move's asset is emitted, and what has a title is told."""

    state: RolloutState
    version: int | None
    title: str
    summary: str
    move: Move | None = None

    @property
    def needs_a_person(self) -> bool:
        return self.state in ("needs_approval", "blocked", "rolled_back")

    @classmethod
    def of(cls, entry: Entry, model: str, *, repeated: bool = False) -> "Turn | None":
        version, name = entry.version, f"Version {entry.version} of {model}"
        is_via = entry.action in ("stage", "unstage")
        moved = Move(model, entry.alias, version, entry.previous, not repeated, repeated, is_via)
        move, who = moved if entry.action in INTENTS else None, f"{model} version {version}"
        match entry.action:
            case "stage":
                summary = f"{name} is staged under the alias {entry.alias!r}, and its rollout decides on promotion."
                return cls("staged", version, f"{who} is staged", summary, move)
            case "unstage":
                return cls("idle", None, "", f"No version of {model} holds the alias {entry.alias!r} now.", move)
            case "wait":
                return cls("waiting", version, f"{who} waits", f"{name} passed, and waits for its rollout.")
            case "promote":
                return cls("promoted", version, f"{model} has a new champion", str(moved), move)
            case "withdraw":
                return cls("withdrawn", version, f"{who} was withdrawn", f"{name} is withdrawn. {entry.reason}")
            case "expire":
                return cls("expired", version, f"{who} has expired", f"{name} is withdrawn. {entry.reason}")
            case "rollback":
                return cls("rolled_back", entry.previous, f"{model} was rolled back", f"{moved} {entry.reason}", move)
        return None


@dataclass(frozen=True)
class Turns:
    """Where a version stands after a step of its rollout, and all that the step did."""

    model: str
    version: int | None
    state: RolloutState
    summary: str
    turns: list[Turn] = field(default_factory=list)
    setbacks: list[str] = field(default_factory=list)
    """What could not be done, and is worth another try."""

    def __str__(self) -> str:
        return " ".join(dict.fromkeys([self.summary, *(turn.summary for turn in self.turns if turn.title)]))

    def to_dict(self) -> dict[str, Any]:
        """`previous` and `changed` are about the champion's alias, as in any promotion."""
        move = next((turn.move for turn in self.turns if turn.move and turn.move.role == "champion"), None)
        champion = {"previous": move and move.previous, "changed": bool(move and move.changed)}
        return {"model": self.model, "version": self.version, **champion, "state": self.state}


@dataclass(frozen=True)
class RolledOut(Turns):
    judged: list[Checked] = field(default_factory=list)
    """The window's reports: on a new champion that is guarded, and then on the challenger."""
    problems: list[str] = field(default_factory=list)
    """Why two versions could not be compared."""
    warnings: list[str] = field(default_factory=list)
