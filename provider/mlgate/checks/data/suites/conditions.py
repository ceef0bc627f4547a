"""An expectation's `row_condition`, with the meaning that it has on a pandas frame."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import narwhals as nw

from mlgate.tables.table import Table

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SIMPLE = re.compile(
    r"""\s*(?:col\("([^"]+)"\)|`([^`]+)`|(\w+))\s*(==|!=|<=|>=|<|>)\s*("[^"\\]*"|'[^'\\]*'|-?[\d.]+)\s*"""
)


class NotCompiled(Exception):
    """Only Great Expectations itself can say what this means."""


def require_like(table: Table, name: str, values: Iterable[Any]) -> None:
    """Great Expectations tells "1" from 1, where our own checks would match them."""
    like = {"int": (int, float), "float": (int, float), "text": (str,), "bool": (bool,)}.get(table.kind(name), ())
    if not all(type(value) in like for value in values):
        table.refuse_doubt(name)
        raise NotCompiled


def rows_meeting(condition: Any, table: Table) -> nw.Expr:
    if isinstance(condition, str):
        return rows_meeting(_parsed(condition), table)
    match condition:
        case {"type": "pass_through", "pass_through_filter": str(text)}:
            return rows_meeting(text, table)
        case {"type": "and" | "or" as joiner, "conditions": [_, *_] as parts}:
            return reduce(
                operator.and_ if joiner == "and" else operator.or_, (rows_meeting(part, table) for part in parts)
            )
        case {"type": "nullity", "column": {"name": name}, "is_null": bool(is_null)}:
            return table.column(name).is_null() == is_null
        case {"type": "comparison", "column": {"name": name}, "operator": sign, "parameter": value}:
            values = value if isinstance(value, list) else [value]
            require_like(table, name, values)
            if sign in _ORDERS:
                return table.compare(name, _ORDERS[sign], value).fill_null(False)
            if sign in ("==", "IN", "!=", "NOT_IN"):
                return table.is_in(name, values).fill_null(False) == (sign in ("==", "IN"))
    raise NotCompiled


def _parsed(text: str) -> Mapping[str, Any]:
    if not (match := _SIMPLE.fullmatch(text)):
        raise NotCompiled
    name, value = match[1] or match[2] or match[3], ast.literal_eval(match[5])
    return {"type": "comparison", "column": {"name": name}, "operator": match[4], "parameter": value}
