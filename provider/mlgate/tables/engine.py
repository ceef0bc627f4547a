"""What an engine does for a Table: all that Narwhals cannot say, or cannot say in a way that is quick everywhere."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import narwhals as nw

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray

    from mlgate.tables.bins import Bins, Levels
    from mlgate.tables.columns import Columns

Frame: TypeAlias = "nw.LazyFrame[Any]"

FEW_ROWS = 20_000
"""On so few, a query takes longer to set up than to run."""


class Sample(NamedTuple):
    rows: pl.DataFrame
    weights: NDArray[np.float64]
    """How many of the table's rows each stands for."""


class Repeats(NamedTuple):
    rows: int
    shared: int
    """How many of the rows have the same values as another."""
    sets: int
    """How many sets of equal rows those make."""


class Engine(Protocol):
    """A method with no description does what the Table's of the same name says."""

    def collect(self, frame: Frame) -> pl.DataFrame:
        """All the rows, in memory."""

    def batches(self, frame: Frame) -> Iterator[pl.DataFrame]:
        """The same, a few at a time."""

    def totals(self, queries: Sequence[Frame]) -> dict[str, Any]:
        """The one row of each query, in as few scans as can be."""

    def shared_with(self, other: Engine) -> Engine | None:
        """The engine in which one query can read the frames of both, if there is one."""

    def take_in(self, table: Columns, its_engine: Engine) -> Frame | None:
        """A local table as a frame of this engine. None if it is too large for that."""

    def left_join(self, left: Frame, right: Frame, on: str) -> Frame:
        """Of two frames of this engine. The left one keeps its order, if it has one."""

    def local(self, frame: Frame, source: str) -> Frame: ...
    def keyed(self, frame: Frame, values: Sequence[nw.Expr]) -> tuple[Frame, list[str]]: ...
    def repeats(self, frame: Frame, keys: list[str]) -> Repeats: ...
    def frequent(self, table: Columns, columns: list[str], most: int) -> dict[str, dict[Any, int]]: ...

    def histograms(
        self, table: Columns, bins: Mapping[str, Bins | Levels], by: nw.Expr | None, weight: nw.Expr | None = None
    ) -> dict[Any, dict[str, NDArray[Any]]]: ...

    def sample(
        self, table: Columns, row_count: int, columns: list[str], size: int, stratify: str | None, seed: int
    ) -> Sample: ...
