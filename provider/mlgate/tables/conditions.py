"""Which rows a check applies to: `where: {Contract: Two year, tenure: {below: 12}, region: [north, east]}`."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import narwhals as nw
from pydantic import ConfigDict, Field, RootModel, model_validator

from mlgate.options import Options, Several, Value, mistake

if TYPE_CHECKING:
    from mlgate.tables.table import Table

BOUNDS = {
    "min": (operator.ge, ">="),
    "above": (operator.gt, ">"),
    "max": (operator.le, "<="),
    "below": (operator.lt, "<"),
}


def bounds_in(options: Options) -> dict[str, Any]:
    """Those of `min`, `above`, `max` and `below` that are set."""
    return {key: bound for key in BOUNDS if (bound := getattr(options, key)) is not None}


class Condition(Options):
    """What one column must hold. A bare value or list stands for `in`."""

    among: Several[Value] | None = Field(None, alias="in")
    other_than: Several[Value] | None = Field(None, alias="not")
    min: Value | None = None
    above: Value | None = None
    max: Value | None = None
    below: Value | None = None
    missing: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, given: Any) -> Any:
        return given if isinstance(given, Mapping | Condition) else {"in": given}

    @model_validator(mode="after")
    def _refuse_to_keep_every_row(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise mistake("This condition asks nothing. For rows with no value, write {missing: true}.")
        return self

    def parts(self, table: Table, name: str) -> Iterator[nw.Expr]:
        if self.among is not None:
            yield table.is_in(name, self.among)
        if self.other_than is not None:
            yield ~table.is_in(name, self.other_than)
        if self.missing is not None:
            yield table.column(name).is_null() == self.missing
        for key, bound in bounds_in(self).items():
            yield table.compare(name, BOUNDS[key][0], bound)

    def spell(self, name: str) -> Iterator[str]:
        for sign, values in (("=", self.among), ("!=", self.other_than)):
            if values is not None:
                yield f"{name}{sign}{'|'.join(map(str, values))}"
        if self.missing is not None:
            yield f"{name} is {'missing' if self.missing else 'present'}"
        for key, bound in bounds_in(self).items():
            yield f"{name}{BOUNDS[key][1]}{bound}"


class Where(RootModel[dict[str, Condition]]):
    """Conditions on columns, all of which a row must meet."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.root)

    def matches(self, table: Table) -> nw.Expr:
        """True or false for each row, never null."""
        parts = [part for name, condition in self.root.items() for part in condition.parts(table, name)]
        return nw.all_horizontal(*parts, ignore_nulls=False).fill_null(False) if parts else nw.lit(True)

    def __str__(self) -> str:
        return " & ".join(part for name, condition in self.root.items() for part in condition.spell(name))
