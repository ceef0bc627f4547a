"""Open any source as a Table."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import unquote

import narwhals as nw
import polars as pl

from mlgate.errors import DataError
from mlgate.extras import import_extra
from mlgate.phrases import listed
from mlgate.tables.cells import Reading, read_cells, thousands_doubt, trimmed
from mlgate.tables.delimited import read_delimited
from mlgate.tables.files import Location
from mlgate.tables.frames import scan_frame
from mlgate.tables.grid import UNNAMED, named_columns
from mlgate.tables.json_lines import read_json_lines
from mlgate.tables.options import ReadOptions
from mlgate.tables.parquet import scan_parquet
from mlgate.tables.table import Table
from mlgate.tables.workbooks import read_workbook

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_DATABASE_URL = re.compile(r"(postgres|postgresql|duckdb|snowflake|bigquery|sc)(\+\w+)?://")


def open_table(data: Any, options: ReadOptions | None = None) -> Table:
    """A path, folder, glob, URI, frame or `DATABASE_URL#table` as a Table. A Table is returned as it is."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str) and _DATABASE_URL.match(data):
        import_extra("ibis", "sql")
        from mlgate.tables.sql.opening import open_address

        return open_address(data)
    if _is_in_database(data):
        import_extra("ibis", "sql")
        from mlgate.tables.sql.opening import open_frame

        return open_frame(data)
    if isinstance(data, str | os.PathLike):
        data = Location.of(data)
    if isinstance(data, Location):
        return _open_files(data, options or ReadOptions())
    return Table(_lazy(scan_frame(data)), type(data).__name__)


def _is_in_database(data: Any) -> bool:
    is_frame_of = nw.dependencies
    return bool(
        is_frame_of.is_duckdb_relation(data)
        or is_frame_of.is_pyspark_dataframe(data)
        or is_frame_of.is_pyspark_connect_dataframe(data)
    )


def _lazy(rows: pl.LazyFrame) -> nw.LazyFrame[Any]:
    schema = rows.collect_schema()
    if patterns := [repr(name) for name in schema if name.startswith("^") and name.endswith("$")]:
        raise DataError(f"Rename the column {listed(patterns)}: Polars takes a name within ^ and $ for a pattern.")
    has_untyped = pl.Null in schema.dtypes()
    return nw.from_native(rows.cast({pl.Null: pl.String}) if has_untyped else rows)


def _open_files(location: Location, options: ReadOptions) -> Table:
    files, notes = location.files(), list[str]()
    formats = {file.format(options) for file in files}
    if "parquet" in formats and len(formats) > 1:
        raise DataError(f"{location.name} holds Parquet and other files; pick some with a glob such as *.parquet.")
    parts = {file: _read(file, options, notes) for file in files}
    rows = _stacked({file: part for file, part in parts.items() if part.collect_schema()}, location)
    if formats == {"parquet"}:
        return Table(_lazy(rows), location.name, notes)
    return _typed(rows, location.name, options, notes)


def _read(file: Location, options: ReadOptions, notes: list[str]) -> pl.LazyFrame:
    match file.format(options):
        case "parquet":
            return scan_parquet(file)
        case "jsonl":
            return read_json_lines(file, options)
        case "xlsx":
            return named_columns(read_workbook(file, options, notes), file.name, options, notes)
    return named_columns(read_delimited(file, options, notes), file.name, options, notes)


def _stacked(parts: dict[Location, pl.LazyFrame], whole: Location) -> pl.LazyFrame:
    """The parts as one frame, with a column for each folder named like `day=2024-01-31`."""
    if not parts or whole in parts:
        return parts.get(whole, pl.LazyFrame())
    folders = [
        {key: None if value == _HIVE_NULL else unquote(value) for key, is_pair, value in pairs if is_pair}
        for file in parts
        for pairs in [(step.partition("=") for step in file.path.removeprefix(whole.path).split("/")[:-1])]
    ]
    keys = pl.DataFrame(folders, infer_schema_length=None).cast(pl.String)
    if next(iter(parts)).format(ReadOptions()) == "parquet":
        keys = keys.select(read_cells(key, ReadOptions()).values.alias(key.name) for key in keys)

    first = next(iter(parts.values())).collect_schema().names()
    frames = []
    for place, (file, part) in enumerate(parts.items()):
        if file.format(ReadOptions()) != "jsonl" and (odd := set(first) ^ set(part.collect_schema())):
            raise DataError(f"{file.name} differs from the first file in the columns {listed(sorted(odd))}.")
        added = [key for key in keys if key.name not in first]
        frames.append(part.with_columns(pl.lit(key[place], key.dtype).alias(key.name) for key in added))
    try:
        rows = pl.concat(frames, how="diagonal_relaxed")
        rows.collect_schema()
    except pl.exceptions.PolarsError:
        raise DataError(f"The files in {whole.name} give a column types that do not go together.") from None
    return rows


def _typed(cells: pl.LazyFrame, source: str, options: ReadOptions, notes: list[str]) -> Table:
    """Text cells as the types that they spell. One column at a time is in memory."""
    stay_text = {name.strip().casefold() for name in options.text or ()}
    trims, readings, padded = [], {}, set()
    for name, dtype in cells.collect_schema().items():
        if dtype != pl.String:
            continue
        column = pl.selectors.by_name(name).as_expr()
        raw = cells.select(column).collect()
        text = raw.select(trimmed(column, options)).to_series()
        if not text.equals(raw.to_series()):
            trims.append(trimmed(column, options))
        if text.has_nulls() and raw.to_series().filter(text.is_null()).str.len_bytes().max():
            padded.add(name)
        readings[name] = Reading(column) if name.casefold() in stay_text else read_cells(text, options)

    if any(reading.has_decimal_comma for reading in readings.values()):
        for name in [name for name, reading in readings.items() if reading.could_be_thousands]:
            readings[name] = Reading(pl.selectors.by_name(name).as_expr(), thousands_doubt(name, "point"))
    rows = cells.with_columns(trims).with_columns(reading.values.alias(name) for name, reading in readings.items())
    if rows.collect_schema().get(index := UNNAMED.format(1)) == pl.Int64 and len(readings) > 1:
        rows = rows.drop(index)
        notes.append(
            f"The first column of {source} has no name and holds whole numbers, so it is left out as an index."
        )
    notes.extend(reading.note for reading in readings.values() if reading.note)
    doubts = {name: reading.doubt for name, reading in readings.items() if reading.doubt}
    return Table(_lazy(rows), source, [*notes, *doubts.values()], doubts, inferred=True, padded=frozenset(padded))
