"""Changes that put another value in a cell, whatever the column's type."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from mlgate.changes.base import ColumnChange
from mlgate.errors import CheckError
from mlgate.options import Several, Share, Value, mistake
from mlgate.tables.series import holds_text, is_present

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


def as_cells(given: Iterable[Value], column: pl.Series) -> pl.Series:
    """A policy's values in the column's own type."""
    import polars as pl

    def cell(value: Value) -> pl.Series:
        typed = pl.Series([value])
        loses_fraction = column.dtype.is_integer() and isinstance(value, float) and value % 1
        with suppress(pl.exceptions.PolarsError):
            if column.dtype.is_temporal() and isinstance(value, str):
                typed = typed.str.to_datetime()
            elif holds_text(column):
                typed = typed.cast(pl.String)
            if not loses_fraction:
                return typed.cast(column.dtype)
        raise CheckError(f"{column.name} is of type {column.dtype.base_type()}, which cannot hold {value!r}.")

    return pl.concat(cell(value) for value in given)


class Set(ColumnChange):
    """Give every row the same value."""

    kind: Literal["set"] = "set"
    value: Value = Field(description="The value, which must suit the column's type.")

    def alter(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        return as_cells([self.value], values).new_from_index(0, len(values))

    def __str__(self) -> str:
        return f"set {self.column} to {self.value}"


class Swap(ColumnChange):
    """Give each row another of the column's real values, each as likely as the next. Missing values stay missing."""

    kind: Literal["swap"] = "swap"
    values: Several[Value] | None = Field(None, description="Swap among these only, and leave other rows as they are.")
    to: dict[Value, Value] | None = Field(None, min_length=1, description="What each value becomes: {Mr: Ms, Ms: Mr}.")

    @model_validator(mode="after")
    def _refuse_both(self) -> Self:
        if self.values and self.to:
            raise mistake("A swap takes `values` or `to`, not both.", at="to")
        return self

    def alter(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        import polars as pl

        if self.to:
            return values.replace(as_cells(self.to, values), self._real(self.to.values(), population))
        levels = self._real(self.values, population) if self.values else population.filter(is_present(population))
        levels = levels.unique().sort()
        if len(levels) < 2:
            return values
        places = values.replace_strict(levels, range(len(levels)), default=None, return_dtype=pl.Int64)
        others = (places + pl.Series(rng.integers(1, len(levels), len(values)))) % len(levels)
        return levels.gather(others).fill_null(values)

    def _real(self, given: Iterable[Value], population: pl.Series) -> pl.Series:
        cells = as_cells(given, population)
        if absent := cells.filter(~cells.is_in(population.implode())).to_list():
            raise CheckError(f"No row has {absent[0]!r} in {self.column}, and a swap gives only real values.")
        return cells

    def __str__(self) -> str:
        return f"swap {self.column}"


class Shuffle(ColumnChange):
    """Deal the column's values out again at random, which cuts their tie to the rest of the row."""

    kind: Literal["shuffle"] = "shuffle"

    def alter(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        return values.gather(rng.permutation(len(values)))

    def __str__(self) -> str:
        return f"shuffle {self.column}"


class Blank(ColumnChange):
    """Make values missing."""

    kind: Literal["blank"] = "blank"
    share: Share = Field(1.0, description="The share of rows to blank out.")

    def alter(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        import polars as pl

        return values.zip_with(pl.Series(rng.random(len(values)) >= self.share), values.clear(len(values)))

    def __str__(self) -> str:
        return f"blank {self.column}"
