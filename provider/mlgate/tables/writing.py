"""Rows to a file that the user asked for."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain
from pathlib import Path

import polars as pl

from mlgate.column_names import unquoted
from mlgate.errors import UsageError
from mlgate.phrases import listed
from mlgate.tables.destinations import Destination, drafting, located
from mlgate.tables.values import NUMBER

FORMULA = r"^\s*[=+\-@＝＋－＠]"  # noqa: RUF001  (spreadsheets take the full-width signs too)
_INERT = rf"^\s*(?:{NUMBER}|[+-]+|[+-]\p{{Sc}}?[0-9.,]+ ?[%\p{{Sc}}]?|[+-][0-9().-]*[0-9)] +[0-9(][0-9 ().,-]*)\s*$"
"""What starts like a formula but is none: a number, an amount, a dash, or digits in groups such as +44 20 7946."""


def write_rows(rows: pl.DataFrame | pl.LazyFrame, path: Destination) -> None:
    """Write in the format that the name ends in. The file appears whole or not at all, and holds no formula."""
    write = writer_for(path)
    with drafting(path) as draft:
        write(rows.lazy(), draft)


def writer_for(path: Destination) -> Callable[[pl.LazyFrame, Path], object]:
    """Call this before long work, so that a name that cannot be written is refused at once."""
    writers: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
        ".csv": lambda rows, file: _defused(rows).sink_csv(file, include_bom=True, quote_style="non_numeric"),
        ".tsv": lambda rows, file: _defused(rows).sink_csv(file, include_bom=True, separator="\t"),
        ".parquet": lambda rows, file: rows.rename(unquoted).sink_parquet(file),
        ".jsonl": lambda rows, file: rows.rename(unquoted).sink_ndjson(file),
        ".xlsx": _write_workbook,
    }
    suffix = Path(located(path).file_name).suffix
    if suffix not in writers:
        raise UsageError(f"Rows are written to a file whose name ends in {listed(writers, joiner='or')}.")
    return writers[suffix]


def _flat(rows: pl.LazyFrame) -> pl.LazyFrame:
    """With only the types that a cell can hold."""
    plain = []
    for name, dtype in rows.collect_schema().items():
        if dtype in (pl.Categorical, pl.Enum):
            plain.append(pl.col(name).cast(pl.String))
        elif dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
            plain.append(pl.col(name).map_batches(_spelled, pl.String, is_elementwise=True))
    return rows.with_columns(plain)


def _spelled(values: pl.Series) -> pl.Series:
    return pl.Series([None if value is None else str(value) for value in values.to_list()], dtype=pl.String)


def _defused(rows: pl.LazyFrame) -> pl.LazyFrame:
    """With an apostrophe before any text that a spreadsheet would run."""

    def defuse(text: pl.Expr) -> pl.Expr:
        runs = text.str.contains(FORMULA) & ~text.str.contains(_INERT)
        return pl.when(runs).then(text.str.replace("^", "'")).otherwise(text)

    names = pl.DataFrame({"name": rows.collect_schema().names()}).select(defuse(pl.col("name"))).to_series()
    renamed = dict(zip(rows.collect_schema(), map(unquoted, names), strict=True))
    return _flat(rows).with_columns(defuse(pl.col(pl.String))).rename(renamed)


def _write_workbook(rows: pl.LazyFrame, file: Path) -> None:
    """Polars' `write_excel` would make a formula of the text {=A1}, and cannot hold both `fee` and `FEE`."""
    from xlsxwriter import Workbook

    settings = {"nan_inf_to_errors": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with Workbook(file, settings) as book:
        page = book.add_worksheet()
        page.add_write_handler(str, type(page).write_string)
        sheet = _flat(rows).head(page.xls_rowmax).rename(unquoted).collect()
        faults = (page.write_row(down, 0, row) for down, row in enumerate(chain([sheet.columns], sheet.iter_rows())))
        if sheet.height == page.xls_rowmax or any(faults):
            raise UsageError(f"These rows are more or longer than a sheet holds; write {file.stem}.csv instead.")
