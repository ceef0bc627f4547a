"""How much each row counts, and which rows make up one unit."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from mlgate.errors import CheckError
from mlgate.phrases import counted
from mlgate.predictions.blocks import Blocks, find_blocks
from mlgate.roles import Roles
from mlgate.stats.rows import Truth
from mlgate.tables.keys import key_of
from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

UNIT, BLOCK = "mlgate unit", "mlgate block"
COUNT = "mlgate count"
"""A table with this column holds counts: each entry stands for so many alike rows, and its weight is their total."""


def read_numbers(table: Table, name: str) -> NDArray[Any]:
    """The column as floats, with NaN for missing."""
    return table.read(name, Table.numbers).to_numpy()


def has_sound_weight(table: Table, weight: str) -> nw.Expr:
    values = table.numbers(weight)
    return ((values >= 0) & (values < math.inf)).fill_null(False)


def refuse_broken_weights(table: Table, weight: str | None) -> None:
    if weight and (broken := table.filter(~has_sound_weight(table, weight)).row_count):
        raise CheckError(f"The weight, {weight}, is missing or negative in {counted(broken, 'row')}.")


def numbered(keys: pl.Series) -> NDArray[np.intp]:
    """Each key as a small whole number, and 0 for none."""
    distinct = keys.drop_nulls().unique().sort()
    return keys.replace_strict(distinct, np.arange(1, len(distinct) + 1), default=0).to_numpy().astype(np.intp)


@dataclass(frozen=True, eq=False)
class Units:
    """The one place that decides which of a table's rows err together, and so count as one in an interval."""

    table: Table
    roles: Roles

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The policy's `cluster`, a ranking's query, or else an `id` that repeats. A row with no id is on its own."""
        if self._named:
            return (self._named,)
        ids = tuple(filter(None, map(self.table.find, self.roles.ids)))
        is_whole = ids and len(ids) == len(self.roles.ids) and not self.roles.group
        return ids if is_whole and self.table.as_verbatim.repeats(ids).shared else ()

    @property
    def key(self) -> nw.Expr | None:
        """Alike for the rows of one unit."""
        return key_of(self.table, self.columns) if self.columns else None

    @property
    def _named(self) -> str | None:
        return self.roles.cluster or (self.roles.group if self.roles.task == "ranking" else None)

    @cached_property
    def groups(self) -> NDArray[np.intp] | None:
        """Each row's series or query, as a small whole number."""
        if (name := self.roles.group) is None:
            return None
        keys = self.table.read(name)
        if missing := keys.null_count():
            raise CheckError(f"The group, {name}, is missing in {counted(missing, 'row')}.")
        return numbered(keys)

    @property
    def time(self) -> str | None:
        """The policy's `time`, if the table has it."""
        return self.table.find(self.roles.time) if self.roles.time else None

    @cached_property
    def blocks(self) -> Blocks | None:
        """They cut across clusters, and an interval allows for both."""
        return find_blocks(self.table, self.time) if self.time else None

    @cached_property
    def size(self) -> float:
        """How many rows are in the average row's unit."""
        if not all(map(self.table.find, self.columns)) or (key := self.key) is None:
            return 1.0
        keys = self.table.frame.select(key=key).drop_nulls()
        sizes = replace(self.table, frame=keys.group_by("key").agg(rows=nw.len()))
        rows = nw.col("rows").cast(nw.Float64)
        return 1 + float(sizes.aggregate({0: (rows * (rows - 1)).sum()})[0] or 0) / max(self.table.row_count, 1)

    @property
    def weight(self) -> nw.Expr:
        return self.table.numbers(self.roles.weight) if self.roles.weight else nw.lit(1.0)

    @property
    def count(self) -> nw.Expr:
        return nw.col(COUNT) if COUNT in self.table.schema else nw.lit(1)

    def marked(self) -> Table:
        """The table with each row's unit as UNIT. An id that occurs once is left blank, so that such rows add up."""
        table, unit = self.table.with_columns(**{UNIT: key_of(self.table, self.columns)}), nw.col(UNIT)
        if self._named:
            return table
        return table.with_columns(**{UNIT: nw.when(unit.count().over(UNIT) > 1).then(unit)})

    @cached_property
    def weights(self) -> NDArray[Any] | None:
        refuse_broken_weights(self.table, self.roles.weight)
        return None if self.roles.weight is None else read_numbers(self.table, self.roles.weight)

    @cached_property
    def clusters(self) -> NDArray[np.intp] | None:
        """Each row's unit, as a small whole number. None if no two rows share one."""
        if (key := self.key) is None:
            return None
        if self.columns == (self.roles.group,):
            return self.groups
        keys = self.table.engine.collect(self.table.frame.select(key=key)).to_series()
        self.refuse_missing_clusters(keys.null_count())
        if keys.drop_nulls().n_unique() == keys.count():
            return None
        units = numbered(keys)
        return np.where(units == 0, units.max() + keys.is_null().cum_sum().to_numpy(), units)

    @cached_property
    def _block_of_row(self) -> NDArray[np.intp] | None:
        if self.blocks is None:
            return None
        return numbered(self.table.values(self.blocks.key)) if self.blocks.of_rows is None else self.blocks.of_rows

    def grouped(self, truth: Truth, positions: NDArray[Any] | None = None) -> Truth:
        """The truth about these rows, or about those at `positions`, with the clusters and blocks that they are in."""
        counts = read_numbers(self.table, COUNT) if COUNT in self.table.schema else None
        clusters, blocks, counts, groups = (
            each if each is None or positions is None else each[positions]
            for each in (self.clusters, self._block_of_row, counts, self.groups)
        )
        truth = replace(truth, groups=groups, counts=truth.counts if counts is None else counts)
        names = " and ".join(self.columns) or truth.cluster_name, self.blocks.name if self.blocks else truth.block_name
        return replace(truth, clusters=clusters, blocks=blocks, cluster_name=names[0], block_name=names[1])

    def refuse_missing_clusters(self, rows: int) -> None:
        """Taking such rows as independent would narrow the intervals that `cluster` is there to widen."""
        if rows and self.roles.cluster:
            raise CheckError(f"The cluster, {self.roles.cluster}, is missing in {counted(rows, 'row')}.")
