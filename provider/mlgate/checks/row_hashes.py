"""Hashes of rows, which do not depend on the format that the rows were saved in."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import narwhals as nw
import numpy as np
import polars as pl

from mlgate.images import cells_of, holds_grids
from mlgate.stats.rows import Array
from mlgate.tables.table import Table

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ROWS_IN_CACHE = 32_000
"""Hashing makes many passes over its arrays, which is twice as quick if they stay in the processor's cache."""
_SHORT_TEXT = 64
"""Up to this many bytes, as ids have, array arithmetic is quicker than a call for each text."""
_FIRST_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)

TextHash = Callable[[pl.Series], Array]


def content_hash(table: Table, columns: Sequence[str]) -> str:
    """A name for these columns' content, whatever the order of rows and columns, and whatever libraries are in use."""
    rows = total = 0
    for hashes in stable_hashes(table, columns):
        rows, total = rows + len(hashes), (total + int(hashes.sum())) % 2**64
    return hashlib.sha256(f"{rows} {total}".encode()).hexdigest()[:16]


def stable_hashes(table: Table, columns: Sequence[str]) -> Iterator[Array]:
    """Each row's, a batch at a time. They never change, so they can be stored."""
    return _hash_batches(table, sorted(set(columns), key=lambda name: name.strip().casefold()), _stable_hashes)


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
    batches = table.engine.batches(table.frame.select(_cells(table, name) for name in dict.fromkeys(columns)))
    for batch in chain.from_iterable(each.iter_slices(_ROWS_IN_CACHE) for each in batches):
        hashes = np.full(len(batch), _GOLDEN)
        for values in batch.iter_columns():
            hashes += _bits(values, hash_text)
            hashes ^= hashes >> np.uint64(29)
            hashes *= _GOLDEN
        yield _mix(hashes)


def _cells(table: Table, name: str) -> nw.Expr:
    """`_bits` takes NaN for missing by itself, which saves a copy."""
    return table.stored(name).alias(name) if table.dtype(name).is_float() else table.column(name)


def _bits(values: pl.Series, hash_text: TextHash) -> Array:
    if values.dtype in (pl.Date, pl.Datetime):
        values = values.dt.epoch("us")
    if values.dtype.is_float():
        numbers = np.add(values.to_numpy(), 0, dtype=float)  # Adding 0 turns -0 into 0.
        bits, missing = numbers.view(np.uint64), np.isnan(numbers)
    else:
        is_whole = values.dtype.is_integer() or values.dtype.is_temporal() or values.dtype == pl.Boolean
        bits = _integer_bits(values.to_physical()) if is_whole else _text_bits(values, hash_text)
        missing = values.is_null().to_numpy()
    return np.where(missing, _GOLDEN, bits) if missing.any() else bits


def _integer_bits(values: pl.Series) -> Array:
    """Those of the equal float, unless there is none."""
    whole = values.cast(pl.Int64, wrap_numerical=True).fill_null(0).to_numpy()
    numbers = whole.astype(float)
    if np.abs(numbers).max(initial=0) < 2**53:
        return numbers.view(np.uint64)
    with np.errstate(invalid="ignore"):
        return np.where(numbers.astype(np.int64) == whole, numbers.view(np.uint64), _mix(whole.view(np.uint64)))


def _text_bits(values: pl.Series, hash_text: TextHash) -> Array:
    text = values.fill_null("") if values.dtype == pl.String else pl.Series(_spelled(values), dtype=pl.String)
    integers = text.cast(pl.Int64, strict=False)
    if integers.count() == 0:
        return hash_text(text)
    spells_integer = (integers.cast(pl.String) == text).fill_null(False).to_numpy()
    return np.where(spells_integer, _integer_bits(integers), hash_text(text))


def _spelled(values: pl.Series) -> list[str]:
    """Writing out an image's pixels would take far longer than scoring it."""
    if not (isinstance(values.dtype, pl.Array) and holds_grids(values)):
        return list(map(repr, values.to_list()))
    return [hashlib.sha256(cell.astype("<f4").tobytes()).hexdigest() for cell in cells_of(values)]


def _stable_hashes(text: pl.Series) -> Array:
    """These never change. A long text gets a CRC-32, which tells tables apart, but not one row from millions."""
    lengths = text.str.len_bytes().to_numpy().astype(np.intp)
    is_long = lengths > _SHORT_TEXT
    if not is_long.any():
        return _short_hashes(text, lengths)
    hashes = np.empty(len(text), np.uint64)
    hashes[is_long] = list(map(zlib.crc32, text.filter(is_long).cast(pl.Binary).to_list()))
    hashes[~is_long] = _short_hashes(text.filter(~is_long), lengths[~is_long])
    return hashes


def _short_hashes(text: pl.Series, lengths: Array) -> Array:
    """The length, plus a scramble of each eight bytes and their place. Bytes past a text's end add nothing."""
    content = text.str.join().cast(pl.Binary).item() + bytes(_SHORT_TEXT)
    word_at = np.ndarray(len(content) - 7, "<u8", content, strides=1)
    starts, hashes = np.cumsum(lengths) - lengths, lengths.astype(np.uint64)
    for place in range(0, lengths.max(initial=0), 8):
        words = word_at[place:][starts] & _FIRST_BYTES.take(lengths - place, mode="clip")
        hashes += _mix(words * np.uint64(place + 1) * _GOLDEN)
    return hashes


def _polars_hashes(text: pl.Series) -> Array:
    """Long enough and quick, but it changes between versions, so it is never stored."""
    return text.hash().to_numpy()


def _mix(bits: Array) -> Array:
    """The last step of SplitMix64, which leaves 0 as it is."""
    mixed: Array = bits ^ (bits >> np.uint64(30))
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed
