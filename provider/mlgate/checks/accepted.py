"""Breaks that a person has said are normal."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Breakage:
    """What a finding showed, as far as a later window needs it to tell whether it shows the same."""

    subject: str
    kind: str
    size: float
    """The share of the rows that showed it or, for `volume`, their number."""
    profile: str | None = None
    """The key of the reference that it was found against."""
