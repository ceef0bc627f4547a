from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.rules import PerColumn, RowRule, nothing_to_check
from mlgate.measurements import Measurement, Rule
from mlgate.phrases import counted, listed
from mlgate.tables.table import Table
from mlgate.tables.values import FALSE_WORDS, TRUE_WORDS

ColumnType = Literal["int", "float", "text", "bool", "date", "datetime", "duration", "list", "struct", "any"]

_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "text": "text",
    "bool": "true or false",
    "date": "a date",
    "datetime": "a date or time",
    "duration": "a duration",
    "list": "a list",
    "struct": "a struct",
}
_SUITS = {"int": ("int", "float"), "date": ("date", "datetime")}
"""The declared types that a kind of column always meets, where there is more than its own."""


class Schema(DataCheck):
    """The columns are there, and each holds its type.

    Whole floats are ints, and ints are floats. In a file without types, such as CSV, each cell is judged as it is
    spelled. Where types are stored, as in Parquet or a frame, numbers that are stored as text break the rule.
    """

    takes_each: ClassVar[bool] = False

    check: Literal["schema"] = "schema"
    columns: dict[str, ColumnType] = Field(
        min_length=1, description="Each column's type; `any` asks only that it exists."
    )
    other_columns: Literal["allow", "forbid"] = Field("allow", description="Whether there may be columns beyond these.")
    mostly: float = Field(1.0, ge=0, le=1, description="The least share of a column's values that must be of its type.")

    def needs(self) -> Needs:
        return Needs(columns=tuple(self.columns))

    def parts(self, batch: Batch) -> Iterable[DataCheck]:
        typed = [
            _Typed(check=self.check, column=name, type=type_, mostly=self.mostly)
            for name, type_ in self.columns.items()
        ]
        return [*typed, self] if self.other_columns == "forbid" else typed

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        named = {batch.table.find(name) for name in self.columns}
        named |= {field.path[0] for name, field in batch.table.fields.items() if name in named}
        others = [name for name in batch.columns if name not in named]
        message = f"The schema does not name {listed(others)}." if others else "There are no other columns."
        yield Rule(None, message, holds=not others, value=len(others), threshold=0, n=batch.rows)


class _Typed(PerColumn, RowRule):
    type: ColumnType

    def _is_sure(self, table: Table) -> bool:
        kind = table.kind(self.subject)
        return self.type in ("any", *_SUITS.get(kind, (kind,))) or (self.type == "text" and table.inferred)

    def breaks(self, batch: Batch) -> nw.Expr:
        table, name = batch.table, self.subject
        values = table.column(name)
        match table.kind(name), self.type:
            case "float" | "text", "int":
                misfit = table.numbers(name) % 1 != 0
                return nw.coalesce(misfit, table.strays(name)) if table.kind(name) == "text" else misfit
            case "text", "float":
                return table.strays(name)
            case "text", "bool":
                return ~values.str.to_lowercase().is_in(TRUE_WORDS + FALSE_WORDS)
            case "int" | "float", "bool":
                return ~table.is_in(name, (0, 1))
            case "text" | "datetime", "date":
                clock = values.dt.replace_time_zone(None).cast(nw.Datetime("us")).cast(nw.Int64) / 1e6
                day = table.times(name) if table.kind(name) == "text" else clock
                return nw.when(~values.is_null()).then((day % 86_400 != 0).fill_null(True))
            case "text", "duration":
                return nw.when(~values.is_null()).then(table.seconds(name).is_null())
            case "text", "datetime":
                return nw.when(~values.is_null()).then(table.times(name).is_null())
        return nw.when(~values.is_null()).then(True)

    def fault(self, batch: Batch) -> str:
        return f"{self.subject} is not {_WORDS[self.type]}"

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        return {} if self._is_sure(batch.table) else super().aggregates(batch)

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        table, name = batch.table, self.subject
        broken, checked = batch.totals.get("broken"), batch.totals.get("checked")
        if not batch.rows:
            raise nothing_to_check(batch.rows, name)
        if self._is_sure(table) or not checked:
            holds = f"holds {table.kind(name)} values" if checked is None else "has no values"
            yield Rule(name, f"{name.strip()} is there, and {holds}.", holds=True, value=0, threshold=0, n=batch.rows)
        elif not broken and table.kind(name) == "text" and self.type in ("int", "float") and not table.inferred:
            message = f"{name} should hold numbers, but they are stored as text in all {counted(checked, 'row')}."
            yield Rule(name, message, holds=False, value=checked, threshold=0, n=checked)
        elif self.type in ("date", "datetime") and (hint := table.hint_on_dates(name)):
            yield from (replace(rule, message=rule.message + hint) for rule in super().measure(batch))
        else:
            yield from super().measure(batch)
