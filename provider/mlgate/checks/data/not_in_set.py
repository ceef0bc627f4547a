from __future__ import annotations

from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import ValueRule
from mlgate.options import Several, Value
from mlgate.phrases import listed


class NotInSet(ValueRule):
    """No value is one of a list, such as the placeholders -999 and `unknown`."""

    check: Literal["not_in_set"] = "not_in_set"
    values: Several[Value] = Field(description="The values that are not allowed.")

    def breaks(self, batch: Batch) -> nw.Expr:
        return batch.table.is_in(self.subject, self.values)

    def fault(self, batch: Batch) -> str:
        return f"{self.subject} is {listed(self.values, joiner='or')}"
