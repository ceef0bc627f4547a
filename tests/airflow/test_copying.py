import json

import pytest

import mlgate
from mlgate.registry.connection import Registry
from mlgate.workflows.promotion.card import card
from tests import churn
from tests.airflow.test_releasing import install
from tests.registry.project import Project
from tests.registry.test_connection import proxy
from tests.registry_fixtures import add_version
from tests.servers import mlflow_server


@pytest.mark.slow
def test_a_version_goes_from_one_server_to_champion_on_another_and_no_credentials_cross(
    run_dag, served_registry, mlflow_url, tmp_path, monkeypatch
):
    def only(token):
        return lambda request: request.headers["Authorization"] != f"Bearer {token}" and 401

    add_version(served_registry, "in-development", churn.good_model())
    Project.start(served_registry, "in-development").gate(1)
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "the-workers")
    with (
        mlflow_server(tmp_path / "production") as url,
        proxy(mlflow_url, only("for-development")) as (development, heard_there),
        proxy(url, only("for-production")) as (production, heard_here),
    ):
        install(registry := Registry(url), tmp_path, churn.fair_model())
        for name, host in {"development": development, "production": production}.items():
            connection = {"conn_type": "mlflow", "host": host, "password": f"for-{name}"}
            monkeypatch.setenv(f"AIRFLOW_CONN_{name.upper()}", json.dumps(connection))

        run = run_dag("shipping", folder=tmp_path, original="in-development/1")

        assert run.returned("gate_and_promote.gate")["champion"] == 1
        assert registry.model("churn").aliases == {"champion": 2}
        page = card(registry, mlgate.load_policy(tmp_path / "policy.yaml")).to_html()
    assert (set(heard_there), set(heard_here)) == ({"Bearer for-development"}, {"Bearer for-production"})
    report = served_registry.version("in-development", 1).tags["mlgate_report"]
    assert f'href="{development}/#/experiments/{served_registry.experiment_id}/runs/{report}"' in page
