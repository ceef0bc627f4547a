"""CSV and its kin, as a grid of text cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import polars as pl
import pyarrow as pa

from mlgate.errors import DataError
from mlgate.phrases import counted
from mlgate.tables.options import ReadOptions
from mlgate.tables.read.files import Location
from mlgate.tables.read.grid import MAX_TITLE_ROWS
from mlgate.tables.read.regular import BLOCK_BYTES, regular_blocks
from mlgate.tables.read.sniffing import SEPARATORS, csv_shape

MAX_ROW_CHARACTERS = 2_000_000
"""Arrow reads up to 32 blocks ahead, and each must be able to hold a row."""
MAX_COLUMNS = 50_000
_SAMPLE_CHARACTERS = 2**16
_QUOTED = re.compile(r'"[^"]*"?')


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str
    skip: int
    width: int
    is_spaced: bool
    """There are spaces between a separator and an opening quote."""

    @property
    def names(self) -> list[str]:
        return [f"c{place}" for place in range(self.width)]


def read_delimited(file: Location, options: ReadOptions, notes: list[str]) -> Iterator[pl.DataFrame]:
    with file.open_text(options) as text:
        above = sum(1 for _ in islice(_lines(text, file.name), options.skip_rows or 0))
        lines = _sample(_lines(text, file.name), options.quote or '"')
    if not any(line.strip() for line in lines):
        return
    if "\0" in lines[0]:
        raise DataError(f"{file.name} is not {options.encoding} text. Set `encoding` or `format` under `read`.")
    dialect = _sniff(lines, file.name, options)
    if titles := sum(bool(line.strip()) for line in lines[: dialect.skip]):
        notes.append(f"{counted(titles, 'line')} above the table in {file.name} were left out.")

    above, done = above + dialect.skip, 0
    if options.encoding == "utf-8" and dialect.width > 1 and not (above or dialect.is_spaced):
        quote = None if dialect.quote == "none" else dialect.quote
        with file.open_bytes() as stream:
            for rows in regular_blocks(stream, dialect.names, dialect.separator, quote, MAX_ROW_CHARACTERS):
                if rows is None:
                    break
                done += rows.height
                yield rows
            else:
                return
    with file.open_text(options) as text:
        for _ in range(above + done):
            text.readline()
        batches = (
            _parse_spaced(text, dialect, file.name) if dialect.is_spaced else _parse(text, dialect, file.name, done)
        )
        yield from _watch_quotes(_joined(batches), dialect, file.name, options, notes)


def _lines(text: IO[str], source: str) -> Iterator[str]:
    while line := text.readline(MAX_ROW_CHARACTERS + 2):
        if len(line) > MAX_ROW_CHARACTERS + 1:
            raise DataError(f"{source} has a row beyond the limit of {MAX_ROW_CHARACTERS:,} characters.")
        yield line


def _sample(coming: Iterator[str], quote: str) -> list[str]:
    """The first lines. They do not end inside a quoted cell, which would look like a fault."""
    lines, size = list(islice(coming, MAX_TITLE_ROWS + 20)), 0
    while size < _SAMPLE_CHARACTERS and (line := next(coming, "")):
        lines.append(line)
        size += len(line)
    unclosed = re.sub(f"{quote}[^{quote}]*{quote}", "", "".join(lines)) if quote != "none" else ""
    is_open = bool(re.search(rf"[{SEPARATORS}\n] *{quote}", unclosed))
    while is_open and size < MAX_ROW_CHARACTERS and (line := next(coming, "")):
        lines.append(line)
        size += len(line)
        is_open = line.count(quote) % 2 == 0
    return lines


def _sniff(lines: list[str], source: str, options: ReadOptions) -> Dialect:
    # The sniffer needs memory for each column, so the header is counted first.
    header = _QUOTED.sub("", next(line for line in lines if line.strip()))
    _require_few_columns(1 + max(map(header.count, options.separator or SEPARATORS)), source)
    sample = "".join(line if line.strip() else "\n" for line in lines)
    if (found := csv_shape(sample, options, 4 * MAX_ROW_CHARACTERS)) is None:
        raise _uneven(source)
    separator, has_quotes, skip, width = found
    _require_few_columns(width, source)
    # Where the sample shows no quoted cell, a later row may still have one.
    quote = options.quote or ("none" if not has_quotes and separator == "\t" and '"' in sample else '"')
    bare = lines if quote == "none" else [_QUOTED.sub('""', line) for line in lines]
    table = [line for line in bare[skip:] if line.strip()] or [""]
    # Faced with uneven rows, the sniffer takes the first of them for a title, or each line for one cell.
    skips_rows = skip > MAX_TITLE_ROWS or any(line.count(separator) + 1 > max(width / 2, 2) for line in bare[:skip])
    split = [any(mark in line for mark in SEPARATORS) for line in table]
    if skips_rows or (width == 1 and not options.separator and (split[0] or 2 * sum(split) > len(split))):
        raise _uneven(source)
    is_spaced = quote != "none" and f"{separator} " in table[0] and f"{separator} {quote}" in sample
    return Dialect(separator, quote, skip, width, is_spaced)


def _require_few_columns(width: int, source: str) -> None:
    if width > MAX_COLUMNS:
        raise DataError(f"{source} has more than the limit of {MAX_COLUMNS:,} columns. Give it as Parquet.")


class _Utf8:
    """Text as the bytes that Arrow reads."""

    closed = False

    def __init__(self, text: IO[str]) -> None:
        self.text = text

    def read(self, size: int) -> bytes:
        return self.text.read(size // 4).encode()


def _parse(text: IO[str], dialect: Dialect, source: str, done: int) -> Iterator[pa.RecordBatch]:
    """What follows the first `done` rows. Arrow is slower than Polars, but it can say which row is at fault."""
    from pyarrow import csv as arrow

    ragged = []

    def on_odd_row(row: Any) -> str:
        if row.text.strip(f" \t{dialect.separator}"):
            ragged.append(_ragged(source, done + row.number, row.actual_columns, dialect))
        return "error" if ragged else "skip"

    names = dialect.names
    try:
        yield from arrow.open_csv(
            _Utf8(text),
            arrow.ReadOptions(column_names=names, block_size=4 * MAX_ROW_CHARACTERS, use_threads=False),
            arrow.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quote != "none" and dialect.quote,
                newlines_in_values=True,
                invalid_row_handler=on_odd_row,
            ),
            arrow.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                strings_can_be_null=True,
                null_values=[""],
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        too_long = f"{source} has a stray quote, or a row beyond the limit of {MAX_ROW_CHARACTERS:,} characters."
        raise ragged[0] if ragged else DataError(too_long) from None


def _parse_spaced(text: IO[str], dialect: Dialect, source: str) -> Iterator[pa.RecordBatch]:
    """Python's slower parser is the one that finds a quote after a space."""
    rows = csv.reader(_lines(text, source), delimiter=dialect.separator, quotechar=dialect.quote, skipinitialspace=True)
    numbered = enumerate((row for row in rows if any(row)), 1)
    try:
        while batch := list(islice(numbered, 1_000)):
            for number, row in batch:
                if len(row) != dialect.width:
                    raise _ragged(source, number, len(row), dialect)
            yield pa.record_batch(list(zip(*(row for _, row in batch), strict=True)), dialect.names)
    except csv.Error:
        raise _stray_quote(source) from None


def _joined(blocks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Fewer and larger batches, since each costs some time for each column."""
    held, size = [], 0
    for block in blocks:
        held.append(block)
        size += block.get_total_buffer_size()
        if size > BLOCK_BYTES:
            yield pa.concat_batches(held)
            held, size = [], 0
    if held:
        yield pa.concat_batches(held)


def _watch_quotes(
    batches: Iterator[pa.RecordBatch], dialect: Dialect, source: str, options: ReadOptions, notes: list[str]
) -> Iterator[pl.DataFrame]:
    """Refuse a file whose cells of several lines are, for the most part, whole rows that a stray quote swallowed."""
    long_cells = swallowed = 0
    for batch in batches:
        rows = pl.DataFrame(batch)
        for column, stored in zip(rows, batch.columns, strict=True):
            # One search through a column's bytes is far quicker than one in each cell.
            if b"\n" in stored.buffers()[-1].to_pybytes():
                cells = column.filter(column.str.contains("\n", literal=True)).str.strip_chars_end("\n")
                separators = cells.str.count_matches(dialect.separator, literal=True)
                long_cells += len(cells)
                swallowed += int((separators == cells.str.count_matches("\n+") * (dialect.width - 1)).sum())
        yield rows
    if 2 * swallowed > long_cells and options.quote is None:
        raise _stray_quote(source)
    if long_cells:
        notes.append(f"{source} has {counted(long_cells, 'quoted cell')} of more than one line.")


def _uneven(source: str) -> DataError:
    return DataError(
        f"The rows of {source} differ in length. Mend them, or set `separator`, `quote` or `skip_rows` under `read`."
    )


def _stray_quote(source: str) -> DataError:
    return DataError(
        f"{source} seems to have a stray quote that swallows rows. Set `read: {{quote: none}}` if quotes are plain "
        "text, or `quote: '\"'` if cells do span lines."
    )


def _ragged(source: str, number: int, cells: int, dialect: Dialect) -> DataError:
    return DataError(
        f"Row {number:,} of {source} has {counted(cells, 'cell')} where the first has {dialect.width}. "
        "Mend the row, or set `separator`, `quote` or `skip_rows` under `read`."
    )
