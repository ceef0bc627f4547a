from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import Bounded
from mlgate.measurements import Measurement


class RowCount(Bounded):
    """The number of rows lies within bounds."""

    check: Literal["row_count"] = "row_count"

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        yield self.held(f"The number of rows is {batch.rows:,}", batch.rows, batch.rows)
