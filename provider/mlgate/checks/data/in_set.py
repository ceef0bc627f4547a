from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import PerColumn, RowRule
from mlgate.measurements import Measurement
from mlgate.options import Several, Value
from mlgate.phrases import listed


class InSet(PerColumn, RowRule):
    """Each value is one of a list."""

    check: Literal["in_set"] = "in_set"
    values: Several[Value] = Field(description="The values that are allowed.")

    def breaks(self, batch: Batch) -> nw.Expr:
        return ~batch.table.is_in(self.subject, self.values)

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        # Trimming every cell to find the blank ones is costly, and matters only if some value is not in the list.
        return super().aggregates(replace(batch, table=batch.table.as_verbatim))

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        table = batch.table
        if batch.totals["broken"] and table.kind(self.subject) == "text" and not (table.verbatim or table.inferred):
            batch = replace(batch, totals={**batch.totals, **table.aggregate(super().aggregates(batch))})
        return super().measure(batch)

    def fault(self, batch: Batch) -> str:
        return f"{self.subject} is something other than {listed(self.values, joiner='or')}"
