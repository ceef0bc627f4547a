"""Parquet files, one or many."""

from __future__ import annotations

import re

import polars as pl

from mlgate.errors import DataError
from mlgate.tables.read.files import Location

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def scan_parquet(file: Location) -> pl.LazyFrame:
    try:
        with file.reaching():
            rows = pl.scan_parquet(file.path, glob=False, hive_partitioning=False) if file.is_local else _remote(file)
            names = rows.collect_schema().names()
    except pl.exceptions.PolarsError:
        raise _damaged(file) from None
    return rows.drop(name for name in names if _PANDAS_INDEX.fullmatch(name))


def _remote(file: Location) -> pl.LazyFrame:
    """Only the columns that a query uses are fetched."""
    import pyarrow as pa
    from pyarrow import dataset

    try:
        return pl.scan_pyarrow_dataset(dataset.dataset(file.path, filesystem=file.filesystem, format="parquet"))
    except pa.ArrowInvalid:
        raise _damaged(file) from None


def _damaged(file: Location) -> DataError:
    return DataError(f"{file.name} is damaged, or is not Parquet.")
