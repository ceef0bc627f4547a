"""How the features of the reference move together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np
from pydantic import BaseModel, ConfigDict

from mlgate.identifiers import pseudonym
from mlgate.predictions.units import refuse_broken_weights
from mlgate.profiles.columns.binning import Binning
from mlgate.profiles.columns.seasons import Period, periods
from mlgate.roles import Roles
from mlgate.stats.correlation import Pairs, correlate, variance_between
from mlgate.stats.shift import Floats
from mlgate.tables.holding import as_table
from mlgate.tables.threads import small_matrices

if TYPE_CHECKING:
    import polars as pl

    from mlgate.tables.table import Table

MAX_COLUMNS = 40
"""The pairs grow with the square, and each takes a part of the false alarms."""
MAX_ROWS = 10_000
"""They settle a correlation to about 0.01, far finer than any that is worth an alert."""
_MAX_PERIODS = 60
"""Enough to measure how far a correlation strays, with some hundreds of rows in each."""
_PERIOD, _WEIGHT = "mlgate period", "mlgate weight"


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
        return self.column if self.level is None else f"{self.column}={pseudonym(self.level)}"


class PeriodVariance(BaseModel):
    """The variance of each correlation from one period of the reference to the next."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    cycle_days: float | None
    variance: tuple[float, ...]


class Correlations(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    terms: tuple[Term, ...]
    figures: tuple[tuple[float | None, ...], ...]
    """The fields of `Pairs`."""
    wanderings: tuple[PeriodVariance, ...] = ()

    @classmethod
    def of(cls, sample: Table, binnings: Sequence[Binning], roles: Roles) -> Correlations | None:
        """Among the first of these features that have values to correlate. None if there are not two."""
        terms = [
            Term(column=each.column, level=each.levels[0] if each.levels else None)
            for each in binnings
            if each.aspect == "value" and (each.levels or each.points)
        ][:MAX_COLUMNS]
        if len(terms) < 2:
            return None
        read = [*(term.column for term in terms), *filter(None, [roles.weight])]
        whole = pairs_in(as_table(sample.sample(read, MAX_ROWS).rows, sample), terms, roles.weight)
        figures = np.array(whole).round(4)
        wanderings = (
            _period_variance(sample, terms, roles.weight, whole, each) for each in periods(sample, roles.time)
        )
        return cls(
            terms=terms,
            figures=np.where(np.isnan(figures), np.array(None), figures).tolist(),
            wanderings=[each for each in wanderings if each],
        )

    @property
    def pairs(self) -> Pairs:
        return Pairs(*np.array(self.figures, dtype=float))

    def usual_variance(self, days: float) -> Floats:
        """Between windows of this length."""
        showing = [each.variance for each in self.wanderings if days < 2 * (each.cycle_days or np.inf)]
        variance: Floats = np.max([(0.0,) * len(self.figures[0]), *showing], axis=0)
        return variance


def pairs_in(table: Table, terms: Sequence[Term], weight: str | None) -> Pairs:
    """From a bounded sample of the table."""
    refuse_broken_weights(table, weight)
    named = _named(table, terms, weight)
    return _pairs(table.with_columns(**named).sample(named, MAX_ROWS).rows)


def _period_variance(
    sample: Table, terms: Sequence[Term], weight: str | None, whole: Pairs, period: Period
) -> PeriodVariance | None:
    named = _named(sample, terms, weight) | {_PERIOD: period.key}
    chosen = period.keys[:: 1 + len(period.keys) // _MAX_PERIODS]
    rows = sample.filter(period.key.is_in(chosen)).with_columns(**named).sample(named, 2 * MAX_ROWS).rows
    variance = variance_between(whole, [_pairs(part) for part in rows.partition_by(_PERIOD, include_key=False)])
    return PeriodVariance(cycle_days=period.cycle_days, variance=variance.round(5)) if variance.any() else None


def _named(table: Table, terms: Sequence[Term], weight: str | None) -> dict[str, nw.Expr]:
    named = {f"mlgate term {index}": term.values(table).cast(nw.Float64) for index, term in enumerate(terms)}
    return named | {_WEIGHT: table.numbers(weight)} if weight else named


def _pairs(rows: pl.DataFrame) -> Pairs:
    weights = rows[_WEIGHT].to_numpy() if _WEIGHT in rows.columns else np.ones(len(rows))
    with small_matrices():
        return correlate(rows.drop(_WEIGHT, strict=False).to_numpy(), weights)
