"""How many rows are read into memory for what cannot be done with counts."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import narwhals as nw

from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

MAX_ROWS = 100_000
"""More would hardly improve the bins or the outcome model."""
MAX_CELLS = 5_000_000
"""Keeps a wide table's sample to tens of megabytes."""
MIN_ROWS = 5_000
"""However wide the table is. Fewer would show in the results."""


def sample_size(columns: int) -> int:
    return min(MAX_ROWS, max(MAX_CELLS // max(columns, 1), MIN_ROWS))


def as_table(rows: pl.DataFrame, source: Table) -> Table:
    return replace(source, frame=nw.from_native(rows.lazy()))
