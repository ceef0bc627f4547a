"""How Polars runs a Table's queries."""

from __future__ import annotations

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
from mlgate.tables.bins import Bins, Levels
from mlgate.tables.columns import Columns
from mlgate.tables.engine import Engine, Frame, Repeats, Sample
from mlgate.tables.histograms import histograms
from mlgate.tables.sampling import draw, draw_evenly

_ROWS_PER_BATCH = 250_000
_CELLS_PER_BATCH = 10_000_000
_COLUMNS_PER_SUM = 16
_VIEWS_PER_SCAN = 64
"""The time to plan a query grows with the square of their number."""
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
    has_few_rows: bool = False

    def collect(self, frame: Frame) -> pl.DataFrame:
        query: pl.LazyFrame = frame.to_native()
        with reading(self.source):
            return query.collect(engine="in-memory" if self.has_few_rows else "streaming")

    def batches(self, frame: Frame) -> Iterator[pl.DataFrame]:
        if self.has_few_rows:
            yield self.collect(frame)
            return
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
        found: dict[str, Any] = {}
        for start in range(0, len(queries), _VIEWS_PER_SCAN):
            some = queries[start : start + _VIEWS_PER_SCAN]
            found |= self.collect(reduce(lambda left, right: left.join(right, how="cross"), some)).row(0, named=True)
        return found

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
        return histograms(self.batches, table, bins, by, weight)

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
