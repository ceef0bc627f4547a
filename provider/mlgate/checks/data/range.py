from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import date
from typing import Any, Literal, Self

import narwhals as nw
from pydantic import Field, model_validator

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import ValueRule, one_of, refuse_idle_bounds
from mlgate.errors import CheckError
from mlgate.options import Value
from mlgate.tables.conditions import BOUNDS, bounds_in
from mlgate.tables.table import Table, count_of
from mlgate.tables.values import adapt, as_stored

_WORDS = {"min": "below", "above": "not above", "max": "above", "below": "not below"}


class Range(ValueRule):
    """Each number, time or duration lies within bounds, and so does each number in a list.

    Infinity, and text among numbers, lie outside any bounds. A bound on a duration has a unit, as in `60s`.
    """

    check: Literal["range"] = "range"
    min: Value | None = Field(None, description="The least value that is allowed.")
    max: Value | None = Field(None, description="The greatest value that is allowed.")
    above: Value | None = Field(None, description="Values must be greater than this.")
    below: Value | None = Field(None, description="Values must be less than this.")

    @model_validator(mode="after")
    def _need_a_bound(self) -> Self:
        refuse_idle_bounds(self)
        return self

    def breaks(self, batch: Batch) -> nw.Expr:
        table, name = batch.table, self.subject
        bounds = {key: table.bound(name, bound) for key, bound in bounds_in(self).items()}
        numeric = all(isinstance(bound, int | float) for bound in bounds.values())
        if numeric and table.kind(name) in ("float", "text", "list") and not table.verbatim:
            if self.min is None:
                bounds.setdefault("above", -math.inf)
            if self.max is None:
                bounds.setdefault("below", math.inf)
        if table.kind(name) == "list":
            return _has_item_outside(table, name, bounds)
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

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        table, name = batch.table, self.subject
        counts = dict(super().aggregates(batch))
        is_open = {
            math.inf: self.max is None and self.below is None,
            -math.inf: self.min is None and self.above is None,
        }
        for end in filter(is_open.get, is_open) if table.kind(name) == "float" and not table.verbatim else ():
            counts["infinite"] = count_of(table.stored(name).cast(nw.Float64) == end)
        return counts

    def fault(self, batch: Batch) -> str:
        ways = [f"{_WORDS[key]} {_spell(bound)}" for key, bound in bounds_in(self).items()]
        if infinite := batch.totals.get("infinite"):
            ways = [*ways, "infinite"] if infinite < batch.totals["broken"] else ["infinite"]
        if batch.table.kind(self.subject) == "text":
            is_time = any(
                isinstance(batch.table.bound(self.subject, bound), date) for bound in bounds_in(self).values()
            )
            ways.append("text that is no date like 2024-01-31" if is_time else "text that cannot be compared")
        return f"{one_of(batch, self.subject)} is {', or is '.join(ways)}"


def _has_item_outside(table: Table, name: str, bounds: Mapping[str, Any]) -> nw.Expr:
    item, lists = table.item_type(name), table.lists(name)
    numbers = {key: adapt(bound, nw.Float64()) for key, bound in bounds.items()}
    if not item.is_numeric() or None in numbers.values():
        raise CheckError(f"{name} holds lists of {item}; only lists of numbers can have bounds, which are numbers too.")
    ends = {key: (lists.list.min() if key in ("min", "above") else lists.list.max()).cast(nw.Float64) for key in bounds}
    within = (BOUNDS[key][0](ends[key], as_stored(bound, item)) for key, bound in numbers.items())
    return nw.when(~lists.is_null()).then(~nw.all_horizontal(*within, ignore_nulls=False).fill_null(True))


def _spell(bound: Value) -> str:
    return f"{bound:,.15g}" if isinstance(bound, int | float) else str(bound)
