"""One lazy frame, whatever its source and engine."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

import narwhals as nw

from mlgate.errors import CheckError, DataError
from mlgate.identifiers import tag_in, tag_of
from mlgate.remembering import Remembers
from mlgate.tables.columns import Columns

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray

    from mlgate.tables.bins import Bins, Levels
    from mlgate.tables.engine import Engine, Frame, Repeats, Sample
    from mlgate.tables.originals.columns import Origin

Key = TypeVar("Key", bound=Hashable)

ROW_NUMBER = "mlgate row number"
"""A column that a table has while its rows are being picked out."""
SPELLING = "mlgate spelling of "
_KEY, _ROWS = "mlgate join key", "mlgate rows"
_MAX_TAGGED = 10_000
"""A pseudonym is sought among so many of a column's commonest values. Any other is in under 0.01% of the rows."""


@dataclass(frozen=True, eq=False)
class Table(Columns, Remembers):
    """Rows that have not been read yet, and the queries that read them."""

    database: Engine | None = None
    """What runs the frame's queries, for as long as it is a frame of Ibis."""
    with_spellings: nw.LazyFrame[Any] | None = None
    """A file's frame with, under SPELLING and its name, the text of each column of dates or formatted numbers."""
    origin: Origin | None = None
    """What the columns were before Polars held them, which is how a model gets them."""
    labels: Mapping[str, Hashable] = field(default_factory=dict)
    """Those of a pandas frame's columns that are not text, by their names here."""
    header: tuple[str, ...] = ()
    """All the columns of a file of which only some were read."""
    is_small: bool = False
    """It is known to be in memory, and to have no more than `engine.FEW_ROWS`."""

    @cached_property
    def row_count(self) -> int:
        try:
            return int(aggregate_together([(self, {_ROWS: nw.len()})])[_ROWS])
        except CheckError as error:
            raise DataError(f"The rows of {self.source} cannot be counted. {error}") from None

    def counted_as(self, rows: int) -> Table:
        """For a table whose `row_count` is known, which saves a scan."""
        vars(self)["row_count"] = rows
        return self

    def cut_from(self, whole: Table, rows: slice) -> Table:
        """For a table that holds these rows of another. It can then `read` a column with no query of its own."""
        vars(self).update(schema=whole.schema, whole=(whole, rows))
        return self

    @property
    def engine(self) -> Engine:
        from mlgate.tables.polars_engine import PolarsEngine

        return self.database if self.database and self.in_database else PolarsEngine(self.source, self.is_small)

    def matching(self, name: str, given: Iterable[Any]) -> list[list[Any]]:
        """A pseudonym stands for the values that have its tag, which takes a scan of the column to find."""
        given = list(given)
        tags = [tag_in(value) for value in given]
        tagged: dict[str | None, list[Any]] = defaultdict(list)
        for value in self.frequent([name], _MAX_TAGGED)[name] if any(tags) else ():
            tagged[tag_of(value)].append(value)
        return [alike + tagged[tag] for alike, tag in zip(super().matching(name, given), tags, strict=True)]

    def local(self, columns: Iterable[str] | None = None) -> Table:
        """These columns, in a fixed order of rows. From a database they are fetched, and wait on disk if need be."""
        names = self.schema if columns is None else dict.fromkeys(map(self.require, columns))
        frame = self.frame.select(self.stored(name).alias(name) for name in names)
        return replace(self, frame=self.engine.local(frame, self.source), database=None)

    def numbered(self) -> Table:
        """A local table with a ROW_NUMBER column."""
        table = self.local()
        return replace(table, frame=nw.from_native(table.frame.to_native().with_row_index(ROW_NUMBER)))

    def filter(self, keep: nw.Expr) -> Table:
        table = replace(self, frame=self.frame.filter(keep))
        vars(table)["schema"] = self.schema
        return table

    def with_columns(self, **columns: nw.Expr) -> Table:
        table = replace(self, frame=self.frame.with_columns(**columns))
        return table.counted_as(self.row_count) if "row_count" in vars(self) else table

    def having(self, name: str) -> Table:
        """The rows that have a value in this column."""

        def kept() -> Table:
            rows = self.read(name).count() if self.is_small else int(self.aggregate({0: self.count(name)})[0] or 0)
            return self if rows == self.row_count else self.filter(~self.is_missing(name)).counted_as(rows)

        return self.once(("having", name), kept)

    def join(self, other: Table, on: str, columns: Iterable[str]) -> Table:
        """These rows, with columns of the other table in place of any of the same name.

        No row is gained or lost: a key that the other table repeats gives its value, or null if its values disagree.
        """
        names = list(dict.fromkeys(columns))
        own, other = self._beside(other, [on, *names])
        alike = own.dtype(on) == other.dtype(on)
        if not alike and nw.Binary in (own.dtype(on), other.dtype(on)):
            raise CheckError(f"{on} holds bytes in one table and not in the other; store it as text in both.")
        own_key, other_key = (table.column(on) if alike else table.text(on) for table in (own, other))
        least = {name: nw.col(name).min() for name in names}
        most = {f"most {name}": nw.col(name).max() for name in names}
        agreed = (nw.when(nw.col(name) == nw.col(f"most {name}")).then(nw.col(name)) for name in names)
        values = other.frame.select(other_key.alias(_KEY), *map(other.column, names))
        lookup = values.group_by(_KEY).agg(**least, **most).select(_KEY, *agreed)
        replaced = [found for name in names if (found := self.find(name)) and found in self.schema]
        keyed = own.frame.with_columns(own_key.alias(_KEY)).drop(replaced)
        return replace(own, frame=own.engine.left_join(keyed, lookup, _KEY).drop(_KEY), is_small=False)

    def _beside(self, other: Table, columns: list[str]) -> tuple[Table, Table]:
        """This table and those columns of the other, where one query can read both."""
        if self.in_database and (shared := self.engine.shared_with(other.engine)):
            return replace(self, database=shared), other
        other = other.local(columns)
        if (frame := self.engine.take_in(other, other.engine)) is not None:
            return self, replace(other, frame=frame, database=self.database)
        self.note(f"The rows of {self.source} were fetched to be joined with {other.source}.")
        return self.local(), other

    def keyed(self, columns: Iterable[str]) -> tuple[Table, list[str]]:
        """The table with keys that are equal where these columns are, missing values included, and their names."""
        frame, keys = self.engine.keyed(self.frame, [self.column(name) for name in columns])
        return replace(self, frame=frame), keys

    def aggregate(self, aggregates: Mapping[Key, nw.Expr]) -> dict[Key, Any]:
        """Compute all the aggregates in one scan, which also settles `row_count`."""
        wanted: dict[Any, nw.Expr] = {**aggregates, _ROWS: nw.len()}
        totals = aggregate_together([(self, wanted)])
        self.counted_as(int(totals.pop(_ROWS)))
        return totals

    def grouped(
        self, keys: Mapping[str, nw.Expr], aggregates: Mapping[str, nw.Expr], limit: int | None = None
    ) -> pl.DataFrame:
        """One row for each combination of keys that occurs, in the keys' order. With `limit`, any that many.

        Each aggregate must be one plain reduction of a column, such as `nw.col("x").sum()`: add it by `with_columns`.
        """
        groups = self.frame.with_columns(**keys).group_by(*keys).agg(**aggregates)
        return self.engine.collect(groups if limit is None else groups.head(limit)).sort(list(keys), nulls_last=True)

    def repeats(self, columns: Iterable[str]) -> Repeats:
        """How many rows share their values in these columns with another row."""
        table, keys = self.keyed(columns)
        return table.engine.repeats(table.frame, keys)

    def histogram(self, bins: Mapping[str, Bins | Levels]) -> dict[str, NDArray[np.int64]]:
        """Each column's counts in its bins, then of other values, then of missing ones. One scan."""
        import numpy as np

        groups = self.engine.histograms(self, bins, None)
        return groups[None] if groups else {name: np.zeros(each.size, np.int64) for name, each in bins.items()}

    def histograms(
        self, bins: Mapping[str, Bins | Levels], by: nw.Expr, weight: nw.Expr | None = None
    ) -> dict[Any, dict[str, NDArray[Any]]]:
        """A histogram for each value of `by` that occurs, null included, in no particular order. One scan.

        With `weight`, a histogram has two rows: the sums of the weights, and the sums of their squares.
        """
        return self.engine.histograms(self, bins, by, weight)

    def frequent(self, columns: Iterable[str], most: int) -> dict[str, dict[Any, int]]:
        """Each column's commonest values with their counts: at most `most`, commonest first, ties by value."""
        return self.engine.frequent(self, list(columns), most)

    def rows(self, columns: Iterable[str]) -> pl.DataFrame:
        """Read these columns into memory, under the names that were asked for."""
        return self.engine.collect(self.frame.select(self.column(name) for name in dict.fromkeys(columns)))

    def read(self, name: str, how: Callable[[Columns, str], nw.Expr] = Columns.column) -> pl.Series:
        """Read one column into memory, as it is or as its `numbers` or `times`."""
        if "whole" not in vars(self):
            return self.values(how(self, name))
        whole, rows = cast("tuple[Table, slice]", vars(self)["whole"])
        return whole.once((how, name), lambda: whole.read(name, how))[rows]

    def values(self, expression: nw.Expr) -> pl.Series:
        """Read its value for each row into memory."""
        return self.engine.collect(self.frame.select(expression)).to_series()

    def sample(self, columns: Iterable[str], size: int, *, stratify: str | None = None, seed: int = 0) -> Sample:
        """At most `size` rows, the same each time. `stratify` shares them evenly among that column's values."""
        return self.engine.sample(self, self.row_count, list(dict.fromkeys(columns)), size, stratify, seed)


def count_of(condition: nw.Expr) -> nw.Expr:
    """The number of rows where the condition is true. SQL engines do not sum booleans."""
    return nw.when(condition).then(condition).count()


def aggregate_together(requests: Sequence[tuple[Table, Mapping[Key, nw.Expr]]]) -> dict[Key, Any]:
    """The aggregates of several views of one table, in as few scans as their engine can make them."""
    keys: list[Key] = []
    engines: dict[bool, Engine] = {}
    queries: dict[bool, list[Frame]] = defaultdict(list)
    for table, aggregates in requests:
        if aggregates:
            named = [each.alias(f"a{index}") for index, each in enumerate(aggregates.values(), len(keys))]
            keys.extend(aggregates)
            queries[table.in_database].append(table.frame.select(named))
            so_far = engines.get(table.in_database, table.engine)
            engines[table.in_database] = so_far.shared_with(table.engine) or so_far
    totals = {name: total for where, alike in queries.items() for name, total in engines[where].totals(alike).items()}
    return {key: totals[f"a{index}"] for index, key in enumerate(keys)}
