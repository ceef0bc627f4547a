"""Databases through Airflow's connections."""

import json
from datetime import UTC, datetime

import duckdb
import pytest

import mlgate
from mlgate.errors import UsageError
from tests import churn
from tests.airflow.test_releasing import install
from tests.airflow.test_sources import resolve_source
from tests.engines.test_naming import POLICY, ROWS
from tests.engines.test_same_findings import production

PASSWORD = "s3cr3t-of-ana"


def connect(monkeypatch, **connection):
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps(connection))


def name_of(address):
    return address.partition("#")[2]


def test_paths_stay_files_beside_a_database_connection(tmp_path, monkeypatch):
    with duckdb.connect(path := tmp_path / "my shop.duckdb") as connection:
        connection.execute("CREATE TABLE orders AS SELECT * FROM range(3)")
    connect(monkeypatch, conn_type="duckdb", host=str(path))

    assert resolve_source("orders", "shop").row_count == 3
    for path in ("/data/labels.csv", "./labels.csv", "s3://lake/labels.csv"):
        assert resolve_source(path, "shop") == path


def test_a_table_or_query_in_sqlite(sqlite, monkeypatch):
    connect(monkeypatch, conn_type="sqlite", host=str(sqlite.path))
    name = name_of(sqlite.put(ROWS))

    for data in (name, f"SELECT * FROM {name} WHERE 'https://a' <> ''"):
        assert mlgate.validate(resolve_source(data, "shop"), POLICY).findings[0].value == 1


@pytest.fixture
def own_hook(monkeypatch):
    """`own_hook(get_conn)` makes the connection's hook one of a provider that we do not know."""
    from airflow.providers.common.sql.hooks.sql import DbApiHook
    from airflow.sdk import BaseHook

    def install(get_conn):
        hook = type("OwnHook", (DbApiHook,), {"conn_name_attr": "conn_id", "get_conn": lambda hook: get_conn()})
        # Outside a task, the class of a connection depends on Airflow's version.
        monkeypatch.setattr(
            type(BaseHook.get_connection("shop")), "get_hook", lambda connection: hook(connection.conn_id)
        )

    return install


@pytest.mark.slow
def test_any_hook_that_names_its_dialect(maria, own_hook, monkeypatch):
    connect(monkeypatch, conn_type="ours", extra={"dialect": "mysql"})
    own_hook(maria.connect)

    assert mlgate.validate(resolve_source(name_of(maria.put(ROWS)), "shop"), POLICY).findings[0].value == 1


def test_an_unknown_database_is_told_which_are_supported(own_hook, monkeypatch):
    connect(monkeypatch, conn_type="vertica")
    own_hook(None)

    with pytest.raises(UsageError, match=r"cannot run in vertica databases. They run in postgresql, mysql"):
        resolve_source("orders", "shop")


def test_a_missing_provider_is_named(monkeypatch):
    connect(monkeypatch, conn_type="trino")

    with pytest.raises(UsageError, match="install its provider for trino"):
        resolve_source("orders", "shop")


@pytest.mark.slow
def test_a_dag_validates_and_monitors_in_postgresql(
    run_dag, registry, postgresql, tmp_path, monkeypatch, capfd, caplog
):
    day = production(1, rows=3000, shift=0.5).drop("comment")
    tables = {
        "reference": production(0).drop("comment"),
        "data": day.drop("churned"),
        "labels": day.select("id", "churned"),
    }
    params = {key: name_of(postgresql.put(rows)) for key, rows in tables.items()}
    install(registry, tmp_path, churn.fair_model())
    postgresql.add_reader("ana", PASSWORD)
    policy = {"model": "churn", "id": "id", "time": "at", "target": "churned"} | {
        "data": [{"check": "unique", "column": "id"}, {"check": "range", "column": "calls", "max": 3}],
        "monitor": [{"check": "feature_drift", "severity": "warn"}, {"check": "performance", "metric": "roc_auc"}],
    }
    (path := tmp_path / "policy.yaml").write_text(json.dumps(policy))
    login = {
        "conn_type": "postgres",
        "host": "127.0.0.1",
        "port": postgresql.port,
        "schema": "postgres",
        "login": "ana",
    }

    connect(monkeypatch, **login, password=PASSWORD)
    run = run_dag("warehouse", datetime(2026, 3, 9, tzinfo=UTC), policy=path, **params)
    connect(monkeypatch, **login, password=f"old-{PASSWORD}")
    locked_out = run_dag("warehouse", datetime(2026, 3, 10, tzinfo=UTC), policy=path, **params)

    assert run.states == {"validate": "success", "monitor": "success"}
    assert run.returned("validate")["verdict"] == "pass"
    assert run.returned("monitor")["failed"] == ["feature_drift"]
    assert (locked_out.states["validate"], locked_out.tries["validate"]) == ("failed", 2)
    logs = "".join(capfd.readouterr()) + caplog.text
    assert "The user or password is wrong." in logs
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert f"shop#{params['data']}".encode() in stored
    for kept in (logs, str(run), str(locked_out), stored.decode(errors="ignore")):
        assert PASSWORD not in kept
