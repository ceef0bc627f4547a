"""A table's columns as expressions that mean the same on every engine. Nothing here reads a row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property, reduce
from operator import and_
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import narwhals as nw

from mlgate.column_names import quoted
from mlgate.errors import CheckError
from mlgate.identifiers import named_after
from mlgate.phrases import unknown
from mlgate.tables.durations import as_seconds, spelled_seconds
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

_HOW_TO_WRITE = {
    "duration": " Give a unit, as in 500ms, 60s, 5m, 2h or 7d.",
    "date": " Write a date as 2024-01-31.",
    "datetime": " Write a time as 2024-01-31T09:00.",
}


class Field(NamedTuple):
    path: tuple[str, ...]
    dtype: nw.dtypes.DType


def _fields_of(path: tuple[str, ...], dtype: Any) -> Iterator[Field]:
    for each in getattr(dtype, "fields", ()):
        yield Field((*path, each.name), each.dtype)
        yield from _fields_of((*path, each.name), each.dtype)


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

    @cached_property
    def fields(self) -> dict[str, Field]:
        """The fields of structs, by names such as `home.town`. A column of the very same name comes first."""
        found = (each for name, dtype in self.schema.items() for each in _fields_of((name,), dtype))
        return {name: each for each in found if (name := ".".join(each.path)) not in self.schema}

    @cached_property
    def as_verbatim(self) -> Self:
        return replace(self, verbatim=True)

    @property
    def in_database(self) -> bool:
        return self.frame.implementation is nw.Implementation.IBIS

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column. Case and padding may differ, if only one column fits."""
        if (name := quoted(name)) in self.schema or name in self.fields:
            return name
        fits = [each for each in (*self.schema, *self.fields) if each.strip().casefold() == name.strip().casefold()]
        if len(fits) != 1:
            return named_after(name, self.schema)
        self.note(f"The column {fits[0]!r} is read as {name!r}.")
        return fits[0]

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise CheckError(unknown("column", name, [*self.schema, *self.fields]))
        return found

    def dtype(self, name: str) -> nw.dtypes.DType:
        found = self.require(name)
        return self.schema[found] if found in self.schema else self.fields[found].dtype

    def kind(self, name: str) -> ColumnKind:
        return kind_of(self.dtype(name))

    def stored(self, name: str) -> nw.Expr:
        """The column or field as it is, with its NaN and its blank text."""
        found = self.require(name)
        column, *steps = [found] if found in self.schema else self.fields[found].path
        if not self.in_database and any(quoted(step) != step for step in steps):
            raise CheckError(f"Polars takes the field {found} for a pattern. Rename it, or make it a column.")
        return reduce(lambda values, step: values.struct.field(step), steps, nw.col(column))

    def column(self, name: str) -> nw.Expr:
        """The column's values, with every spelling of "missing" as null."""
        values, dtype = self.stored(name), self.dtype(name)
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
        """The column as floats. Times are POSIX seconds, durations are seconds, and text that is no number is null."""
        values, kind = self.column(name), self.kind(name)
        if kind == "text":
            self.refuse_doubt(name)
            return spelled_numbers(values).alias(name)
        if kind in ("date", "datetime"):
            zone = getattr(self.dtype(name), "time_zone", None)
            return values.cast(nw.Datetime("us", zone)).cast(nw.Int64) / 1e6
        if kind == "duration":
            # A database gives microseconds already.
            return (values if self.in_database else values.cast(nw.Duration("us"))).cast(nw.Int64) / 1e6
        if kind in ("list", "struct", "other"):
            raise self.unfit(name, "numbers")
        return values.cast(nw.Float64)

    def seconds(self, name: str) -> nw.Expr:
        """A column of durations as seconds. Text that spells none is null."""
        if self.kind(name) not in ("duration", "text"):
            raise self.unfit(name, "durations")
        return spelled_seconds(self.column(name)) if self.kind(name) == "text" else self.numbers(name)

    def item_type(self, name: str) -> nw.dtypes.DType:
        """Of a column of lists."""
        dtype: Any = self.dtype(name)
        return cast(nw.dtypes.DType, dtype.inner)

    def lists(self, name: str) -> nw.Expr:
        """A column of lists or of vectors, as lists."""
        values, item = self.stored(name), self.item_type(name)
        if self.in_database or (self.dtype(name) == nw.List and item not in (nw.Categorical, nw.Enum)):
            return values
        return values.cast(nw.List(nw.String if kind_of(item) == "text" else item))

    def lengths(self, name: str) -> nw.Expr:
        """The number of items in each list, or of characters in any other value."""
        return self.lists(name).list.len() if self.kind(name) == "list" else self.text(name).str.len_chars()

    def unfit(self, name: str, wanted: str) -> CheckError:
        """The error for a column that does not hold what a check needs."""
        inner = (each for each, field in self.fields.items() if ".".join(field.path[:-1]) == self.require(name))
        hint = f" Name one of its fields, such as {first}." if (first := next(inner, None)) else ""
        kind = self.kind(name)
        return CheckError(f"{name} holds {self.dtype(name) if kind == 'other' else kind} values, not {wanted}.{hint}")

    def is_missing(self, name: str) -> nw.Expr:
        """The same as asking whether `column` is null, without a copy of the values."""
        if self.dtype(name).is_float():
            return self.stored(name).is_nan().fill_null(True)
        return self.column(name).is_null()

    def count(self, name: str) -> nw.Expr:
        """How many values are not missing."""
        if self.dtype(name).is_float() and not self.in_database:
            return (~self.stored(name).is_nan()).sum()
        return self.column(name).count()

    def text(self, name: str) -> nw.Expr:
        """The column as text, in which 7, 7.0 and "7" are alike."""
        if self.kind(name) in ("duration", "list", "struct"):
            raise self.unfit(name, "text")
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
        return spelled_times(self.stored(name).cast(nw.String), in_database=self.in_database)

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
        if self.kind(name) in ("list", "struct"):
            raise self.unfit(name, "single ones")
        adapted = adapt(given, self.dtype(name))
        if adapted is None:
            hint = _HOW_TO_WRITE.get(self.kind(name), self.hint_on_dates(name) if adapt(given, nw.Date()) else "")
            raise CheckError(f"{name} holds {self.kind(name)} values, which cannot be compared with '{given}'.{hint}")
        return adapted

    def is_in(self, name: str, given: Iterable[Any]) -> nw.Expr:
        """Whether each value is one of a policy's. Null where it is missing."""
        values, dtype = self.column(name), self.dtype(name)
        if self.kind(name) in ("duration", "list", "struct"):
            wanted = [self.value(name, each) for each in given]
            return self.numbers(name).is_in(wanted)
        wanted = [same for alike in self.matching(name, given) for same in alike]
        if dtype.is_integer():
            values = values if dtype == nw.UInt64 else values.cast(nw.Int64)
        elif dtype == nw.Float32:
            values, wanted = values.cast(nw.Float64), [as_stored(value, dtype) for value in wanted]
        elif dtype == nw.Datetime:
            values = values.cast(nw.Datetime("us", getattr(dtype, "time_zone", None)))
        return values.is_in(wanted) if wanted else nw.when(~values.is_null()).then(False)

    def items_among(self, name: str, given: Iterable[Any]) -> nw.Expr:
        """How many of a policy's values each list holds."""
        item = self.item_type(name)
        if kind_of(item) not in ("int", "float", "text", "bool"):
            raise CheckError(f"{name} holds lists of {item}, which cannot be compared with values.")
        wanted = dict.fromkeys(same for value in given for same in equivalents(value, item))
        lists = self.lists(name)
        held = (lists.list.contains(each).fill_null(False).cast(nw.Int64) for each in wanted)
        return nw.when(~lists.is_null()).then(sum(held, nw.lit(0)))

    def bound(self, name: str, given: Any) -> Any:
        """Text is compared as numbers, times or durations if the bound spells one, or else 9s would follow 60s."""
        if self.kind(name) != "text" or self.verbatim or not isinstance(given, str):
            return given
        spelled = (adapt(given, dtype) for dtype in (nw.Float64(), nw.Date()))
        seconds = as_seconds(given)
        return next((each for each in spelled if each is not None), given if seconds is None else timedelta(0, seconds))

    def compare(self, name: str, comparison: Callable[[Any, Any], Any], bound: Any) -> nw.Expr:
        """The column against a policy's bound. Null where it is missing, or is text where a number was meant."""
        compared: nw.Expr
        bound = self.bound(name, bound)
        if self.kind(name) == "text" and isinstance(bound, int | float):
            compared = comparison(self.numbers(name), bound)
        elif self.kind(name) == "text" and isinstance(bound, date):
            compared = comparison(self.times(name), adapt(bound, nw.Datetime("us", "UTC")).timestamp())
        elif self.kind(name) == "text" and isinstance(bound, timedelta):
            compared = comparison(self.seconds(name), bound.total_seconds())
        elif self.kind(name) == "duration":
            compared = comparison(self.seconds(name), self.value(name, bound))
        elif self.dtype(name).is_float():
            compared = self.compare_floats(name, [(comparison, bound)])
        else:
            self.refuse_doubt(name)
            compared = comparison(self.column(name), nw.lit(self.value(name, bound)))
        return compared

    def compare_floats(self, name: str, bounds: Iterable[tuple[Callable[[Any, Any], Any], Any]]) -> nw.Expr:
        """Whether a float column meets all the bounds. Masking that one answer is cheaper than masking the values."""
        values, dtype = self.stored(name), self.dtype(name)
        met = (comparison(values, as_stored(self.value(name, bound), dtype)) for comparison, bound in bounds)
        return nw.when(~values.is_nan()).then(reduce(and_, met))

    def level_codes(self, name: str, levels: Levels) -> dict[Any, int]:
        """The place among the levels of each value that the column could hold. Of two equal levels the first counts."""
        numbered = reversed(list(enumerate(self.matching(name, levels.values))))
        return {same: code for code, alike in numbered for same in alike}

    def matching(self, name: str, given: Iterable[Any]) -> list[list[Any]]:
        """For each of a policy's or a profile's values, all that the column could hold which it stands for."""
        return [equivalents(value, self.dtype(name)) for value in given]
