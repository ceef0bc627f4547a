"""The other dialects that Ibis compiles. Our tests run on none of them, so each must give `known_answers` first."""

# mypy: allow-subclassing-any

from __future__ import annotations

from typing import Any, ClassVar

from ibis.backends.sql import compilers

from mlgate.tables.sql.dialect import Dialect
from mlgate.tables.sql.regexes import ICU, RE2, RegexSyntax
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
    regexes = RegexSyntax({"(?:": "("})
    to_micros = ("DATE_PART(EPOCH_MICROSECOND, :x)",) * 2
    from_micros = ("TO_TIMESTAMP_NTZ(:x, 6)", "TO_TIMESTAMP_TZ(:x, 6)")
    row_hash = "HASH(:x)"


class Trino(Dialect, compilers.TrinoCompiler):
    regexes = ICU
    to_micros = ("ROUND(TO_UNIXTIME(WITH_TIMEZONE(:x, 'UTC')) * 1e6)", "ROUND(TO_UNIXTIME(:x) * 1e6)")
    from_micros = (
        "CAST(FROM_UNIXTIME_NANOS(CAST(:x AS DECIMAL(22)) * 1000) AT TIME ZONE 'UTC' AS TIMESTAMP(6))",
        "CAST(FROM_UNIXTIME_NANOS(CAST(:x AS DECIMAL(22)) * 1000) AS TIMESTAMP(6) WITH TIME ZONE)",
    )
    row_hash = "FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8(JSON_FORMAT(CAST(ROW(:x) AS JSON)))))"


class Athena(Trino, compilers.AthenaCompiler):
    pass


def as_ibis_has_it(compiler: Any, *, has_nan: bool = True) -> Dialect:
    """With only the amendments that all dialects share, so without times and samples."""
    dialect: Dialect = type(compiler.__name__.removesuffix("Compiler"), (Dialect, compiler), {"has_nan": has_nan})()
    return dialect


DIALECTS = {
    "athena": Athena(),
    "bigquery": BigQuery(),
    "clickhouse": as_ibis_has_it(compilers.ClickHouseCompiler),
    "databricks": Databricks(),
    "exasol": as_ibis_has_it(compilers.ExasolCompiler, has_nan=False),
    "impala": as_ibis_has_it(compilers.ImpalaCompiler),
    "mssql": as_ibis_has_it(compilers.MSSQLCompiler, has_nan=False),
    "oracle": as_ibis_has_it(compilers.OracleCompiler),
    "risingwave": as_ibis_has_it(compilers.RisingWaveCompiler),
    "snowflake": Snowflake(),
    "trino": Trino(),
}
