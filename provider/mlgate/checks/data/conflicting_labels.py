from __future__ import annotations

from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import RowRule
from mlgate.options import Several
from mlgate.phrases import listed
from mlgate.roles import ROW_BY_ROW
from mlgate.tables.table import Table

_CONFLICT = "mlgate conflict"


class ConflictingLabels(RowRule):
    """Rows with the same features have the same label. Each row of a set that disagrees counts."""

    tasks = ROW_BY_ROW | {"ranking"}
    check: Literal["conflicting_labels"] = "conflicting_labels"
    columns: Several[str] | None = Field(
        None, description="The columns that make rows alike. By default, the features."
    )

    def needs(self) -> Needs:
        return Needs(columns=self.columns or (), every_column=not self.columns, labels=True)

    def view(self, batch: Batch) -> Table:
        label = batch.table.column(batch.target)
        table, keys = batch.table.filter(~label.is_null()).keyed(self.columns or batch.features)
        return table.with_columns(**{_CONFLICT: label.min().over(keys) != label.max().over(keys)})

    def breaks(self, batch: Batch) -> nw.Expr:
        return nw.col(_CONFLICT)

    def fault(self, batch: Batch) -> str:
        return f"{batch.target} differs from that of a row with the same {listed(self.columns or ['features'])}"
