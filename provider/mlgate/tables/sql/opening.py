"""Open a table, a query, a DuckDB relation or a Spark DataFrame. No row is fetched."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit
from uuid import uuid4

import narwhals as nw
import sqlglot
import sqlglot.expressions as sql
from ibis.common.exceptions import IntegrityError

from mlgate.errors import CheckError, DataError, UnreachableError, UsageError
from mlgate.extras import import_extra
from mlgate.tables.sql.databases import Database
from mlgate.tables.sql.engine import SqlEngine
from mlgate.tables.sql.urls import is_query, kind_of_database
from mlgate.tables.sql.vendors import duckdb, spark, through_driver
from mlgate.tables.table import Table

_WRITES = (sql.DML, sql.DDL, sql.Into, sql.Lock, sql.Command)


def open_address(address: str) -> Table:
    """The table or query that follows the `#` in a database's URL."""
    url, _, wanted = address.partition("#")
    try:
        parts = _parts(url)
        is_whole = bool(wanted.strip() and (parts.port or parts.path)) and "@" not in parts.path + parts.query
    except ValueError:
        is_whole = False
    if not is_whole:
        # With a bare # or / in a password, any part of the address may be a piece of it, so none is shown.
        raise UsageError(
            "Name a table or query after the database's URL, as in postgresql://host/database#schema.table. "
            "In a password, write # as %23, / as %2F, ? as %3F and @ as %40."
        )
    scheme = re.split("[+:]", url)[0]
    kind, name = kind_of_database(scheme), f"{scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}".partition(";")[0]
    if kind == "spark" and "token=" in url:
        # A window's address is stored, so that it can be read again when its labels come.
        raise UsageError("Give Spark Connect's token in SPARK_CONNECT_AUTHENTICATE_TOKEN or an Airflow connection.")
    return open_at(kind, name, url, wanted)


def open_at(kind: str, name: str, url: str, wanted: str) -> Table:
    """`name` is what messages call the database."""
    parts = _parts(url)
    # As in SQLAlchemy, a file's path follows the third slash.
    path = unquote(parts.netloc + parts.path if parts.netloc else parts.path[1:])
    if kind in ("duckdb", "sqlite") and not Path(path).is_file():
        raise UnreachableError(f"{name} cannot be opened: there is no file {path}.")
    with _opening(name):
        if kind == "duckdb":
            database = duckdb.DuckDbDatabase.in_file(name, path)
        elif kind == "spark":
            database = spark.SparkDatabase.at(name, url)
        else:
            database = through_driver(kind, name, _connector(kind, name, url), login=url)
    return open_query(database, wanted)


def open_connection(kind: str, name: str, connect: Callable[[], Any], wanted: str) -> Table:
    """`connect` gives a new DB-API connection to the database that messages call `name`."""
    with _opening(name):
        database = through_driver(kind, name, connect, login=name)
    return open_query(database, wanted)


def _parts(url: str) -> SplitResult:
    """Without the scheme, in which SQLAlchemy allows more than URLs do."""
    return urlsplit(url.partition(":")[2])


def _connector(kind: str, name: str, url: str) -> Callable[[], Any]:
    """What gives a new DB-API connection. SQLAlchemy only finds the driver and reads the URL for it."""
    import sqlalchemy

    try:
        parsed = sqlalchemy.make_url(url)
        if kind == "postgresql":
            import_extra("psycopg", "sql")
            parsed = parsed.set(drivername="postgresql+psycopg", query={"connect_timeout": "30", **parsed.query})
        elif parsed.drivername in ("mysql", "mariadb"):
            parsed = parsed.set(drivername="mysql+pymysql")
        driver = sqlalchemy.create_engine(parsed).dialect
        arguments, options = driver.create_connect_args(parsed)
    except ImportError as error:
        raise UsageError(f"{name} needs the driver {error.name}, which cannot be imported.") from None
    except sqlalchemy.exc.NoSuchModuleError:
        raise UsageError(
            f"{name} needs SQLAlchemy's dialect for {parsed.drivername}, which is not installed."
        ) from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise UsageError(f"SQLAlchemy cannot read the URL of {name}.") from None
    return partial(driver.connect, *arguments, **options)


def open_frame(frame: Any) -> Table:
    view = f"mlgate_{uuid4().hex}"
    database: Database
    if hasattr(frame, "sparkSession"):
        database = spark.SparkDatabase("Spark", spark.DIALECT, frame.sparkSession, {view: frame})
        return _opened(database, f"SELECT * FROM {view}", "a Spark DataFrame")
    database = duckdb.DuckDbDatabase("DuckDB", duckdb.DIALECT, frame, view)
    return _opened(database, f"SELECT * FROM {view}", "a DuckDB relation")


def open_query(database: Database, wanted: str) -> Table:
    """`wanted` is a table's name as SQL would spell it, or one SELECT."""
    dialect = database.dialect.dialect
    try:
        parsed = (
            sqlglot.parse(wanted, dialect) if is_query(wanted) else [sqlglot.parse_one(wanted, dialect, into=sql.Table)]
        )
    except sqlglot.errors.SqlglotError:
        parsed = []
    match [each for each in parsed if each and not isinstance(each, sql.Semicolon)]:
        case [sql.Table(alias="", this=sql.Identifier()) as table]:
            return _opened(database, f"SELECT * FROM {table.sql(dialect)}", f"{database.name}#{table.sql(dialect)}")
        case [sql.Query() as query] if not query.find(*_WRITES):
            # A query may hold ids or secrets, so reports do not repeat it.
            return _opened(database, query.sql(dialect, comments=False), f"a query on {database.name}")
    raise UsageError(
        f"The data in {database.name} must be the name of a table, quoted as in SQL if it has spaces, "
        "or one valid SELECT that only reads."
    )


@contextmanager
def _opening(source: str) -> Iterator[None]:
    """A refusal that would be one check's error stops the run."""
    try:
        yield
    except UsageError:
        raise
    except CheckError as error:
        raise DataError(f"{source} cannot be opened. {error}") from None


def _opened(database: Database, query: str, source: str) -> Table:
    with _opening(source), database.asking(database.name):
        try:
            rows = database.dialect.source(query, database.describe(query))
        except IntegrityError:
            raise DataError(f"Two columns of {source} have the same name.") from None
    return Table(nw.from_native(rows), source, database=SqlEngine(database))
