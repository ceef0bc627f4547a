"""From figures to places, and what is written along the way."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from mlgate.phrases import figure, percent

MAX_TICKS = 6
"""As many as fit on a phone."""
_MINUTE, _HOUR, DAY = 60, 3_600, 86_400
_MULTIPLES = {_MINUTE: (1, 5, 15), _HOUR: (1, 3, 6, 12), DAY: (1, 2, 7, 14)}
_TIME_STEPS = [unit * times for unit, multiples in _MULTIPLES.items() for times in multiples]
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 600)
_A_MONDAY = 4 * DAY


class Tick(NamedTuple):
    place: float
    label: str


@dataclass(frozen=True)
class Axis:
    title: str
    kind: Literal["number", "count", "percent", "time"] = "number"
    """Times are POSIX seconds, and are written in UTC."""
    covers: Sequence[float] = ()
    """It reaches these too. Plots whose axes cover the same range line up."""
    names: Sequence[str] = ()
    """For an axis of categories, which lie at 0, 1, 2 and so on."""

    def fit(self, values: Iterable[float | None], margin: float) -> Scale:
        """The margin is a share of the range. There is none past a bound that `covers` sets."""
        if self.names:
            return Scale(self, -0.5, len(self.names) - 0.5)
        known = [value for value in (*values, *self.covers) if value is not None and math.isfinite(value)] or [0.0]
        low, high = min(known), max(known)
        if math.isclose(low, high, rel_tol=1e-12):
            room = DAY if self.kind == "time" else abs(high) / 10 or 1
            return Scale(self, 0 if low == 0 and low in self.covers else low - room, high + room)
        room = (high - low) * margin
        return Scale(self, low - room * (low not in self.covers), high + room * (high not in self.covers))

    def label(self, value: float) -> str:
        return percent(value) if self.kind == "percent" else figure(value)


@dataclass(frozen=True)
class Scale:
    axis: Axis
    low: float
    high: float

    def __call__(self, value: float) -> float:
        """In percent of the axis. What lies beyond it is put at its end."""
        return round(min(max(100 * (value - self.low) / (self.high - self.low), 0), 100), 2)

    @property
    def title(self) -> str:
        if self.axis.kind != "time":
            return self.axis.title
        years = dict.fromkeys(f"{utc(end):%Y}" for end in (self.low, self.high - 1))
        return f"{self.axis.title}, {' to '.join(years)} (UTC)"

    @property
    def ticks(self) -> list[Tick]:
        if self.axis.names:
            return [Tick(self(index), name) for index, name in enumerate(self.axis.names)]
        return self._times() if self.axis.kind == "time" else self._numbers()

    def _numbers(self) -> list[Tick]:
        least = max((self.high - self.low) / (MAX_TICKS - 1), self.axis.kind == "count")
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least * (1 - 1e-9))
        factor, sign = (100.0, "%") if self.axis.kind == "percent" else (1.0, "")
        if step >= 1_000:
            factor, sign = next((1 / size, name) for size, name in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if step >= size)
        decimals = max(0, -math.floor(math.log10(step * factor) + 1e-9))
        return [
            Tick(self(value), f"{value * factor:,.{decimals}f}{sign}" if value else "0")
            for value in self._multiples(step)
        ]

    def _times(self) -> list[Tick]:
        least = (self.high - self.low) / MAX_TICKS
        if step := next((step for step in _TIME_STEPS if step > least), None):
            times = map(utc, self._multiples(step, _A_MONDAY))
            return [
                Tick(self(time.timestamp()), f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}")
                for time in times
            ]
        # A month's name is short, so a few more fit.
        step = next((step for step in _MONTH_STEPS if step * 40 * DAY > least), _MONTH_STEPS[-1])
        first, last = (12 * time.year + time.month - 1 for time in map(utc, (self.low, self.high)))
        starts = (datetime(n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in range(first, last + 1) if n % step == 0)
        return [
            Tick(self(start.timestamp()), f"{start:%Y}" if start.month == 1 else f"{start:%b}")
            for start in starts
            if start.timestamp() >= self.low
        ]

    def _multiples(self, step: float, origin: float = 0) -> list[float]:
        first, last = ((end - origin) / step for end in (self.low, self.high))
        return [origin + count * step for count in range(math.ceil(first - 1e-9), math.floor(last + 1e-9) + 1)]


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
