"""MySQL and MariaDB, through PyMySQL, mysqlclient or MySQL Connector."""

# mypy: allow-subclassing-any

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import ibis
import ibis.expr.datatypes as dt
import sqlglot.expressions as sql
from ibis.backends.sql.compilers import MySQLCompiler

from mlgate.errors import CheckError
from mlgate.tables.sql.databases import Database, DbApi, driver_of
from mlgate.tables.sql.dialect import Dialect
from mlgate.tables.sql.regexes import ICU, PERL

_PASSING_FAULTS = {1053, 1205, 1213, 1317, 1927, *range(2000, 3000)}
"""Shutdown, locks, a query or connection that was ended, and all that the client itself reports."""


def _session(collation: str) -> tuple[str, ...]:
    # The mode decides what a backslash means in a literal. Text is grouped and sorted by only so many bytes.
    return (
        f"SET sql_mode = '', sql_notes = 0, time_zone = '+00:00', collation_connection = '{collation}', "
        "max_sort_length = 262144, sort_buffer_size = 16777216",
        "START TRANSACTION READ ONLY",
    )


class MySQL(Dialect, MySQLCompiler):
    has_nan = indexes_long_text = False
    session = _session("utf8mb4_0900_bin")
    type_codes: ClassVar = {
        **dict.fromkeys([1, 2, 3, 8, 9, 13], "int64"),
        **dict.fromkeys([0, 246], "decimal"),
        4: "float32",
        5: "float64",
        7: "timestamp('UTC')",
        10: "date",
        12: "timestamp",
        **dict.fromkeys([15, 249, 250, 251, 252, 253, 254], "string"),
        **dict.fromkeys([16, 255], "binary"),
    }
    exact_text = "CAST(:x AS CHAR)"
    starts_with_ink = "ASCII(:x) BETWEEN 33 AND 126"
    strip = r"REGEXP_REPLACE(:x, '^\\s+|\\s+$', '')"
    regexes = ICU
    to_micros = ("TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', :x)",) * 2
    from_micros = ("TIMESTAMP '1970-01-01 00:00:00.000000' + INTERVAL :x MICROSECOND",) * 2
    row_hash = "CAST(CONV(LEFT(SHA2(JSON_ARRAY(:x), 256), 15), 16, 10) AS SIGNED)"

    def read(self, column: Any, dtype: Any) -> tuple[Any, Any]:
        # A FLOAT would be sent with only six digits.
        return (self.cast(column, dt.float64), dtype) if dtype.is_float32() else super().read(column, dtype)

    def visit_Cast(self, op: Any, *, arg: Any, to: Any) -> Any:
        if op.arg.dtype.is_string() and to.is_floating():
            # The text `inf` would become 0. An overflow is the only way to raise an error.
            return self.fill("CASE WHEN :x LIKE '%nf%' THEN EXP(1000 + LENGTH(:x)) ELSE CAST(:x AS DOUBLE) END", arg)
        return super().visit_Cast(op, arg=arg, to=to)

    def replace_all(self, op: Any, arg: Any, pattern: Any, replacement: Any) -> Any:
        return self.f.anon.regexp_replace(arg, pattern, replacement)


class MariaDB(MySQL):
    is_tested = True
    session = _session("utf8mb4_nopad_bin")
    regexes = PERL


MYSQL, MARIADB = MySQL(), MariaDB()


class MySqlDatabase(DbApi):
    def with_its_dialect(self) -> Database:
        """Neither a URL nor a connection's type tells the two apart."""
        with self.asking(self.name), self.connection() as connection:
            cursor = self.new_cursor(connection)
            cursor.execute("SELECT VERSION()")
            return replace(self, dialect=MARIADB if "MariaDB" in cursor.fetchall()[0][0] else MYSQL)

    @classmethod
    def fault(cls, error: Exception) -> tuple[str, bool]:
        """The drivers call a mistake in a query an OperationalError too."""
        number = next(iter(error.args), None)
        return (f"error {number}", number in _PASSING_FAULTS) if isinstance(number, int) else super().fault(error)

    def describe(self, query: str) -> ibis.Schema:
        """Text and bytes have the same codes, and differ in their character sets."""
        schema = dict(super().describe(query))
        texts = [name for name, dtype in schema.items() if dtype.is_string()]
        asked = [f"CHARSET(MAX({self.dialect.spell(sql.column(name, quoted=True))}))" for name in texts]
        with self.connection() as connection, self.cursor(connection) as cursor:
            cursor.execute(f"SELECT {', '.join([*asked, 'COUNT(*)'])} FROM ({query}) described WHERE 1 = 0")
            charsets = zip(texts, cursor.fetchall()[0], strict=False)
        return ibis.schema(schema | {name: dt.binary for name, charset in charsets if charset == "binary"})

    def new_cursor(self, connection: Any) -> Any:
        """One that does not hold all the rows. MySQL Connector's own is such."""
        cursors = getattr(driver_of(connection), "cursors", None)
        return connection.cursor(cursors.SSCursor) if cursors else connection.cursor()

    def fetch(self, cursor: Any, query: str, size: int) -> Iterator[Sequence[Any]]:
        """Where others raise an error, MySQL warns and goes on with a wrong value, as when a pattern takes too long."""
        yield from super().fetch(cursor, query, size)
        cursor.execute("SHOW WARNINGS LIMIT 1")
        for _, number, _ in cursor.fetchall():
            raise CheckError(f"{self.name} could not compute this exactly: warning {number}.")
