"""Hashes of rows, which do not depend on the format that the rows were saved in."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from mlgate.images import cells_of, holds_grids
from mlgate.stats.rows import Array
from mlgate.tables.table import Table

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)

TextHash = Callable[[pl.Series], Array]


def fingerprint(table: Table, columns: Sequence[str]) -> str:
    """A name for these columns' content, whatever the order of rows and columns, and whatever libraries are in use."""
    ordered = sorted(columns, key=lambda name: name.strip().casefold())
    rows = total = 0
    for hashes in _hash_batches(table, ordered, _checksums):
        rows, total = rows + len(hashes), (total + int(hashes.sum())) % 2**64
    return hashlib.sha256(f"{rows} {total}".encode()).hexdigest()[:16]


def occurs_in(table: Table, other: Table, columns: Sequence[str]) -> Array:
    """For each row, whether the other table has one with the same values. That one is read a batch at a time."""
    own = np.concatenate(list(_hash_batches(table, columns, _polars_hashes)))
    distinct, position = np.unique(own, return_inverse=True)
    found = np.zeros(len(distinct), bool)
    for hashes in map(np.sort, _hash_batches(other, columns, _polars_hashes)):
        nearest = np.minimum(np.searchsorted(distinct, hashes), len(distinct) - 1)
        found[nearest[distinct[nearest] == hashes]] = True
    return found[position]


def _hash_batches(table: Table, columns: Sequence[str], hash_text: TextHash) -> Iterator[Array]:
    """64 bits for each row, alike for 1, 1.0, "1" and true, and for every spelling of "missing"."""
    for batch in table.engine.batches(table.frame.select(table.column(name) for name in dict.fromkeys(columns))):
        hashes = np.zeros(len(batch), np.uint64)
        for values in batch.iter_columns():
            bits = _bits(values, hash_text)
            if values.has_nulls():
                bits = np.where(values.is_null().to_numpy(), _GOLDEN, bits)
            hashes = _mix(hashes + bits)
        yield hashes


def _bits(values: pl.Series, hash_text: TextHash) -> Array:
    if values.dtype in (pl.Date, pl.Datetime):
        values = values.dt.epoch("us")
    if values.dtype.is_float():
        numbers = values.cast(pl.Float64).fill_null(0).to_numpy()
        with np.errstate(invalid="ignore"):
            whole = numbers.astype(np.int64)
        return np.where(whole == numbers, whole, numbers.view(np.int64)).view(np.uint64)
    if values.dtype.is_integer() or values.dtype.is_temporal() or values.dtype == pl.Boolean:
        return values.to_physical().cast(pl.Int64, wrap_numerical=True).fill_null(0).to_numpy().view(np.uint64)

    text = values.fill_null("") if values.dtype == pl.String else pl.Series(_spelled(values), dtype=pl.String)
    integers = text.cast(pl.Int64, strict=False)
    if integers.count() == 0:
        return hash_text(text)
    spells_integer = (integers.cast(pl.String) == text).fill_null(False).to_numpy()
    return np.where(spells_integer, integers.fill_null(0).to_numpy().view(np.uint64), hash_text(text))


def _spelled(values: pl.Series) -> list[str]:
    """Writing out an image's pixels would take far longer than scoring it."""
    if not (isinstance(values.dtype, pl.Array) and holds_grids(values)):
        return list(map(repr, values.to_list()))
    return [hashlib.sha256(cell.astype("<f4").tobytes()).hexdigest() for cell in cells_of(values)]


def _checksums(text: pl.Series) -> Array:
    """CRC-32 never changes. It tells one table from another, but is too short to tell one row from millions."""
    distinct = text.unique() if text.head(1000).n_unique() < 500 else text
    sums = _mix(np.fromiter(map(zlib.crc32, distinct.cast(pl.Binary).to_list()), np.uint64, len(distinct)))
    return sums if distinct is text else text.replace_strict(distinct, pl.Series(sums)).to_numpy()


def _polars_hashes(text: pl.Series) -> Array:
    """Long enough and quick, but it changes between versions, so it is never stored."""
    return text.hash().to_numpy()


def _mix(bits: Array) -> Array:
    """SplitMix64."""
    bits = bits + _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = bits ^ (bits >> np.uint64(31))
    return mixed
