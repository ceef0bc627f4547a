"""Hashes of rows that no library's version can change, nor the format that the rows were saved in."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Sequence

import numpy as np
import polars as pl

from mlgate.stats.rows import Array
from mlgate.tables.table import Table

_MISSING = np.uint64(0x9E3779B97F4A7C15)


def fingerprint(table: Table, columns: Sequence[str]) -> str:
    """A name for these columns' content, whatever the order of rows and columns."""
    hashes = row_hashes(table, sorted(columns, key=lambda name: name.strip().casefold()))
    return hashlib.sha256(f"{len(hashes)} {hashes.sum()} {_mix(hashes).sum()}".encode()).hexdigest()[:16]


def row_hashes(table: Table, columns: Sequence[str]) -> Array:
    """64 bits for each row, alike for 1, 1.0 and true, and for every spelling of "missing"."""
    frame = table.frame.select(table.column(name) for name in columns)
    parts = [np.zeros(0, np.uint64)]
    for batch in table.engine.batches(frame):
        hashes = np.zeros(len(batch), np.uint64)
        for values in batch.iter_columns():
            bits = _bits(values)
            hashes = _mix(
                hashes + (np.where(values.is_null().to_numpy(), _MISSING, bits) if values.has_nulls() else bits)
            )
        parts.append(hashes)
    return np.concatenate(parts)


def _bits(values: pl.Series) -> Array:
    if values.dtype in (pl.Date, pl.Datetime):
        values = values.dt.epoch("us")
    if values.dtype.is_float():
        numbers = values.cast(pl.Float64).fill_null(0).to_numpy()
        is_whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**63)
        return np.where(is_whole, np.where(is_whole, numbers, 0).astype(np.int64), numbers.view(np.int64)).view(
            np.uint64
        )
    if values.dtype.is_integer() or values.dtype.is_temporal() or values.dtype == pl.Boolean:
        return values.to_physical().cast(pl.Int64, wrap_numerical=True).fill_null(0).to_numpy().view(np.uint64)
    if values.dtype != pl.String:
        values = pl.Series([repr(value) for value in values.to_list()], dtype=pl.String)

    values = values.fill_null("")
    distinct = values.unique()
    checksums = np.fromiter(map(zlib.crc32, distinct.cast(pl.Binary).to_list()), np.uint64, len(distinct))
    hashed = _mix(checksums + (distinct.str.len_bytes().to_numpy().astype(np.uint64) << np.uint64(32)))
    whole = distinct.cast(pl.Int64, strict=False)
    spells_whole = (whole.cast(pl.String) == distinct).fill_null(False).to_numpy()
    hashed = np.where(spells_whole, whole.fill_null(0).to_numpy().view(np.uint64), hashed)
    return values.replace_strict(distinct, pl.Series(hashed)).to_numpy()


def _mix(bits: Array) -> Array:
    """SplitMix64's finaliser."""
    bits = bits + _MISSING
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
