"""How a table or query is named, and what is said when that goes wrong."""

import json
import subprocess
import sys

import duckdb
import polars as pl
import pytest

import mlgate
from mlgate.errors import DataError, UnreachableError, UsageError
from mlgate.tables.sources import open_table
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
        ('sales."My Orders"', 'duckdb:///{}#sales."My Orders"'),
        ("\n select * from sales.\"My Orders\" where 'secret#' <> ''; -- all", "a query on duckdb:///{}"),
    ],
)
def test_a_table_or_query_follows_the_url(shop, wanted, source):
    report = mlgate.validate(f"duckdb:///{shop}#{wanted}", POLICY)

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
        open_table(f"duckdb:///{shop}#{wanted}")


def test_a_missing_table_is_named(shop):
    with pytest.raises(DataError, match=r"#orders cannot be opened.*no such table"):
        open_table(f"duckdb:///{shop}#orders")


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
@pytest.mark.parametrize("password", ["s3cr3t", "s3#cr3t", "53#s3cr3t", "s3/cr3t", "s3?cr3t", "s3@cr3t", "s3%cr3t"])
def test_no_error_holds_the_password(scheme, password):
    with pytest.raises(mlgate.MlgateError) as raised:
        open_table(f"{scheme}://me:{password}@127.0.0.1:{free_port()}/shop#orders")

    assert "cr3t" not in str(raised.value)
    assert raised.value.__cause__ is None


def test_a_token_in_an_address_is_refused():
    with pytest.raises(UsageError, match="SPARK_CONNECT_AUTHENTICATE_TOKEN"):
        open_table(f"sc://127.0.0.1:{free_port()}/;token=s3cr3t#orders")


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_server_that_is_down_may_be_tried_again(scheme):
    with pytest.raises(UnreachableError, match=r"127\.0\.0\.1"):
        open_table(f"{scheme}://me@127.0.0.1:{free_port()}/shop#orders")


def test_a_missing_extra_says_how_to_install_it(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "ibis", None)
    with pytest.raises(UsageError, match=r"\[sql\]"):
        open_table(f"duckdb:///{shop}#orders")


def test_an_unknown_database_is_told_which_are_supported():
    with pytest.raises(UsageError, match=r"cannot run in db2 databases. They run in postgresql, mysql, .* and trino"):
        open_table("db2+ibm_db://me:s3cr3t@127.0.0.1/shop#orders")


@pytest.mark.parametrize(("scheme", "lacking"), [("exa", "dialect for exa"), ("mssql+pymssql", "driver pymssql")])
def test_a_missing_driver_is_named(scheme, lacking):
    with pytest.raises(UsageError, match=lacking):
        open_table(f"{scheme}://me:s3cr3t@127.0.0.1:{free_port()}/shop#orders")


@pytest.mark.parametrize("scheme", ["sqlite", "duckdb"])
def test_a_missing_file_is_not_created(scheme, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(UnreachableError, match=r"there is no file shop\.db"):
        open_table(f"{scheme}:///shop.db#orders")

    assert not list(tmp_path.iterdir())


def test_a_mistake_in_a_query_is_no_outage(addressed):
    addressed.put(ROWS)

    with pytest.raises(DataError, match="no such table"):
        open_table(f"{addressed.url}#nowhere")
    with pytest.raises(DataError, match="no such column"):
        open_table(f"{addressed.url}#SELECT absent")


def test_the_command_takes_a_url(sqlite, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(json.dumps(POLICY))

    done = validate_by_command(sqlite.put(ROWS), policy)

    assert (done.returncode, json.loads(done.stdout)["findings"][0]["value"]) == (1, 1)


def validate_by_command(data, policy):
    command = [sys.executable, "-c", "from mlgate.cli import main; main()", "validate", data, "--policy", policy]
    return subprocess.run([*command, "--json"], capture_output=True, timeout=300)


@pytest.mark.slow
def test_a_table_through_spark_connect(spark, tmp_path):
    """In a process of its own, which must also end."""
    spark.put(ROWS).createGlobalTempView("orders")
    (policy := tmp_path / "policy.yaml").write_text(json.dumps(POLICY))

    report = json.loads(validate_by_command(f"{spark.url}#global_temp.orders", policy).stdout)

    assert (report["findings"][0]["value"], report["data"]["source"]) == (1, f"{spark.url}#global_temp.orders")


@pytest.mark.slow
def test_a_query_that_writes_through_a_function_is_stopped(postgresql):
    postgresql.execute("CREATE SEQUENCE tickets")

    report = mlgate.validate(f"{postgresql.url}#SELECT 1 AS x", POLICY)
    with pytest.raises(DataError, match="ReadOnlySqlTransaction"):
        mlgate.validate(f"{postgresql.url}#SELECT nextval('tickets') AS x", POLICY)

    assert report.verdict == "pass"
    assert postgresql.execute("SELECT is_called FROM tickets") == [(False,)]


@pytest.mark.slow
def test_a_query_that_writes_is_stopped_in_mariadb(maria):
    maria.execute("CREATE SEQUENCE tickets NOCACHE")

    with pytest.raises(DataError, match="error 1792"):
        mlgate.validate(f"{maria.url}#SELECT NEXTVAL(tickets) AS x", POLICY)

    assert maria.execute("SELECT NEXTVAL(tickets)") == ((1,),)


@pytest.mark.slow
def test_a_fault_in_one_rule_spares_the_others_and_quotes_no_row(postgresql):
    name = postgresql.put(pl.DataFrame({"x": [1], "note": ["private"]})).partition("#")[2]
    policy = {"data": [*POLICY["data"], {"check": "not_null", "column": "y"}]}

    report = mlgate.validate(f"{postgresql.url}#SELECT x, note::int AS y FROM {name}", policy)

    assert [each.status for each in report.findings] == ["pass", "error"]
    assert "private" not in report.to_json()
