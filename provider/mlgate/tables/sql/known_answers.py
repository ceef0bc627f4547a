"""A database that our tests do not run on must answer a small question rightly before a query relies on that skill."""

from __future__ import annotations

import math
from collections.abc import Callable
from datetime import date, datetime
from functools import cache
from typing import Any

import ibis
import ibis.expr.operations as ops
import polars as pl
from ibis import literal

from mlgate.errors import CheckError
from mlgate.tables.sql.databases import Database
from mlgate.tables.sql.dialect import Dialect


def _compares_text(dialect: Dialect) -> Any:
    differ = (literal("e") != other for other in ("E", "e ", "é"))
    return ibis.and_(*differ, literal(" \t ").strip() == "", literal("\n e\t ").strip() == "e")


def _counts_characters(dialect: Dialect) -> Any:
    return literal("é\\' ").length() == 4


def _changes_case(dialect: Dialect) -> Any:
    return literal("É").lower() == "é"


def _searches(dialect: Dialect) -> Any:
    misses = [("a\n", "^a$"), ("A", "a"), ("\n", ".")]
    return ibis.and_(literal("-é1-").re_search(r"(?:\w\d)"), *(~literal(text).re_search(each) for text, each in misses))


def _replaces(dialect: Dialect) -> Any:
    return literal("abab").re_replace("(?:a)(b)(c)?", "${1}0${2}") == "b0b0"


def _works_with_times(dialect: Dialect) -> Any:
    day, micros = literal(date(1970, 7, 1)).cast("timestamp"), 181 * 86_400 * 10**6
    moment = literal(datetime(1970, 7, 1, microsecond=1))
    zoned = moment.cast("timestamp('UTC')")
    return ibis.and_(day.cast("int64") == micros, *(each.cast("int64") == micros + 1 for each in (moment, zoned)))


def _divides(dialect: Dialect) -> Any:
    return (literal(1) / 3 == 1 / 3) & (literal(2.5) % 1 == 0.5)


def _knows_infinity(dialect: Dialect) -> Any:
    return literal(1e308).between(-math.inf, math.inf)


def _finds_nan(dialect: Dialect) -> Any:
    passes_null_on = ibis.cases((~ibis.null("float64").isnan(), 0), else_=1) == 1
    return passes_null_on & literal(math.nan).isnan() if dialect.has_nan else passes_null_on


def _joins(dialect: Dialect) -> Any:
    left, right = dialect.inline(pl.DataFrame({"key": [1]})), dialect.inline(pl.DataFrame({"other": [2]}))
    return left.left_join(right, left["key"] == right["other"])["other"].isnull()


def _operands(op: Any) -> list[Any]:
    """The types of what is computed with or grouped by. A column that is only passed along needs no skill."""
    if isinstance(op, ops.Aggregate):
        return [each.dtype for each in op.groups.values()]
    return [each.dtype for each in op.__children__ if isinstance(op, ops.Value) and isinstance(each, ops.Value)]


_INFINITIES = (-math.inf, math.inf)
_Question = Callable[[Dialect], Any]
_SKILLS: list[tuple[str, Callable[[Any], bool], _Question]] = [
    ("compare text exactly", lambda op: any(each.is_string() for each in _operands(op)), _compares_text),
    ("count characters", lambda op: isinstance(op, ops.StringLength), _counts_characters),
    ("change the case of text", lambda op: isinstance(op, ops.Lowercase), _changes_case),
    ("match regular expressions", lambda op: isinstance(op, ops.RegexSearch), _searches),
    ("replace by regular expressions", lambda op: isinstance(op, ops.RegexReplace), _replaces),
    ("work with times", lambda op: any(each.is_timestamp() for each in _operands(op)), _works_with_times),
    ("divide", lambda op: isinstance(op, ops.Divide | ops.FloorDivide | ops.Modulus), _divides),
    ("compare with infinity", lambda op: isinstance(op, ops.Literal) and op.value in _INFINITIES, _knows_infinity),
    ("find NaN", lambda op: isinstance(op, ops.IsNan), _finds_nan),
    ("join tables", lambda op: isinstance(op, ops.JoinLink) and op.how == "left", _joins),
]


def require_known_answers(database: Database, query: Any) -> None:
    if database.dialect.is_tested:
        return
    nodes = query.op().find(ops.Node)
    for skill, is_needed_by, question in _SKILLS:
        if any(map(is_needed_by, nodes)) and not _answers(database, question):
            raise CheckError(f"{database.name} does not {skill} as this check needs.")


@cache
def _answers(database: Database, question: _Question) -> bool:
    query = question(database.dialect).ifelse(1, 0).name("answer").as_table()
    try:
        with database.asking(database.name):
            batches = list(database.run(database.dialect.compile(query), query.schema()))
    except CheckError:
        return False
    return [answer for batch in batches for answer in batch.column(0).to_pylist()] == [1]
