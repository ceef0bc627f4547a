"""Each engine, with one way to put a Polars frame in it. None of their sessions is in UTC."""

import os
import sys
from contextlib import contextmanager
from itertools import count

import duckdb
import pandas as pd
import polars as pl

from tests.servers import free_port

ZONE = "America/New_York"
_numbers = count()


class InMemory:
    def __init__(self, kind):
        self.kind = kind

    def put(self, rows):
        return rows.lazy() if self.kind == "lazy" else rows.to_arrow().to_pandas(types_mapper=pd.ArrowDtype)


class DuckDBHost:
    def __init__(self):
        self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        self.connection.execute(f"SET TimeZone = '{ZONE}'")

    def put(self, rows):
        name = f"t{next(_numbers)}"
        self.connection.from_arrow(rows.to_arrow()).create(name)
        return self.connection.table(name)


class PostgresHost:
    def __init__(self, url):
        self.url = url.replace("+psycopg2", "")
        self.execute(f"ALTER DATABASE postgres SET timezone = '{ZONE}'")

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def execute(self, statement):
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def put(self, rows):
        name = f"t{next(_numbers)}"
        columns = (
            '"{}" {}'.format(key.replace('"', '""'), _postgres_type(dtype)) for key, dtype in rows.schema.items()
        )
        self.execute(f"CREATE UNLOGGED TABLE {name} ({', '.join(columns)})")
        with self.connect() as connection, connection.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv)") as copy:
            for part in rows.iter_slices(100_000):
                copy.write(part.write_csv(include_header=False))
        return f"{self.url}#{name}"


def _postgres_type(dtype):
    if dtype == pl.Datetime:
        return "timestamptz" if dtype.time_zone else "timestamp"
    names = {pl.Float64: "float8", pl.Float32: "float4", pl.Decimal: "numeric", pl.Boolean: "bool", pl.Date: "date"}
    return names.get(dtype.base_type(), "int8" if dtype.is_integer() else "text")


class SparkHost:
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
