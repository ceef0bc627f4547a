"""Lengths of time, as policies and text files spell them."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Any

import narwhals as nw

from mlgate.phrases import figure

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 1e-3}
_AMOUNT = r"^(-?[0-9]{1,12}(?:\.[0-9]+)?) ?(ms|[wdhms]|days?)$"
_CLOCK = r"^(?:(-?[0-9]{1,8}) days?,? \+?)?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$"
"""As pandas, Python and PostgreSQL write it: 1 days 02:30:00."""
DURATION = f"{_AMOUNT}|{_CLOCK}"


def as_seconds(given: Any) -> float | None:
    """None for what is no duration. That includes a bare number, whose unit cannot be known, unless it is 0."""
    if isinstance(given, timedelta):
        return given.total_seconds()
    if found := re.match(_AMOUNT, text := str(given).strip()):
        return round(float(found[1]) * _SECONDS.get(found[2], _SECONDS["d"]), 6)
    if found := re.match(_CLOCK, text):
        return round(
            sum(float(part or 0) * _SECONDS[unit] for part, unit in zip(found.groups(), "dhms", strict=True)), 6
        )
    return 0.0 if given == 0 else None


def spelled_seconds(text: nw.Expr) -> nw.Expr:
    """The same for a text column, and null for text that is no duration."""

    def part(pattern: str, template: str) -> nw.Expr:
        return nw.when(text.str.contains(pattern)).then(text.str.replace_all(pattern, template))

    units = _SECONDS | dict.fromkeys(("day", "days"), _SECONDS["d"])
    unit = nw.coalesce(*(nw.when(part(_AMOUNT, "${2}") == name).then(float(size)) for name, size in units.items()))
    days = nw.when(text.str.contains("day")).then(part(_CLOCK, "${1}")).cast(nw.Float64).fill_null(0.0)
    hours, minutes, seconds = (part(_CLOCK, f"${{{group}}}").cast(nw.Float64) for group in (2, 3, 4))
    clock = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return nw.coalesce(clock, part(_AMOUNT, "${1}").cast(nw.Float64) * unit)


def spell_seconds(seconds: float) -> str:
    """In the largest unit of which there are at least two: 90s, 2.5h."""
    unit = next((unit for unit in "dhm" if abs(seconds) >= 2 * _SECONDS[unit]), "s")
    return f"{figure(seconds / _SECONDS[unit])}{unit}"
