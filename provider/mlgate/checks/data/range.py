from __future__ import annotations

import math
from datetime import date
from typing import Any, Literal, Self

import narwhals as nw
from pydantic import Field, model_validator

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import ValueRule, refuse_idle_bounds
from mlgate.options import Value
from mlgate.tables.conditions import BOUNDS

_WORDS = {"min": "below", "above": "not above", "max": "above", "below": "not below"}


class Range(ValueRule):
    """Each number or time lies within bounds. Infinity, and text among numbers, lie outside any."""

    check: Literal["range"] = "range"
    min: Value | None = Field(None, description="The least value that is allowed.")
    max: Value | None = Field(None, description="The greatest value that is allowed.")
    above: Value | None = Field(None, description="Values must be greater than this.")
    below: Value | None = Field(None, description="Values must be less than this.")

    @model_validator(mode="after")
    def _need_a_bound(self) -> Self:
        refuse_idle_bounds((self.min, self.above), (self.max, self.below))
        return self

    @property
    def bounds(self) -> dict[str, Any]:
        return {key: bound for key in BOUNDS if (bound := getattr(self, key)) is not None}

    def breaks(self, batch: Batch) -> nw.Expr:
        table, name = batch.table, self.subject
        bounds = {key: table.bound(name, bound) for key, bound in self.bounds.items()}
        numeric = all(isinstance(bound, int | float) for bound in bounds.values())
        if numeric and table.kind(name) in ("float", "text") and not table.verbatim:
            if self.min is None:
                bounds.setdefault("above", -math.inf)
            if self.max is None:
                bounds.setdefault("below", math.inf)
        if table.dtype(name).is_float():
            return ~table.compare_floats(name, [(BOUNDS[key][0], bound) for key, bound in bounds.items()])
        within = [table.compare(name, BOUNDS[key][0], bound) for key, bound in bounds.items()]
        outside = ~nw.all_horizontal(*within, ignore_nulls=False)
        if table.kind(name) != "text":
            return outside
        return nw.coalesce(
            outside, table.strays(name) if numeric else nw.when(~table.column(name).is_null()).then(True)
        )

    def checked(self, batch: Batch) -> nw.Expr:
        # In text, marks such as NA are missing too.
        return self.breaks(batch).count() if batch.table.kind(self.subject) == "text" else super().checked(batch)

    def fault(self, batch: Batch) -> str:
        ways = [f"{_WORDS[key]} {_spell(bound)}" for key, bound in self.bounds.items()]
        if batch.table.kind(self.subject) == "text":
            is_time = any(isinstance(batch.table.bound(self.subject, bound), date) for bound in self.bounds.values())
            ways.append("text that is no date like 2024-01-31" if is_time else "text that cannot be compared")
        return f"{self.subject} is {', or is '.join(ways)}"


def _spell(bound: Value) -> str:
    return f"{bound:,.15g}" if isinstance(bound, int | float) else str(bound)
