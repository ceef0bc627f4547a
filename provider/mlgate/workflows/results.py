"""What the workflows hand back: plain values, which survive JSON and hold no store."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from mlgate.registry.rules import Standing
from mlgate.report import Report


@dataclass(frozen=True)
class Checked:
    report: Report
    run_id: str | None
    """Where MLflow keeps the report, if it does."""


@dataclass(frozen=True)
class Monitored(Checked):
    run_id: str
    timeline: str
    champion: int
    moment: datetime
    """The window's end, if it has times, and else the time of the run."""
    alerts: bool
    """Whether the window had a say in the alerts."""
    matured: list[Report] = field(default_factory=list)
    """Earlier windows, judged again because labels have come."""
    setbacks: list[str] = field(default_factory=list)
    """What could not be done for an earlier window, and is worth another try."""
    is_quiet: bool = False
    """No problem was left open and no message waiting, so there is nothing to take."""


@dataclass(frozen=True)
class Move:
    """Where the alias is after a promotion or a rollback."""

    model: str
    alias: str
    version: int | None
    previous: int | None
    changed: bool
    repeated: bool = False
    """An earlier try of the same task made this move, and may have died before it could tell anyone."""
    is_via: bool = False

    @property
    def role(self) -> Literal["champion", "challenger"]:
        """Serving reads a champion's alias, whatever its name. It does not read a challenger's."""
        return "challenger" if self.is_via or self.alias.casefold() == "challenger" else "champion"

    def __str__(self) -> str:
        if self.version is None:
            return f"{self.model} has no {self.role}."
        if not self.changed:
            return f"Version {self.version} is already the {self.role} of {self.model}."
        replaced = f", in place of version {self.previous}" if self.previous else ""
        return f"Version {self.version} is now the {self.role} of {self.model}{replaced}."

    def to_dict(self) -> dict[str, Any]:
        return {"model": self.model, "version": self.version, "previous": self.previous, "changed": self.changed}


@dataclass(frozen=True)
class Refusal:
    """The ledger does not allow a promotion or an approval."""

    reason: str
    standing: Standing | None


@dataclass(frozen=True)
class Copied:
    model: str
    version: int
    origin: str
    changed: bool

    def __str__(self) -> str:
        since = "is now" if self.changed else "was already"
        return f"Version {self.version} of {self.model} {since} a copy of {self.origin}."
