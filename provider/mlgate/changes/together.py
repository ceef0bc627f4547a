"""Several changes as one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from mlgate.changes.base import Change
from mlgate.changes.catalogue import AnyChange
from mlgate.options import Several

if TYPE_CHECKING:
    import numpy as np
    import polars as pl


class Together(Change):
    """Make several changes to the same rows, in order, such as sex with title."""

    kind: Literal["together"] = "together"
    changes: Several[AnyChange] = Field(description="The changes to make.")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(column for change in self.changes for column in change.columns))

    def apply(self, rows: pl.DataFrame, population: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
        for change in self.changes:
            rows = change.apply(rows, population, rng)
        return rows

    def __str__(self) -> str:
        return " & ".join(map(str, self.changes))
