from __future__ import annotations

from typing import Literal

import narwhals as nw

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import Bounded, ValueRule
from mlgate.tables.conditions import BOUNDS, bounds_in


class Length(ValueRule, Bounded):
    """Each value's number of characters, or each list's number of items, lies within bounds."""

    check: Literal["length"] = "length"

    def breaks(self, batch: Batch) -> nw.Expr:
        length = batch.table.lengths(self.subject)
        within = (BOUNDS[key][0](length, bound) for key, bound in bounds_in(self).items())
        return ~nw.all_horizontal(*within, ignore_nulls=False)

    def fault(self, batch: Batch) -> str:
        return f"The length of {self.subject} fails to be {self.limit}"
