"""The other dialects that Ibis compiles. Each must give `known_answers` first, since its settings and versions vary."""

# mypy: allow-subclassing-any

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import sqlglot.expressions as sql
from ibis.backends.sql import compilers

from mlgate.tables.sql.dialect import Dialect
from mlgate.tables.sql.regexes import RE2, RegexSyntax, posix
from mlgate.tables.sql.vendors.spark import Spark


class BigQuery(Dialect, compilers.BigQueryCompiler):
    type_codes: ClassVar = {
        "BOOLEAN": "boolean",
        "INTEGER": "int64",
        "FLOAT": "float64",
        "DATETIME": "timestamp",
        "TIMESTAMP": "timestamp('UTC')",
        "RECORD": "binary",
    }
    exact_text = "COLLATE(:x, '')"
    regexes = RE2
    to_micros = ("UNIX_MICROS(TIMESTAMP(:x))", "UNIX_MICROS(:x)")
    from_micros = ("DATETIME(TIMESTAMP_MICROS(:x))", "TIMESTAMP_MICROS(:x)")
    row_hash = "FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(:x)))"

    def compile(self, query: Any) -> str:
        # The driver would make one % of two.
        return super().compile(query).replace("%%", r"%\x25")

    def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
        if op.arg.dtype.is_string() and to.is_numeric():
            # It may evaluate a cast before the condition that guards it.
            return sql.TryCast(this=arg, to=self.type_mapper.from_ibis(to))
        return super().visit_Cast(op, arg=arg, to=to)

    def visit_Modulus(self, op: Any, *, left: Any, right: Any) -> Any:
        if not op.dtype.is_floating():
            return super().visit_Modulus(op, left=left, right=right)
        # MOD takes no floats.
        left, right = sql.paren(left), sql.paren(right)
        return sql.paren(left - right * self.f.trunc(self.f.ieee_divide(left, right)))


class Databricks(Spark):
    is_tested = False
    session = ("SET TIME ZONE 'UTC'",)
    # The driver gives one name to both kinds of time, which in UTC are alike.
    type_codes: ClassVar = {"timestamp": "timestamp('UTC')"}


class Snowflake(Dialect, compilers.SnowflakeCompiler):
    has_exact_quantiles = True
    session = ("ALTER SESSION SET TIMEZONE = 'UTC'",)
    type_codes: ClassVar = {
        0: "decimal",
        1: "float64",
        2: "string",
        3: "date",
        **dict.fromkeys([4, 8], "timestamp"),
        **dict.fromkeys([6, 7], "timestamp('UTC')"),
        11: "binary",
        13: "boolean",
    }
    exact_text = "COLLATE(:x, '')"
    to_micros = ("DATE_PART(EPOCH_MICROSECOND, :x)",) * 2
    from_micros = ("TO_TIMESTAMP_NTZ(:x, 6)", "TO_TIMESTAMP_TZ(:x, 6)")
    row_hash = "HASH(:x)"

    @property
    def regexes(self) -> RegexSyntax:  # type: ignore[override]
        return posix()

    def visit_RegexSearch(self, op: Any, *, arg: Any, pattern: Any) -> Any:
        # It matches only whole texts. Without the brackets, `a|b` would mean a at the end or b at the start.
        anywhere = sql.convert(f".*({self.regexes.pattern(self._fixed(pattern))}).*")
        return sql.paren(self.f.anon.regexp_like(arg, anywhere, "cs"))


class Trino(Dialect, compilers.TrinoCompiler):
    regexes = replace(RE2, tokens={**RE2.tokens, "$": r"\z", ".": r"[^\n]"}, group="${}")
    to_micros = ("ROUND(TO_UNIXTIME(WITH_TIMEZONE(:x, 'UTC')) * 1e6)", "ROUND(TO_UNIXTIME(:x) * 1e6)")
    from_micros = (
        "CAST(FROM_UNIXTIME_NANOS(CAST(:x AS DECIMAL(22)) * 1000) AT TIME ZONE 'UTC' AS TIMESTAMP(6))",
        "CAST(FROM_UNIXTIME_NANOS(CAST(:x AS DECIMAL(22)) * 1000) AS TIMESTAMP(6) WITH TIME ZONE)",
    )
    row_hash = "FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8(JSON_FORMAT(CAST(ROW(:x) AS JSON)))))"

    def float_literal(self, value: float) -> Any:
        return self.f.nan() if math.isnan(value) else super().float_literal(value)

    def visit_RowHash(self, op: Any, *, values: Sequence[Any]) -> Any:
        # JSON takes no time that has a zone.
        plain = [
            self._time(self.to_micros, given.dtype, value) if given.dtype.is_timestamp() else value
            for given, value in zip(op.values, values, strict=True)
        ]
        return super().visit_RowHash(op, values=plain)


class Athena(Trino, compilers.AthenaCompiler):
    pass


class ClickHouse(Dialect, compilers.ClickHouseCompiler):
    regexes = replace(RE2, tokens={**RE2.tokens, ".": r"[^\n]"})


def as_ibis_has_it(compiler: Any, *, has_nan: bool = True) -> Dialect:
    """With only the amendments that all dialects share, so without times and samples."""
    dialect: Dialect = type(compiler.__name__.removesuffix("Compiler"), (Dialect, compiler), {"has_nan": has_nan})()
    return dialect


DIALECTS = {
    "athena": Athena(),
    "bigquery": BigQuery(),
    "clickhouse": ClickHouse(),
    "databricks": Databricks(),
    "exasol": as_ibis_has_it(compilers.ExasolCompiler, has_nan=False),
    "impala": as_ibis_has_it(compilers.ImpalaCompiler),
    "mssql": as_ibis_has_it(compilers.MSSQLCompiler, has_nan=False),
    "oracle": as_ibis_has_it(compilers.OracleCompiler),
    "risingwave": as_ibis_has_it(compilers.RisingWaveCompiler),
    "snowflake": Snowflake(),
    "trino": Trino(),
}
