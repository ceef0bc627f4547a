"""SQLite. It runs in this process, so Python supplies the functions that it lacks."""

# mypy: allow-subclassing-any

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import blake2b
from typing import Any

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import sqlglot.expressions as sql
from ibis.backends.sql.compilers import SQLiteCompiler
from pydantic_core import SchemaValidator, core_schema

from mlgate.tables.sql.databases import DbApi
from mlgate.tables.sql.dialect import EPOCH, WHITE_SPACE, Dialect
from mlgate.tables.sql.regexes import RegexSyntax
from mlgate.tables.values import ISO_TIME

_DECLARED = [
    ("BOOL", dt.boolean, ":x IN (0, 1)"),
    ("DATETIME|TIMESTAMP", dt.timestamp, "mlgate_micros(:x) IS NOT NULL"),
    ("DATE", dt.date, ":x = DATE(:x, '+0 days')"),
    ("INT", dt.int64, "TYPEOF(:x) = 'integer'"),
    ("REAL|FLOA|DOUB|DEC|NUM", dt.float64, "TYPEOF(:x) IN ('integer', 'real')"),
    ("CHAR|CLOB|TEXT", dt.string, "TYPEOF(:x) = 'text'"),
    ("", dt.string, "0"),
]
"""For a word in a column's declared type: what that promises, and the test that a value keeps the promise."""
_STORED = {"integer": dt.int64, "real": dt.float64, "integer,real": dt.float64, "blob": dt.binary}


class SQLite(Dialect, SQLiteCompiler):
    """Times are text in one spelling, so that they compare rightly."""

    is_tested = True
    has_nan = False
    max_columns = 1_500
    session = ("PRAGMA query_only = ON",)
    exact_text = "CAST(:x AS TEXT) COLLATE BINARY"
    starts_with_ink = ":x BETWEEN '!' AND '~'"
    strip = f"TRIM(:x, '{WHITE_SPACE}')"
    regexes = RegexSyntax({"$": r"\Z", r"\z": r"\Z"}, group=r"\g<{}>")
    to_micros = ("mlgate_micros(:x)",) * 2
    from_micros = ("mlgate_time(:x)", "mlgate_time(:x) || 'Z'")
    row_hash = "mlgate_hash(:x)"

    def read(self, column: Any, dtype: Any) -> tuple[Any, Any]:
        if dtype.is_timestamp():
            return self.fill("mlgate_time(mlgate_micros(:x))", column), dtype
        return (self.cast(column, dtype), dtype) if dtype.is_floating() else super().read(column, dtype)

    def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
        if op.arg.dtype.is_string() and to.is_floating():
            return self.fill("mlgate_float(:x)", arg)
        if op.arg.dtype.is_date() and to.is_timestamp():
            return self.fill(self.from_micros[bool(to.timezone)], self.fill("mlgate_micros(:x)", arg))
        return super().visit_Cast(op, arg=arg, to=to)

    def visit_SearchedCase(self, op: Any, *, cases: Any, results: Any, default: Any) -> Any:
        """The formula of `spelled_times` is nested too deeply for SQLite's parser, so Python reads the text."""
        if isinstance(op.cases[0], ops.RegexSearch) and op.cases[0].pattern == ibis.literal(ISO_TIME).op():
            results = [self.fill("mlgate_micros(:x) / 1e6", cases[0].expressions[0])]
        return super().visit_SearchedCase(op, cases=cases, results=results, default=default)

    def visit_JoinLink(self, op: Any, *, predicates: Any, **others: Any) -> Any:
        # Unless a plus takes the left key's affinity away, the right key may get no index, and all pairs are tried.
        for equality in predicates:
            equality.set("this", self.fill("+:x", equality.this))
        return super().visit_JoinLink(op, predicates=predicates, **others)

    def float_literal(self, value: float) -> Any:
        return sql.paren(sql.Var(this=repr(value).replace("inf", "9e999")))

    def visit_Modulus(self, op: Any, *, left: Any, right: Any) -> Any:
        if op.dtype.is_integer():
            return self.binop(sql.Mod, left, right)
        return self.f.anon.mlgate_remainder(left, right)

    def visit_RegexSearch(self, op: Any, *, arg: Any, pattern: Any) -> Any:
        return self.f.anon.mlgate_search(arg, pattern)

    def replace_all(self, op: Any, arg: Any, pattern: Any, replacement: Any) -> Any:
        return self.f.anon.mlgate_replace(arg, pattern, replacement)

    def visit_StandardDev(self, op: Any, *, arg: Any, how: str, where: Any) -> Any:
        return self.agg[f"mlgate_{how}_deviation"](arg, where=where)


DIALECT = SQLite()


class SqliteDatabase(DbApi):
    @classmethod
    def fault(cls, error: Exception) -> tuple[str, bool]:
        """The driver calls a mistake in a query an OperationalError too."""
        kind, _ = super().fault(error)
        return kind, kind.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_FULL"))

    def describe(self, query: str) -> ibis.Schema:
        """Any column can hold anything, so one scan finds out whether it holds what it declares."""
        with self.connection() as connection:
            # The driver tells no types. A temporary view belongs to the connection, and is no part of the file.
            connection.execute(f"CREATE TEMPORARY VIEW described AS {query}")
            columns = connection.execute("SELECT name, type FROM pragma_table_info('described', 'temp')").fetchall()
            declared = [next(row for row in _DECLARED if re.search(row[0], kind.upper())) for _, kind in columns]
            kinds = "GROUP_CONCAT(DISTINCT CASE WHEN :x IS NULL THEN NULL WHEN {} THEN 'fits' ELSE TYPEOF(:x) END)"
            asked = (
                self.dialect.spell(self.dialect.fill(kinds.format(test), sql.column(name, quoted=True)))
                for (name, _), (_, _, test) in zip(columns, declared, strict=True)
            )
            with self.cursor(connection) as cursor:
                held = cursor.execute(f"SELECT {', '.join(asked)} FROM described").fetchone()
        types = (_type(promised, found) for (_, promised, _), found in zip(declared, held, strict=True))
        return ibis.schema(list(zip((name for name, _ in columns), types, strict=True)))

    def new_cursor(self, connection: Any) -> Any:
        for name, function in _FUNCTIONS.items():
            connection.create_function(name, -1, _or_null(function), deterministic=True)
        connection.create_function("mlgate_hash", -1, _hash, deterministic=True)
        connection.create_aggregate("mlgate_sample_deviation", 1, _Deviation)
        return connection.cursor()


def _type(promised: Any, found: str | None) -> Any:
    if found in (None, "fits"):
        return promised
    stored = "integer" if promised in (dt.boolean, dt.int64) else "text"
    return _STORED.get(",".join(sorted(set(str(found).replace("fits", stored).split(",")))), dt.string)


def _micros(text: Any) -> int | None:
    with suppress(TypeError, ValueError):
        moment = datetime.fromisoformat(text[:11] + text[11:].replace(" ", ""))
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
    return None


def _time(micros: int) -> str:
    return (EPOCH + timedelta(microseconds=micros)).replace(tzinfo=None).isoformat(" ", "microseconds")


@cache
def _matcher(pattern: str) -> SchemaValidator:
    """Polars' own engine, which matches in linear time."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))


def _hash(*values: Any) -> int:
    return int.from_bytes(blake2b(repr(values).encode(), digest_size=7).digest())


def _or_null(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: None if None in values else function(*values)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "lower": str.lower,
    "mlgate_float": float,
    "mlgate_micros": _micros,
    "mlgate_time": _time,
    # Infinity leaves NaN, which SQLite would turn into null, and so into a row that is not checked.
    "mlgate_remainder": lambda left, right: left if abs(left) == float("inf") else left % right,
    "mlgate_search": lambda text, pattern: _matcher(pattern).isinstance_python(text),
    "mlgate_replace": lambda text, pattern, replacement: re.sub(pattern, replacement, text),
}


class _Deviation:
    """A sample's standard deviation, by Welford's method."""

    count, mean, squares = 0, 0.0, 0.0

    def step(self, value: float | None) -> None:
        if value is not None:
            self.count += 1
            gap = value - self.mean
            self.mean += gap / self.count
            self.squares += gap * (value - self.mean)

    def finalize(self) -> float | None:
        return float((self.squares / (self.count - 1)) ** 0.5) if self.count > 1 else None
