"""How the features of the reference move together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np
from pydantic import BaseModel, ConfigDict

from mlgate.profiles.distribution import Distribution
from mlgate.stats.correlation import Pairs, correlate

if TYPE_CHECKING:
    from mlgate.tables.table import Table

MOST_COLUMNS = 40
MOST_ROWS = 10_000


class Term(BaseModel):
    """A numeric column, or whether a categorical one holds its commonest level."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    column: str
    level: bool | int | float | str | None = None

    def values(self, table: Table) -> nw.Expr:
        if table.find(self.column) is None:
            return nw.lit(None, nw.Float64)
        return table.numbers(self.column) if self.level is None else table.is_in(self.column, [self.level])

    def __str__(self) -> str:
        return self.column if self.level is None else f"{self.column}={self.level}"


class Correlations(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    terms: tuple[Term, ...]
    figures: tuple[tuple[float | None, ...], ...]
    """The fields of `Pairs`."""

    @classmethod
    def of(cls, sample: Table, distributions: Sequence[Distribution]) -> Correlations | None:
        """Among the first of these features that have values to correlate. None if there are not two."""
        binnings = [each.binning for each in distributions if each.binning.aspect == "value"]
        terms = [
            Term(column=each.column, level=each.levels[0] if each.levels else None)
            for each in binnings
            if each.levels or each.points
        ][:MOST_COLUMNS]
        if len(terms) < 2:
            return None
        figures = np.array(pairs_in(sample, terms)).round(4)
        return cls(terms=terms, figures=np.where(np.isnan(figures), np.array(None), figures).tolist())

    @property
    def pairs(self) -> Pairs:
        return Pairs(*np.array(self.figures, dtype=float))


def pairs_in(table: Table, terms: Sequence[Term]) -> Pairs:
    """From a bounded sample of the table."""
    named = {f"mlgate term {index}": term.values(table).cast(nw.Float64) for index, term in enumerate(terms)}
    rows = table.with_columns(**named).sample(named, MOST_ROWS).rows
    return correlate(np.column_stack([values.rank().to_numpy() for values in rows]))
