"""Rows in memory, as a table."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import narwhals as nw

from mlgate.tables.engine import FEW_ROWS
from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

MAX_BYTES_HELD = 256 * 2**20


def held(table: Table) -> Table:
    """A file's rows in memory, if they fit, for work that would read them many times."""
    import polars as pl

    from mlgate.tables.spool import size_of

    if table.in_database or 8 * table.row_count * len(table.schema) > MAX_BYTES_HELD:
        return table
    batches, size = [], 0
    for batch in table.engine.batches(table.frame):
        batches.append(batch)
        if (size := size + size_of(batch)) > MAX_BYTES_HELD:
            return table
    return as_table(pl.concat(batches), table) if batches else table


def as_table(rows: pl.DataFrame | pl.LazyFrame, source: Table) -> Table:
    """These rows, which are read as the source's are."""
    count = getattr(rows, "height", None)
    table = replace(source, frame=nw.from_native(rows.lazy()), is_small=count is not None and count <= FEW_ROWS)
    return table if count is None else table.counted_as(count)
