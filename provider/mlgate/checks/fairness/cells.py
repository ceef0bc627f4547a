"""The one query behind `fairness`: rows reduced to sums by attribute, label and prediction."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np

from mlgate.errors import CheckError
from mlgate.identifiers import pseudonym
from mlgate.options import Value
from mlgate.phrases import counted, listed
from mlgate.stats.groups import Sums
from mlgate.stats.rows import Array, class_name
from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

MAX_GROUPS = 500
"""Each group is a finding, and nobody reads more."""
MAX_UNBANDED = 20
"""A numeric attribute with more values than this is compared in bands."""


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """Rows, and what a model made of them. Classes are indexes into `classes`, which is empty for regression."""

    table: Table
    classes: tuple[str, ...]
    predicted: nw.Expr
    label: nw.Expr | None = None
    score: nw.Expr | None = None
    weight: nw.Expr | None = None
    cluster: nw.Expr | None = None


@dataclass(frozen=True, eq=False)
class Grouping:
    """One way to divide the cells into groups."""

    names: list[str]
    of_cell: Array


class Cells:
    """For each combination of attributes, label, prediction and cluster: its rows, and sums of weight and `value`."""

    def __init__(
        self, decisions: Decisions, by: Sequence[str], bands: Mapping[str, Sequence[float]], value: nw.Expr | None
    ) -> None:
        table = decisions.table
        keys = {f"mlgate by {name}": _attribute(table, name, bands.get(name)) for name in by}
        roles = {"cluster": decisions.cluster}
        if decisions.classes:
            roles |= {"label": decisions.label, "predicted": decisions.predicted}
        keys |= {f"mlgate {role}": key for role, key in roles.items() if key is not None}

        weight = nw.lit(1.0) if decisions.weight is None else decisions.weight
        terms = {"weight": weight, "weight_squares": weight * weight}
        if value is not None:
            total = weight * value
            terms |= {"total": total, "products": total * weight, "total_squares": total * total}
        terms = {f"mlgate {name}": term for name, term in terms.items()}
        sums = {"mlgate rows": nw.len()} | {name: nw.col(name).sum() for name in terms}

        cells = table.with_columns(**terms).filter(nw.col("mlgate weight") > 0).grouped(keys, sums)
        # Engines add in whatever order their threads finish, which moves the last digits from run to run.
        self._cells = cells.with_columns(cells[name].round_sig_figs(10) for name in terms)
        self._table, self._bands = table, bands
        if self._cells.is_empty():
            raise CheckError("There are no rows to compare groups on.")
        if decisions.cluster is not None and (lone := int(self["rows"] @ cells["mlgate cluster"].is_null().to_numpy())):
            raise CheckError(f"The cluster is missing in {counted(lone, 'row')}.")
        for name in by:
            if name not in bands and needs_bands(self._cells[f"mlgate by {name}"]):
                raise CheckError(f"{name} has too many values to compare; cut it with `bands: {{{name}: [...]}}`.")
        for role in ("label", "predicted"):
            if len(decisions.classes) == 2 and roles.get(role) is not None and self[role].max() > 1:
                raise CheckError(f"Some rows have a {role} value that is not {listed(decisions.classes, joiner='or')}.")

    def __getitem__(self, name: str) -> Array:
        return self._cells[f"mlgate {name}"].to_numpy()

    def __len__(self) -> int:
        return len(self._cells)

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
        numbered = keys.join(groups.with_row_index(), keys.columns, nulls_equal=True, maintain_order="left")
        # Two pseudonyms can be alike, and then name one group.
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        return Grouping(list(places), np.array([places[name] for name in names], np.intp)[numbered["index"].to_numpy()])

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
        weight, squares = self["weight"], self["weight_squares"]
        if hits is None:
            totals = [self["total"], squares, self["products"], self["total_squares"]]
        else:
            totals = [weight * hits, squares, squares * hits, squares * hits]
        group, terms = grouping.of_cell[among], [term[among] for term in (self["rows"], self["rows"], weight, *totals)]

        if "mlgate cluster" in self._cells.columns:
            size = len(grouping.names)
            units, unit = np.unique(_codes(self._cells["mlgate cluster"])[among] * size + group, return_inverse=True)
            rows, _, weight, total = (np.bincount(unit, term) for term in terms[:4])
            group, terms = units % size, [rows, np.ones(len(units)), weight, total, weight**2, weight * total, total**2]

        by_group = np.array([np.bincount(group, term, len(grouping.names)) for term in terms]).T
        return {name: Sums(*sums) for name, sums in zip(grouping.names, by_group.tolist(), strict=True)}


def needs_bands(values: pl.Series) -> bool:
    return values.dtype.is_numeric() and values.n_unique() > MAX_UNBANDED


def _attribute(table: Table, name: str, edges: Sequence[float] | None) -> nw.Expr:
    if not edges:
        return table.column(name)
    first, *others = ((table.numbers(name) >= edge).cast(nw.Int32) for edge in edges)
    return sum(others, first)


def _band_names(attribute: str, edges: Sequence[float]) -> list[str]:
    spelled = [class_name(edge) for edge in edges]
    between = [f"{attribute}>={low} & {attribute}<{high}" for low, high in pairwise(spelled)]
    return [f"{attribute}<{spelled[0]}", *between, f"{attribute}>={spelled[-1]}"]


def _codes(values: pl.Series) -> Array:
    return values.rank("dense").to_numpy().astype(np.int64)
