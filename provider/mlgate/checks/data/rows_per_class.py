from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.rows_per_group import group_sizes, smallest_group
from mlgate.checks.data.rules import nothing_to_check
from mlgate.measurements import Measurement, Rule
from mlgate.options import Several, Value
from mlgate.roles import ROW_BY_ROW
from mlgate.tables.table import count_of


class RowsPerClass(DataCheck):
    """Each class of the target has enough rows, and there are at least two. The value is the size of the smallest."""

    tasks = ROW_BY_ROW | {"ranking"}
    check: Literal["rows_per_class"] = "rows_per_class"
    min: int = Field(ge=1, description="The fewest rows that a class may have.")
    classes: Several[Value] | None = Field(None, description="Classes that must be there. By default, `positive`.")

    def needs(self) -> Needs:
        return Needs(labels=True)

    def _expected(self, batch: Batch) -> Iterable[Value]:
        return self.classes or (() if batch.roles.positive is None else (batch.roles.positive,))

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        target = batch.target
        return {f"{target}={label}": count_of(batch.table.is_in(target, [label])) for label in self._expected(batch)}

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        table, target = batch.table, batch.target
        sizes = group_sizes(table.filter(~table.column(target).is_null()), [target])
        if not sizes:
            raise nothing_to_check(batch.rows, target)
        sizes += [(name, 0) for name, size in batch.totals.items() if not size]
        if len(sizes) == 1:
            yield Rule(target, f"{target} has only one class.", holds=False, value=0, threshold=self.min, n=sizes[0][1])
        else:
            yield smallest_group(target, sizes, self.min, "class")
