from __future__ import annotations

from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import ValueRule, one_of
from mlgate.options import Several, Value
from mlgate.phrases import listed


class NotInSet(ValueRule):
    """No value is one of a list, such as the placeholders -999 and `unknown`. In a column of lists, no item is."""

    check: Literal["not_in_set"] = "not_in_set"
    values: Several[Value] = Field(description="The values that are not allowed.")

    def breaks(self, batch: Batch) -> nw.Expr:
        table, name = batch.table, self.subject
        return (
            table.items_among(name, self.values) > 0 if table.kind(name) == "list" else table.is_in(name, self.values)
        )

    def fault(self, batch: Batch) -> str:
        return f"{one_of(batch, self.subject)} is {listed(self.values, joiner='or')}"
