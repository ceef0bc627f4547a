"""How Polars runs a Table's queries."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlgate.errors import DataError, UnreachableError
from mlgate.tables.bins import MISSING, OTHER, Bins, Levels
from mlgate.tables.columns import Columns
from mlgate.tables.engine import Engine, Frame, Repeats, Sample
from mlgate.tables.sampling import draw, draw_evenly

_ROWS_PER_BATCH = 250_000
_CELLS_PER_BATCH = 10_000_000
_COLUMNS_PER_SUM = 16
_POSITION = "mlgate position"


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Tell a fault in the source in our own words, because Polars' messages quote rows and signed addresses."""
    try:
        yield
    except OSError as error:
        raise UnreachableError(f"{source} cannot be read: {error.strerror or type(error).__name__}.") from None
    except pl.exceptions.PolarsError as error:
        said = str(error).partition("\n")[0]
        if said.startswith("parquet"):
            raise DataError(f"{source} is damaged, or is not Parquet.") from None
        raise


@dataclass(frozen=True)
class PolarsEngine:
    source: str
    """What messages call the rows."""

    def collect(self, frame: Frame) -> pl.DataFrame:
        query: pl.LazyFrame = frame.to_native()
        with reading(self.source):
            return query.collect(engine="streaming")

    def batches(self, frame: Frame) -> Iterator[pl.DataFrame]:
        size = min(_ROWS_PER_BATCH, _CELLS_PER_BATCH // max(len(frame.collect_schema()), 1))
        with reading(self.source):
            yield from frame.to_native().collect_batches(chunk_size=size)

    def left_join(self, left: Frame, right: Frame, on: str) -> Frame:
        # Samples are drawn by position, so the rows must keep their order.
        joined: pl.LazyFrame = left.to_native().join(right.to_native(), on=on, how="left", maintain_order="left")
        return nw.from_native(joined)

    def local(self, frame: Frame, source: str) -> Frame:
        return frame

    def shared_with(self, other: Engine) -> Engine | None:
        return self if isinstance(other, PolarsEngine) else None

    def take_in(self, table: Columns, its_engine: Engine) -> Frame:
        return table.frame

    def totals(self, queries: Sequence[Frame]) -> dict[str, Any]:
        together = reduce(lambda left, right: left.join(right, how="cross"), queries)
        return self.collect(together).row(0, named=True)

    def keyed(self, frame: Frame, values: Sequence[nw.Expr]) -> tuple[Frame, list[str]]:
        """The keys are two 64-bit hashes of the values, which stand for a row however wide or long it is.

        Among a billion rows, the chance that two different ones agree in both is about 1 in 10^21.
        """
        copies = {f"mlgate value {index}": each for index, each in enumerate(values)}
        digests = {f"mlgate key {index}": _digest(list(copies), index * len(copies)) for index in range(2)}
        rows = frame.with_columns(**copies).to_native().with_columns(**digests).drop(*copies)
        return nw.from_native(rows), list(digests)

    def repeats(self, frame: Frame, keys: list[str]) -> Repeats:
        """Sorting one hash is far quicker than grouping, and mostly shows that no row repeats."""
        first = self.collect(frame.select(keys[0])).to_series().to_numpy(writable=True)
        first.sort()
        tied = first[1:][first[1:] == first[:-1]]
        if not len(tied):
            return Repeats(len(first), 0, 0)
        suspects = frame.to_native().filter(pl.col(keys[0]).is_in(pl.Series(tied).implode()))
        sizes = self.collect(nw.from_native(suspects.group_by(keys).len().filter(pl.col("len") > 1)))["len"]
        return Repeats(len(first), int(sizes.sum()), len(sizes))

    def frequent(self, table: Columns, columns: list[str], most: int) -> dict[str, dict[Any, int]]:
        queries = [
            table.frame.select(value=table.column(name))
            .to_native()
            .drop_nulls()
            .group_by("value")
            .len()
            .sort("len", "value", descending=[True, False])
            .head(most)
            for name in columns
        ]
        with reading(self.source):
            counted = pl.collect_all(queries, engine="streaming")
        return {name: dict(counts.iter_rows()) for name, counts in zip(columns, counted, strict=True)}

    def histograms(
        self, table: Columns, bins: Mapping[str, Bins | Levels], by: nw.Expr | None, weight: nw.Expr | None = None
    ) -> dict[Any, dict[str, NDArray[Any]]]:
        verbatim = table.as_verbatim
        selected = {key: each for key, each in {"by": by, "weight": weight}.items() if each is not None}
        codes = {}
        for index, (name, each) in enumerate(bins.items()):
            if isinstance(each, Levels):
                # Blank text is told from the few distinct values later, which is cheaper than in every row.
                selected[f"v{index}"] = verbatim.column(name)
                codes[name] = table.level_codes(name, each)
            elif table.dtype(name).is_float():
                # So is NaN, which sorts last.
                selected[f"v{index}"] = table.stored(name).cast(nw.Float64)
            else:
                selected[f"v{index}"] = table.numbers(name)
                if table.kind(name) == "text":
                    selected[f"other{index}"] = table.numbers(name).is_null() & ~table.column(name).is_null()

        totals: dict[Any, dict[str, Any]] = defaultdict(lambda: dict.fromkeys(bins, 0))
        for batch in self.batches(table.frame.select(**selected)):
            keys, groups = ([None], None) if by is None else _coded(batch["by"])
            weights = None if weight is None else batch["weight"].fill_null(0).to_numpy()
            for index, (name, each) in enumerate(bins.items()):
                values, is_other = batch[f"v{index}"], batch.get_column(f"other{index}", default=None)
                if groups is None and weights is None:
                    totals[None][name] += (
                        _count_levels(values, each, codes[name])
                        if isinstance(each, Levels)
                        else _count_in_bins(values, each, is_other)
                    )
                    continue
                if isinstance(each, Levels):
                    seen, which = _coded(values)
                    places = _places_of_levels(seen, each, codes[name])[which]
                else:
                    places = _places_in_bins(values, each, is_other)
                for key, sums in zip(keys, _sums(places, each.size, groups, len(keys), weights), strict=True):
                    totals[key][name] += sums
        return dict(totals)

    def sample(
        self, table: Columns, row_count: int, columns: list[str], size: int, stratify: str | None, seed: int
    ) -> Sample:
        if row_count <= size:
            return Sample(self.collect(table.frame.select(map(table.column, columns))), np.ones(row_count))

        rng = np.random.default_rng(seed)
        strata = [] if stratify is None else self._strata(table, stratify)
        if 1 < len(strata) <= size // 2:
            positions, weights = draw_evenly(strata, size, rng)
        else:
            positions, weights = draw(row_count, size, rng), np.full(size, row_count / size)

        chosen = pl.col(_POSITION).is_in(pl.Series(positions, dtype=pl.get_index_type()).implode())
        kept = nw.from_native(table.frame.to_native().with_row_index(_POSITION).filter(chosen))
        return Sample(self.collect(kept.select(map(table.column, columns))), weights)

    def _strata(self, table: Columns, name: str) -> list[NDArray[Any]]:
        """The positions of each value's rows, rarest value first."""
        labels = table.frame.select(label=table.column(name)).to_native().with_row_index(_POSITION)
        groups = self.collect(nw.from_native(labels.group_by("label").agg(_POSITION)))
        return sorted((np.sort(rows.to_numpy()) for rows in groups[_POSITION]), key=lambda rows: (len(rows), rows[0]))


def _digest(names: list[str], first_seed: int) -> pl.Expr:
    """The sum of a hash for each column. A few are added at a time, so that not all are in memory at once."""
    hashes = [pl.col(name).hash(seed) for seed, name in enumerate(names, first_seed)]
    starts = range(0, len(hashes), _COLUMNS_PER_SUM)
    return pl.sum_horizontal(reduce(add, hashes[start : start + _COLUMNS_PER_SUM]) for start in starts)


def _count_in_bins(values: pl.Series, bins: Bins, is_other: pl.Series | None) -> NDArray[Any]:
    # NumPy's vectorised sort is several times quicker than placing each value among the edges.
    ends = np.searchsorted(np.sort(values.to_numpy()), [*bins.edges, np.inf, np.inf], side="right")
    counts = np.diff(ends, prepend=0, append=len(values))
    if is_other is not None:
        counts[OTHER] = is_other.sum()
        counts[MISSING] -= counts[OTHER]
    return counts


def _count_levels(values: pl.Series, levels: Levels, codes: Mapping[Any, int]) -> NDArray[Any]:
    seen, counts = values.value_counts()
    places = _places_of_levels(seen.to_list(), levels, codes)
    return np.bincount(places, counts.to_numpy(), levels.size).astype(np.int64)


def _places_in_bins(values: pl.Series, bins: Bins, is_other: pl.Series | None) -> NDArray[np.intp]:
    numbers = values.to_numpy()
    places = np.where(np.isnan(numbers), bins.size + MISSING, np.searchsorted(bins.edges, numbers))
    if is_other is not None:
        places[is_other.to_numpy()] = bins.size + OTHER
    return places


def _places_of_levels(values: list[Any], levels: Levels, codes: Mapping[Any, int]) -> NDArray[np.intp]:
    other, missing = levels.size + OTHER, levels.size + MISSING
    places = [
        missing if value is None or (isinstance(value, str) and not value.strip()) else codes.get(value, other)
        for value in values
    ]
    return np.array(places, np.intp)


def _coded(values: pl.Series) -> tuple[list[Any], NDArray[np.intp]]:
    """The distinct values, and each row's place among them."""
    seen, rows = values.to_frame("value").with_row_index("row").group_by("value").agg("row")
    places = np.empty(len(values), np.intp)
    places[rows.explode().drop_nulls().to_numpy()] = np.repeat(np.arange(len(seen)), rows.list.len().to_numpy())
    return seen.to_list(), places


def _sums(
    places: NDArray[np.intp], size: int, groups: NDArray[np.intp] | None, count: int, weights: NDArray[Any] | None
) -> NDArray[Any]:
    """A histogram for each of so many groups, all in one pass."""
    cells = places if groups is None else groups * size + places
    if weights is None:
        return np.bincount(cells, minlength=count * size).reshape(count, size)
    return np.stack([np.bincount(cells, each, count * size).reshape(count, size) for each in (weights, weights**2)], 1)
