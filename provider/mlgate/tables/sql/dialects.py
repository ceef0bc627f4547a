"""Ibis's SQL compilers, amended so that an expression means in each database what it means in Polars."""

# mypy: allow-subclassing-any

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import ibis
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import ibis.expr.rules as rules
import polars as pl
import sqlglot
import sqlglot.expressions as sql
from ibis.backends.sql import compilers
from ibis.backends.sql.compilers.base import AggGen

from mlgate.errors import CheckError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_REGEX_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?:|.", re.DOTALL)


class BinNumber(ops.Value):
    """How many of the rising edges lie below a number."""

    arg: Any
    edges: Any
    dtype, shape = dt.int32, rules.shape_like("arg")


class RowHash(ops.Value):
    """64 bits that depend only on these values."""

    values: Any
    dtype, shape = dt.int64, rules.shape_like("values")


if TYPE_CHECKING:
    from ibis.backends.sql.compilers.base import SQLGlotCompiler as _Compiler
else:
    _Compiler = object


class Dialect(_Compiler):
    """Goes before one of Ibis's compilers. Its templates take `:x`, and do not depend on the session's zone."""

    to_micros: ClassVar[tuple[str, str]]
    """From a time without a zone, and from one with a zone, to microseconds since 1970."""
    from_micros: ClassVar[tuple[str, str]]
    row_hash: ClassVar[str]
    regex_tokens: ClassVar[dict[str, str]] = {}
    starts_with_ink = ""
    """A quick test that text is not blank, for engines in which trimming it is slow."""
    regex_flags = ""
    regex_group = "\\"
    most_columns = 1_500

    def __init_subclass__(cls) -> None:
        """Ibis would generate its default methods again, over those that it has for the database."""

    def compile(self, query: Any) -> str:
        return str(self.to_sqlglot(query).sql(self.dialect, copy=False))

    def inline(self, rows: pl.DataFrame) -> Any:
        """Text, whole numbers and booleans as a table of literals."""
        schema = ibis.Schema.from_polars(rows.cast({pl.selectors.integer(): pl.Int64}).schema)
        names = [sql.to_identifier(name, quoted=True) for name in schema]
        values = sql.values(rows.rows() or [(None,) * rows.width], "inlined", names)
        typed = (self.cast(sql.column(name), dtype).as_(name) for name, dtype in zip(names, schema.types, strict=True))
        query = sql.select(*typed).from_(values).limit(len(rows))
        return ops.SQLQueryResult(query.sql(self.dialect), schema, None).to_expr()

    def stack(self, rows: Any, kept: Sequence[str], name: str, values: Sequence[Any]) -> Any:
        """Each row once for each of the values, which takes that name."""
        return rows.select(*kept, **{name: ibis.array(values).unnest()})

    def fill(self, template: str, *arguments: Any) -> Any:
        filled = _parsed(template, self.dialect).copy()
        for place in list(filled.find_all(sql.Placeholder)):
            place.replace([each.copy() for each in arguments] if len(arguments) > 1 else sql.paren(arguments[0]))
        return sql.paren(filled, copy=False)

    def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
        given = op.arg.dtype
        if given.is_timestamp() and to.is_timestamp() and bool(given.timezone) == bool(to.timezone):
            return arg
        if given.is_timestamp() and (to.is_numeric() or to.is_timestamp()):
            arg, given = self.cast(self.fill(self.to_micros[bool(given.timezone)], arg), dt.int64), dt.int64
            if to.is_numeric():
                return self.cast(arg, to)
        if given.is_integer() and to.is_timestamp():
            return self.fill(self.from_micros[bool(to.timezone)], arg)
        if given.is_boolean() and to.is_numeric():
            return self.cast(self.fill("CASE WHEN :x THEN 1 WHEN NOT :x THEN 0 END", arg), to)
        if given.is_floating() and to.is_string():
            # Spark spells ten million as 1.0E7, which would match no id.
            is_whole = self.fill("CASE WHEN ABS(:x) < 1e15 THEN :x = FLOOR(:x) END", arg)
            return self.if_(is_whole, self.cast(self.cast(arg, dt.int64), to), self.cast(arg, to))
        return super().visit_Cast(op, arg=arg, to=to)

    def visit_NonNullLiteral(self, op: Any, *, value: Any, dtype: Any) -> Any:
        if dtype.is_floating():
            # A bare 0.1 is a decimal, which need not round to the same float.
            return self.cast(sql.convert(repr(float(value)).replace("inf", "Infinity")), dt.float64)
        if dtype.is_timestamp():
            micros = (value.replace(tzinfo=value.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
            return self.fill(self.from_micros[bool(dtype.timezone)], sql.convert(micros))
        return super().visit_NonNullLiteral(op, value=value, dtype=dtype)

    def visit_Log(self, op: Any, *, arg: Any, base: Any) -> Any:
        # With a base, PostgreSQL would work in decimals, which is a hundred times slower.
        return self.f.ln(arg) if base is None else sql.paren(self.f.ln(arg) / self.f.ln(base), copy=False)

    def visit_IsNull(self, op: Any, *, arg: Any) -> Any:
        # Without brackets, `NOT a IS NULL` and `a = b IS NULL` bind the other way.
        return sql.paren(sql.Is(this=sql.paren(arg, copy=False), expression=sql.null()), copy=False)

    def visit_NotNull(self, op: Any, *, arg: Any) -> Any:
        return sql.paren(sql.not_(self.visit_IsNull(op, arg=arg), copy=False), copy=False)

    def visit_NotEquals(self, op: Any, *, left: Any, right: Any) -> Any:
        differs = super().visit_NotEquals(op, left=left, right=right)
        if not (self.starts_with_ink and isinstance(op.left, ops.Strip) and right == sql.convert("")):
            return differs
        text = left.expressions[0] if isinstance(left, sql.Anonymous) else left.this
        return sql.paren(sql.or_(self.fill(self.starts_with_ink, text), differs), copy=False)

    def visit_RegexSearch(self, op: Any, *, arg: Any, pattern: Any) -> Any:
        return sql.paren(super().visit_RegexSearch(op, arg=arg, pattern=self._regex(pattern)), copy=False)

    def visit_RegexReplace(self, op: Any, *, arg: Any, pattern: Any, replacement: Any) -> Any:
        spelled = sql.convert(re.sub(r"\$\{(\d)\}", lambda group: self.regex_group + group[1], replacement.name))
        return super().visit_RegexReplace(op, arg=arg, pattern=self._regex(pattern), replacement=spelled)

    def _regex(self, pattern: Any) -> Any:
        if not pattern.is_string:
            return pattern
        tokens = _REGEX_TOKEN.findall(pattern.name)
        return sql.convert(self.regex_flags + "".join(self.regex_tokens.get(token, token) for token in tokens))

    def visit_RowHash(self, op: Any, *, values: Sequence[Any]) -> Any:
        return self.fill(self.row_hash, *values)

    def visit_BinNumber(self, op: Any, *, arg: Any, edges: Sequence[float]) -> Any:
        number = arg.sql(self.dialect)

        # Written as text, because a tree of nodes for each of a thousand columns takes minutes to build.
        def search(low: int, high: int) -> str:
            if low == high:
                return str(low)
            middle = (low + high) // 2
            below, above = search(low, middle), search(middle + 1, high)
            return f"CASE WHEN {number} <= {edges[middle]:.17e} THEN {below} ELSE {above} END"

        return sql.Var(this=search(0, len(edges)))


class Postgres(Dialect, compilers.PostgresCompiler):
    to_micros = ("EXTRACT(EPOCH FROM :x) * 1000000",) * 2
    from_micros = (
        "TIMESTAMP '1970-01-01' + :x * INTERVAL '1 microsecond'",
        "(TIMESTAMP '1970-01-01' + :x * INTERVAL '1 microsecond') AT TIME ZONE 'UTC'",
    )
    row_hash = "HASH_RECORD_EXTENDED(ROW(:x), 0)"
    starts_with_ink = "ASCII(:x) > 32"
    regex_tokens: ClassVar = {r"\b": r"\y", r"\B": r"\Y", r"\z": r"\Z", ".": r"[^\n]"}

    def visit_Min(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self.agg["bool_and" if op.dtype.is_boolean() else "min"](arg, where=where)

    def visit_Max(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self.agg["bool_or" if op.dtype.is_boolean() else "max"](arg, where=where)

    def visit_BinNumber(self, op: Any, *, arg: Any, edges: Sequence[float]) -> Any:
        # WIDTH_BUCKET closes its bins on the left, so all is mirrored.
        mirrored = sql.convert("{" + ",".join(repr(-edge) for edge in reversed(edges)) + "}")
        bucket = self.f.anon.width_bucket(-sql.paren(arg), self.cast(mirrored, dt.Array(dt.float64)))
        return sql.paren(len(edges) - bucket, copy=False)


class DuckDB(Dialect, compilers.DuckDBCompiler):
    to_micros = ("EPOCH_US(:x)",) * 2
    from_micros = ("MAKE_TIMESTAMP(CAST(:x AS BIGINT))", "MAKE_TIMESTAMPTZ(CAST(:x AS BIGINT))")
    row_hash = "CAST(HASH(HASH(:x)) >> 1 AS BIGINT)"
    # With FILTER, DuckDB's time and memory grow with the square of the number of aggregates.
    agg = AggGen(supports_filter=False, supports_order_by=True)

    def visit_CountStar(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self.agg.count(sql.convert(1), where=where)


class Spark(Dialect, compilers.PySparkCompiler):
    to_micros = ("TIMESTAMPDIFF(MICROSECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ), :x)", "UNIX_MICROS(:x)")
    from_micros = ("TIMESTAMPADD(MICROSECOND, :x, CAST('1970-01-01' AS TIMESTAMP_NTZ))", "TIMESTAMP_MICROS(:x)")
    row_hash = "XXHASH64(:x)"
    starts_with_ink = ":x >= '!'"
    regex_tokens: ClassVar = {"$": r"\z"}
    regex_flags = "(?U)"
    regex_group = "$"
    most_columns = 500

    def compile(self, query: Any) -> str:
        """Spark puts settings and environment variables in place of `${...}`, even within quotes."""
        tree = self.to_sqlglot(query)
        if any("${" in name.name for name in tree.find_all(sql.Identifier)):
            raise CheckError("Spark cannot query a column with ${ in its name.")
        return str(tree.sql(self.dialect, copy=False)).replace("${", r"$\{")

    def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
        if op.arg.dtype.is_date() and to.is_timestamp() and not to.timezone:
            return self.fill("CAST(:x AS TIMESTAMP_NTZ)", arg)
        return super().visit_Cast(op, arg=arg, to=to)

    def visit_Field(self, op: Any, *, rel: Any, name: str) -> Any:
        # Ibis's own reads an option that exists only once Ibis has connected to Spark itself.
        return sql.column(name, table=rel.alias_or_name, quoted=True)

    def visit_Strip(self, op: Any, *, arg: Any) -> Any:
        return self.f.anon.btrim(arg, sql.Var(this="'" + "".join(f"\\u{ord(c):04x}" for c in string.whitespace) + "'"))

    def visit_RowHash(self, op: Any, *, values: Sequence[Any]) -> Any:
        # XXHASH64 passes over nulls, so it must be told where they were.
        return super().visit_RowHash(op, values=[*values, *(self.visit_IsNull(op, arg=each) for each in values)])


class Snowflake(Dialect, compilers.SnowflakeCompiler):
    to_micros = ("DATE_PART(EPOCH_MICROSECOND, :x)",) * 2
    from_micros = ("TO_TIMESTAMP_NTZ(:x, 6)", "TO_TIMESTAMP_TZ(:x, 6)")
    row_hash = "HASH(:x)"
    regex_tokens: ClassVar = {"(?:": "("}


class BigQuery(Dialect, compilers.BigQueryCompiler):
    to_micros = ("UNIX_MICROS(TIMESTAMP(:x))", "UNIX_MICROS(:x)")
    from_micros = ("DATETIME(TIMESTAMP_MICROS(:x))", "TIMESTAMP_MICROS(:x)")
    row_hash = "FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(:x)))"


DIALECTS: dict[str, Dialect] = {
    "postgres": Postgres(),
    "duckdb": DuckDB(),
    "pyspark": Spark(),
    "snowflake": Snowflake(),
    "bigquery": BigQuery(),
}
"""By the name of Ibis's back end."""


@cache
def _parsed(template: str, dialect: Any) -> Any:
    return sqlglot.parse_one(template.replace(":x", "?"), dialect=dialect)
