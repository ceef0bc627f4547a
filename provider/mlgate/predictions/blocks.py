"""Cut rows into blocks of time. A day's rows share its weather, news and outages, so they err together."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import narwhals as nw
import numpy as np

from mlgate.stats.rows import Array
from mlgate.tables.table import Table
from mlgate.tables.times import posix_unit

MAX_DAYS = 140
"""Beyond it there are twenty weeks, which lose little power and also take in spells that last for days."""

_DAY = 86_400
_FIRST_MONDAY = 4
_PARTS_OF_A_DAY = {21_600: "6-hour block", 10_800: "3-hour block", 3_600: "hour", 600: "10-minute block"}
# The fewest blocks, in `even_count`, with room for some that are short of rows.
_TWO, _THREE, _FIVE = 1.5, 2.5, 4.5


class Blocks(NamedTuple):
    key: nw.Expr
    """Alike for the rows of one block. Rows with no time have none, and make up one more block."""
    name: str
    """What a message calls one: "day"."""
    of_rows: Array | None = None
    """The keys, `numbered`, if they are at hand."""


def find_blocks(table: Table, column: str) -> Blocks | None:
    """Days, or weeks if there are many, or the longest part of a day that gives five blocks if there are under three.

    None if the rows are all of one moment.
    """
    if (seconds := local_seconds(table, column)) is not None:
        read = None
        if table.is_small and table.kind(column) not in ("int", "float"):
            read = table.read(column, Table.times).to_numpy() + _utc_offset(table, column)
        return _by_the_clock(_Clock(table, seconds, read))
    if table.kind(column) not in ("int", "float"):
        return _as_periods(table, table.column(column))
    numbers = table.numbers(column)
    first, last = table.aggregate({"first": numbers.min(), "last": numbers.max()}).values()
    return _as_periods(table, (numbers / max(((last or 0) - (first or 0)) / MAX_DAYS, 1)).floor())


def local_seconds(table: Table, column: str) -> nw.Expr | None:
    """From a midnight in the column's own zone. None if it holds no dates or times."""
    if table.kind(column) in ("int", "float"):
        numbers = table.numbers(column)
        unit = posix_unit(*table.aggregate({"first": numbers.min(), "last": numbers.max()}).values())
        return numbers / unit if unit else None
    seconds = table.times(column)
    if table.kind(column) == "text" and not table.aggregate({"times": seconds.count()})["times"]:
        return None
    return seconds + _utc_offset(table, column)


def _by_the_clock(clock: _Clock) -> Blocks | None:
    _, daily = clock.counts(_DAY)
    if len(daily) > MAX_DAYS:
        return clock.blocks("week", 7 * _DAY, start=_FIRST_MONDAY * _DAY)
    if len(daily) and even_count(daily) < _THREE:
        shortest = min(_PARTS_OF_A_DAY)
        slots, rows = clock.counts(shortest)
        for length, name in _PARTS_OF_A_DAY.items():
            block = np.unique(slots * shortest // length, return_inverse=True)[1]
            if even_count(np.bincount(block, rows)) >= _FIVE:
                return clock.blocks(name, length)
    return clock.blocks("day", _DAY) if even_count(daily) >= _TWO else None


class _Clock(NamedTuple):
    table: Table
    seconds: nw.Expr
    read: Array | None
    """The seconds of a small table, which one query reads for all that is asked of them."""

    def counts(self, length: int) -> tuple[Array, Array]:
        if self.read is None:
            return _counts(self.table, (self.seconds / length).floor())
        return np.unique(self.read[~np.isnan(self.read)] // length, return_counts=True)

    def blocks(self, name: str, length: int, start: int = 0) -> Blocks:
        key = ((self.seconds - start) / length).floor()
        if self.read is None:
            return Blocks(key, name)
        places = np.unique(np.nan_to_num((self.read - start) // length, nan=-np.inf), return_inverse=True)[1]
        return Blocks(key, name, places + (not np.isnan(self.read).any()))


def _as_periods(table: Table, period: nw.Expr) -> Blocks | None:
    """For a time that is no date, such as a week's number or name."""
    return Blocks(period, "period") if even_count(_counts(table, period)[1]) >= _TWO else None


def _counts(table: Table, key: nw.Expr) -> tuple[Array, Array]:
    counted = table.grouped({"mlgate key": key}, {"mlgate rows": nw.len()}).drop_nulls()
    return counted["mlgate key"].to_numpy(), counted["mlgate rows"].to_numpy().astype(float)


def even_count(sizes: Array) -> float:
    """Kish's count of blocks of equal size that would say as much, so that a few stray rows do not make a day."""
    return float(sizes.sum() ** 2 / np.square(sizes).sum()) if len(sizes) else 0


def _utc_offset(table: Table, column: str) -> float:
    """A day starts at midnight in the column's own zone. The hour of summer time makes no difference worth a query."""
    zone = getattr(table.dtype(column), "time_zone", None)
    offset = zone and not table.in_database and ZoneInfo(zone).utcoffset(datetime(2025, 1, 1))
    return offset.total_seconds() if offset else 0
