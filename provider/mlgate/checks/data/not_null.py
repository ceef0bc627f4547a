from __future__ import annotations

from typing import Literal

import narwhals as nw

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import PerColumn, RowRule


class NotNull(PerColumn, RowRule):
    """No value is missing. None, NaN and blank text all count as missing."""

    check: Literal["not_null"] = "not_null"

    def breaks(self, batch: Batch) -> nw.Expr:
        return batch.table.is_missing(self.subject)

    def checked(self, batch: Batch) -> nw.Expr:
        return nw.len()

    def fault(self, batch: Batch) -> str:
        return f"{self.subject} is blank"
