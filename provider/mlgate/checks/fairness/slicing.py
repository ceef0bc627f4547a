"""From the columns of a frame to the slices where harm gathers, each as a `where` that a policy could hold."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mlgate.identifiers import are_identifiers, pseudonym
from mlgate.stats.rows import Array
from mlgate.stats.slice_search import Binned, Harm, count_slices, search
from mlgate.tables.conditions import Where
from mlgate.tables.series import commonest, holds_levels

if TYPE_CHECKING:
    import polars as pl

QUANTILES = (0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
MAX_LEVELS = 254
"""The commonest levels of a column that can be slices. With the rest and the missing ones, they fit in a byte."""

_ROWS_FOR_QUANTILES = 20_000


@dataclass(frozen=True, eq=False)
class Slice:
    where: Where
    rows: Array
    """True for each row in it."""
    p_value: float
    level: float
    """The p-value under which it is significant, after correction for all that was searched."""


@dataclass(frozen=True, eq=False)
class _Feature:
    name: str
    binned: Binned
    conditions: list[dict[str, Any]]
    """What each span asks of the column."""


@dataclass(frozen=True, eq=False)
class SliceSearch:
    """All the slices of some rows: a level or a range of one column, and at depth 2 of two columns at once."""

    rows: pl.DataFrame
    min_rows: int
    depth: int = 2

    @cached_property
    def _features(self) -> list[_Feature]:
        features = (_as_feature(column, self.min_rows) for column in self.rows)
        return [feature for feature in features if feature is not None and feature.conditions]

    @property
    def columns(self) -> list[str]:
        """Those that divide the rows. An id, a free text or a constant does not."""
        return [feature.name for feature in self._features]

    @property
    def size(self) -> int:
        return sum(count_slices([feature.binned for feature in self._features], self.depth))

    def find(self, harm: Harm, *, level: float, beyond: float) -> Iterator[Slice]:
        """Strongest first. With no harm in any slice, the chance of finding one is at most `level`."""
        binned = [feature.binned for feature in self._features]
        for lead in search(binned, harm, level=level, beyond=beyond, min_rows=self.min_rows, depth=self.depth):
            chosen = [(self._features[index], span) for index, span in lead.spans.items()]
            where = Where.model_validate({feature.name: feature.conditions[span] for feature, span in chosen})
            yield Slice(where, lead.rows, lead.p_value, lead.level)


def _as_feature(column: pl.Series, min_rows: int) -> _Feature | None:
    import polars as pl

    if column.null_count() == len(column):
        return None
    if column.dtype.is_numeric():
        if are_identifiers(column):
            return _by_level(column.cast(pl.Int64, strict=False), min_rows)
        return _by_range(column)
    return _by_level(column, min_rows) if holds_levels(column) else None


def _by_level(column: pl.Series, min_rows: int) -> _Feature:
    import polars as pl

    column = column.cast(pl.String)
    levels = commonest(column, MAX_LEVELS if column.n_unique() > 1 else 0, min_rows)
    bins = column.cast(pl.Enum(levels), strict=False).to_physical().fill_null(len(levels)).cast(pl.UInt8)
    spans = {(index, index + 1): {"in": pseudonym(level)} for index, level in enumerate(levels)}
    return _with_missing(column, bins.to_numpy(), len(levels) + 1, spans)


def _by_range(column: pl.Series) -> _Feature:
    values, shown = column.to_numpy(), glimpse(column)
    distinct = np.unique(shown)
    is_discrete = len(distinct) <= len(QUANTILES) + 1 and column.drop_nulls().n_unique() == len(distinct)
    edges = distinct[1:] if is_discrete or len(distinct) < 2 else quantile_edges(shown, QUANTILES)

    bins = np.zeros(len(values), np.uint8)
    for edge in edges:
        bins += values >= edge
    bounds = [None, *map(_plain, edges), None]
    spans: dict[tuple[int, int], dict[str, Any]] = {}
    for start in range(len(edges) + 1):
        for stop in range(start + 1, len(edges) + 1 + (start > 0)):
            is_one_value = is_discrete and stop == start + 1
            ends = {"min": bounds[start], "below": bounds[stop]}
            spans[start, stop] = {"in": _plain(distinct[start])} if is_one_value else ends
    return _with_missing(column, bins, len(edges) + 1, spans)


def glimpse(column: pl.Series) -> Array:
    """Enough of the finite values to place quantiles, in order."""
    present = column.drop_nulls()
    values = present.sample(min(len(present), _ROWS_FOR_QUANTILES), seed=0).to_numpy()
    return np.sort(values[np.isfinite(values)])


def quantile_edges(ordered: Array, quantiles: Sequence[float]) -> Array:
    """Where to cut some numbers, rounded as far as leaves the bins nearly the same."""
    edges = ordered[(np.array(quantiles) * len(ordered)).astype(int)]
    # Where one value holds most rows, as 0 often does, the next one up sets it apart.
    repeated = edges[1:][np.diff(edges) == 0]
    edges = np.union1d(edges, ordered.take(np.searchsorted(ordered, repeated, side="right"), mode="clip"))
    steps = np.diff(edges, prepend=ordered[0]).astype(float)
    rounded = [_rounded(edge, step) for edge, step in zip(edges.tolist(), steps, strict=True) if step > 0]
    return np.unique(rounded)


def _rounded(edge: float, step: float) -> float:
    return round(edge, 1 - math.floor(math.log10(step)))


def _plain(number: Any) -> int | float:
    return int(number) if number % 1 == 0 and abs(number) < 1e15 else float(str(number))


def _with_missing(column: pl.Series, bins: Array, size: int, spans: dict[tuple[int, int], dict[str, Any]]) -> _Feature:
    if column.has_nulls():
        bins = np.where(column.is_null().to_numpy(), size, bins).astype(np.uint8)
        spans, size = spans | {(size, size + 1): {"missing": True}}, size + 1
    return _Feature(column.name, Binned(bins, size, list(spans)), list(spans.values()))
