from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import PerColumn, Tolerant
from mlgate.measurements import Measurement
from mlgate.tables.table import Table


class Unique(PerColumn, Tolerant):
    """No two rows share a value. Each row that shares one counts; missing values do not.

    For a key that is made of several columns, use `duplicate_rows`.
    """

    check: Literal["unique"] = "unique"

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        rows, shared, _ = self._present(batch.table).repeats([self.subject])
        yield self.rule(batch, f"{self.subject} is shared with another row", broken=shared, checked=rows)

    def broken_rows(self, batch: Batch) -> Table:
        return self._present(batch.table).filter(batch.table.column(self.subject).is_duplicated())

    def _present(self, table: Table) -> Table:
        return table.filter(~table.column(self.subject).is_null())
