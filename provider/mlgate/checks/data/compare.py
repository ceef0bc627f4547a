from __future__ import annotations

import operator
from typing import Literal, Self

import narwhals as nw
from pydantic import Field, model_validator

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import PerColumn, RowRule
from mlgate.options import mistake
from mlgate.phrases import listed
from mlgate.tables.conditions import BOUNDS
from mlgate.tables.table import Table

_RELATIONS = {
    "equals": (operator.eq, "differs from"),
    "differs_from": (operator.ne, "equals"),
    "min": (operator.ge, "is below"),
    "above": (operator.gt, "is at or below"),
    "max": (operator.le, "is above"),
    "below": (operator.lt, "is at or above"),
}


class Compare(PerColumn, RowRule):
    """In each row, a column stands in a relation to another. Rows in which either is missing are left out."""

    check: Literal["compare"] = "compare"
    equals: str | None = Field(None, description="The column that it must equal.")
    differs_from: str | None = Field(None, description="The column that it must not equal.")
    min: str | None = Field(None, description="The column that it must be at least.")
    max: str | None = Field(None, description="The column that it must be at most.")
    above: str | None = Field(None, description="The column that it must be greater than.")
    below: str | None = Field(None, description="The column that it must be less than.")

    @model_validator(mode="after")
    def _need_a_relation(self) -> Self:
        if not self.others:
            raise mistake(f"Name the other column under {listed((f'`{key}`' for key in _RELATIONS), joiner='or')}.")
        return self

    @property
    def others(self) -> dict[str, str]:
        return {key: other for key in _RELATIONS if (other := getattr(self, key)) is not None}

    def needs(self) -> Needs:
        return Needs(columns=(*super().needs().columns, *self.others.values()))

    def breaks(self, batch: Batch) -> nw.Expr:
        met = [self._meets(batch.table, key, other) for key, other in self.others.items()]
        return ~nw.all_horizontal(*met, ignore_nulls=False)

    def _meets(self, table: Table, key: str, other: str) -> nw.Expr:
        names = self.subject, other
        kinds, (relation, _) = {table.kind(name) for name in names}, _RELATIONS[key]
        read = table.times if kinds & {"date", "datetime"} else table.numbers if len(kinds) > 1 else table.column
        nested = [name for name in names if table.kind(name) in ("list", "struct")]
        if nested and (key in BOUNDS or len(kinds) > 1):
            raise table.unfit(nested[0], "ones that can be compared so")
        met: nw.Expr = relation(*map(table.seconds if "duration" in kinds else read, names))
        if kinds == {"text"} and key in BOUNDS and not table.verbatim:
            # Numbers with a stray cell among them are text, in which 9 follows 10.
            first, second = map(table.numbers, names)
            met = nw.when(first.is_null() & second.is_null()).then(met).otherwise(relation(first, second))
        # Text that cannot be read as the other column's kind breaks the rule.
        return nw.when(*(~table.column(name).is_null() for name in names)).then(met.fill_null(False))

    def fault(self, batch: Batch) -> str:
        ways = [f"{_RELATIONS[key][1]} {other}" for key, other in self.others.items()]
        return f"{self.subject} {listed(ways, joiner='or')}"
