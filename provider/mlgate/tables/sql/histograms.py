"""The histograms of many columns, from one GROUP BY.

Each cell becomes the number of its bin. Grouping costs far more than arithmetic, so the numbers of a few columns are
packed into one, like digits. Each row then gives one row for each pack, and the joint counts are summed back here.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import ibis.expr.operations as ops
import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlgate.tables.bins import MISSING, OTHER, Bins, Levels
from mlgate.tables.columns import Columns
from mlgate.tables.sql.dialect import BinNumber, Dialect

MAX_CELLS_IN_PACK = 2_000
"""Room for two columns of numbers. With more, the counts that come back would outweigh the saving."""


class Histograms:
    def __init__(self, table: Columns, bins: Mapping[str, Bins | Levels]) -> None:
        self.table, self.bins = table, bins
        self.places = {name: place for place, name in enumerate(bins)}
        self.packs: list[list[str]] = [[]]
        for name in bins:
            if self.packs[-1] and math.prod(self._shape([*self.packs[-1], name])) > MAX_CELLS_IN_PACK:
                self.packs.append([])
            self.packs[-1].append(name)
        self.starts = np.cumsum([0, *(math.prod(self._shape(pack)) for pack in self.packs)]).tolist()

    def query(self, dialect: Dialect, by: nw.Expr | None, weight: nw.Expr | None) -> Any:
        """For each `by` and each `cell` of each pack: the `rows`, or the sums of `weight` and of its `square`."""
        kept = {name: each for name, each in {"by": by, "weight": weight}.items() if each is not None}
        selected = dict(kept)
        for name, bins in self.bins.items():
            selected[self._alias("missing", name)] = self.table.is_missing(name)
            selected[self._alias("value", name)] = self._value(name, bins)
        rows = self.table.frame.select(**selected).to_native().op()
        cells = [self._cell(rows, pack, start) for pack, start in zip(self.packs, self.starts, strict=False)]
        stacked = dialect.stack(rows.to_expr(), list(kept), "cell", cells)
        groups = stacked.group_by(["cell"] if by is None else ["by", "cell"])
        if weight is None:
            return groups.aggregate(rows=stacked.count())
        return groups.aggregate(weight=stacked["weight"].sum(), square=(stacked["weight"] * stacked["weight"]).sum())

    def read(self, found: pl.DataFrame) -> Iterator[tuple[str, NDArray[Any]]]:
        """Each column's histogram, from the query's rows for one `by`."""
        sums = found.drop("by", "cell", strict=False).fill_null(0).to_numpy()
        cells = np.zeros((self.starts[-1], sums.shape[1]), sums.dtype)
        cells[found["cell"].to_numpy()] = sums
        for pack, flat in zip(self.packs, np.split(cells, self.starts[1:-1]), strict=True):
            joint = flat.reshape(*self._shape(pack), -1)
            for axis, name in enumerate(pack):
                own = joint.sum(tuple(other for other in range(len(pack)) if other != axis)).T
                yield name, own[0] if "rows" in found else own

    def _shape(self, pack: Sequence[str]) -> list[int]:
        return [self.bins[name].size for name in pack]

    def _alias(self, part: str, name: str) -> str:
        return f"{part}{self.places[name]}"

    def _value(self, name: str, bins: Bins | Levels) -> nw.Expr:
        """It is looked at only where it is not missing, so NaN and blank text need not be sought again."""
        if isinstance(bins, Levels):
            return self.table.as_verbatim.column(name)
        is_float = self.table.dtype(name).is_float()
        return self.table.stored(name).cast(nw.Float64) if is_float else self.table.numbers(name)

    def _cell(self, rows: Any, pack: Sequence[str], start: int) -> Any:
        cell = self._bin(rows, pack[0])
        for name in pack[1:]:
            cell = cell * self.bins[name].size + self._bin(rows, name)
        return cell + start

    def _bin(self, rows: Any, name: str) -> Any:
        bins = self.bins[name]
        is_missing, value = (ops.Field(rows, self._alias(part, name)).to_expr() for part in ("missing", "value"))
        other = bins.size + OTHER
        if isinstance(bins, Levels):
            codes = self.table.level_codes(name, bins)
            found = value.cases(*codes.items(), else_=other) if codes else other
        else:
            found = BinNumber(value.op(), tuple(map(float, bins.edges))).to_expr()
            found = value.isnull().ifelse(other, found) if self.table.kind(name) == "text" else found
        return is_missing.ifelse(bins.size + MISSING, found).cast("int32")
