"""From the grid of cells in a text file or a sheet to named columns of text."""

from __future__ import annotations

import re
from collections.abc import Sequence

import polars as pl

from mlgate.errors import DataError
from mlgate.phrases import counted
from mlgate.tables.frames import refuse_repeated_names
from mlgate.tables.options import ReadOptions
from mlgate.tables.values import MISSING_MARKS, NUMBER

MOST_TITLE_ROWS = 30
UNNAMED = "unnamed {}"

_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)

Row = Sequence[str]


def named_columns(grid: pl.LazyFrame, source: str, options: ReadOptions, notes: list[str]) -> pl.LazyFrame:
    """The rows under the header, without blank rows and without unnamed columns that hold nothing."""
    if (width := len(grid.collect_schema())) == 0:
        return grid
    top = _trimmed(grid.head(MOST_TITLE_ROWS + 100))
    if not any(map(any, top)):
        return pl.LazyFrame()
    start = 0 if options.skip_rows is not None else _title_rows(top, options)
    if titles := sum(map(any, top[:start])):
        notes.append(f"{counted(titles, 'row')} above the header of {source} were left out.")

    names, has_header = _names(top[start:], source, options)
    if len(names) != width:
        raise DataError(f"{source} has {counted(width, 'column')}, but `read.columns` names {len(names)}.")
    if has_header and not options.header and _has_units(top[start + 1 :]):
        raise DataError(
            f"The row under the header of {source} seems to hold units. Remove it, or leave both rows out with "
            "`skip_rows` and name the `columns` under `read`. If it is data, set `read: {header: true}`."
        )
    refuse_repeated_names(filter(None, names), source)
    spelled = [name or UNNAMED.format(place) for place, name in enumerate(names, 1)]
    body = grid.slice(start + has_header).rename(dict(zip(grid.collect_schema(), spelled, strict=True)))
    body = _without_footer(body, source, options)
    idle = [new for new, name in zip(spelled, names, strict=True) if not name and _is_empty(body, new)]
    return body.drop(idle)


def without_blank_rows(batch: pl.DataFrame) -> pl.DataFrame:
    """In a file of one column, a blank cell is a missing value and not a blank row."""
    if batch.width < 2 or not batch.select(_is_blank(pl.first()).any()).item():
        return batch
    return batch.filter(~pl.all_horizontal(_is_blank(pl.all())))


def _is_blank(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().fill_null("") == ""


def _is_empty(body: pl.LazyFrame, name: str) -> bool:
    return bool(body.select(_is_blank(pl.nth(body.collect_schema().names().index(name))).all()).collect().item())


def _trimmed(rows: pl.LazyFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in rows.collect().iter_rows()]


def _title_rows(top: list[Row], options: ReadOptions) -> int:
    """A title fills at most half of the cells that the fullest row does. A header may leave its first cell empty."""
    filled = [sum(map(bool, row)) for row in top]
    for place, row in enumerate(top[:MOST_TITLE_ROWS]):
        if options.columns or 2 * filled[place] > max(filled) or (len(row) > 1 and all(row[1:])):
            return place
    return 0


def _names(rows: list[Row], source: str, options: ReadOptions) -> tuple[Row, bool]:
    """The columns' names, and whether the first row holds them."""
    first = rows[0]
    # Over a column of numbers, a header has a word. Data has another number.
    over_numbers = [
        name for name, *below in zip(*rows, strict=True) if name and 2 * sum(map(_is_number, below)) > len(below)
    ]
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


def _is_number(cell: str) -> bool:
    return re.fullmatch(NUMBER, cell.replace(",", ".")) is not None


def _without_footer(body: pl.LazyFrame, source: str, options: ReadOptions) -> pl.LazyFrame:
    if options.skip_last_rows is not None:
        return body.head(max(body.select(pl.len()).collect().item() - options.skip_last_rows, 0))
    *before, last = _trimmed(body.tail(50)) or [[]]
    labels = [place for place, cell in enumerate(last) if cell and not _is_number(cell)]
    is_totals = len(labels) == 1 and _TOTAL.fullmatch(last[labels[0]]) and any(map(_is_number, last))
    if is_totals and before and all(row[labels[0]] != last[labels[0]] for row in before):
        raise DataError(
            f"The last row of {source} seems to hold totals. Set `read: {{skip_last_rows: 1}}`, or 0 if it is data."
        )
    return body
