import io
import json

import boto3
import polars as pl
import pytest

import mlgate
from mlgate.airflow.sources import login_for
from mlgate.demo.customers import make_customers
from mlgate.errors import DataError, UnreachableError, UsageError
from mlgate.jobs.job import Connections, Source
from mlgate.jobs.monitoring import DrillDown
from mlgate.tables.logins import locate
from mlgate.tables.sources import open_table
from tests import churn
from tests.tables import lakes


def resolve_source(location, conn_id):
    return locate(location, login_for(Source(location=location, connection=conn_id)))


@pytest.fixture(scope="module")
def endpoint(aws_url):
    client = boto3.client(
        "s3", "us-east-1", endpoint_url=aws_url, aws_access_key_id="key", aws_secret_access_key="s3cr3t"
    )
    client.create_bucket(Bucket="lake")
    pl.DataFrame({"x": [1, 2]}).write_parquet(part := io.BytesIO())
    for key, content in {
        "a.csv": b"x;y\n1;a\n2;b\n",
        "parts/0.parquet": part.getvalue(),
        "parts/_SUCCESS": b"",
    }.items():
        client.put_object(Bucket="lake", Key=key, Body=content)
    return aws_url


@pytest.fixture(autouse=True)
def connection(endpoint, monkeypatch):
    fields = {"conn_type": "aws", "login": "key", "password": "s3cr3t", "extra": {"endpoint_url": endpoint}}
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps(fields))


@pytest.mark.parametrize("uri", ["s3://lake/a.csv", "s3://lake/parts", "s3://lake/parts/", "s3://lake/parts/*.parquet"])
def test_objects_are_read_through_a_connection(uri):
    table = open_table(resolve_source(uri, "lake"))

    assert (table.source, table.rows(["x"])["x"].to_list()) == (uri, [1, 2])


def test_a_missing_object_is_unreachable():
    with pytest.raises(UnreachableError, match=r"^There is no file s3://lake/b\.csv\.$"):
        open_table(resolve_source("s3://lake/b.csv", "lake"))


@pytest.fixture(scope="module")
def delta(endpoint):
    keys = {"aws_access_key_id": "key", "aws_secret_access_key": "s3cr3t", "aws_region": "us-east-1"}
    lakes.delta("s3://lake/delta", keys | {"aws_endpoint_url": endpoint, "aws_allow_http": "true"})


def test_an_operator_reads_a_delta_table_at_the_latest_or_a_chosen_version(run_dag, delta):
    assert run_dag("lake", table="s3://lake/delta").states == {"latest": "failed", "first": "success"}


def test_delta_and_iceberg_tables_are_read_through_a_connection(endpoint, delta, tmp_path):
    keys = {"s3.access-key-id": "key", "s3.secret-access-key": "s3cr3t", "s3.region": "us-east-1"}
    iceberg = lakes.iceberg(tmp_path, "s3://lake/iceberg", keys | {"s3.endpoint": endpoint})

    def ids(uri):
        return sorted(open_table(resolve_source(uri, "lake")).rows(["id"])["id"])

    for uri, first in {"s3://lake/delta/": 0, iceberg.location(): iceberg.snapshots()[0].snapshot_id}.items():
        assert (ids(uri), ids(f"{uri}#version={first}")) == ([8, 9, 10], [1, 2, 3, 4])
    assert ids("s3://lake/delta#version=2100-01-01") == [8, 9, 10]
    with pytest.raises(DataError, match="deleted rows"):
        ids(f"{iceberg.location()}/data/*.parquet")


def test_rows_and_the_drill_down_page_are_written_to_the_store(run_dag, endpoint, tmp_path):
    def stored(key):
        return resolve_source(f"s3://lake/{key}", "lake")

    run = run_dag("lake.exporting")
    policy = {"monitor": [{"check": "feature_drift"}]}
    before, after = (churn.write_rows(tmp_path / f"{n}.csv", make_customers(300, seed=n)[["tenure"]]) for n in (1, 2))
    page = Source(location="s3://lake/out/page.html", connection="lake")
    job = DrillDown(
        policy=policy, report=mlgate.monitor(after, policy, before), data=after, reference=before, page=page
    )

    assert run.returned("validate")["verdict"] == "fail"
    assert open_table(stored("out/broken.csv")).rows(["x", "mlgate_reason"]).rows() == [(2, "range: x")]
    assert open_table(stored("out/clean.parquet")).rows(["x"])["x"].to_list() == [1]
    assert job.run(Connections(logins={page: login_for(page)})) == []
    with stored("out/page.html").open_bytes() as file:
        assert b"tenure" in file.read()


@pytest.mark.parametrize(
    ("destination", "kind", "told"),
    [
        ("s3://lake/parts/clean.parquet", UsageError, "is part of the data"),
        ("s3://no-such-bucket/clean.csv", UnreachableError, "cannot be written"),
        ("http://127.0.0.1/clean.csv", UsageError, "web address"),
    ],
)
def test_a_destination_that_would_spoil_the_data_or_cannot_be_written_is_named(destination, kind, told):
    where = resolve_source(destination, "lake") if destination.startswith("s3") else destination
    with pytest.raises(kind, match=told):
        mlgate.validate(
            resolve_source("s3://lake/parts", "lake"),
            {"data": [{"check": "not_null", "column": "x"}]},
            clean_rows=where,
        )
