"""One lazy frame, whatever its source and engine."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, reduce
from operator import and_
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import narwhals as nw

from mlgate.errors import CheckError, DataError
from mlgate.phrases import unknown
from mlgate.tables.values import (
    MISSING_MARKS,
    ColumnKind,
    adapt,
    as_stored,
    equivalents,
    kind_of,
    spelled_numbers,
    spelled_times,
)

if TYPE_CHECKING:
    import numpy as np
    import polars as pl
    from numpy.typing import NDArray

    from mlgate.tables.bins import Bins, Levels
    from mlgate.tables.polars_engine import PolarsEngine
    from mlgate.tables.sql.databases import Database
    from mlgate.tables.sql.engine import SqlEngine

Key = TypeVar("Key", bound=Hashable)

ROW_NUMBER = "mlgate row number"
"""A column that a table has while its rows are being picked out."""
_KEY, _ROWS = "mlgate join key", "mlgate rows"


class Sample(NamedTuple):
    rows: pl.DataFrame
    weights: NDArray[np.float64]
    """How many of the table's rows each stands for."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that have not been read yet."""

    frame: nw.LazyFrame[Any]
    source: str
    """Where the rows come from, without credentials."""
    notes: list[str] = field(default_factory=list)
    """What the reader should know about how the table was understood."""
    doubts: Mapping[str, str] = field(default_factory=dict)
    """For each column that is left as text because it reads in two ways, the sentence that says what settles it."""
    inferred: bool = False
    """The source has no column types of its own, so they were worked out from the cells."""
    padded: frozenset[str] = frozenset()
    """Columns with cells of nothing but spaces, which other readers take for text."""
    verbatim: bool = False
    """Blank text and infinity are ordinary values, as they are to Great Expectations."""
    database: Database | None = None
    """What runs the frame's queries, for as long as it is a frame of Ibis."""

    @cached_property
    def schema(self) -> nw.Schema:
        return self.frame.collect_schema()

    @cached_property
    def row_count(self) -> int:
        try:
            return int(aggregate_together([(self, {_ROWS: nw.len()})])[_ROWS])
        except CheckError as error:
            raise DataError(f"The rows of {self.source} cannot be counted. {error}") from None

    @cached_property
    def as_verbatim(self) -> Table:
        return replace(self, verbatim=True)

    @property
    def in_database(self) -> bool:
        return self.frame.implementation is nw.Implementation.IBIS

    @property
    def engine(self) -> PolarsEngine | SqlEngine:
        """All that Narwhals cannot say, or cannot say in a way that is quick everywhere."""
        if self.database and self.in_database:
            from mlgate.tables.sql.engine import SqlEngine

            return SqlEngine(self, self.database)
        from mlgate.tables.polars_engine import PolarsEngine

        return PolarsEngine(self)

    def local(self, columns: Iterable[str] | None = None) -> Table:
        """These columns, in a fixed order of rows. From a database they are fetched, and wait on disk if need be."""
        return self.engine.local(list(self.schema if columns is None else dict.fromkeys(map(self.require, columns))))

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column. Case and padding may differ, if only one column fits."""
        if name in self.schema:
            return name
        fits = [column for column in self.schema if column.strip().casefold() == name.strip().casefold()]
        if len(fits) != 1:
            return None
        self.note(f"The column {fits[0]!r} is read as {name!r}.")
        return fits[0]

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise CheckError(unknown("column", name, self.schema))
        return found

    def dtype(self, name: str) -> nw.dtypes.DType:
        return self.schema[self.require(name)]

    def kind(self, name: str) -> ColumnKind:
        return kind_of(self.dtype(name))

    def column(self, name: str) -> nw.Expr:
        """The column's values, with every spelling of "missing" as null."""
        values, dtype = nw.col(self.require(name)), self.dtype(name)
        if dtype.is_float():
            values = values.fill_nan(None)
        elif dtype.is_decimal():
            values = values.cast(nw.Float64)
        elif kind_of(dtype) == "text":
            text = values if dtype == nw.String else values.cast(nw.String)
            values = text if self.verbatim or self.inferred else nw.when(text.str.strip_chars() != "").then(text)
        return values.alias(name)

    def numbers(self, name: str) -> nw.Expr:
        """The column as floats. Times are POSIX seconds, and text that spells no number is null."""
        values, kind = self.column(name), self.kind(name)
        if kind == "text":
            self.refuse_doubt(name)
            return spelled_numbers(values).alias(name)
        if kind in ("date", "datetime"):
            zone = getattr(self.dtype(name), "time_zone", None)
            return values.cast(nw.Datetime("us", zone)).cast(nw.Int64) / 1e6
        if kind == "other":
            raise CheckError(f"{name} holds {self.dtype(name)}, not numbers.")
        return values.cast(nw.Float64)

    def is_missing(self, name: str) -> nw.Expr:
        """The same as asking whether `column` is null, without a copy of the values."""
        if self.dtype(name).is_float():
            return nw.col(self.require(name)).is_nan().fill_null(True)
        return self.column(name).is_null()

    def text(self, name: str) -> nw.Expr:
        """The column as text, in which 7, 7.0 and "7" are alike."""
        text = self.column(name).cast(nw.String)
        return text.str.replace_all(r"\.0$", "") if self.kind(name) == "float" else text

    def strays(self, name: str) -> nw.Expr:
        """For a text column that is meant to hold numbers: true for text that is no number and no mark like NA."""
        text = self.column(name)
        return nw.when(~text.str.strip_chars().is_in(MISSING_MARKS)).then(self.numbers(name).is_null())

    def times(self, name: str) -> nw.Expr:
        """The column as POSIX seconds. Text is read as ISO 8601, and a time with no zone as UTC."""
        kind = self.kind(name)
        if kind in ("date", "datetime"):
            return self.numbers(name)
        if kind != "text":
            raise CheckError(f"{name} holds {kind} values, not times.")
        self.refuse_doubt(name)
        return spelled_times(self.column(name))

    def refuse_doubt(self, name: str) -> None:
        """Call this before taking a text column for numbers or times."""
        if doubt := self.doubts.get(self.require(name)):
            raise CheckError(doubt)

    def value(self, name: str, given: Any) -> Any:
        """A policy's value as this column would hold it: `Yes` as true, "1" as 1, a date's spelling as the date."""
        adapted = adapt(given, self.dtype(name))
        if adapted is None:
            raise CheckError(f"{name} holds {self.kind(name)} values, which cannot be compared with {given!r}.")
        return adapted

    def is_in(self, name: str, given: Iterable[Any]) -> nw.Expr:
        """Whether each value is one of a policy's. Null where it is missing."""
        values, dtype = self.column(name), self.dtype(name)
        wanted = [same for value in given for same in equivalents(value, dtype)]
        if dtype.is_integer():
            values = values if dtype == nw.UInt64 else values.cast(nw.Int64)
        elif dtype == nw.Float32:
            values, wanted = values.cast(nw.Float64), [as_stored(value, dtype) for value in wanted]
        elif dtype == nw.Datetime:
            values = values.cast(nw.Datetime("us", getattr(dtype, "time_zone", None)))
        return values.is_in(wanted) if wanted else nw.when(~values.is_null()).then(False)

    def compare(self, name: str, comparison: Callable[[Any, Any], Any], bound: Any) -> nw.Expr:
        """The column against a policy's bound. Null where it is missing, or is text where a number was meant."""
        compared: nw.Expr
        if self.kind(name) == "text" and isinstance(bound, int | float):
            compared = comparison(self.numbers(name), bound)
        elif self.kind(name) == "text" and isinstance(bound, date):
            compared = comparison(self.times(name), adapt(bound, nw.Datetime("us", "UTC")).timestamp())
        elif self.dtype(name).is_float():
            compared = self.compare_floats(name, [(comparison, bound)])
        else:
            self.refuse_doubt(name)
            compared = comparison(self.column(name), nw.lit(self.value(name, bound)))
        return compared

    def compare_floats(self, name: str, bounds: Iterable[tuple[Callable[[Any, Any], Any], Any]]) -> nw.Expr:
        """Whether a float column meets all the bounds. Masking that one answer is cheaper than masking the values."""
        values, dtype = nw.col(self.require(name)), self.dtype(name)
        met = (comparison(values, as_stored(self.value(name, bound), dtype)) for comparison, bound in bounds)
        return nw.when(~values.is_nan()).then(reduce(and_, met))

    def filter(self, keep: nw.Expr) -> Table:
        return replace(self, frame=self.frame.filter(keep))

    def with_columns(self, **columns: nw.Expr) -> Table:
        table = replace(self, frame=self.frame.with_columns(**columns))
        if "row_count" in vars(self):
            vars(table)["row_count"] = self.row_count
        return table

    def join(self, other: Table, on: str, columns: Iterable[str]) -> Table:
        """These rows, with columns of the other table in place of any of the same name.

        No row is gained or lost: a key that the other table repeats gives its value, or null if its values disagree.
        """
        names = list(dict.fromkeys(columns))
        own, other = self.engine.beside(other, [on, *names])
        alike = own.dtype(on) == other.dtype(on)
        own_key, other_key = (table.column(on) if alike else table.text(on) for table in (own, other))
        least = {name: nw.col(name).min() for name in names}
        most = {f"most {name}": nw.col(name).max() for name in names}
        agreed = (nw.when(nw.col(name) == nw.col(f"most {name}")).then(nw.col(name)) for name in names)
        values = other.frame.select(other_key.alias(_KEY), *map(other.column, names))
        lookup = values.group_by(_KEY).agg(**least, **most).select(_KEY, *agreed)
        replaced = [found for name in names if (found := self.find(name))]
        keyed = own.frame.with_columns(own_key.alias(_KEY)).drop(replaced)
        return replace(own, frame=own.engine.left_join(keyed, lookup, _KEY).drop(_KEY))

    def keyed(self, columns: Iterable[str]) -> tuple[Table, list[str]]:
        """The table with copies of these columns to group by, in which missing values are alike, and their names."""
        keys = {f"mlgate key {index}": self.column(name) for index, name in enumerate(columns)}
        return self.with_columns(**keys), list(keys)

    def aggregate(self, aggregates: Mapping[Key, nw.Expr]) -> dict[Key, Any]:
        """Compute all the aggregates in one scan, which also settles `row_count`."""
        wanted: dict[Any, nw.Expr] = {**aggregates, _ROWS: nw.len()}
        totals = aggregate_together([(self, wanted)])
        vars(self)["row_count"] = int(totals.pop(_ROWS))
        return totals

    def grouped(self, keys: Mapping[str, nw.Expr], aggregates: Mapping[str, nw.Expr]) -> pl.DataFrame:
        """One row for each combination of keys that occurs, in the keys' order.

        Each aggregate must be one plain reduction of a column, such as `nw.col("x").sum()`: add it by `with_columns`.
        """
        groups = self.frame.with_columns(**keys).group_by(*keys).agg(**aggregates)
        return self.engine.collect(groups).sort(list(keys), nulls_last=True)

    def repeats(self, columns: Iterable[str]) -> tuple[int, int]:
        """How many rows share their values in these columns with another row, and how many sets they make."""
        table, keys = self.keyed(columns)
        sets = table.frame.group_by(keys).agg(size=nw.len()).filter(nw.col("size") > 1)
        counts = replace(self, frame=sets).aggregate({"rows": nw.col("size").sum(), "sets": nw.len()})
        return int(counts["rows"] or 0), int(counts["sets"])

    def level_codes(self, name: str, levels: Levels) -> dict[Any, int]:
        """The place among the levels of each value that the column could hold. Of two equal levels the first counts."""
        numbered = reversed(list(enumerate(levels.values)))
        return {same: code for code, level in numbered for same in equivalents(level, self.dtype(name))}

    def histogram(self, bins: Mapping[str, Bins | Levels]) -> dict[str, NDArray[np.int64]]:
        """Each column's counts in its bins, then of other values, then of missing ones. One scan."""
        import numpy as np

        groups = self.engine.histograms(bins, None)
        return groups[None] if groups else {name: np.zeros(each.size, np.int64) for name, each in bins.items()}

    def histograms(
        self, bins: Mapping[str, Bins | Levels], by: nw.Expr, weight: nw.Expr | None = None
    ) -> dict[Any, dict[str, NDArray[Any]]]:
        """A histogram for each value of `by` that occurs, null included, in no particular order. One scan.

        With `weight`, a histogram has two rows: the sums of the weights, and the sums of their squares.
        """
        return self.engine.histograms(bins, by, weight)

    def frequent(self, columns: Iterable[str], most: int) -> dict[str, dict[Any, int]]:
        """Each column's commonest values with their counts: at most `most`, commonest first, ties by value."""
        return self.engine.frequent(list(columns), most)

    def rows(self, columns: Iterable[str]) -> pl.DataFrame:
        """Read these columns into memory, under the names that were asked for."""
        return self.engine.collect(self.frame.select(self.column(name) for name in dict.fromkeys(columns)))

    def sample(self, columns: Iterable[str], size: int, *, stratify: str | None = None, seed: int = 0) -> Sample:
        """At most `size` rows, the same each time. `stratify` shares them evenly among that column's values."""
        return self.engine.sample(list(dict.fromkeys(columns)), size, stratify, seed)


def count_of(condition: nw.Expr) -> nw.Expr:
    """The number of rows where the condition is true. SQL engines do not sum booleans."""
    return nw.when(condition).then(condition).count()


def aggregate_together(requests: Sequence[tuple[Table, Mapping[Key, nw.Expr]]]) -> dict[Key, Any]:
    """The aggregates of several views of one table, in as few scans as their engine can make them."""
    keys: list[Key] = []
    queries: dict[bool, list[Table]] = {}
    for table, aggregates in requests:
        if aggregates:
            named = [each.alias(f"a{index}") for index, each in enumerate(aggregates.values(), len(keys))]
            queries.setdefault(table.in_database, []).append(replace(table, frame=table.frame.select(named)))
            keys.extend(aggregates)
    totals = {name: total for alike in queries.values() for name, total in alike[0].engine.totals(alike).items()}
    return {key: totals[f"a{index}"] for index, key in enumerate(keys)}


def even_shares(sizes: Sequence[int], room: int) -> list[int]:
    """How many rows of a sample go to each stratum. The smallest come first, and pass on what is left."""
    shares: list[int] = []
    for size in sizes:
        shares.append(min(size, room // (len(sizes) - len(shares))))
        room -= shares[-1]
    return shares
