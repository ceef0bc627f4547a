"""From the grid of cells in a text file or a sheet to named columns of text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from mlgate.errors import DataError
from mlgate.phrases import counted
from mlgate.tables.frames import refuse_repeated_names
from mlgate.tables.options import ReadOptions
from mlgate.tables.values import MISSING_MARKS, NUMBER

MAX_TITLE_ROWS = 30
"""A header is looked for no further down, so that rows of data are not dropped as a title."""
UNNAMED = "unnamed {}"

_ROWS_TO_JUDGE = 100
"""How many rows under the header, or above the last row, show what data looks like."""
_NUMBER = re.compile(NUMBER)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)

Row = Sequence[str]


def named_columns(
    grid: Iterator[pl.DataFrame], source: str, options: ReadOptions, notes: list[str]
) -> Iterator[pl.DataFrame]:
    """The rows under the header, without blank rows and without unnamed columns that hold nothing."""
    batches = map(_without_blank_rows, grid)
    if (first := next(batches, None)) is None:
        return
    top = _trimmed(first.head(MAX_TITLE_ROWS + _ROWS_TO_JUDGE))
    if not any(map(any, top)):
        return
    start = 0 if options.skip_rows is not None else _title_rows(top, options)
    if titles := sum(map(any, top[:start])):
        notes.append(f"{counted(titles, 'row')} above the header of {source} were left out.")

    names, has_header = _names(top[start:], source, options)
    if len(names) != first.width:
        raise DataError(f"{source} has {counted(first.width, 'column')}, but `read.columns` names {len(names)}.")
    if has_header and not options.header and _has_units(top[start + 1 :]):
        raise DataError(
            f"The row under the header of {source} seems to hold units. Remove it, or leave both rows out with "
            "`skip_rows` and name the `columns` under `read`. If it is data, set `read: {header: true}`."
        )
    refuse_repeated_names(filter(None, names), source)
    spelled = [name or UNNAMED.format(place) for place, name in enumerate(names, 1)]
    renamed = dict(zip(first.columns, spelled, strict=True))
    for batch in _without_footer(chain([first.slice(start + has_header)], batches), source, options):
        idle = [old for old, name in zip(renamed, names, strict=True) if not name and _is_empty(batch, old)]
        yield batch.drop(idle).rename(renamed, strict=False)


def is_unnamed(name: str) -> bool:
    return re.fullmatch(UNNAMED.format(r"\d+"), name) is not None


def _without_blank_rows(batch: pl.DataFrame) -> pl.DataFrame:
    """In a file of one column, a blank cell is a missing value and not a blank row."""
    if batch.width < 2:
        return batch
    maybe_blank = batch.select(pl.last().filter(_is_blank(pl.first())).pipe(_is_blank).any()).item()
    return batch.filter(~pl.all_horizontal(_is_blank(pl.all()))) if maybe_blank else batch


def _is_blank(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().fill_null("") == ""


def _is_empty(batch: pl.DataFrame, name: str) -> bool:
    return bool(batch.select(_is_blank(pl.col(name)).all()).item())


def _trimmed(rows: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in rows.iter_rows()]


def _title_rows(top: list[Row], options: ReadOptions) -> int:
    """A title fills at most half of the cells that the fullest row does. A header may leave its first cell empty."""
    filled = [sum(map(bool, row)) for row in top]
    for place, row in enumerate(top[:MAX_TITLE_ROWS]):
        if options.columns or 2 * filled[place] > max(filled) or (len(row) > 1 and all(row[1:])):
            return place
    return 0


def _names(rows: list[Row], source: str, options: ReadOptions) -> tuple[Row, bool]:
    """The columns' names, and whether the first row holds them."""
    first = rows[0]
    # Over a column of numbers, a header has a word. Data has another number.
    over_numbers = [name for name, *below in zip(*rows, strict=True) if name and 2 * _count_numbers(below) > len(below)]
    counts_columns = len(first) > 2 and list(first[:3]) == ["0", "1", "2"] and first[-1] == str(len(first) - 1)
    is_data = bool(over_numbers) and all(map(_is_number, over_numbers)) and not counts_columns
    if options.columns:
        given = {name.casefold() for name in options.columns}
        if not options.header and (is_data or not any(name.casefold() in given for name in first)):
            return options.columns, False
    elif is_data and not options.header:
        raise DataError(
            f"{source} seems to have no header. Name its {len(first)} columns in `read: {{columns: [...]}}`, "
            "or set `read: {header: true}` if the first row does hold the names."
        )
    return first, True


def _has_units(rows: list[Row]) -> bool:
    """The first row has no number, and has words over several columns that hold only numbers."""
    if len(rows) < 4 or any(map(_is_number, rows[0])):
        return False
    tops = [
        cell for cell, *below in zip(*rows, strict=True) if any(below) and all(map(_is_number, filter(None, below)))
    ]
    return sum(cell not in ("", "?", *MISSING_MARKS) for cell in tops) >= 2 and len(set(tops)) > 1


def _count_numbers(cells: Row) -> int:
    return sum(count for cell, count in Counter(cells).items() if _is_number(cell))


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.replace(",", ".")) is not None


def _without_footer(batches: Iterator[pl.DataFrame], source: str, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """A batch is held back until enough rows follow it to hold the footer."""
    held = next(batches)
    for batch in batches:
        if batch.height < (options.skip_last_rows or _ROWS_TO_JUDGE):
            held = held.vstack(batch)
        else:
            yield held
            held = batch
    if options.skip_last_rows is None:
        _refuse_totals(held.tail(_ROWS_TO_JUDGE), source)
    yield held.head(max(held.height - (options.skip_last_rows or 0), 0))


def _refuse_totals(rows: pl.DataFrame, source: str) -> None:
    [last] = _trimmed(rows.tail(1)) or [[]]
    labels = [place for place, cell in enumerate(last) if cell and not _is_number(cell)]
    is_totals = len(labels) == 1 and _TOTAL.fullmatch(last[labels[0]]) and any(map(_is_number, last))
    if is_totals and rows.height > 1 and all(row[labels[0]] != last[labels[0]] for row in _trimmed(rows)[:-1]):
        raise DataError(
            f"The last row of {source} seems to hold totals. Set `read: {{skip_last_rows: 1}}`, or 0 if it is data."
        )
