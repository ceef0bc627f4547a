from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import ValueRule, one_of
from mlgate.measurements import Measurement
from mlgate.options import Several, Value
from mlgate.phrases import listed


class InSet(ValueRule):
    """Each value is one of a list. In a column of lists, each item is."""

    check: Literal["in_set"] = "in_set"
    values: Several[Value] = Field(description="The values that are allowed.")

    def breaks(self, batch: Batch) -> nw.Expr:
        table, name = batch.table, self.subject
        if table.kind(name) == "list":
            return table.items_among(name, self.values) < table.lists(name).list.unique().list.len()
        return ~table.is_in(name, self.values)

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        return super().aggregates(replace(batch, table=batch.table.as_verbatim) if self._is_rough(batch) else batch)

    def _is_rough(self, batch: Batch) -> bool:
        """Finding blank cells is costly. Where a second scan is cheap, it waits until a value is not in the list."""
        table = batch.table
        return table.kind(self.subject) == "text" and not (table.verbatim or table.inferred or table.in_database)

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        if batch.totals["broken"] and self._is_rough(batch):
            batch = replace(batch, totals={**batch.totals, **batch.table.aggregate(super().aggregates(batch))})
        return super().measure(batch)

    def fault(self, batch: Batch) -> str:
        return f"{one_of(batch, self.subject)} is something other than {listed(self.values, joiner='or')}"
