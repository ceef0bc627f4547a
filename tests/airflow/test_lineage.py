"""Names are those of OpenLineage's naming conventions. tests/stack has a collector that hears a real task."""

import json

import pytest

from mlgate.airflow import ValidateDataOperator
from tests.servers import free_port

PORT = free_port()


@pytest.mark.parametrize(
    ("data", "conn_id", "names"),
    [
        ("/data/orders.csv", None, [("file", "/data/orders.csv")]),
        ("s3://lake/orders/#version=3", None, [("s3://lake", "orders")]),
        ("https://ana:s3cr3t@example.com/a.csv?key=s3cr3t", None, [("https://example.com", "a.csv")]),
        ("postgresql://ana:s3cr3t@db/shop#orders", None, [("postgres://db:5432", "shop.public.orders")]),
        ("mysql://db/shop#orders", None, [("mysql://db:3306", "shop.orders")]),
        ("sales.orders", "shop", [(f"postgres://127.0.0.1:{PORT}", "shop.sales.orders")]),
        (
            "SELECT * FROM sales.orders JOIN sales.people USING (id) WHERE name = 's3cr3t'",
            "shop",
            [(f"postgres://127.0.0.1:{PORT}", f"shop.sales.{table}") for table in ("orders", "people")],
        ),
    ],
    ids=["file", "store", "web", "postgresql", "mysql", "table", "query"],
)
def test_an_input_is_named_as_the_task_that_wrote_it_names_it(run_dag, monkeypatch, data, conn_id, names):
    connection = {"conn_type": "postgres", "host": "127.0.0.1", "port": PORT, "schema": "shop", "password": "s3cr3t"}
    monkeypatch.setenv("AIRFLOW_CONN_SHOP", json.dumps(connection))
    task = ValidateDataOperator(task_id="validate", policy={}, data=data, data_conn_id=conn_id)
    task.source(data)

    told = task.get_openlineage_facets_on_complete(None)

    assert [(each.namespace, each.name) for each in told.inputs] == names
    assert "s3cr3t" not in repr(told)
