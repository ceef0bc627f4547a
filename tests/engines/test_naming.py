"""How a table or query is named, and what is said when that goes wrong."""

import json
import sys

import duckdb
import ibis
import polars as pl
import pytest

import mlgate
from mlgate.airflow.sources import resolve_source
from mlgate.errors import DataError, UnreachableError, UsageError
from mlgate.tables.sources import open_table
from mlgate.tables.sql.opening import open_query, warehouse
from tests.servers import free_port

POLICY = {"data": [{"check": "range", "column": "x", "max": 2}]}
ROWS = pl.DataFrame({"x": [1, 2, 3]})


@pytest.fixture
def shop(tmp_path):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute('CREATE SCHEMA sales; CREATE TABLE sales."My Orders" AS SELECT * FROM range(1, 4) t(x)')
    return tmp_path / "shop.duckdb"


@pytest.mark.parametrize(
    ("wanted", "source"),
    [
        ('sales."My Orders"', 'duckdb://{}#sales."My Orders"'),
        ("\n select * from sales.\"My Orders\" where 'secret#' <> ''; -- all", "a query on duckdb://{}"),
    ],
)
def test_a_table_or_query_follows_the_url(shop, wanted, source):
    report = mlgate.validate(f"duckdb://{shop}#{wanted}", POLICY)

    assert (report.findings[0].value, report.data.source) == (1, source.format(shop))


@pytest.mark.parametrize(
    "wanted",
    [
        "DROP TABLE orders",
        "SELECT 1; DROP TABLE orders",
        "orders; DROP TABLE orders",
        "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
        "SELECT * INTO copied FROM orders",
        "SELECT * FROM",
        "My Orders",
    ],
)
def test_anything_but_a_name_or_one_select_is_refused(shop, wanted):
    with pytest.raises(UsageError, match="only reads"):
        open_table(f"duckdb://{shop}#{wanted}")


def test_a_missing_table_is_named(shop):
    with pytest.raises(DataError, match="#orders cannot be opened"):
        open_table(f"duckdb://{shop}#orders")


@pytest.mark.parametrize("password", ["s3cr3t", "s3#cr3t", "53#s3cr3t", "s3/cr3t", "s3?cr3t", "s3@cr3t", "s3%cr3t"])
def test_no_error_holds_the_password(password):
    with pytest.raises(mlgate.MlgateError) as raised:
        open_table(f"postgresql://me:{password}@127.0.0.1:{free_port()}/shop#orders")

    assert "cr3t" not in str(raised.value)
    assert raised.value.__cause__ is None


def test_a_token_in_an_address_is_refused():
    with pytest.raises(UsageError, match="SPARK_CONNECT_AUTHENTICATE_TOKEN"):
        open_table(f"sc://127.0.0.1:{free_port()}/;token=s3cr3t#orders")


def test_a_server_that_is_down_may_be_tried_again():
    with pytest.raises(UnreachableError, match=r"127\.0\.0\.1"):
        open_table(f"postgresql://me@127.0.0.1:{free_port()}/shop#orders")


def test_a_missing_extra_says_how_to_install_it(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "ibis", None)
    with pytest.raises(UsageError, match=r"\[sql\]"):
        open_table(f"duckdb://{shop}#orders")


@pytest.mark.slow
def test_the_route_to_warehouses_works_on_postgresql(postgresql, monkeypatch):
    backend = ibis.connect(postgresql.url)
    # In PostgreSQL, Ibis would find the query's columns by creating a view.
    monkeypatch.setattr(type(backend), "_get_schema_using_query", lambda self, query: ibis.schema({"x": "int64"}))
    database = warehouse("shop", "postgres", lambda: backend, login=None)

    table = open_query(database, postgresql.put(ROWS).partition("#")[2])

    assert mlgate.validate(table, POLICY).findings[0].value == 1


def test_paths_stay_files_beside_a_database_connection(shop, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps({"conn_type": "duckdb", "host": str(shop)}))

    assert resolve_source('sales."My Orders"', "shop").row_count == 3
    for path in ("/data/labels.csv", "./labels.csv", "s3://lake/labels.csv"):
        assert resolve_source(path, "shop") == path


@pytest.mark.slow
def test_postgresql_through_an_airflow_connection(postgresql, monkeypatch):
    name = postgresql.put(ROWS).partition("#")[2]
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", postgresql.url.replace("postgres@", "postgres:s3cr3t@"))

    for data in (name, f"SELECT * FROM {name} WHERE 'https://a' <> ''"):
        report = mlgate.validate(resolve_source(data, "warehouse"), POLICY)
        assert report.findings[0].value == 1
        assert "s3cr3t" not in report.to_json()


@pytest.mark.slow
def test_a_query_that_writes_through_a_function_is_stopped(postgresql):
    postgresql.execute("CREATE SEQUENCE tickets")

    report = mlgate.validate(f"{postgresql.url}#SELECT 1 AS x", POLICY)
    with pytest.raises(DataError, match="ReadOnlySqlTransaction"):
        mlgate.validate(f"{postgresql.url}#SELECT nextval('tickets') AS x", POLICY)

    assert report.verdict == "pass"
    assert postgresql.execute("SELECT is_called FROM tickets") == [(False,)]


@pytest.mark.slow
def test_a_fault_in_one_rule_spares_the_others_and_quotes_no_row(postgresql):
    name = postgresql.put(pl.DataFrame({"x": [1], "note": ["private"]})).partition("#")[2]
    policy = {"data": [*POLICY["data"], {"check": "not_null", "column": "y"}]}

    report = mlgate.validate(f"{postgresql.url}#SELECT x, note::int AS y FROM {name}", policy)

    assert [each.status for each in report.findings] == ["pass", "error"]
    assert "private" not in report.to_json()


@pytest.mark.slow
def test_postgresql_types_without_a_counterpart_are_text(postgresql):
    postgresql.execute("CREATE TYPE mood AS ENUM ('glad')")
    columns = "'glad'::mood a, gen_random_uuid() b, '{}'::json c, 'x'::char(3) d, 'NaN'::numeric e, 'v'::varchar(9) f"
    table = open_table(f"{postgresql.url}#SELECT {columns}")

    assert table.sample("acdef", 1).rows.row(0) == ("glad", "{}", "x", None, "v")
    assert table.kind("b") == "text"


@pytest.mark.slow
def test_a_table_through_spark_connect(spark):
    spark.put(ROWS).createGlobalTempView("orders")

    report = mlgate.validate(f"{spark.url}#global_temp.orders", POLICY)

    assert (report.findings[0].value, report.data.source) == (1, f"{spark.url}#global_temp.orders")
