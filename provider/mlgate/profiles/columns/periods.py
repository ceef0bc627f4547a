"""The reference's counts by day and by hour, from which it is cut into windows of any length."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from mlgate.profiles.columns.binning import Binning, count_by
from mlgate.profiles.columns.choosing import MIN_ROWS
from mlgate.roles import Roles
from mlgate.stats.shift import Floats
from mlgate.tables.table import Table

HOUR, DAY, WEEK, YEAR = 3_600, 86_400, 604_800, 31_556_952

MAX_PERIODS = 400
"""The days of a year, and some to spare."""
_MOST = {DAY: MAX_PERIODS, HOUR: 14 * 24}
"""The newest are kept: enough to see each season, and each hour of the week twice."""
_MAX_CELLS = 600_000
"""A wide table keeps fewer periods, so that its profile stays at a few megabytes."""
_BUSY = 20
_SEASON = 30 * DAY
"""How far from the same date of an earlier year is still the same time of year."""


@dataclass(frozen=True, eq=False)
class Stretches:
    """Every run of so many periods, oldest first. They overlap."""

    starts: NDArray[np.int64]
    """As POSIX times."""
    seconds: int
    tallies: Floats

    def where(self, kept: NDArray[np.bool_]) -> Stretches:
        return Stretches(self.starts[kept], self.seconds, self.tallies[kept])

    def in_season(self, start: float) -> NDArray[np.bool_] | None:
        """Those at the same time of an earlier year. None if the reference does not reach all round that time."""
        years = (start - self.starts) / YEAR
        apart = (years - years.round()) * YEAR
        near = (np.abs(apart) <= _SEASON) & (years > 0.5)
        return near if near.any() and np.ptp(apart[near]) >= _SEASON - DAY else None

    def in_phase(self, start: float) -> NDArray[np.bool_]:
        """Those that cover the same weekdays, or the same hours."""
        if self.seconds % WEEK == 0 or self.seconds > 2 * WEEK:
            return np.ones(len(self.starts), bool)
        unit, cycle = (DAY, 7) if self.seconds >= DAY else (HOUR, 24)
        same: NDArray[np.bool_] = (round(start / unit) - self.starts // unit) % cycle == 0
        return same


class Periods(BaseModel):
    """One column's tally in each UTC day or hour of the reference's sample."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    seconds: int
    places: tuple[int, ...]
    """How many periods each began after 1970."""
    tallies: tuple[tuple[int | float, ...], ...]

    def stretches(self, length: int) -> Stretches | None:
        """None unless there are three that do not overlap."""
        if length not in self._cut:
            places = np.array(self.places)
            totals = np.cumsum([np.zeros(len(self.tallies[0])), *self.tallies], axis=0)
            first = np.flatnonzero(places + length <= places[-1] + 1)
            tallies = totals[np.searchsorted(places, places[first] + length)] - totals[first]
            cut = Stretches(places[first] * self.seconds, length * self.seconds, tallies)
            self._cut[length] = cut if len(places) >= 3 * length else None
        return self._cut[length]

    @cached_property
    def _cut(self) -> dict[int, Stretches | None]:
        return {}


def unit_of(days: float) -> int:
    """What a window of this length is counted in: days if it is about a day or more, and else hours."""
    return DAY if days >= 0.75 else HOUR


def cut(periods: Sequence[Periods], days: float) -> Stretches | None:
    """The reference as windows of this length, if it has times and is long enough."""
    own = next((each for each in periods if each.seconds == unit_of(days)), None)
    return own.stretches(max(round(days * DAY / own.seconds), 1)) if own else None


def count_rows(sample: Table, roles: Roles, rows: int) -> tuple[Periods, ...]:
    """How many of the reference's rows are in each period, empty ones included."""
    found = []
    for seconds, _, sizes in _periods(sample, roles):
        places = range(min(sizes), max(sizes) + 1)[-_MOST[seconds] :]
        tallies = [(round(sizes.get(place, 0) * rows / sample.row_count),) for place in places]
        found.append(Periods(seconds=seconds, places=places, tallies=tallies))
    return tuple(found)


def is_usually_empty(volume: Sequence[Periods], start: float, days: float) -> bool:
    """As the nights or Sundays of a shop are. In a thin reference, windows are empty by chance and excuse nothing."""
    if (own := cut(volume, days)) is None:
        return False
    rows, unit = own.tallies[:, 0], DAY if own.seconds >= DAY else HOUR
    apart = own.starts - round(start / unit) * unit
    # The clocks may have changed since the reference.
    alike = (rows[(apart + change) % WEEK == 0] for change in (0, -HOUR, HOUR))
    is_empty = any(len(each) and np.median(each) == 0 for each in alike)
    return bool(is_empty and rows.any() and np.median(rows[rows > 0]) >= _BUSY)


def count_periods(sample: Table, binnings: Sequence[Binning], roles: Roles) -> list[tuple[Periods, ...]]:
    """For each binning."""
    room = max(_MAX_CELLS // sum(each.bins.size for each in binnings), 21)
    found: list[list[Periods]] = [[] for _ in binnings]
    for seconds, place, sizes in _periods(sample, roles):
        if median(sizes.values()) < MIN_ROWS:
            continue  # Such counts would be single rows, each with its time.
        places = tuple(sizes)[-room:]
        counted = count_by(sample.filter(place.is_between(places[0], places[-1])), binnings, place, roles.weight)
        for index, own in enumerate(found):
            sums = np.array([counted[each][index] for each in places])
            tallies = tuple(map(tuple, (sums.round(2) if roles.weight else sums.astype(int)).tolist()))
            own.append(Periods.model_construct(seconds=seconds, places=places, tallies=tallies))
    return list(map(tuple, found))


def _periods(sample: Table, roles: Roles) -> Iterator[tuple[int, nw.Expr, dict[int, int]]]:
    """Each length of period, with each row's place and the rows in each. `time` holds dates or times, if anything."""
    kind = sample.kind(roles.time) if roles.time and sample.find(roles.time) else ""
    for seconds in {"date": [DAY], "datetime": [DAY, HOUR]}.get(kind, []):
        place = (sample.numbers(str(roles.time)) // seconds).cast(nw.Int64)
        counted = sample.once((roles.time, seconds), partial(sample.grouped, {"place": place}, {"rows": nw.len()}))
        sizes = counted.drop_nulls().rows()
        if len(sizes) >= 3:
            # The reference may begin or end in the middle of a period.
            least = 0.75 * median(rows for _, rows in sizes)
            whole = sizes[sizes[0][1] < least : len(sizes) - (sizes[-1][1] < least)]
            yield seconds, place, dict(whole[-_MOST[seconds] :])
