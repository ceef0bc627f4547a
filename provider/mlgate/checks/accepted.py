"""Breaks that a person has said are normal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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
    each: str | None = None
    """The value of the check's `each` that it was found for."""

    @property
    def column(self) -> str:
        return self.subject.removesuffix(f" ({self.each})") if self.each else self.subject


Accepted = Mapping[tuple[str, str | None], Sequence[Breakage]]
"""By the type and the name of the check."""
