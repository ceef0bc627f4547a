"""A `row_condition` that was written for Spark, in SQL."""

from __future__ import annotations

import operator
from typing import Any

import narwhals as nw

from mlgate.errors import CheckError
from mlgate.extras import import_extra
from mlgate.tables.table import Table

_ORDERS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


def rows_meeting_sql(condition: str, table: Table) -> nw.Expr:
    """As in SQL, a row is left out where the condition is null."""
    sqlglot = import_extra("sqlglot", "sql")
    try:
        return _truth(sqlglot.parse_one(condition, "spark"), table).fill_null(False)
    except (sqlglot.errors.SqlglotError, ValueError):
        raise CheckError(
            "The row condition is not understood. One for Spark may compare columns with values, "
            "and use IN, BETWEEN, IS NULL, AND, OR and NOT."
        ) from None


def _truth(node: Any, table: Table) -> nw.Expr:
    match node.key:
        case "paren":
            return _truth(node.this, table)
        case "not":
            return ~_truth(node.this, table)
        case "and":
            return _truth(node.left, table) & _truth(node.right, table)
        case "or":
            return _truth(node.left, table) | _truth(node.right, table)
        case "is" if node.right.key == "null":
            return table.is_missing(_name(node.this)) != bool(node.args.get("negate"))
        case "column":
            return table.is_in(_name(node), [True])
        case "in" if node.expressions:
            return table.is_in(_name(node.this), map(_value, node.expressions))
        case "eq" | "neq":
            is_equal = table.is_in(_name(node.left), [_value(node.right)])
            return is_equal if node.key == "eq" else ~is_equal
        case "between":
            name, low, high = _name(node.this), _value(node.args["low"]), _value(node.args["high"])
            return table.compare(name, operator.ge, low) & table.compare(name, operator.le, high)
        case order if order in _ORDERS:
            return table.compare(_name(node.left), _ORDERS[order], _value(node.right))
    raise ValueError


def _name(node: Any) -> str:
    if node.key != "column":
        raise ValueError
    return ".".join(part.name for part in node.parts)


def _value(node: Any) -> Any:
    if node.key not in ("literal", "boolean", "neg"):
        raise ValueError
    value = node.to_py()
    return value if isinstance(value, str | int) else float(value)
