"""Open any source as a Table."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sized
from functools import partial
from typing import Any
from urllib.parse import unquote

import narwhals as nw
import polars as pl

from mlgate.errors import DataError
from mlgate.extras import import_extra
from mlgate.phrases import listed
from mlgate.tables.engine import FEW_ROWS
from mlgate.tables.frames import as_lazy, scan_frame, with_quoted_names
from mlgate.tables.inference import infer_table
from mlgate.tables.options import ReadOptions
from mlgate.tables.originals.typed import arrow_origin, frame_origin, parquet_origin
from mlgate.tables.read.cells import read_cells
from mlgate.tables.read.delimited import read_delimited
from mlgate.tables.read.files import Location
from mlgate.tables.read.grid import is_unnamed, named_columns
from mlgate.tables.read.json_lines import JsonLines
from mlgate.tables.read.parquet import scan_parquet
from mlgate.tables.read.snapshots import CATALOG, refuse_parts_of_tables, snapshot_of
from mlgate.tables.read.workbooks import read_workbook
from mlgate.tables.sql.urls import is_database_url
from mlgate.tables.table import Table

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def open_table(
    data: Any, options: ReadOptions | None = None, *, latest: bool = False, only: Collection[str] = ()
) -> Table:
    """A path, folder, glob, URI, frame or `DATABASE_URL#table` as a Table. A Table is returned as it is.

    `latest` sets aside the version that a Delta or Iceberg table is given with. `only` names all the columns that will
    be read, which saves working out the types of a large text file's others.
    """
    if isinstance(data, Table):
        return data
    location = location_of(data)
    if snapshot := snapshot_of(location or data, latest=latest):
        note = f"The {snapshot.kind} table was read as {snapshot.source}."
        return Table(as_lazy(snapshot.rows()), snapshot.source, [note], origin=arrow_origin(lambda: snapshot.schema))
    if isinstance(data, str) and is_database_url(data):
        import_extra("ibis", "sql")
        from mlgate.tables.sql.opening import open_address

        return open_address(data)
    if _is_in_database(data):
        import_extra("ibis", "sql")
        from mlgate.tables.sql.opening import open_frame

        return open_frame(data)
    if location:
        return _open_files(location, options or ReadOptions(), only)
    columns = data.columns if nw.dependencies.is_pandas_dataframe(data) else ()
    labels = {str(label): label for label in columns if not isinstance(label, str)}
    rows, source = as_lazy(scan_frame(data)), type(data).__name__
    is_small = isinstance(data, Sized) and len(data) <= FEW_ROWS
    return Table(rows, source, origin=frame_origin(data), labels=labels, is_small=is_small)


def location_of(data: Any) -> Location | None:
    """Where the files are. None for a frame or a database."""
    if isinstance(data, str | os.PathLike) and not (is_database_url(str(data)) or str(data).startswith(CATALOG)):
        return Location.of(data)
    return data if isinstance(data, Location) else None


def _is_in_database(data: Any) -> bool:
    is_frame_of = nw.dependencies
    return bool(
        is_frame_of.is_duckdb_relation(data)
        or is_frame_of.is_pyspark_dataframe(data)
        or is_frame_of.is_pyspark_connect_dataframe(data)
    )


def _open_files(location: Location, options: ReadOptions, only: Collection[str]) -> Table:
    files, notes = location.files(), list[str]()
    formats = {file.format(options) for file in files}
    if "parquet" not in formats:
        of_json = [file for file in files if file.format(options) == "jsonl"]
        objects = JsonLines(of_json, location.name, options, notes) if of_json else None
        batches = partial(_text_batches, files, objects, location, options, notes)
        return infer_table(batches, location.name, options, notes, has_real_times="xlsx" in formats, only=only)
    if files != [location]:
        refuse_parts_of_tables([file for file in files if file.format(options) == "parquet"], location)
    if len(formats) > 1:
        raise DataError(f"{location.name} holds Parquet and other files; pick some with a glob such as *.parquet.")
    return Table(as_lazy(_parquet_rows(files, location, notes)), location.name, notes, origin=parquet_origin(files))


def _text_batches(
    files: list[Location], objects: JsonLines | None, whole: Location, options: ReadOptions, notes: list[str]
) -> Iterator[pl.DataFrame]:
    first = None
    for file in files:
        kind, keys = file.format(options), _partition(file, whole)
        if objects and kind == "jsonl":
            batches = objects.read(file)
        else:
            grid = (read_workbook if kind == "xlsx" else read_delimited)(file, options, notes)
            batches = named_columns(grid, file.name, options, notes)
        for batch in batches:
            if kind != "jsonl":
                names = {name for name in batch.columns if not is_unnamed(name)}
                _require_same_columns(file, names, first := first or names)
            yield with_quoted_names(batch).with_columns(
                pl.lit(keys[key], pl.String).alias(key) for key in keys if key not in batch
            )


def _parquet_rows(files: list[Location], whole: Location, notes: list[str]) -> pl.LazyFrame:
    if files == [whole]:
        return scan_parquet(whole)
    spelled = pl.DataFrame([_partition(file, whole) for file in files], infer_schema_length=None).cast(pl.String)
    keys = spelled.select(read_cells(key, pl.col(key.name), ReadOptions()).values.alias(key.name) for key in spelled)
    parts, holders = [], Counter[str]()
    for place, file in enumerate(files):
        if names := (part := scan_parquet(file)).collect_schema():
            if holders and holders.keys().isdisjoint(names):
                raise DataError(f"{file.name} shares no column with the files before it; pick some with a glob.")
            added = [key for key in keys if key.name not in names]
            holders.update([*names, *(key.name for key in added)])
            parts.append(part.with_columns(pl.lit(key[place], key.dtype).alias(key.name) for key in added))
    if lacking := [f"{name} (in {count:,})" for name, count in holders.items() if count < len(parts)]:
        notes.append(
            f"Some columns are in only some of the {len(parts):,} files of {whole.name}, and are missing in the rows "
            f"of the others: {listed(lacking)}."
        )
    try:
        rows = pl.concat(parts or [pl.LazyFrame()], how="diagonal_relaxed")
        rows.collect_schema()
    except pl.exceptions.PolarsError:
        raise DataError(f"The files in {whole.name} give a column types that do not go together.") from None
    return rows


def _partition(file: Location, whole: Location) -> dict[str, str | None]:
    """The columns that folders named like `day=2024-01-31` give to a file's rows."""
    folders = [step.partition("=") for step in file.path.removeprefix(whole.path).split("/")[:-1]]
    return {key: None if value == _HIVE_NULL else unquote(value) for key, is_pair, value in folders if is_pair}


def _require_same_columns(file: Location, names: Collection[str], first: Collection[str]) -> None:
    if odd := set(names) ^ set(first):
        raise DataError(f"{file.name} differs from the first file in the columns {listed(sorted(odd))}.")
