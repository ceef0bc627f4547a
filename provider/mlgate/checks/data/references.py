from __future__ import annotations

from typing import Literal, Self

import narwhals as nw
from pydantic import Field, model_validator

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import PerColumn, RowRule
from mlgate.options import PolicyPath, mistake
from mlgate.tables.keys import joined_by
from mlgate.tables.options import ReadOptions
from mlgate.tables.table import Table

_FOUND = "mlgate key found"


class References(PerColumn, RowRule):
    """Each value is a key of another table."""

    check: Literal["references"] = "references"
    table: str | None = Field(None, description="The name under which the caller gives the other table.")
    file: PolicyPath | None = Field(None, description="Or the other table as a file, relative to the policy.")
    key: str | None = Field(None, description="The other table's column, if its name differs.")
    read: ReadOptions | None = Field(None, description="How to read the other table. The policy's `read` is not used.")

    @model_validator(mode="after")
    def _need_a_table(self) -> Self:
        if (self.table is None) == (self.file is None):
            raise mistake("Give either `table` or `file`.")
        return self

    def needs(self) -> Needs:
        return Needs(columns=super().needs().columns, tables=(self.file or self.table or "",))

    def view(self, batch: Batch) -> Table:
        other = batch.tables[self.needs().tables[0]]
        keys = other.with_columns(**{self.subject: other.column(self.key or self.subject), _FOUND: nw.lit(1)})
        return joined_by([self.subject], batch.table, keys, [_FOUND])

    def breaks(self, batch: Batch) -> nw.Expr:
        return nw.when(~batch.table.column(self.subject).is_null()).then(nw.col(_FOUND).is_null())

    def fault(self, batch: Batch) -> str:
        return f"{self.subject} is absent from {self.file.name if self.file else self.table}"
