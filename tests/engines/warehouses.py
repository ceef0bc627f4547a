"""Trino, and BigQuery's reference engine behind the DB-API as Google's driver would put it."""

import json
import re
import shutil
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import polars.selectors as cs

from mlgate.tables.sql.opening import open_connection
from tests.engines.hosts import ZONE, Host, _numbers
from tests.servers import free_port, running, wait_until


def _declared(dtype, types):
    kind = "zoned" if getattr(dtype, "time_zone", None) else dtype.base_type()
    return types[pl.Int64 if dtype.is_integer() else kind]


def _as_text(rows):
    """Each cell as text from which SQL casts it back."""
    spelled = rows.with_columns(cs.float().cast(pl.String).str.replace("inf", "Infinity"))
    return spelled.cast(pl.String).rows()


class TrinoHost(Host):
    cannot = ("median", "quantile", r"\b")

    def __init__(self, port):
        self.port = port

    def connect(self):
        import trino

        return trino.dbapi.connect("127.0.0.1", self.port, "tests", catalog="memory", schema="default", timezone=ZONE)

    def execute(self, statement):
        with closing(self.connect()) as connection:
            return connection.cursor().execute(statement).fetchall()

    def put(self, rows):
        name = f"t{next(_numbers)}"
        types = {pl.Int64: "BIGINT", pl.Float64: "DOUBLE", pl.Float32: "REAL", pl.Decimal: "DECIMAL(20, 2)"}
        types |= {pl.String: "VARCHAR", pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Datetime: "TIMESTAMP(6)"}
        types |= {"zoned": "TIMESTAMP(6) WITH TIME ZONE"}
        names = ['"' + each.replace('"', '""') + '"' for each in rows.columns]
        # One text of JSON is read far sooner than thousands of rows of VALUES.
        text = json.dumps(_as_text(rows)).replace("'", "''")
        columns = ", ".join(
            f"CAST(cells[{place}] AS {_declared(dtype, types)}) AS {each}"
            for place, (each, dtype) in enumerate(zip(names, rows.dtypes, strict=True), 1)
        )
        given = f"UNNEST(CAST(JSON_PARSE('{text}') AS ARRAY(ARRAY(VARCHAR)))) AS given (cells)"
        self.execute(f"CREATE TABLE {name} AS SELECT {columns} FROM {given}")
        return open_connection("trino", "trino", self.connect, name)

    def held(self, rows):
        """Its names are in lower case."""
        return rows.rename(str.lower)


@contextmanager
def trino_server(folder):
    """The port of a server on loopback, whose only catalog is in memory."""
    if not (launcher := shutil.which("trino-server")):
        raise RuntimeError("Trino is not installed: conda-forge's trino-server is not on PATH.")
    prefix, port = Path(launcher).parent.parent, free_port()
    home = prefix / "opt" / "trino-server"
    (folder / "etc" / "catalog").mkdir(parents=True)
    (folder / "etc" / "catalog" / "memory.properties").write_text("connector.name=memory\n")
    (folder / "plugin").mkdir()
    (folder / "plugin" / "memory").symlink_to(home / "plugin" / "memory")
    settings = {
        "node.environment": "tests",
        "node.bind-ip": "127.0.0.1",
        "node.internal-address": "127.0.0.1",
        "http-server.http.port": port,
        "http-server.log.enabled": "false",
        "discovery.uri": f"http://127.0.0.1:{port}",
        "task.concurrency": 1,
    }
    (folder / "config.properties").write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    command = [prefix / "bin" / "java", "-Xmx2G", "-XX:TieredStopAtLevel=1", "-XX:+UseG1GC", "-Dfile.encoding=UTF-8"]
    command += ["-Djdk.attach.allowAttachSelf=true", "-Dconfig=config.properties"]
    command += ["-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
    with running(command, port, folder / "trino.log", cwd=folder):

        def is_ready():
            # A node is active some seconds before the scheduler learns that it has the catalog.
            with suppress(Exception):
                TrinoHost(port).execute("CREATE TABLE IF NOT EXISTS ready AS SELECT 1 AS one")
                return TrinoHost(port).execute("SELECT one FROM ready")

        wait_until(is_ready)
        yield port


class BigQueryHost(Host):
    """ZetaSQL, the reference for BigQuery's SQL. It stands for the connection and its cursor too."""

    cannot = ("median", "quantile", r"\b")

    def __init__(self):
        from zetasql import types
        from zetasql.core.local_service import ZetaSqlLocalService

        self.service, self.tables = ZetaSqlLocalService.get_instance(), {}
        self.language = types.LanguageOptions.maximum_features()
        self.language.product_mode = types.ProductMode.PRODUCT_EXTERNAL

    def evaluate(self, query):
        from zetasql import types
        from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as messages

        options = types.AnalyzerOptions(language_options=self.language, default_timezone="UTC")
        request = messages.EvaluateQueryRequest(sql=query, options=options.to_proto())
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(self.language.to_proto())
        for name in self.tables.keys() & set(re.findall(r"\w+", query)):
            request.simple_catalog.table.add(name=name, column=self.tables[name].prepared.columns)
            request.table_content[name].CopyFrom(self.tables[name].content)
        call = self.service.wasm_client.call_grpc_func
        return call("ZetaSqlLocalService_EvaluateQuery", request, messages.EvaluateQueryResponse)

    def put(self, rows):
        name = f"t{next(_numbers)}"
        types = {pl.Int64: "INT64", pl.Float64: "FLOAT64", pl.Decimal: "NUMERIC", pl.String: "STRING"}
        types |= {pl.Boolean: "BOOL", pl.Date: "DATE", pl.Datetime: "DATETIME", "zoned": "TIMESTAMP"}
        rows = self.held(rows).rename(lambda each: each.replace("`", r"\`"))
        columns = ", ".join(
            f"CAST(JSON_VALUE(cells, '$[{place}]') AS {_declared(dtype, types)}) AS `{each}`"
            for place, (each, dtype) in enumerate(rows.schema.items())
        )
        text = json.dumps(json.dumps(_as_text(rows)))
        self.tables[name] = self.evaluate(f"SELECT {columns} FROM UNNEST(JSON_QUERY_ARRAY({text})) cells")
        return open_connection("bigquery", "bigquery", lambda: self, name)

    def held(self, rows):
        """It has floats of one width."""
        return rows.with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))

    def cursor(self):
        return self

    def close(self):
        pass

    def execute(self, query):
        from zetasql.types import TypeKind

        # The driver makes one % of two. This build has no COLLATE, and its columns no collation to undo.
        answer = self.evaluate(re.sub(r"COLLATE\((\(.*?\)), ''\)", r"\1", query.replace("%%", "%")))
        names = {"INT64": "INTEGER", "DOUBLE": "FLOAT", "BOOL": "BOOLEAN"}
        kinds = [(each.name, TypeKind(each.type.type_kind).name[5:]) for each in answer.prepared.columns]
        self.description = [(name, names.get(kind, kind), *[None] * 5) for name, kind in kinds]
        self.rows = [tuple(map(_from_zetasql, row.cell)) for row in answer.content.table_data.row]

    def fetchmany(self, size=None):
        rows, self.rows = self.rows, []
        return rows

    fetchall = fetchmany


def _from_zetasql(cell):
    if (kind := cell.WhichOneof("value")) is None:
        return None
    value = getattr(cell, kind)
    match kind:
        case "date_value":
            return date(1970, 1, 1) + timedelta(days=value)
        case "timestamp_value":
            return value.ToDatetime(UTC)
        case "numeric_value":
            return Decimal(int.from_bytes(value, "little", signed=True)).scaleb(-9)
        case "datetime_value":
            fields = ((26, 14), (22, 4), (17, 5), (12, 5), (6, 6), (0, 6))  # From the year to the second.
            parts = [(value.bit_field_datetime_seconds >> shift) % 2**bits for shift, bits in fields]
            return datetime(*parts, value.nanos // 1000)
    return value
