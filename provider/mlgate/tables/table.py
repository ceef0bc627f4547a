"""One lazy frame, whatever its source and engine."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import narwhals as nw

from mlgate.errors import CheckError
from mlgate.phrases import unknown

if TYPE_CHECKING:
    import polars as pl

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Table:
    """Rows that have not been read yet."""

    frame: nw.LazyFrame[Any]
    source: str
    """Where the rows come from, without credentials."""
    notes: list[str] = field(default_factory=list)
    """What the reader should know about how the table was understood."""

    @cached_property
    def schema(self) -> nw.Schema:
        return self.frame.collect_schema()

    def find(self, name: str) -> str | None:
        """The table's own spelling of a column. Case and padding may differ, if only one column fits."""
        if name in self.schema:
            return name
        fits = [column for column in self.schema if column.strip().casefold() == name.strip().casefold()]
        if len(fits) != 1:
            return None
        if (note := f"The column {fits[0]!r} is read as {name!r}.") not in self.notes:
            self.notes.append(note)
        return fits[0]

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise CheckError(unknown("column", name, self.schema))
        return found

    def dtype(self, name: str) -> nw.dtypes.DType:
        return self.schema[self.require(name)]

    def column(self, name: str) -> nw.Expr:
        """The column's values, with every spelling of "missing" as null."""
        values, dtype = nw.col(self.require(name)), self.dtype(name)
        if dtype.is_float():
            values = values.fill_nan(None)
        elif dtype in (nw.String, nw.Categorical, nw.Enum):
            text = values.cast(nw.String)
            values = nw.when(text.str.strip_chars() != "").then(text)
        return values.alias(name)

    def filter(self, keep: nw.Expr) -> Table:
        return replace(self, frame=self.frame.filter(keep))

    def aggregate(self, aggregates: Mapping[Key, nw.Expr]) -> dict[Key, Any]:
        """Compute all the aggregates in one scan."""
        named = [aggregate.alias(f"a{index}") for index, aggregate in enumerate(aggregates.values())]
        return dict(zip(aggregates, self.frame.select(named).collect().row(0), strict=True))

    def rows(self, columns: Iterable[str]) -> pl.DataFrame:
        """Read these columns into memory, under the names that were asked for."""
        return self.frame.select(self.column(name) for name in dict.fromkeys(columns)).collect().to_polars()
