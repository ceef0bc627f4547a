"""PostgreSQL, through psycopg 3."""

# mypy: allow-subclassing-any

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, ClassVar

import ibis
import ibis.expr.datatypes as dt
import sqlglot.expressions as sql
from ibis.backends.sql.compilers import PostgresCompiler

from mlgate.extras import import_extra
from mlgate.tables.sql.databases import DbApi
from mlgate.tables.sql.dialect import WHITE_SPACE, Dialect
from mlgate.tables.sql.regexes import RegexSyntax
from mlgate.tables.values import FLOAT_DIGITS

# PostgreSQL's \x takes all the hexadecimal digits that follow it.
_BYTES = {rf"\x{byte:02{case}}": rf"\u{byte:04x}" for byte in range(256) for case in "xX"}
_KNOWS_LETTERS = re.compile(r"\\[wdsb]|\(\?i", re.IGNORECASE)
_IN_UNICODE = ':x COLLATE "und-x-icu"'
"""In the C locale, only ASCII has letters."""
_GLANCE = 1_000
_WHOLE, _LONG_WHOLE = dt.Decimal(38, 0), dt.Decimal(1_000, 0)


class PostgreSQL(Dialect, PostgresCompiler):
    is_tested = has_arrays = has_exact_quantiles = True
    max_columns = 1_500
    session = (
        "SET TRANSACTION READ ONLY",
        # Compiling a query of a thousand aggregates to machine code takes longer than running it.
        "SET LOCAL jit = off; SET LOCAL TIME ZONE 'UTC'; SET LOCAL standard_conforming_strings = on",
    )
    type_codes: ClassVar = {
        16: "boolean",
        17: "binary",
        20: "int64",
        21: "int16",
        23: "int32",
        25: "string",
        700: "float32",
        701: "float64",
        790: "decimal",
        1000: "array<boolean>",
        1005: "array<int16>",
        1007: "array<int32>",
        1009: "array<string>",
        1015: dt.Array(dt.unknown),
        1016: "array<int64>",
        1021: "array<float32>",
        1022: "array<float64>",
        1043: "string",
        1082: "date",
        1114: "timestamp",
        1184: "timestamp('UTC')",
        1186: dt.Interval("us"),
        1231: "array<decimal>",
        1700: "decimal",
        2951: "array<uuid>",
    }
    exact_text = ':x COLLATE "default"'
    starts_with_ink = "ASCII(:x) BETWEEN 33 AND 126"
    # As escapes, because a database that is not in UTF-8 would refuse the characters themselves.
    has_ink = ":x ~ '[^" + "".join(rf"\u{ord(mark):04x}" for mark in WHITE_SPACE) + "]'"
    regexes = RegexSyntax({r"\b": r"\y", r"\B": r"\Y", r"\z": r"\Z", ".": r"[^\n]", **_BYTES}, _BYTES)
    to_micros = ("EXTRACT(EPOCH FROM :x) * 1000000",) * 2
    from_micros = (
        "TIMESTAMP '1970-01-01' + :x * INTERVAL '1 microsecond'",
        "(TIMESTAMP '1970-01-01' + :x * INTERVAL '1 microsecond') AT TIME ZONE 'UTC'",
    )
    interval_micros = to_micros[0]
    row_hash = "HASH_RECORD_EXTENDED(ROW(:x), 0)"

    def column_type(self, column: Sequence[Any], driver: Any) -> Any:
        dtype, (precision, scale) = super().column_type(column, driver), column[4:6]
        return dt.Decimal(precision, scale) if dtype.is_decimal() and scale and 0 < scale <= precision else dtype

    def read(self, column: Any, dtype: Any) -> tuple[Any, Any]:
        if dtype == _LONG_WHOLE:
            return super().read(self.cast(self.f.anon.trunc(column), dt.string), dt.string)
        # Money can become a float only by way of a decimal.
        return super().read(self.fill("CAST(:x AS NUMERIC)", column) if dtype.is_decimal() else column, dtype)

    def visit_Min(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self.agg["bool_and" if op.dtype.is_boolean() else "min"](arg, where=where)

    def visit_Max(self, op: Any, *, arg: Any, where: Any) -> Any:
        return self.agg["bool_or" if op.dtype.is_boolean() else "max"](arg, where=where)

    def visit_Lowercase(self, op: Any, *, arg: Any) -> Any:
        return self.fill(f"LOWER({_IN_UNICODE})", arg)

    def visit_RegexSearch(self, op: Any, *, arg: Any, pattern: Any) -> Any:
        return super().visit_RegexSearch(op, arg=self._read_by(pattern, arg), pattern=pattern)

    def visit_RegexReplace(self, op: Any, *, arg: Any, pattern: Any, replacement: Any) -> Any:
        return super().visit_RegexReplace(op, arg=self._read_by(pattern, arg), pattern=pattern, replacement=replacement)

    def _read_by(self, pattern: Any, text: Any) -> Any:
        return self.fill(_IN_UNICODE, text) if _KNOWS_LETTERS.search(pattern.name) else text

    def visit_BinNumber(self, op: Any, *, arg: Any, edges: Sequence[float]) -> Any:
        # WIDTH_BUCKET closes its bins on the left, so all is mirrored.
        mirrored = sql.convert("{" + ",".join(repr(-edge) for edge in reversed(edges)) + "}")
        bucket = self.f.anon.width_bucket(-sql.paren(arg), self.cast(mirrored, dt.Array(dt.float64)))
        return sql.paren(len(edges) - bucket, copy=False)


DIALECT = PostgreSQL()


class PostgresDatabase(DbApi):
    def describe(self, query: str) -> ibis.Schema:
        """A NUMERIC need not declare its scale, so its values must tell amounts from ids, which floats would merge."""
        schema = dict(super().describe(query))
        decimals = {name: dtype for name, dtype in schema.items() if dtype.is_decimal() and dtype.scale != 0}
        wide = [name for name, each in decimals.items() if not each.scale or each.precision - each.scale > FLOAT_DIGITS]
        # The first rows mostly show a fraction, which saves the scan.
        whole = self._whole(f"SELECT * FROM ({query}) glanced LIMIT {_GLANCE}", wide)
        long = {name: most for name, most in self._whole(query, list(whole)).items() if most >= 10**FLOAT_DIGITS}
        return ibis.schema(schema | {name: _WHOLE if most < 2**63 else _LONG_WHOLE for name, most in long.items()})

    def _whole(self, query: str, names: list[str]) -> dict[str, Any]:
        """Those of the columns that hold only whole numbers, each with the size of its greatest."""
        if not names:
            return {}
        size = "CASE WHEN BOOL_OR(:x % 1 <> 0) THEN NULL ELSE COALESCE(MAX(ABS(:x)), 0) END"
        numbers = (self.dialect.fill("CAST(:x AS NUMERIC)", sql.column(name, quoted=True)) for name in names)
        asked = ", ".join(self.dialect.spell(self.dialect.fill(size, each)) for each in numbers)
        with self.connection() as connection, self.cursor(connection) as cursor:
            sizes = cursor.execute(f"SELECT {asked} FROM ({query}) sized").fetchone()
        return {name: most for name, most in zip(names, sizes, strict=True) if most is not None}

    def new_cursor(self, connection: Any) -> Any:
        psycopg = import_extra("psycopg", "sql")
        connection.autocommit = False
        return psycopg.Cursor(connection, row_factory=psycopg.rows.tuple_row)

    def fetch(self, cursor: Any, query: str, size: int) -> Iterator[Sequence[Any]]:
        # `execute` would hold all the rows, and a named cursor would keep the server from scanning in parallel.
        with closing(cursor.stream(query, binary=True, size=1_000)) as rows:
            while batch := list(islice(rows, size)):
                yield batch
