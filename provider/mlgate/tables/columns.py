"""A table's columns as expressions that mean the same on every engine. Nothing here reads a row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, reduce
from operator import and_
from typing import TYPE_CHECKING, Any

import narwhals as nw

from mlgate.errors import CheckError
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
    from mlgate.tables.bins import Levels


@dataclass(frozen=True, eq=False)
class Columns:
    """Finds a column by name, and says what its missing values, its numbers and a policy's values are."""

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

    @cached_property
    def schema(self) -> nw.Schema:
        return self.frame.collect_schema()

    @property
    def in_database(self) -> bool:
        return self.frame.implementation is nw.Implementation.IBIS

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
            # Polars would copy long text to strip it, and a database is slow to match a pattern.
            is_filled = text.str.strip_chars() != "" if self.in_database else text.str.contains(r"\S")
            values = text if self.verbatim or self.inferred else nw.when(is_filled).then(text)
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

    def count(self, name: str) -> nw.Expr:
        """How many values are not missing."""
        if self.dtype(name).is_float() and not self.in_database:
            return (~nw.col(self.require(name)).is_nan()).sum()
        return self.column(name).count()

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
            raise CheckError(f"{name} holds {kind} values, not times.{self.hint_on_dates(name)}")
        self.refuse_doubt(name)
        return spelled_times(nw.col(self.require(name)).cast(nw.String), in_database=self.in_database)

    def hint_on_dates(self, name: str) -> str:
        """A sentence to add where a file has numbers in a column that was taken for dates."""
        if not self.inferred or self.kind(name) not in ("int", "float"):
            return ""
        return (
            f" If the numbers are a spreadsheet's days, set `read: {{serial_dates: [{name}]}}`;"
            ' if they are like 20240131, `date_format: "%Y%m%d"`.'
        )

    def refuse_doubt(self, name: str) -> None:
        """Call this before taking a text column for numbers or times."""
        if doubt := self.doubts.get(self.require(name)):
            raise CheckError(doubt)

    def value(self, name: str, given: Any) -> Any:
        """A policy's value as this column would hold it: `Yes` as true, "1" as 1, a date's spelling as the date."""
        adapted = adapt(given, self.dtype(name))
        if adapted is None:
            hint = self.hint_on_dates(name) if adapt(given, nw.Date()) else ""
            raise CheckError(f"{name} holds {self.kind(name)} values, which cannot be compared with '{given}'.{hint}")
        return adapted

    def is_in(self, name: str, given: Iterable[Any]) -> nw.Expr:
        """Whether each value is one of a policy's. Null where it is missing."""
        values, dtype = self.column(name), self.dtype(name)
        wanted = [same for alike in self.matching(name, given) for same in alike]
        if dtype.is_integer():
            values = values if dtype == nw.UInt64 else values.cast(nw.Int64)
        elif dtype == nw.Float32:
            values, wanted = values.cast(nw.Float64), [as_stored(value, dtype) for value in wanted]
        elif dtype == nw.Datetime:
            values = values.cast(nw.Datetime("us", getattr(dtype, "time_zone", None)))
        return values.is_in(wanted) if wanted else nw.when(~values.is_null()).then(False)

    def bound(self, name: str, given: Any) -> Any:
        """Text is compared as numbers or times if the bound spells one, or else "soon" would follow "2024-01-31"."""
        if self.kind(name) != "text" or self.verbatim or not isinstance(given, str):
            return given
        spelled = (adapt(given, dtype) for dtype in (nw.Float64(), nw.Date()))
        return next((each for each in spelled if each is not None), given)

    def compare(self, name: str, comparison: Callable[[Any, Any], Any], bound: Any) -> nw.Expr:
        """The column against a policy's bound. Null where it is missing, or is text where a number was meant."""
        compared: nw.Expr
        bound = self.bound(name, bound)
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

    def level_codes(self, name: str, levels: Levels) -> dict[Any, int]:
        """The place among the levels of each value that the column could hold. Of two equal levels the first counts."""
        numbered = reversed(list(enumerate(self.matching(name, levels.values))))
        return {same: code for code, alike in numbered for same in alike}

    def matching(self, name: str, given: Iterable[Any]) -> list[list[Any]]:
        """For each of a policy's or a profile's values, all that the column could hold which it stands for."""
        return [equivalents(value, self.dtype(name)) for value in given]
