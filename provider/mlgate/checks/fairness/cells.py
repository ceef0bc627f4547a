"""The one query behind `fairness`: rows reduced to sums by attribute, label and prediction."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np

from mlgate.checks.fairness.measures import Measure
from mlgate.errors import CheckError
from mlgate.identifiers import pseudonym
from mlgate.options import Value
from mlgate.phrases import listed
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.tally import Tally
from mlgate.predictions.units import UNIT, numbered
from mlgate.stats.groups import InTime, Sums, block_sums
from mlgate.stats.rows import Array, class_name
from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

MAX_GROUPS = 500
"""Each group is a finding, and nobody reads more."""
MAX_UNBANDED = 20
"""A numeric attribute with more values than this is compared in bands."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """One way to divide the cells into groups."""

    names: list[str]
    of_cell: Array


class Cells:
    """The rows that have what the measure reads, tallied by attributes, label, prediction, unit and block of time."""

    def __init__(
        self,
        rows: Predictions,
        by: Sequence[str],
        bands: Mapping[str, Sequence[float]],
        measure: Measure,
        *,
        scored: bool,
    ) -> None:
        roles, table = rows.roles, rows.table
        target, output = rows.target if measure.needs_labels else None, roles.score if scored else roles.prediction
        decided = [name for name in (target, roles.prediction) if name]
        keys = {f"mlgate by {name}": _attribute(table, name, bands.get(name)) for name in by}
        keys |= {name: table.column(name) for name in decided if rows.task.has_classes}
        totals = {}
        if measure.value:
            value = measure.value(table.numbers(output), target and table.numbers(target))
            weight = rows.units.weight / rows.units.count
            totals = {"total": value, "products": value * weight, "total squares": value * value * weight}
        self.tally = Tally.of(rows.having({*decided, output}), keys, totals, by_unit=True, by_block=True)
        self._cells, self._table, self._bands = self.tally.counted, table, bands
        if self._cells.is_empty():
            raise CheckError("There are no rows to compare groups on.")
        for name in by:
            if name not in bands:
                refuse_unbanded(name, self._cells[f"mlgate by {name}"])

    @property
    def labels(self) -> Array:
        return self.tally.entries.labels

    @cached_property
    def predictions(self) -> Array:
        return self.tally.entries.values(self.tally.source.roles.prediction)

    @cached_property
    def _units(self) -> Array:
        """From 1, and 0 for a cell whose rows are each on their own."""
        if UNIT not in self._cells.columns:
            return np.zeros(len(self._cells), np.int64)
        return numbered(self._cells[UNIT])

    def grouping(self, attributes: Sequence[str]) -> Grouping:
        """The groups that occur. Rows with no value form one of their own."""
        keys = self._cells.select(f"mlgate by {name}" for name in attributes)
        groups = keys.unique().sort(keys.columns, nulls_last=True)
        if len(groups) > MAX_GROUPS:
            remedy = "Set `intersections: false`" if len(attributes) > 1 else "Use a coarser attribute"
            raise CheckError(
                f"There are {len(groups):,} groups by {listed(attributes)}, over the limit of {MAX_GROUPS}. {remedy}."
            )
        names = [" & ".join(map(self._name, attributes, values)) for values in groups.iter_rows()]
        joined = keys.join(groups.with_row_index(), keys.columns, nulls_equal=True, maintain_order="left")
        # Two pseudonyms can be alike, and then name one group.
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        return Grouping(list(places), np.array([places[name] for name in names], np.intp)[joined["index"].to_numpy()])

    def group_of(self, values: Mapping[str, Value]) -> str:
        """The name of the group that a row with these values would be in."""
        names = []
        for attribute, given in values.items():
            if edges := self._bands.get(attribute):
                names.append(self._name(attribute, bisect_right(edges, float(self._table.value(attribute, given)))))
            else:
                names.append(self._name(attribute, self._table.value(attribute, given)))
        return " & ".join(names)

    def _name(self, attribute: str, value: object) -> str:
        if value is None:
            return f"{attribute}=(missing)"
        if edges := self._bands.get(attribute):
            return _band_names(attribute, edges)[int(str(value))]
        value = pseudonym(value)
        return f"{attribute}={value if isinstance(value, str) else class_name(value)}"

    def sums(self, grouping: Grouping, among: Array, hits: Array | None) -> dict[str, Sums]:
        """Each group's sums over some cells: of whether they are `hits`, or else of the value."""
        tally, size = self.tally, len(grouping.names)
        rows, weight, squares = tally["rows"], tally["weight"], tally["squares"]
        if hits is None:
            totals = [tally["total"], squares, tally["products"], tally["total squares"]]
        else:
            totals = [weight * hits, squares, squares * hits, squares * hits]

        def summed(places: Array, terms: Iterable[Array], least: int = 0) -> Array:
            return np.array([np.bincount(places, term, least) for term in terms])

        alone, shared = among & (self._units == 0), among & (self._units > 0)
        units, unit = np.unique(self._units[shared] * size + grouping.of_cell[shared], return_inverse=True)
        count, mass, total = summed(unit, (term[shared] for term in (rows, weight, totals[0])))
        by_group = summed(grouping.of_cell[alone], (term[alone] for term in (rows, rows, weight, *totals)), size) + (
            summed(units % size, [count, np.ones(len(units)), mass, total, mass**2, mass * total, total**2], size)
        )
        return {name: Sums(*sums) for name, sums in zip(grouping.names, by_group.T.astype(float).tolist(), strict=True)}

    def in_time(self, grouping: Grouping, among: Array, hits: Array | None) -> dict[str, InTime]:
        """The same over blocks of time. Empty if the rows have none."""
        tally, blocks = self.tally, self.tally.source.units.blocks
        if tally.blocks is None or blocks is None:
            return {}
        shape = len(grouping.names), int(tally.blocks.max()) + 1
        places = grouping.of_cell * shape[1] + tally.blocks
        terms = tally["weight"], tally["total"] if hits is None else tally["weight"] * hits
        weights, totals = (np.bincount(places, each * among, shape[0] * shape[1]).reshape(shape) for each in terms)
        by_group = zip(grouping.names, block_sums(weights, totals), strict=True)
        return {name: (sums, blocks.name) for name, sums in by_group}


def needs_bands(values: pl.Series) -> bool:
    return values.dtype.is_numeric() and values.n_unique() > MAX_UNBANDED


def refuse_unbanded(name: str, values: pl.Series) -> None:
    if needs_bands(values):
        raise CheckError(f"{name} has too many values to compare; cut it with `bands: {{{name}: [...]}}`.")


def _attribute(table: Table, name: str, edges: Sequence[float] | None) -> nw.Expr:
    if not edges:
        return table.column(name)
    first, *others = ((table.numbers(name) >= edge).cast(nw.Int32) for edge in edges)
    return sum(others, first)


def _band_names(attribute: str, edges: Sequence[float]) -> list[str]:
    spelled = [class_name(edge) for edge in edges]
    between = [f"{attribute}>={low} & {attribute}<{high}" for low, high in pairwise(spelled)]
    return [f"{attribute}<{spelled[0]}", *between, f"{attribute}>={spelled[-1]}"]
