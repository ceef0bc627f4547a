"""Databricks, SageMaker and workspaces, each through an Airflow connection."""

import json
import os
import time
from importlib.metadata import version
from uuid import uuid4

import mlflow.sklearn
import pytest
import requests
from mlflow.models import infer_signature
from moto.sts.models import sts_backends
from packaging.version import Version

from mlgate.airflow import MlflowHook
from mlgate.demo.customers import make_customers
from mlgate.errors import UsageError
from mlgate.registry.connection import Registry
from mlgate.registry.faults import DeniedError
from mlgate.registry.models import download
from mlgate.registry.names import current_names
from mlgate.registry.runs import load_report
from mlgate.workflows.promotion.champions import adopt
from mlgate.workflows.promotion.copying import copy_version
from tests import churn
from tests.registry.managed import Databricks, SageMaker
from tests.registry.project import Project
from tests.registry_fixtures import add_version
from tests.servers import mlflow_server
from tests.workflows.monitoring.production import Production

pytestmark = pytest.mark.usefixtures("no_cloud")

NAME = "Main.ml.churn"
SERVER = "arn:aws:sagemaker:eu-west-1:123456789012:mlflow-tracking-server/team"
APP = "arn:aws:sagemaker:eu-west-1:123456789012:mlflow-app/app-TEAM"


@pytest.fixture
def connect(run_dag, monkeypatch):
    def connect(conn_type="mlflow", extra={}, **fields):  # noqa: B006
        extra = {"experiment": f"/ml/{uuid4().hex}", **extra}
        monkeypatch.setenv("AIRFLOW_CONN_OURS", json.dumps({"conn_type": conn_type, "extra": extra, **fields}))
        return MlflowHook("ours")

    return connect


@pytest.fixture
def workspace(mlflow_url, monkeypatch):
    with Databricks(mlflow_url).serving() as workspace:
        monkeypatch.setenv("DATABRICKS_HOST", workspace.url)
        monkeypatch.setenv("DATABRICKS_TOKEN", "dapi-of-the-worker")
        yield workspace


@pytest.fixture
def catalog(workspace, connect):
    return connect("databricks", host=workspace.url, password=Databricks.TOKEN).get_conn()


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("saved") / "model", make_customers(10, seed=1)[churn.FEATURES]
    options = {"pip_requirements": ["scikit-learn"], "serialization_format": "cloudpickle"}
    mlflow.sklearn.save_model(churn.fair_model(), folder, signature=infer_signature(rows, [0, 1]), **options)
    return folder


def in_catalog(registry, saved_model, versions=1):
    registry.models.create_registered_model(NAME)
    for _ in range(versions):
        registry.models.create_model_version(NAME, str(saved_model), local_model_path=str(saved_model))
    return Project.start(registry, NAME)


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("form", ["by name", "by address", "databricks connection", "service principal"])
def test_databricks_hears_only_the_connections_credentials_and_promotes_in_unity_catalog(
    workspace, connect, saved_model, form, tmp_path
):
    client, secret = Databricks.PRINCIPAL
    fields = {
        "by name": dict(host="databricks", password=Databricks.TOKEN),
        "by address": dict(host=workspace.url, password=Databricks.TOKEN, extra={"registry_uri": "databricks-uc"}),
        "databricks connection": dict(conn_type="databricks", host=workspace.url, extra={"token": Databricks.TOKEN}),
        "service principal": dict(conn_type="databricks", host=workspace.url, login=client, password=secret),
    }
    registry = connect(**fields[form]).get_conn()
    project = in_catalog(registry, saved_model)

    project.gate(1)
    report = project.standing(1).reports[0]
    project.promote(1)

    assert workspace.models["main.ml.churn"]["aliases"] == [{"alias": "champion", "version": "1"}]
    assert load_report(registry, report).verdict == "pass"
    assert registry.run_url(report).startswith(f"{workspace.url}/ml/experiments/")
    assert contents(download(registry, f"models:/{NAME}/1", tmp_path)) == contents(saved_model)
    assert registry.versions_above(NAME, 0) == [1]
    assert workspace.callers == {"Bearer granted" if form == "service principal" else f"Bearer {Databricks.TOKEN}"}


def test_a_wrong_token_is_refused_though_the_worker_has_a_right_one(workspace, connect, monkeypatch):
    monkeypatch.setenv("DATABRICKS_TOKEN", Databricks.TOKEN)
    with pytest.raises(DeniedError):
        connect(host="databricks", password="revoked").get_conn().ping()


def test_a_versions_files_are_fetched_with_keys_that_unity_catalog_lends(
    workspace, catalog, bucket, saved_model, tmp_path
):
    workspace.bucket = bucket
    in_catalog(catalog, saved_model)

    assert contents(download(catalog, f"models:/{NAME}/1", tmp_path)) == contents(saved_model)
    assert not workspace.files


def test_reports_can_be_kept_in_a_volume(workspace, connect, saved_model):
    extra = {"artifact_location": "dbfs:/Volumes/main/ml/records"}
    project = in_catalog(connect(host="databricks", password=Databricks.TOKEN, extra=extra).get_conn(), saved_model)
    project.gate(1)

    assert project.standing(1).decision == "allowed"
    assert any(path.startswith("/Volumes/main/ml/records/") for path in workspace.files)


def test_the_registry_that_came_before_unity_catalog_can_be_named(workspace, connect, tmp_path):
    workspace.files = {"/churn/3/MLmodel": b"flavors: {}", "/churn/3/data/weights": b"1"}
    registry = connect(host="databricks", password=Databricks.TOKEN, extra={"registry_uri": "databricks"}).get_conn()

    assert sorted(contents(download(registry, "models:/churn/3", tmp_path)).values()) == [b"1", b"flavors: {}"]


@pytest.mark.parametrize(
    ("host", "registry"), [("databricks", "databricks-uc"), ("databricks://team", "databricks-uc://team")]
)
def test_operators_and_the_command_take_mlflows_default_registry(connect, monkeypatch, host, registry):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", host)
    monkeypatch.delenv("MLFLOW_REGISTRY_URI", raising=False)

    assert connect(host=host).get_conn().registry_address == Registry.from_environment().registry_address == registry


def test_databricks_gets_no_records_until_a_folder_is_chosen_for_them(workspace, connect, saved_model):
    registry = connect(host="databricks", password=Databricks.TOKEN, extra={"experiment": None}).get_conn()

    with pytest.raises(UsageError, match="only your team can read"):
        in_catalog(registry, saved_model).gate(1)


def test_a_version_is_copied_into_unity_catalog_once_and_only_with_a_signature(registry, catalog):
    rows, policy = make_customers(10, seed=1)[churn.FEATURES], Project.start(catalog, NAME).policy
    add_version(registry, "trials", churn.fair_model(), signature=infer_signature(rows, [0, 1]))
    add_version(registry, "trials", churn.fair_model())

    copies = [copy_version(catalog, policy, "trials/1", source=registry) for _ in range(2)]

    assert [(each.version, each.changed) for each in copies] == [(1, True), (1, False)]
    with pytest.raises(UsageError, match="needs a signature"):
        copy_version(catalog, policy, "trials/2", source=registry)


def test_an_alias_with_a_capital_is_no_move_by_hand(catalog, saved_model):
    project = in_catalog(catalog, saved_model, versions=2).under(alias="Champion", promotion={"via": "Challenger"})
    for number in (1, 2):
        catalog.set_alias(NAME, "Challenger", number)
        project.gate(number)
        project.promote(number)

    assert project.history() == [("pass", 1), ("promote", 1), ("pass", 2), ("promote", 2)]
    assert current_names(catalog) == {NAME: NAME.lower()}


def test_a_tag_that_is_only_for_show_never_fails_a_gate(workspace, catalog, saved_model):
    project = in_catalog(catalog, saved_model)
    workspace.governed_tags = {"mlgate_verdict"}

    assert project.gate(1).verdict == "pass"
    assert set(catalog.version(NAME, 1).tags) == {"mlgate_reason", "mlgate_report"}
    catalog.tag_version(NAME, 1, {"mlgate_reason": "Cut short after a "})
    assert catalog.version(NAME, 1).tags["mlgate_reason"] == "Cut short after a"


def test_the_first_alert_is_sent_once_though_searches_lag(workspace, catalog, tmp_path, saved_model):
    class InCatalog(Production):
        def install(self, _):
            in_catalog(catalog, saved_model).move_by_hand(1)
            adopt(catalog, self.policy, reference=make_customers(4000, seed=3))

    production = InCatalog(catalog, tmp_path, model=NAME)
    workspace.indexed_until = time.time()

    assert production.run(1, drifted=True) == [("trigger", "feature_drift")]
    assert production.run(1, drifted=True) == []


def test_training_code_gets_the_workspace_and_none_of_the_workers_settings(workspace, connect, monkeypatch):
    monkeypatch.setenv("DATABRICKS_CONFIG_PROFILE", "worker")
    with connect("databricks", host=workspace.url, password=Databricks.TOKEN).activated():
        settings = {name: value for name, value in os.environ.items() if name.startswith("DATABRICKS_")}
        assert (mlflow.get_tracking_uri(), mlflow.get_registry_uri()) == ("databricks", "databricks-uc")
    assert settings == {"DATABRICKS_HOST": workspace.url, "DATABRICKS_TOKEN": Databricks.TOKEN}


@pytest.mark.parametrize(
    ("arn", "header", "service", "fields", "caller"),
    [
        (SERVER, "x-mlflow-sm-tracking-server-arn", "sagemaker-mlflow", dict(login="OURS", password="ours"), "OURS"),
        (APP, "x-sm-mlflow-app-arn", "sagemaker", {}, "WORKER"),
        (APP, "x-sm-mlflow-app-arn", "sagemaker", dict(role_arn="arn:aws:iam::123456789012:role/gate"), "ASIA"),
    ],
)
def test_sagemaker_is_reached_by_its_arn_with_signed_calls(
    mlflow_url, connect, bucket, monkeypatch, arn, header, service, fields, caller
):
    Registry(mlflow_url).ensure_experiment("training")  # Other tests share it, so its files must not go to the bucket.
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "WORKER")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "worker")

    def secret_of(key):
        role = sts_backends["123456789012"]["aws"].get_assumed_role_from_access_key(key)
        return role.secret_access_key if role else key.lower()

    with SageMaker(mlflow_url, arn, header, service, secret_of).serving() as sagemaker:
        monkeypatch.setenv("SAGEMAKER_MLFLOW_CUSTOM_ENDPOINT", sagemaker.url)
        extra = {"artifact_location": f"s3://{bucket}/records", "role_arn": fields.pop("role_arn", None)}
        project = Project.start(connect(host=arn, extra=extra, **fields).get_conn(), f"churn (EU) {uuid4().hex}")
        project.release()

        assert project.history() == [("pass", 1), ("promote", 1)]
        assert project.registry.versions_above(project.policy.model, 0) == [1]
        assert [key[: len(caller)] for key in sagemaker.callers] == [caller]
        with pytest.raises(DeniedError):
            connect(host=arn, login="OURS", password="wrong").get_conn().ping()


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        (dict(host="azureml://127.0.0.1/mlflow/v1.0/workspaces/team"), "Azure ML's MLflow has no aliases"),
        (dict(host="127.0.0.1", extra={"registry_uri": "uc:http://127.0.0.1"}), "Open-source Unity Catalog has no"),
        (dict(host="uc:http://127.0.0.1"), "Open-source Unity Catalog has no"),
        (dict(host="databricks", password="token"), "URL of the Databricks workspace"),
        (dict(host="arn:aws:sagemaker:eu-west-1:123456789012:endpoint/churn"), "not the ARN of an MLflow"),
        (dict(host="sqlite:///never.db", extra={"workspace": "team"}), "needs the web address"),
    ],
)
def test_what_cannot_work_is_one_sentence_and_is_not_retried(connect, fields, told):
    with pytest.raises(UsageError, match=told):
        connect(**fields).get_conn().ping()


@pytest.mark.slow
@pytest.mark.skipif(Version(version("mlflow")) < Version("3.10"), reason="MLflow has no workspaces yet")
def test_a_connection_stays_in_its_workspace(connect, tmp_path):
    with mlflow_server(tmp_path, env={"MLFLOW_ENABLE_WORKSPACES": "true"}) as url:
        requests.post(f"{url}/api/3.0/mlflow/workspaces", json={"name": "team"}).raise_for_status()
        project = Project.start(connect(host=url, extra={"workspace": "team"}).get_conn())
        project.release()

        assert project.champion() == 1
        with pytest.raises(UsageError, match="no registered model 'churn'"):
            connect(host=url).get_conn().model("churn")
