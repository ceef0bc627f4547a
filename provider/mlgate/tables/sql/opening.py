"""Open a table, a query, a DuckDB relation or a Spark DataFrame, without reading a row."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from uuid import uuid4

import ibis
import ibis.expr.operations as ops
import narwhals as nw
import sqlglot
import sqlglot.expressions as sql
from ibis.common.exceptions import IntegrityError

from mlgate.errors import CheckError, DataError, UsageError
from mlgate.extras import import_extra
from mlgate.tables.sql.databases import Database, DuckDB, IbisBackend, Postgres, Spark, asking
from mlgate.tables.sql.dialects import DIALECTS
from mlgate.tables.table import Table

_WRITES = (sql.DML, sql.DDL, sql.Into, sql.Lock, sql.Command)


def open_address(address: str) -> Table:
    """The table or query that follows the `#` in a database's URL."""
    url, _, wanted = address.partition("#")
    try:
        parts = urlsplit(url)
        is_whole = bool(wanted.strip() and (parts.port or parts.path)) and "@" not in parts.path + parts.query
    except ValueError:
        is_whole = False
    if not is_whole:
        # With a bare # or / in a password, any part of the address may be a piece of it, so none is shown.
        raise UsageError(
            "Name a table or query after the database's URL, as in postgresql://host/database#schema.table. "
            "In a password, write # as %23, / as %2F, ? as %3F and @ as %40."
        )
    scheme = parts.scheme.partition("+")[0]
    name = f"{scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".partition(";")[0]
    database: Database
    if scheme in ("postgres", "postgresql"):
        connect = import_extra("psycopg", "sql").connect
        options = {"connect_timeout": "30", **dict(parse_qsl(parts.query))}
        database = postgres(name, partial(connect, f"postgresql://{parts.netloc}{parts.path}", **options), login=url)
    elif scheme == "duckdb":
        database = duckdb_file(name, unquote(parts.netloc + parts.path))
    elif scheme == "sc":
        if "token=" in url:
            # A window's address is stored, so that it can be read again when its labels come.
            raise UsageError("Give Spark Connect's token in SPARK_CONNECT_AUTHENTICATE_TOKEN or an Airflow connection.")
        database = spark_connect(name, url)
    else:
        # Ibis would otherwise create a database of its own functions in Snowflake.
        settings = {"create_object_udfs": False} if scheme == "snowflake" else {}
        database = warehouse(name, scheme, partial(ibis.connect, url, **settings), login=url)
    return open_query(database, wanted)


def postgres(name: str, connect: Callable[[], Any], login: object) -> Database:
    """`connect` gives a new psycopg 3 connection."""
    import_extra("psycopg", "sql")
    return Postgres(name, DIALECTS["postgres"], connect, login)


def duckdb_file(name: str, path: str) -> Database:
    import duckdb

    with _opening(name, name):
        connection = duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False})
    return DuckDB(name, DIALECTS["duckdb"], "mlgate_unused", connection.sql("SELECT 1"))


def spark_connect(name: str, url: str) -> Database:
    import_extra("pyspark.sql.connect.session", "spark")
    with _opening(name, name):
        return Spark(name, DIALECTS["pyspark"], _spark_session(url), {})


def warehouse(name: str, kind: str, connect: Callable[[], Any], login: object) -> Database:
    """`connect` gives an Ibis back end."""
    import_extra(f"ibis.backends.{kind}", kind)
    with _opening(name, name):
        return IbisBackend(name, DIALECTS[kind], connect(), login)


def open_frame(frame: Any) -> Table:
    view = f"mlgate_{uuid4().hex}"
    database: Database
    if hasattr(frame, "sparkSession"):
        database, source = Spark("Spark", DIALECTS["pyspark"], frame.sparkSession, {view: frame}), "a Spark DataFrame"
    else:
        database, source = DuckDB("DuckDB", DIALECTS["duckdb"], view, frame), "a DuckDB relation"
    return _opened(database, f"SELECT * FROM {view}", source)


def open_query(database: Database, wanted: str) -> Table:
    """`wanted` is a table's name as SQL would spell it, or one SELECT."""
    dialect = database.dialect.dialect
    is_query = re.match(r"\s*(\(|--|/\*|(select|with|from|values)\b)", wanted, re.IGNORECASE)
    try:
        statements = (
            [each for each in sqlglot.parse(wanted, dialect) if each and not isinstance(each, sql.Semicolon)]
            if is_query
            else []
        )
        table = None if is_query else sqlglot.parse_one(wanted, dialect, into=sql.Table)
    except sqlglot.errors.SqlglotError:
        statements, table = [], None
    if isinstance(table, sql.Table) and not table.alias and isinstance(table.this, sql.Identifier):
        return _opened(database, f"SELECT * FROM {table.sql(dialect)}", f"{database.name}#{table.sql(dialect)}")
    if len(statements) != 1 or not isinstance(statements[0], sql.Query) or statements[0].find(*_WRITES):
        raise UsageError(
            f"The data in {database.name} must be the name of a table, quoted as in SQL if it has spaces, "
            "or one valid SELECT that only reads."
        )
    # A query may hold ids or secrets, so reports do not repeat it.
    return _opened(database, statements[0].sql(dialect, comments=False), f"a query on {database.name}")


@contextmanager
def _opening(source: str, database: str) -> Iterator[None]:
    try:
        with asking(database):
            yield
    except CheckError as error:
        raise DataError(f"{source} cannot be opened. {error}") from None


def _opened(database: Database, query: str, source: str) -> Table:
    with _opening(source, database.name):
        try:
            schema = database.describe(query)
        except IntegrityError:
            raise DataError(f"Two columns of {source} have the same name.") from None
    rows = ops.SQLQueryResult(query, schema, None).to_expr()
    plain = {name: wanted for name, dtype in schema.items() if (wanted := _plain(dtype))}
    return Table(nw.from_native(rows.cast(plain) if plain else rows), source, database=database)


def _plain(dtype: Any) -> str | None:
    """The type to read a column as, if not its own."""
    if dtype.is_decimal():
        return "float64"
    return "string" if dtype.is_unknown() or dtype.is_uuid() or dtype.is_json() or dtype.is_null() else None


@cache
def _spark_session(url: str) -> Any:
    """Tables can be joined only within one session."""
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession(url)
    # By default a server that is down is tried for ten minutes.
    session.client.set_retry_policies([DefaultPolicy(max_retries=5)])
    return session
