from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal

import narwhals as nw

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import PerColumn, Tolerant
from mlgate.measurements import Measurement
from mlgate.tables.table import Table


class Unique(PerColumn, Tolerant):
    """No two rows share a value. Each row that shares one counts; missing values do not.

    For a key that is made of several columns, use `duplicate_rows`.
    """

    check: Literal["unique"] = "unique"

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        values = batch.table.column(self.subject)
        # In a database, counting distinct values would slow the scan that the other rules share.
        return {"checked": values.count()} | ({} if batch.table.in_database else {"distinct": values.n_unique()})

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        checked = batch.totals["checked"]
        distinct = batch.totals.get("distinct", 0) - (checked < batch.rows)
        # Counting the rows costs far more than learning that there are none, so it waits until there are some.
        broken = self._present(batch.table).repeats([self.subject])[0] if distinct < checked else 0
        yield self.tally(batch, f"{self.subject} is shared with another row", broken=broken, checked=checked)

    def broken_rows(self, batch: Batch) -> Table:
        return self._present(batch.table).filter(batch.table.column(self.subject).is_duplicated())

    def _present(self, table: Table) -> Table:
        return table.filter(~table.column(self.subject).is_null())
