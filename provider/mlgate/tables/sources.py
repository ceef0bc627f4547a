"""Open any source as a Table."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import narwhals as nw
import polars as pl

from mlgate.errors import UnreachableError
from mlgate.tables.frames import scan_frame
from mlgate.tables.options import ReadOptions
from mlgate.tables.table import Table


def open_table(data: Any, options: ReadOptions | None = None) -> Table:
    """A path or a frame as a Table. A Table is returned as it is."""
    if isinstance(data, Table):
        return data
    if not isinstance(data, str | Path):
        return Table(nw.from_native(scan_frame(data).cast({pl.Null: pl.String})), type(data).__name__)
    if not Path(data).exists():
        raise UnreachableError(f"There is no file {data}.")
    if Path(data).suffix == ".parquet":
        return Table(nw.from_native(pl.scan_parquet(data)), str(data))
    separator = (options and options.separator) or ","
    return Table(nw.from_native(pl.scan_csv(data, separator=separator, infer_schema_length=None)), str(data))
