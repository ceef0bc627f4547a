"""What kind of trouble a column is in, which decides whether it is news."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from mlgate.judge import Finding
from mlgate.measurements import State

Pace = Literal["sudden", "lasting", "slow", "settling"]
"""A shift is `sudden` in the window in which it jumps, and `lasting` after. One that never jumped is `slow`, and that
is `settling` while it passes but may well be back."""


@dataclass(frozen=True, kw_only=True)
class Change(State):
    broken: str | None = None
    """How, if it is."""
    pace: Pace | None = None
    is_first: bool = False
    """No earlier window had this profile and these options, so a shift that is old looks sudden."""


def change_in(finding: Finding) -> Change:
    return finding.state(Change) or Change()
