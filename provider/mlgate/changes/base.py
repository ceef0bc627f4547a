"""What every change has. A user's own change subclasses one of these, and a policy names it by import path."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import Field

from mlgate.options import Options

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


class Change(Options):
    """A way to alter rows, so that a check can see what the model makes of it."""

    kind: str = ""

    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]:
        """The columns that it alters."""

    @abstractmethod
    def apply(self, rows: pl.DataFrame, population: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        """The same rows in the same order, altered. `population` is all the test data, which shows what is real."""

    @classmethod
    def policy_name(cls) -> str:
        """What a policy writes after `kind:`."""
        if cls.__module__.startswith("mlgate.changes."):
            return str(cls.model_fields["kind"].default)
        return f"{cls.__module__}.{cls.__qualname__}"

    def __str__(self) -> str:
        return f"{self.kind or type(self).__name__} in {', '.join(self.columns)}"


class ColumnChange(Change):
    """A change to one column."""

    column: str = Field(description="The column to alter.")

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,)

    def apply(self, rows: pl.DataFrame, population: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        import polars as pl

        return rows.with_columns(pl.Series(self.column, self.alter(rows[self.column], population[self.column], rng)))

    @abstractmethod
    def alter(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        """The new value of each row."""
