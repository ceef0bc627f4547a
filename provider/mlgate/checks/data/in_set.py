from __future__ import annotations

from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import PerColumn, RowRule
from mlgate.options import Several, Value
from mlgate.phrases import listed


class InSet(PerColumn, RowRule):
    """Each value is one of a list."""

    check: Literal["in_set"] = "in_set"
    values: Several[Value] = Field(description="The values that are allowed.")

    def breaks(self, batch: Batch) -> nw.Expr:
        return ~batch.table.is_in(self.subject, self.values)

    def fault(self, batch: Batch) -> str:
        return f"{self.subject} is something other than {listed(self.values, joiner='or')}"
