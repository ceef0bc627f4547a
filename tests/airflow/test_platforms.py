"""Other providers' connections, users and limits."""

import json
import sys
from types import SimpleNamespace

import pytest
from airflow.sdk import BaseNotifier
from fsspec.implementations.memory import MemoryFileSystem
from pyarrow.fs import LocalFileSystem
from werkzeug import Response

from mlgate.airflow import approval
from mlgate.airflow.notifying import Notice
from mlgate.airflow.sources import login_for
from mlgate.errors import UsageError
from mlgate.jobs.job import Source
from mlgate.tables.logins import locate
from tests.airflow_fixtures import ROOT
from tests.registry.managed import Front
from tests.test_docs import blocks

pytestmark = pytest.mark.usefixtures("no_cloud")


@pytest.fixture
def login(monkeypatch):
    def login(location, **connection):
        monkeypatch.setenv("AIRFLOW_CONN_OURS", json.dumps(connection))
        return login_for(Source(location=location, connection="ours"))

    return login


@pytest.mark.parametrize("conn_type", ["gcpbigquery", "google_cloud_platform"])
@pytest.mark.parametrize("data", ["sales.orders", "`my-project.sales.orders`", "SELECT 1 / 2 FROM sales.orders"])
def test_bigquery_is_asked_in_the_connections_project_and_location(login, monkeypatch, conn_type, data):
    class BigQueryHook:
        """With the signatures of Google's provider, whose client takes both only as arguments."""

        def __init__(self, gcp_conn_id):
            self.project_id = f"project of {gcp_conn_id}"

        def get_client(self, project_id=None, location=None):
            return project_id, location

    hooks, driver = SimpleNamespace(BigQueryHook=BigQueryHook), SimpleNamespace(connect=lambda client: client)
    monkeypatch.setitem(sys.modules, "airflow.providers.google.cloud.hooks.bigquery", hooks)
    monkeypatch.setitem(sys.modules, "google.cloud.bigquery.dbapi", driver)

    found = login(data, conn_type=conn_type, extra={"location": "europe-west4"})

    assert (found.kind, found.way_in()) == ("bigquery", ("project of ours", "europe-west4"))


@pytest.mark.parametrize("path", ["labels.csv", "logs/2026-03-01", "logs/*.parquet"])
def test_a_file_stays_a_file_beside_a_google_cloud_connection(login, path):
    assert login(path, conn_type="google_cloud_platform") is None


def test_redshift_is_not_taken_for_postgresql(login):
    with pytest.raises(UsageError, match=r"cannot run in Redshift.*UNLOAD"):
        login("sales.orders", conn_type="postgres", extra={"redshift": True})
    with pytest.raises(UsageError, match=r"cannot run in Redshift.*UNLOAD"):
        login("sales.orders", conn_type="redshift")


@pytest.mark.parametrize(
    ("extra", "environment", "region"),
    [
        ({"region_name": "eu-west-1"}, {"AWS_REGION": "us-west-2"}, "eu-west-1"),
        ({}, {"AWS_DEFAULT_REGION": "us-west-2"}, "us-west-2"),
        ({}, {}, "region of lake"),
    ],
)
def test_s3_is_asked_in_the_connections_region_or_else_the_buckets(login, monkeypatch, extra, environment, region):
    asked = []
    monkeypatch.setattr("pyarrow.fs.resolve_s3_region", lambda bucket: f"region of {bucket}")
    monkeypatch.setattr(
        "pyarrow.fs.S3FileSystem", lambda **options: asked.append(options["region"]) or LocalFileSystem()
    )
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    found = login("s3://lake/a.csv", conn_type="aws", login="key", password="secret", extra=extra)

    assert [*asked, found.keys()["aws_region"]] == [region, region]


@pytest.mark.parametrize("uri", ["az://lake/a.csv", "wasbs://lake@team.blob.core.windows.net/a.csv"])
def test_azures_other_schemes_are_opened_by_its_provider(login, monkeypatch, uri):
    with pytest.raises(UsageError, match="Install apache-airflow-providers-microsoft-azure"):
        login(uri, conn_type="wasb")

    # That provider registers only abfs, abfss and adl, and its file system knows no wasbs.
    monkeypatch.setattr("airflow.sdk.io.get_fs", lambda scheme, conn_id: {"abfs": MemoryFileSystem()}[scheme])
    assert locate(uri, login(uri, conn_type="wasb")).address == uri.replace("wasbs", "abfs")


FAB = "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager"
SIMPLE = "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager"


@pytest.mark.parametrize(
    ("manager", "by_name", "is_kept_to_approvers"),
    [(FAB, True, False), (FAB, False, True), (SIMPLE, True, True)],
)
def test_a_named_approver_may_answer_under_either_auth_manager(monkeypatch, manager, by_name, is_kept_to_approvers):
    """Before 3.1.6, Airflow refuses an answer unless nobody is assigned, or `{id, name}` is among those who are."""
    monkeypatch.setenv("AIRFLOW__CORE__AUTH_MANAGER", manager)
    monkeypatch.setattr(approval, "_MATCHES_USERS_BY_NAME", by_name)

    assert approval.assigned_users(["7"]) == ([{"id": "7", "name": "7"}] if is_kept_to_approvers else None)


def test_a_summary_fits_pagerduty_and_the_rest_is_in_the_details():
    heard = []

    class Pager(BaseNotifier):
        def notify(self, context):
            heard.append(context["mlgate"])

    Notice(dedup_key="key", title="収入" * 100, summary="収入 has drifted. " * 100, url="").send(Pager(), {})

    assert 1000 < len(heard[0]["summary"].encode()) <= 1024
    assert len(heard[0]["title"]) <= 130
    assert heard[0]["details"].count("drifted") == 100


def test_the_manuals_opsgenie_notifier_opens_and_closes_one_alert(monkeypatch):
    class Opsgenie(Front):
        def answer(self, request):
            heard.append((request.full_path.rstrip("?"), request.get_json().get("alias")))
            return Response('{"result": "Accepted", "took": 0.1, "requestId": "1"}', 202, mimetype="application/json")

    heard, names = [], {}
    exec(
        next(block for block in blocks(ROOT / "docs" / "reference" / "alerts.md", "python") if "Opsgenie" in block),
        names,
    )
    with Opsgenie(None).serving() as server:
        connection = {"conn_type": "opsgenie", "host": server.url, "password": "key"}
        monkeypatch.setenv("AIRFLOW_CONN_OPSGENIE_DEFAULT", json.dumps(connection))
        for action in ("trigger", "resolve"):
            Notice(action=action, dedup_key="key", title="Drift", summary="-", url="").send(names["Opsgenie"](), {})

    assert heard == [("/v2/alerts", "key"), ("/v2/alerts/key/close?identifierType=alias", None)]
