"""Each engine, with one way to put a Polars frame in it. None of their sessions is in UTC."""

import getpass
import os
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import pandas as pd
import polars as pl
import polars.selectors as cs

from tests.servers import free_port, running

ZONE = "America/New_York"
_numbers = count()


class Host:
    cannot = ()
    """Words in the rules that are errors here."""

    def held(self, rows):
        """The rows as they are once stored."""
        return rows


class InMemory(Host):
    def __init__(self, kind):
        self.kind = kind

    def put(self, rows):
        return rows.lazy() if self.kind == "lazy" else rows.to_arrow().to_pandas(types_mapper=pd.ArrowDtype)


class DuckDBHost(Host):
    cannot = (r"\b",)

    def __init__(self):
        self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.connection.execute(f"SET TimeZone = '{ZONE}'")

    def put(self, rows):
        name = f"t{next(_numbers)}"
        self.connection.from_arrow(rows.to_arrow()).create(name)
        return self.connection.table(name)


class PostgresHost(Host):
    def __init__(self, url):
        self.url = url.replace("+psycopg2", "")
        self.port = urlsplit(url).port
        self.execute(f"ALTER DATABASE postgres SET timezone = '{ZONE}'")

    def add_reader(self, name, password):
        """A role that may only read, and must give its password."""
        self.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{password}' IN ROLE pg_read_all_data")
        rules = Path(self.execute("SHOW hba_file")[0][0])
        rules.write_text(f"host all {name} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
        self.execute("SELECT pg_reload_conf()")

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def execute(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def put(self, rows):
        name = f"t{next(_numbers)}"
        types = {pl.String: "text", pl.Float32: "float4", pl.Decimal: "numeric", pl.Boolean: "bool", pl.Date: "date"}
        columns = _columns(rows, types | {pl.Datetime: "timestamp", "zoned": "timestamptz"}, '"')
        self.execute(f"CREATE UNLOGGED TABLE {name} ({columns})")
        with self.connect() as connection, connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
            for part in rows.iter_slices(100_000):
                copy.write(part.write_csv(include_header=False))
        return f"{self.url}#{name}"


class SqliteHost(Host):
    cannot = ("median", "quantile")

    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"

    def execute(self, statement):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return connection.execute(statement).fetchall()

    def put(self, rows):
        """Text is declared without regard to case, and times with a zone are spelled in New York's."""
        name = f"t{next(_numbers)}"
        types = {pl.String: "TEXT COLLATE NOCASE", pl.Datetime: "TIMESTAMP", pl.Date: "DATE", pl.Boolean: "BOOLEAN"}
        columns = _columns(rows, types, '"')
        self.execute(f"CREATE TABLE {name} ({columns})")
        spelled = rows.with_columns(cs.datetime(time_zone="*").dt.convert_time_zone(ZONE), cs.float().fill_nan(None))
        spelled = spelled.cast({cs.temporal() | cs.decimal() | cs.by_dtype(pl.Float32): pl.String})
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * rows.width)})", spelled.iter_rows())
        return f"{self.url}#{name}"


class MariaDBHost(Host):
    cannot = ("median", "quantile")

    def __init__(self, port):
        self.port, self.url = port, f"mysql://root@127.0.0.1:{port}/shop"
        self.execute("CREATE DATABASE shop CHARACTER SET utf8mb4", database=None)

    def connect(self, database="shop"):
        import pymysql

        return pymysql.connect(host="127.0.0.1", port=self.port, user="root", database=database, autocommit=True)

    def execute(self, statement, rows=None, database="shop"):
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute("SET time_zone = '+00:00', sql_mode = ''")
            cursor.execute(statement) if rows is None else cursor.executemany(statement, rows)
            return cursor.fetchall()

    def held(self, rows):
        """It has no booleans, NaN or infinity. What stands for infinity is neither whole nor positive."""
        return rows.cast({pl.Boolean: pl.Int64}).with_columns(cs.float().fill_nan(None).replace(float("inf"), -0.5))

    def put(self, rows):
        """Text has the server's default collation, which ignores case, accents and trailing spaces."""
        name, rows = f"t{next(_numbers)}", self.held(rows)
        types = {pl.String: "TEXT", pl.Date: "DATE", pl.Float32: "FLOAT", pl.Decimal: "DECIMAL(20, 2)"}
        types |= {pl.Datetime: "DATETIME(6)", "zoned": "TIMESTAMP(6) NULL"}
        self.execute(f"CREATE TABLE {name} ({_columns(rows, types, '`')})")
        self.execute(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * rows.width)})", rows.rows())
        return f"{self.url}#{name}"


def _columns(rows, types, quote):
    def declared(dtype):
        kind = "zoned" if getattr(dtype, "time_zone", None) and "zoned" in types else dtype.base_type()
        return types.get(kind, "BIGINT" if dtype.is_integer() else "DOUBLE PRECISION")

    return ", ".join(
        f"{quote}{name.replace(quote, 2 * quote)}{quote} {declared(dtype)}" for name, dtype in rows.schema.items()
    )


@contextmanager
def mariadb(folder):
    """The port of a server on loopback that asks for no password, and whose defaults are as awkward as can be."""
    (data := folder / "data").mkdir()
    port, program = free_port(), shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        raise RuntimeError("MariaDB is not installed: mariadbd is neither on PATH nor in /usr/sbin.")
    command = [program, "--no-defaults", f"--datadir={data}", f"--user={getpass.getuser()}", "--skip-grant-tables"]
    command += ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--innodb-flush-log-at-trx-commit=0"]
    command += ["--default-time-zone=-05:00", "--sql-mode=ANSI,NO_BACKSLASH_ESCAPES"]
    with running(command, port, folder / "mariadb.log") as server:
        try:
            yield port
        finally:
            server.terminate()


class SparkHost(Host):
    def __init__(self, session, url):
        self.session, self.url = session, url

    def put(self, rows):
        from pyspark.sql.pandas.types import from_arrow_schema

        arrow = rows.to_arrow()
        return self.session.createDataFrame(arrow, from_arrow_schema(arrow.schema, prefer_timestamp_ntz=True))


@contextmanager
def spark_session(folder, memory="1g"):
    """A local session on loopback, and the URL at which it serves Spark Connect."""
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    port = free_port()
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": memory,
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": ZONE,
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    try:
        yield session, f"sc://127.0.0.1:{port}"
    finally:
        session.stop()
