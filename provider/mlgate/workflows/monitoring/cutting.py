"""Cut a long history into windows, of which many are read, joined and counted at once."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import chain, groupby, pairwise
from typing import NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from mlgate.errors import PolicyError, UsageError
from mlgate.predictions.units import has_sound_weight
from mlgate.profiles.columns.binning import Binning, count, count_by
from mlgate.profiles.times import in_utc, span
from mlgate.report import WindowSummary
from mlgate.stats.shift import Floats
from mlgate.tables.holding import as_table
from mlgate.tables.spool import regrouped, size_of
from mlgate.tables.table import Table
from mlgate.workflows.windows import name_window, rows_in, with_dates

MAX_WINDOWS = 100_000
"""Over ten years of hours. More comes from one time that is far out, and would yield empty windows for hours."""
MAX_BYTES_IN_GROUP = 64 * 2**20
"""Beyond these, a group of windows takes in no further one."""

_PLACE, _GROUP, _SECONDS = "mlgate window", "mlgate group", "mlgate seconds"

Step = Callable[[Table], Table]
"""Adds columns or leaves out rows, and treats each row by itself."""


class Cut(NamedTuple):
    """One window of a history."""

    summary: WindowSummary
    rows: Table
    is_short: bool
    """The history ends well before the window does."""
    place: int
    group: Table
    """Its rows and those of other windows, each with its window's place."""

    def after(self, step: Step, name: Hashable) -> Table:
        """The window's rows after a step that keeps them all. A group in memory takes each named step once."""
        if self.rows.in_database:
            return step(self.rows)

        def taken() -> Callable[[int], Table]:
            table = step(self.group)
            return _windows_in(table.engine.collect(table.frame), self.rows)

        return self.group.once(name, taken)(self.place)

    def counts(self, step: Step, name: Hashable, binnings: Sequence[Binning], weight: str | None) -> list[Floats]:
        """The window's counts after the step. The first window that asks has the whole group counted, in one scan."""

        def counted() -> dict[object, list[Floats]]:
            table, place = step(self.group), nw.col(_PLACE)
            by = nw.when(has_sound_weight(table, weight)).then(place).otherwise(-1 - place) if weight else place
            return count_by(table, binnings, by, weight)

        found = self.group.once((name, *binnings), counted)
        if self.place in found and -1 - self.place not in found:
            return list(found[self.place])
        return count(step(self.rows), binnings, weight)  # It is empty, or is refused for a broken weight.


@dataclass(frozen=True)
class WindowedTable:
    table: Table
    windows: Sequence[WindowSummary] = ()
    sizes: Sequence[int] = ()
    ends_early: bool = False
    time: str | None = None
    place: nw.Expr | None = None
    """Each row's window, if it goes by `time` and not by the order of the rows."""

    def in_place(self) -> Iterator[Cut]:
        """The rows stay in their engine, as one group. Only for windows of time."""
        assert self.place is not None
        group = self.table.with_columns(**{_PLACE: self.place}).filter(~nw.col(_PLACE).is_null())
        for place, window in enumerate(self.windows):
            yield self._cut(place, rows_in(self.table, window, self.time).counted_as(self.sizes[place]), group)

    def in_memory(self) -> Iterator[Cut]:
        """The rows are read once, in whatever order they are, and held for a group of windows at a time."""
        batches = filter(len, self._batches() if self.windows else ())
        if (first := next(batches, None)) is None:
            return
        bytes_before = np.cumsum([0, *self.sizes])[:-1] * size_of(first) // len(first)
        groups = pl.Series(_GROUP, bytes_before // MAX_BYTES_IN_GROUP)
        known = (batch.filter(pl.col(_PLACE).is_between(0, len(groups) - 1)) for batch in chain([first], batches))
        keyed = (batch.with_columns(groups.gather(batch[_PLACE])) for batch in known)
        members = [list(places) for _, places in groupby(range(len(groups)), groups.to_list().__getitem__)]
        for places, rows in zip(members, regrouped(keyed, _GROUP, groups.unique().sort()), strict=True):
            in_order = rows.sort(_SECONDS, maintain_order=True).drop(_SECONDS) if self.time else rows
            group, window_at = as_table(in_order, self.table), _windows_in(in_order, self.table)
            for place in places:
                yield self._cut(place, window_at(place), group)

    def _batches(self) -> Iterator[pl.DataFrame]:
        table, done = self.table, 0
        timed = {_PLACE: self.place, _SECONDS: table.numbers(self.time)} if self.time and self.place is not None else {}
        for batch in table.engine.batches(table.frame.select(*map(table.column, table.schema), **timed)):
            yield batch if timed else batch.with_columns(((pl.row_index() + done) // self.sizes[0]).alias(_PLACE))
            done += len(batch)

    def _cut(self, place: int, rows: Table, group: Table) -> Cut:
        return Cut(self.windows[place], rows, self.ends_early and place == len(self.windows) - 1, place, group)


def by_rows(table: Table, size: int) -> WindowedTable:
    """Windows of so many rows, in the table's order. The last may be shorter."""
    sizes = [min(size, table.row_count - start) for start in range(0, table.row_count, size)]
    return WindowedTable(table, [*map(name_window, range(len(sizes)))], sizes, ends_early=table.row_count % size > 0)


def by_time(table: Table, column: str | None, length: timedelta, zone: tzinfo) -> WindowedTable:
    """Windows from the midnight before the first row, empty ones included. Whole days follow the zone's clocks."""
    if column is None:
        raise PolicyError("Windows of time need the policy's `time` column. Without one, give a number of rows.")
    table = with_dates(table, column)
    if (seen := span(table, column)) is None:
        return WindowedTable(table)
    has_dates = table.kind(column) == "date"
    first, last = seen[0], seen[1] - timedelta(days=has_dates)
    if (last - first) / length > MAX_WINDOWS:
        raise UsageError(f"{column} spans more than {MAX_WINDOWS:,} windows; is one of its values far out?")

    edges = _edges(first, last, length, UTC if has_dates else zone)
    place = _place(table.numbers(column), [edge.timestamp() for edge in edges], length.total_seconds())
    sizes = dict(table.grouped({_PLACE: place}, {"mlgate rows": nw.len()}).iter_rows())
    if undated := sizes.get(None):
        table.note(f"{column} is missing in {undated:,} of the rows, which are in no window.")
    windows = [name_window(bounds) for bounds in pairwise(edges)]
    ends_early = seen[1] < edges[-2] + 0.9 * length
    return WindowedTable(
        table, windows, [sizes.get(each, 0) for each in range(len(windows))], ends_early, column, place
    )


def _edges(first: datetime, last: datetime, length: timedelta, zone: tzinfo) -> list[datetime]:
    start = datetime.combine(first.astimezone(zone).date(), time(), zone)
    # Adding to a local time keeps the time of day, which suits days; hours must stay equally long.
    edges = [in_utc(start) if length % timedelta(days=1) else start]
    while edges[0] + length <= first:
        edges[0] += length
    while edges[-1] <= last:
        edges.append(edges[-1] + length)
    return edges


def _place(seconds: nw.Expr, edges: Sequence[float], length: float) -> nw.Expr:
    """What a window gains when the clocks change is taken off from its middle on, so that all are equally long."""
    gains = ((start + length / 2, round(end - start - length)) for start, end in pairwise(edges))
    gained = sum((seconds >= middle).cast(nw.Int64) * gain for middle, gain in gains if gain)
    # Half a microsecond keeps a row that is on an edge from being rounded to the window before.
    return ((seconds - edges[0] - gained + 5e-7) / length).floor().cast(nw.Int64)


def _windows_in(rows: pl.DataFrame, source: Table) -> Callable[[int], Table]:
    """What gives the window at a place, from rows in the order of their windows."""
    places, rows = rows[_PLACE].to_numpy(), rows.drop(_PLACE)
    whole = as_table(rows, source)

    def window_at(place: int) -> Table:
        own = slice(*places.searchsorted([place, place + 1]).tolist())
        return as_table(rows[own], source).cut_from(whole, own)

    return window_at
