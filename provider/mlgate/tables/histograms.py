"""The histograms of many columns, from the batches that Polars reads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlgate.tables.bins import MISSING, OTHER, Bins, Levels
from mlgate.tables.columns import Columns
from mlgate.tables.engine import Frame
from mlgate.tables.threads import ROWS_FOR_THREADS, side_by_side

_MANY_ROWS = 2_000
"""Smaller groups are counted all at once, by finding the bin of each row."""
_FEW_LEVELS = 8
"""Comparing each row with so many is quicker than hashing it."""


def histograms(
    batches: Callable[[Frame], Iterable[pl.DataFrame]],
    table: Columns,
    bins: Mapping[str, Bins | Levels],
    by: nw.Expr | None,
    weight: nw.Expr | None,
) -> dict[Any, dict[str, NDArray[Any]]]:
    counters = [
        _OfLevels(table, name, each) if isinstance(each, Levels) else _OfNumbers(table, name, each)
        for name, each in bins.items()
    ]
    selected = {key: each for key, each in {"by": by, "weight": weight}.items() if each is not None}
    selected |= {key: each for counter in counters for key, each in counter.reads.items()}
    totals: dict[Any, dict[str, Any]] = defaultdict(lambda: dict.fromkeys(bins, 0))
    for batch in batches(table.frame.select(**selected)):
        keys, count = _in_groups(batch)
        for name, of_groups in zip(bins, side_by_side(count, counters, len(batch)), strict=True):
            for key, sums in zip(keys, of_groups, strict=True):
                totals[key][name] += sums
    return dict(totals)


class _OfNumbers:
    def __init__(self, table: Columns, name: str, bins: Bins) -> None:
        self.size, self._edges = bins.size, np.array([*bins.edges, np.inf])
        self._values, self._is_other = f"values of {name}", f"others of {name}"
        # NaN need not be made null, since it sorts last.
        is_float = table.dtype(name).is_float()
        self.reads = {self._values: table.stored(name).cast(nw.Float64) if is_float else table.numbers(name)}
        if table.kind(name) == "text":
            self.reads[self._is_other] = table.numbers(name).is_null() & ~table.column(name).is_null()

    def histogram(self, rows: pl.DataFrame) -> NDArray[Any]:
        counts = np.zeros(self.size, np.int64)
        counts[:OTHER] = ends = _rows_up_to(rows[self._values], self._edges)
        counts[1:OTHER] -= ends[:-1]
        counts[OTHER] = rows[self._is_other].sum() if self._is_other in self.reads else 0
        counts[MISSING] = len(rows) - ends[-1] - counts[OTHER]
        return counts

    def places(self, rows: pl.DataFrame) -> NDArray[np.intp]:
        numbers = rows[self._values].to_numpy()
        places = np.where(np.isnan(numbers), self.size + MISSING, np.searchsorted(self._edges, numbers))
        if self._is_other in self.reads:
            places[rows[self._is_other].to_numpy()] = self.size + OTHER
        return places


class _OfLevels:
    def __init__(self, table: Columns, name: str, levels: Levels) -> None:
        self.size, self._codes, self._values = levels.size, table.level_codes(name, levels), f"values of {name}"
        # Blank text is told from the few distinct values later, which is cheaper than in every row.
        self.reads = {self._values: table.as_verbatim.column(name)}

    def histogram(self, rows: pl.DataFrame) -> NDArray[Any]:
        values = rows[self._values]
        seen, counts = [None], [values.null_count()]
        if len(values) >= ROWS_FOR_THREADS and len(self._codes) <= _FEW_LEVELS and values.dtype == pl.String:
            seen, counts = [*seen, *self._codes], [*counts, *(int((values == each).sum()) for each in self._codes)]
        if sum(counts) < len(values):
            seen, counts = (each.to_list() for each in values.value_counts())
        return np.bincount(self._places_of(seen), counts, self.size).astype(np.int64)

    def places(self, rows: pl.DataFrame) -> NDArray[np.intp]:
        seen, which = _coded(rows[self._values])
        return self._places_of(seen)[which]

    def _places_of(self, values: list[Any]) -> NDArray[np.intp]:
        codes, other, missing = self._codes, self.size + OTHER, self.size + MISSING
        places = [
            missing if value is None or (isinstance(value, str) and not value.strip()) else codes.get(value, other)
            for value in values
        ]
        return np.array(places, np.intp)


def _in_groups(batch: pl.DataFrame) -> tuple[list[Any], Callable[[_OfNumbers | _OfLevels], Iterable[NDArray[Any]]]]:
    """The values of `by`, and what gives one column's histogram for each."""
    by, weight = (batch.get_column(name, default=None) for name in ("by", "weight"))
    if weight is None and (by is None or by.n_unique() * _MANY_ROWS <= len(batch)):
        parts = {None: batch} if by is None else _parts(batch)
        return list(parts), lambda counter: [counter.histogram(part) for part in parts.values()]

    keys, groups = ([None], np.zeros(len(batch), np.intp)) if by is None else _coded(by)
    weights = None if weight is None else weight.fill_null(0).to_numpy()

    def count(counter: _OfNumbers | _OfLevels) -> NDArray[Any]:
        cells, size = groups * counter.size + counter.places(batch), len(keys) * counter.size
        if weights is None:
            return np.bincount(cells, minlength=size).reshape(len(keys), -1)
        return np.stack([np.bincount(cells, each, size).reshape(len(keys), -1) for each in (weights, weights**2)], 1)

    return keys, count


def _parts(batch: pl.DataFrame) -> dict[Any, pl.DataFrame]:
    batch = batch if batch["by"].is_sorted() else batch.sort("by")
    lengths, keys = batch["by"].rle().struct.unnest()
    return {key: batch.slice(end - rows, rows) for key, rows, end in zip(keys, lengths, lengths.cum_sum(), strict=True)}


def _rows_up_to(numbers: pl.Series, edges: NDArray[np.float64]) -> NDArray[np.intp]:
    """NumPy's vectorised sort is several times quicker than finding each row's bin, and twice that again in 32 bits.

    Rounding keeps the order, so only an edge that then ties with a row needs all 64.
    """
    is_in_large_pieces = len(numbers) >= ROWS_FOR_THREADS * numbers.n_chunks()  # Joining them would take a copy.
    pieces = [piece.to_numpy() for piece in (numbers.get_chunks() if is_in_large_pieces else [numbers])]
    with np.errstate(over="ignore"):
        rounded, marks = np.concatenate(pieces, dtype=np.float32), edges.astype(np.float32)
    rounded.sort()
    ends = rounded.searchsorted(marks, "right")
    for place in np.flatnonzero(ends != rounded.searchsorted(marks, "left")):
        ends[place] = sum(np.count_nonzero(piece <= edges[place]) for piece in pieces)
    return ends


def _coded(values: pl.Series) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct values, and each row's place among them."""
    seen, rows = values.to_frame("value").with_row_index("row").group_by("value").agg("row")
    places = np.empty(len(values), np.intp)
    places[rows.explode().drop_nulls().to_numpy()] = np.repeat(np.arange(len(seen)), rows.list.len().to_numpy())
    return seen.to_list(), places
