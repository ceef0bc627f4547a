"""A sheet of a workbook, as a grid of text cells."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from mlgate.errors import DataError
from mlgate.phrases import unknown
from mlgate.tables.files import Location
from mlgate.tables.options import ReadOptions

_MIDNIGHT = " 00:00:00"


def read_workbook(file: Location, options: ReadOptions, notes: list[str]) -> Iterator[pl.DataFrame]:
    import fastexcel

    with file.open_bytes() as stream:
        content = stream.read()
    if not content:
        return
    try:
        book = fastexcel.read_excel(content)
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise DataError(f"{file.name}: {unknown('sheet', options.sheet, book.sheet_names)}")
        names = book.sheet_names if options.sheet is None else [options.sheet]
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=options.skip_rows, dtypes="string") for name in names
        ]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        texts = sheet.to_polars()
        numbers = book.load_sheet(sheet.name, header_row=None, skip_rows=options.skip_rows, dtypes="float").to_polars()
    except fastexcel.FastExcelError:
        raise DataError(f"{file.name} is damaged, has a password, or is not a workbook.") from None
    if len(sheets) > 1:
        notes.append(f"Of the sheets in {file.name} the largest, {sheet.name!r}, was read; `read.sheet` picks another.")
    yield pl.DataFrame(list(map(_spelled, texts, numbers)))


def _spelled(text: pl.Series, number: pl.Series) -> pl.Series:
    """The reader rounds numbers as it spells them, and gives every date a time."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    text = number.cast(pl.String).zip_with(rounded, text).alias(text.name)
    times = text.filter(text.str.contains(r"^\d{4}-\d\d-\d\d "))
    return text.str.strip_suffix(_MIDNIGHT) if times.len() and times.str.ends_with(_MIDNIGHT).all() else text
