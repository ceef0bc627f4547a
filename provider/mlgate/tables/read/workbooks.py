"""A sheet of a workbook, as a grid of text cells."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from mlgate.errors import DataError
from mlgate.phrases import listed, unknown
from mlgate.tables.options import ReadOptions
from mlgate.tables.read.files import Location
from mlgate.tables.read.workbook_limits import DAMAGE, require_workbook_limits

_MIDNIGHT = " 00:00:00"
_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?"}
"""The other errors are spelled as the reader names them."""


def read_workbook(file: Location, options: ReadOptions, notes: list[str]) -> Iterator[pl.DataFrame]:
    import fastexcel

    with file.open_bytes() as stream:
        content = stream.read()
    if not content:
        return
    try:
        require_workbook_limits(content, options.sheet, file.name)
        book = fastexcel.read_excel(content)
        sheet = _chosen_sheet(book, file.name, options, notes)
        name, texts = sheet.name, _texts(sheet)
        del sheet
        numbers = book.load_sheet(name, header_row=None, skip_rows=options.skip_rows, dtypes="float").to_polars()
    except (fastexcel.FastExcelError, *DAMAGE):
        raise DataError(f"{file.name} is damaged, has a password, or is not a workbook.") from None
    yield pl.DataFrame(list(map(_spelled, texts, numbers)))


def _chosen_sheet(book: Any, source: str, options: ReadOptions, notes: list[str]) -> Any:
    """The one that is named, or else the only one in view that has more than one cell."""
    if options.sheet is not None and options.sheet not in book.sheet_names:
        raise DataError(f"{source}: {unknown('sheet', options.sheet, book.sheet_names)}")
    names = book.sheet_names if options.sheet is None else [options.sheet]
    chosen, with_data = None, []
    for name in names:
        sheet = book.load_sheet(name, header_row=None, skip_rows=options.skip_rows, dtypes="string")
        if sheet.visible == "visible" and sheet.total_height * sheet.width > 1:
            chosen = sheet
            with_data.append(repr(name))
        elif chosen is None and (sheet.visible == "visible" or len(names) == 1):
            chosen = sheet
    if len(with_data) > 1 or chosen is None:
        sheets = listed(with_data or map(repr, names))
        raise DataError(f"{source} has data in the sheets {sheets}. Pick one with `sheet` under `read`.")
    if len(names) > 1:
        notes.append(
            f"The sheet {chosen.name!r} of {source} was read; the others are hidden, or hold at most one cell."
        )
    return chosen


def _texts(sheet: Any) -> list[pl.Series]:
    """With errors such as #DIV/0! as a CSV would hold them. The reader leaves them out."""
    cells, faults = sheet.to_arrow_with_errors()
    columns, errors = pl.DataFrame(cells).get_columns(), defaultdict[int, dict[int, str]](dict)
    for fault in faults.errors if faults else ():
        down, across = fault.offset_position
        kind = found[1] if (found := re.search(r"Error\((\w+)\)", fault.detail)) else "Value"
        errors[across][down] = _ERRORS.get(kind, f"#{kind.upper()}!")
    for across, spellings in errors.items():
        columns[across] = columns[across].scatter(list(spellings), list(spellings.values()))
    return columns


def _spelled(text: pl.Series, number: pl.Series) -> pl.Series:
    """The reader rounds numbers as it spells them, and gives every date a time."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    text = number.cast(pl.String).zip_with(rounded, text).alias(text.name)
    times = text.filter(text.str.contains(r"^\d{4}-\d\d-\d\d "))
    return text.str.strip_suffix(_MIDNIGHT) if times.len() and times.str.ends_with(_MIDNIGHT).all() else text
