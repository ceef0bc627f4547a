"""Counts of conditions that may be null, rewritten as plain tests.

Narwhals guards each step against null. Databases carry out every guard in every row, and are slow to plan them.
"""

from __future__ import annotations

from functools import reduce
from typing import Any

import ibis
import ibis.expr.operations as ops

_TRUE, _NULL = ibis.literal(True).op(), ibis.null("boolean").op()


def simplified(metric: Any) -> Any:
    """The same aggregate, with fewer steps."""
    if not isinstance(metric, ops.Count) or len(metric.relations) != 1:
        return metric
    (rows,) = metric.relations
    kept = _both(_TRUE if metric.where is None else metric.where, _known(metric.arg))
    return ops.CountStar(rows, None if kept == _TRUE else kept)


def _known(value: Any) -> Any:
    """A test that is true where the value is not null. Elsewhere it may be false or null."""
    if guarded := _guarded(value):
        guard, inner = guarded
        return _holds(guard, True) if inner == guard else _both(_holds(guard, True), _known(inner))
    if isinstance(value, ops.Not | ops.IsNan | ops.Strip):
        return _known(value.arg)
    if isinstance(value, ops.InValues) and all(map(_is_constant, value.options)):
        return _known(value.value)
    if isinstance(value, ops.Comparison) and not isinstance(value, ops.IdenticalTo):
        return _both(_known(value.left), _known(value.right))
    if isinstance(value, ops.And | ops.Or) and (same := _known(value.left)) == _known(value.right):
        return same
    if _is_constant(value) or (isinstance(value, ops.Coalesce) and _is_constant(value.arg[-1])):
        return _TRUE
    return ops.NotNull(value)


def _holds(condition: Any, wanted: bool) -> Any:
    """A test that is true where the condition is `wanted`. Elsewhere it may be false or null."""
    if guarded := _guarded(condition):
        guard, inner = guarded
        # The order of a test's parts is the database's to choose, so a guard against a failing cast must stay one.
        if not inner.find(ops.Cast, filter=ops.Value):
            return _both(_holds(inner, wanted), _holds(guard, True))
    if isinstance(condition, ops.InValues) and (guarded := _guarded(condition.value)):
        return _holds(ops.SearchedCase((guarded[0],), (condition.copy(value=guarded[1]),), _NULL), wanted)
    if isinstance(condition, ops.Coalesce) and (guarded := _guarded(condition.arg[0])) and _implies(*guarded[::-1]):
        condition = ops.Coalesce((guarded[1], *condition.arg[1:]))
    if isinstance(condition, ops.Not):
        return _holds(condition.arg, not wanted)
    if isinstance(condition, ops.And):
        return (ops.And if wanted else ops.Or)(_holds(condition.left, wanted), _holds(condition.right, wanted))
    return condition if wanted else ops.Not(condition)


def _guarded(value: Any) -> tuple[Any, Any] | None:
    """The two parts of `CASE WHEN guard THEN inner END`."""
    if isinstance(value, ops.IfElse) and _is_null(value.false_null_expr):
        return value.bool_expr, value.true_expr
    if isinstance(value, ops.IfElse) and _is_null(value.true_expr) and isinstance(value.bool_expr, ops.IsNull):
        return _known(value.bool_expr.arg), value.false_null_expr
    if isinstance(value, ops.SearchedCase) and len(value.cases) == 1 and _is_null(value.default):
        return value.cases[0], value.results[0]
    return None


def _both(first: Any, second: Any) -> Any:
    parts = [part for part in dict.fromkeys([*_parts(first), *_parts(second)]) if part != _TRUE]
    needed = [part for part in parts if not any(_implies(other, part) for other in parts)]
    return reduce(ops.And, needed) if needed else _TRUE


def _implies(test: Any, guard: Any) -> bool:
    """Whether the guard says that a value is not null, and the test is null wherever that value is."""
    if not isinstance(guard, ops.NotNull):
        return False
    if isinstance(test, ops.Not):
        return _implies(test.arg, guard)
    passes_null_on = isinstance(test, ops.Comparison | ops.InValues | ops.IsNan) and not isinstance(
        test, ops.IdenticalTo
    )
    return passes_null_on and test.args[0] == guard.arg


def _parts(test: Any) -> list[Any]:
    return [*_parts(test.left), *_parts(test.right)] if isinstance(test, ops.And) else [test]


def _is_null(value: Any) -> bool:
    return (
        _is_null(value.arg) if isinstance(value, ops.Cast) else isinstance(value, ops.Literal) and value.value is None
    )


def _is_constant(value: Any) -> bool:
    return isinstance(value, ops.Literal) and value.value is not None
