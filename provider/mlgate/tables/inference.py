"""From batches of text cells to a Table whose columns have the types that they spell."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile

import polars as pl

from mlgate.tables.frames import as_lazy
from mlgate.tables.options import ReadOptions
from mlgate.tables.originals.columns import Origin, Original
from mlgate.tables.originals.spelled import Spelled
from mlgate.tables.read.cells import (
    Reading,
    could_be_thousands,
    only_words,
    plain_numbers,
    read_cells,
    thousands_doubt,
    trimmed,
)
from mlgate.tables.read.grid import UNNAMED
from mlgate.tables.read.json_lines import differing_shapes
from mlgate.tables.spool import size_of, spooled
from mlgate.tables.table import SPELLING, Table
from mlgate.tables.threads import one_ahead, side_by_side

LARGE_BYTES = 4 * 2**20
"""Of a first batch. Below it, leaving columns out would save no time worth the loss of their types and notes."""
_CELLS_AT_ONCE = 500_000


def infer_table(
    read: Callable[[], Iterator[pl.DataFrame]],
    source: str,
    options: ReadOptions,
    notes: list[str],
    *,
    has_real_times: bool = False,
    only: Collection[str] = (),
) -> Table:
    """`read` may be called again. Columns that are not plain numbers are judged whole, one in memory at a time.

    `has_real_times` is for a workbook, whose dates are text only on their way here. A large table may leave out the
    columns that are not in `only`.
    """
    gatherer = _Gatherer(source, options, only)
    cells = gatherer.gather(read)
    spellings, readings, padded = {}, {}, set()
    for some in _text_columns(cells, gatherer.rows):
        words = only_words(some, options)
        for name in some.columns:
            column = pl.col(name)
            if name in words:
                readings[name] = Reading(column)
                continue
            raw = some[name].to_frame()
            text = raw.select(trimmed(column, options)).to_series()
            if text.has_nulls() and raw.to_series().filter(text.is_null()).str.len_bytes().max():
                padded.add(name)
            spellings[name] = column if text.equals(raw[name]) else trimmed(column, options)
            readings[name] = read_cells(text, spellings[name], options)

    if gatherer.header and any(reading.could_be_thousands for reading in readings.values()):
        # A decimal comma in any other column would settle it.
        return infer_table(read, source, options, notes, has_real_times=has_real_times)
    if any(reading.has_decimal_comma for reading in readings.values()):
        for name in [name for name, reading in readings.items() if reading.could_be_thousands]:
            readings[name] = Reading(spellings[name], thousands_doubt(name, "point"))
    kept = {SPELLING + name: spellings[name] for name, reading in readings.items() if reading.is_formatted}
    rows = cells.with_columns(*(reading.values.alias(name) for name, reading in readings.items()), **kept)
    if (schema := rows.collect_schema()).get(index := UNNAMED.format(1)) == pl.Int64 and len(schema) > len(kept) + 1:
        rows = rows.drop(index)
        notes.append(
            f"The first column of {source} has no name and holds whole numbers, so it is left out as an index."
        )
    notes.extend(reading.note for reading in readings.values() if reading.note)
    doubts = {name: reading.doubt for name, reading in readings.items() if reading.doubt}
    frame = as_lazy(rows)
    said = list(dict.fromkeys([*notes, *doubts.values()]))
    table = Table(frame.drop(*kept), source, said, doubts, inferred=True, padded=frozenset(padded))
    origin = _origin(read, cells, readings, options, has_real_times)
    header = tuple(name for name in gatherer.header if name in table.schema or name != index)
    return replace(table, with_spellings=frame, origin=origin, header=header)


def _text_columns(cells: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """As many at a time as take little memory."""
    names = [name for name, dtype in cells.collect_schema().items() if dtype == pl.String]
    size = _CELLS_AT_ONCE // max(rows, 1) + 1
    return (cells.select(names[start : start + size]).collect() for start in range(0, len(names), size))


def _origin(
    read: Callable[[], Iterator[pl.DataFrame]],
    cells: pl.LazyFrame,
    readings: Mapping[str, Reading],
    options: ReadOptions,
    has_real_times: bool,
) -> Origin:
    """The text of plain numbers was not kept, so the file is read again if a model wants it."""

    def origin(names: Sequence[str], as_text: Collection[str]) -> dict[str, Original]:
        schema, found = cells.collect_schema(), dict[str, Original]()
        lost = [name for name in names if name in as_text and name in schema and schema[name].is_numeric()]
        blank = pl.DataFrame(schema=dict.fromkeys(lost, pl.String))
        again = (pl.concat([blank, batch], how="diagonal_relaxed")[lost] for batch in read())
        text = spooled(again) if lost else cells
        for name in names:
            column = pl.col(name)
            if name in lost:
                numbers = trimmed(column, options).cast(schema[name], strict=False)
                reading = Reading(numbers.fill_nan(None) if schema[name].is_float() else numbers)
                found[name] = Spelled(text.select(column), reading, options, is_converted=True)
            elif reading_of := readings.get(name):
                is_time = options.holds_serial_dates(name) or (has_real_times and bool(reading_of.time_format))
                is_converted = is_time or reading_of.has_decimal_comma
                found[name] = Spelled(cells.select(column), reading_of, options, is_converted=is_converted)
        return found

    return origin


class _Gatherer:
    """Keeps columns of plain numbers as numbers, which take a fraction of the room and time that their text would."""

    def __init__(self, source: str, options: ReadOptions, only: Collection[str]) -> None:
        self.source, self.options, self.only = source, options, {*only}
        self.rows = 0
        self.header: dict[str, None] = {}
        """All the columns, if some are left out."""
        self.schema = pl.Schema()
        """What holds every batch so far. Later ones can add a column, or widen one from int to float to text."""

    def gather(self, read: Callable[[], Iterator[pl.DataFrame]]) -> pl.LazyFrame:
        batches = map(self._conformed, one_ahead(read()))
        if (first := next(batches, None)) is None:
            return pl.LazyFrame()
        schema = self.schema
        rows = spooled(chain([first], takewhile(lambda _: self.schema == schema, batches)))
        if self.schema == schema:
            return rows
        # The earlier rows' text is gone, so learn the final types from the rest, and start again.
        deque(batches, maxlen=0)
        self.rows = 0
        return spooled(map(self._conformed, one_ahead(read())))

    def _conformed(self, batch: pl.DataFrame) -> pl.DataFrame:
        is_first = not self.schema
        # With a name that is not there as it is spelled, the one that was meant may be any other.
        if self.header or (is_first and self.only and self.only < {*batch.columns} and size_of(batch) > LARGE_BYTES):
            self.header |= dict.fromkeys(batch.columns)
            batch = batch[[name for name in batch.columns if name in self.only or name == UNNAMED.format(1)]]
        self.rows += batch.height
        words = only_words(batch.head(20).select(pl.selectors.string()), self.options) if is_first else ()
        narrowed = side_by_side(
            lambda cells: cells if cells.name in words else self._narrowed(cells), batch, len(batch)
        )
        batch = pl.DataFrame(narrowed)
        if batch.schema != self.schema:
            try:
                batch = pl.concat([pl.DataFrame(schema=self.schema), batch], how="diagonal_relaxed")
            except pl.exceptions.PolarsError:
                raise differing_shapes(self.source) from None
            self.schema = batch.schema
        return batch

    def _narrowed(self, cells: pl.Series) -> pl.Series:
        so_far, options = self.schema.get(cells.name), self.options
        if cells.dtype != pl.String or so_far == pl.String or not options.takes_plain_numbers(cells.name):
            return cells
        numbers = plain_numbers(cells, options)
        if numbers is None or (so_far in (None, pl.Null) and numbers.count() == 0):
            return cells
        is_newly_float = numbers.dtype == pl.Float64 != so_far
        return cells if is_newly_float and could_be_thousands(cells.head(200)) else numbers
