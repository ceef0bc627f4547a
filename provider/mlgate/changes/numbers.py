"""Changes to a column of numbers."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from mlgate.changes.base import ColumnChange
from mlgate.errors import CheckError
from mlgate.phrases import figure

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


class NumberChange(ColumnChange):
    """A change that computes a new number. Whole numbers stay whole, and missing values stay missing."""

    min: float | None = Field(None, description="A row that would fall under this is left as it is.")
    max: float | None = Field(None, description="A row that would rise over this is left as it is.")

    def alter(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        if not values.dtype.is_numeric():
            raise CheckError(f"{self.column} does not hold numbers, so `{self.kind}` cannot change it.")
        moved = self.move(values.cast(float), population, rng)
        if values.dtype.is_integer():
            moved = moved.round()
        # Clipping instead could move a row that is already past the bound in the wrong direction.
        if self.min is not None:
            moved = moved.set(moved < self.min, None)
        if self.max is not None:
            moved = moved.set(moved > self.max, None)
        return moved.cast(values.dtype, strict=False).fill_null(values)

    @abstractmethod
    def move(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        """The new numbers, as floats."""


class Add(NumberChange):
    """Add an amount."""

    kind: Literal["add"] = "add"
    amount: float = Field(description="What to add. It may be negative.")

    def move(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        if population.dtype.is_integer() and self.amount % 1:
            raise CheckError(f"{self.column} holds whole numbers, so {figure(self.amount)} cannot be added to it.")
        return values + self.amount

    def __str__(self) -> str:
        return f"add {figure(self.amount)} to {self.column}"


class Scale(NumberChange):
    """Multiply by a factor."""

    kind: Literal["scale"] = "scale"
    factor: float = Field(description="1.1 is a tenth more.")

    def move(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        return values * self.factor

    def __str__(self) -> str:
        return f"scale {self.column} by {figure(self.factor)}"


class Noise(NumberChange):
    """Add normal noise."""

    kind: Literal["noise"] = "noise"
    size: float = Field(0.1, gt=0, description="Its standard deviation, as a multiple of the column's own.")

    def move(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        import numpy as np
        import polars as pl

        numbers = population.cast(float).to_numpy()
        finite = numbers[np.isfinite(numbers)]
        spread = finite.std() if len(finite) else 0.0
        return values + pl.Series(rng.normal(0, self.size * spread, len(values)))
