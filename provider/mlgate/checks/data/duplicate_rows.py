from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import Tolerant
from mlgate.measurements import Measurement
from mlgate.options import Several
from mlgate.phrases import listed
from mlgate.tables.table import ROW_NUMBER, Table


class DuplicateRows(Tolerant):
    """No row repeats an earlier one. The first of each set does not count."""

    check: Literal["duplicate_rows"] = "duplicate_rows"
    columns: Several[str] | None = Field(None, description="The columns that together make a key. By default, all.")

    @property
    def subject(self) -> str | None:
        return ", ".join(self.columns) if self.columns else None

    def needs(self) -> Needs:
        return Needs(columns=self.columns or (), every_column=not self.columns)

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        rows, shared, sets = batch.table.repeats(self.columns or batch.columns)
        fault = f"An earlier row's {listed(self.columns)} is repeated" if self.columns else "An earlier row is repeated"
        yield self.rule(batch, fault, broken=shared - sets, checked=rows)

    def broken_rows(self, batch: Batch) -> Table:
        table, keys = batch.table.keyed(self.columns or batch.columns)
        return table.filter(nw.col(ROW_NUMBER) > nw.col(ROW_NUMBER).min().over(keys))
