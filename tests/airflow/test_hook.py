import json
import os

import mlflow
import pytest
from airflow.providers_manager import ProvidersManager

from mlgate.airflow import MlflowHook
from mlgate.errors import UsageError


@pytest.fixture
def connect(run_dag, monkeypatch):
    def connect(**fields):
        monkeypatch.setenv("AIRFLOW_CONN_OURS", json.dumps({"conn_type": "mlflow", **fields}))
        return MlflowHook("ours")

    return connect


def test_airflow_finds_the_provider_and_its_connection_type():
    providers = ProvidersManager()

    assert "airflow-provider-mlgate" in providers.providers
    assert providers.hooks["mlflow"].hook_class_name == "mlgate.airflow.hook.MlflowHook"


@pytest.mark.parametrize(
    ("fields", "address"),
    [
        ({"host": "https://mlflow.example.com/"}, "https://mlflow.example.com"),
        ({"host": "https://example.com/mlflow", "port": 8443}, "https://example.com:8443/mlflow"),
        ({"host": "mlflow", "port": 5000}, "http://mlflow:5000"),
        ({"host": "mlflow", "port": 5000, "password": "token"}, "https://mlflow:5000"),
        ({"host": "mlflow", "schema": "http", "password": "token"}, "http://mlflow"),
        ({"host": "sqlite:////data/mlflow.db"}, "sqlite:////data/mlflow.db"),
    ],
)
def test_the_address_is_put_together_from_the_connection(connect, fields, address):
    assert connect(**fields).get_conn().address == address


def test_a_mistyped_connection_does_not_fall_back_on_the_environment(run_dag, registry):
    assert MlflowHook().get_conn().address == registry.address
    with pytest.raises(UsageError, match="no Airflow connection 'typo'"):
        MlflowHook("typo").get_conn()


def test_credentials_are_in_the_environment_only_while_activated(connect, mlflow_url):
    hook, before = connect(host=mlflow_url, login="trainer", password="s3cr3t"), dict(os.environ)

    with hook.activated():
        assert (mlflow.get_tracking_uri(), os.environ["MLFLOW_TRACKING_PASSWORD"]) == (mlflow_url, "s3cr3t")

    assert hook.test_connection() == (True, "MLflow answered.")
    assert dict(os.environ) == before
    assert mlflow.get_tracking_uri() != mlflow_url
