"""Parquet files, one or many."""

from __future__ import annotations

import re
from typing import Any

import polars as pl

from mlgate.errors import DataError
from mlgate.tables.arrow_types import with_known_zones, with_uuids_as_text
from mlgate.tables.read.files import Location

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def scan_parquet(file: Location) -> pl.LazyFrame:
    """Only the columns that a query uses are read."""
    import pyarrow as pa

    declared = declared_types(file)
    held = with_known_zones(declared)
    try:
        with file.reaching():
            if file.is_local and held == declared:
                rows = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
            else:
                rows = pl.scan_pyarrow_dataset(as_dataset(file, held))
            names = rows.collect_schema().names()
    except (pl.exceptions.PolarsError, pa.ArrowInvalid):
        raise _damaged(file) from None
    return with_uuids_as_text(rows, declared).drop(name for name in names if _PANDAS_INDEX.fullmatch(name))


def declared_types(file: Location) -> Any:
    """The file's Arrow schema. It is empty if a type is Polars' own, as integers of 128 bits are."""
    import pyarrow as pa
    from pyarrow import parquet

    with file.reaching(), file.filesystem.open(file.path, "rb") as stream:
        try:
            return parquet.read_schema(stream)
        except pa.ArrowException:
            if file.is_local:
                return pa.schema([])
            raise _damaged(file) from None


def as_dataset(file: Location, schema: Any = None) -> Any:
    from pyarrow import dataset

    return dataset.dataset(file.path, schema, filesystem=file.filesystem, format="parquet")


def _damaged(file: Location) -> DataError:
    return DataError(f"{file.name} is damaged, or is not Parquet.")
