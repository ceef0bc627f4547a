"""Predictions as sums over alike rows, which any engine can compute and any metric can read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import narwhals as nw

from mlgate.errors import CheckError
from mlgate.predictions.predictions import Predictions, Usable
from mlgate.predictions.units import BLOCK, COUNT, UNIT, has_sound_weight, numbered, refuse_broken_weights
from mlgate.stats.rows import Array
from mlgate.tables.holding import as_table

if TYPE_CHECKING:
    import polars as pl

_BROKEN = "mlgate broken weight"
_ROOM_FOR_BLOCKS = 5
"""Most combinations occur in few blocks, so this many times as many entries are enough."""


@dataclass(frozen=True, eq=False)
class Tally:
    """One entry for each combination of keys that occurs. Rows that weigh nothing are left out."""

    source: Predictions
    counted: pl.DataFrame
    """The keys under their own names, and the sums."""

    @classmethod
    def of(
        cls,
        rows: Predictions,
        keys: Mapping[str, nw.Expr],
        totals: Mapping[str, nw.Expr] = {},
        *,
        by_unit: bool = False,
        by_block: bool = False,
        most: int | None = None,
    ) -> Tally:
        """By one query. With `by_unit`, rows of different units are kept apart, and those on their own are not.

        With `by_block`, so are the blocks of time.
        """
        table, weight = rows.table, rows.units.weight
        if by_unit and rows.units.columns:
            table, keys = rows.units.marked(), {**keys, UNIT: nw.col(UNIT)}
        if by_block and (blocks := rows.units.blocks):
            keys, most = {**keys, BLOCK: blocks.key}, most and most * _ROOM_FOR_BLOCKS
        is_counted = nw.col("mlgate weight") > 0
        of_one = weight / rows.units.count
        terms = {"weight": weight, "squares": weight * of_one} | {name: each * weight for name, each in totals.items()}
        if name := rows.roles.weight:
            keys = {**keys, _BROKEN: ~has_sound_weight(table, name)}
            is_counted |= keys[_BROKEN]
            terms["cubes"] = weight * of_one * of_one
        terms = {f"mlgate {name}": term for name, term in terms.items()}
        counts = nw.col(COUNT).sum() if COUNT in table.schema else nw.len()
        sums = {"mlgate rows": counts} | {name: nw.col(name).sum() for name in terms}
        named = {f"mlgate key {index}": key for index, key in enumerate(keys.values())}
        counted = table.with_columns(**terms).filter(is_counted).grouped(named, sums, most and most + 1)
        if most and len(counted) > most:
            raise CheckError(f"The labels and outputs have over {most:,} combinations; is one of them an id?")
        counted = counted.rename(dict(zip(named, keys, strict=True)))
        if _BROKEN in keys and counted[_BROKEN].any():
            refuse_broken_weights(rows.table, rows.roles.weight)
        if UNIT in keys:
            rows.units.refuse_missing_clusters(int(counted["mlgate rows"].filter(counted[UNIT].is_null()).sum()))
        # Engines add in whatever order their threads finish, which moves the last digits from run to run.
        return cls(rows, counted.with_columns(counted[name].round_sig_figs(10) for name in terms))

    def __len__(self) -> int:
        return len(self.counted)

    def __getitem__(self, name: str) -> Array:
        """Each entry's `rows`, `weight`, the sum of its weights' `squares` or `cubes`, or a weighted total."""
        return self.counted[f"mlgate {name}"].to_numpy()

    @cached_property
    def entries(self) -> Predictions:
        """Where keys are named for their roles, the entries are read just as the rows would be."""
        roles = self.source.roles.model_copy(update=dict.fromkeys(("weight", "cluster", "id", "group", "time")))
        table = as_table(self.counted, self.source.table)
        return replace(self.source, table=table, roles=roles, stands_for=self["weight"])

    @cached_property
    def usable(self) -> Usable:
        """With effective sizes, by which unequal weights give the variance and skew that the rows themselves would."""
        kept, truth, outputs = self.entries.usable(counts=self["weight"] ** 2 / self["squares"])
        if self.source.roles.weight:
            truth = replace(truth, counts_in_skew=((self["weight"] ** 3 / self["cubes"]) ** 0.5)[kept])
        if self.blocks is not None and (blocks := self.source.units.blocks) is not None:
            truth = replace(truth, blocks=self.blocks[kept], block_name=blocks.name)
        return Usable(kept, truth, outputs)

    @cached_property
    def blocks(self) -> Array | None:
        """Each entry's block of time, if they were kept apart."""
        return numbered(self.counted[BLOCK]) if BLOCK in self.counted.columns else None
