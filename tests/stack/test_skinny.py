"""An Airflow with FAB and only the skinny wheel, which `make skinny-env` builds."""

import json
import os
import subprocess
import sys
from importlib.metadata import distributions

import pytest
from packaging.utils import canonicalize_name

from mlgate.demo.customers import make_customers
from mlgate.registry.connection import Registry
from tests import churn
from tests.registry_fixtures import add_version
from tests.stack.deployment import FAB, ROOT, deployed, path_of

pytestmark = pytest.mark.slow

IMAGE = ROOT / ".venv-skinny"
PYTHON = f"""#!/bin/sh
echo 100% of the work is done here
PYTHONPATH='{os.environ.get("PYTHONPATH", "")}' exec '{sys.executable}' "$@"
"""
DAG = """
from airflow.sdk import DAG
from mlgate.airflow import DriftMonitorOperator, ModelVersionSensor, ValidateDataOperator, gate_and_promote

policy, test = "{folder}/policy.yaml", "{folder}/test.csv"
with DAG("skinny", default_args=dict(python="{python}")):
    ValidateDataOperator(task_id="without", policy=policy, data=test, python=None)
    ValidateDataOperator(task_id="validate", policy=policy, data=test)
    (
        ModelVersionSensor(task_id="wait", policy=policy, poke_interval=1)
        >> gate_and_promote(policy=policy, version="{{{{ ti.xcom_pull('wait')[0] }}}}", data=test, group_id="ship")
        >> DriftMonitorOperator(task_id="monitor", policy=policy, data="{folder}/day.csv", window="2026-03-01")
    )
"""


@pytest.fixture
def image():
    """Each package's version before the wheel was installed."""
    assert (IMAGE / "image.txt").exists(), "Run `make skinny-env` first."
    return dict(line.split("==") for line in (IMAGE / "image.txt").read_text().split())


def test_the_wheel_adds_at_most_120_mb_and_moves_no_version(image):
    found = distributions(path=list(map(str, IMAGE.glob("lib/*/site-packages"))))
    now = {canonicalize_name(each.name): each for each in found}
    added = now.keys() - image.keys()

    assert {name: now[name].version for name in image} == image
    assert "apache-airflow-providers-fab" in image
    assert "airflow-provider-mlgate-skinny" in added
    assert not {"airflow-provider-mlgate", "numpy", "pandas", "polars"} & now.keys()
    assert sum(file.size or 0 for name in added for file in now[name].files) <= 120e6


def test_airflow_finds_the_provider_under_its_skinny_name(image, tmp_path):
    command = [IMAGE / "bin" / "python", "-I", "-m", "airflow", "providers", "hooks", "--output", "json"]
    listed = subprocess.run(command, env={"AIRFLOW_HOME": tmp_path}, capture_output=True, text=True, check=True)

    hooks = {hook["connection_type"]: hook for hook in json.loads(listed.stdout.splitlines()[-1])}
    assert hooks["mlflow"]["package_name"] == "airflow-provider-mlgate-skinny"


def test_a_model_is_validated_gated_approved_promoted_and_monitored_and_the_page_shows_it(image, tmp_path):
    (tmp_path / "dags").mkdir()
    (python := tmp_path / "python").write_text(PYTHON)
    python.chmod(0o755)
    (tmp_path / "dags" / "skinny.py").write_text(DAG.format(folder=tmp_path, python=python))
    churn.write_policy(tmp_path, gate=churn.POLICY["gate"][:2], promotion={"approval": "always"})
    churn.write_test_rows(tmp_path)
    churn.write_rows(tmp_path / "day.csv", make_customers(1200, seed=11, newcomers=True))
    settings = {"AIRFLOW__CORE__AUTH_MANAGER": FAB, "PYTHONPATH": ""}

    with deployed(tmp_path, settings, airflow_python=IMAGE / "bin" / "python") as airflow:
        registry = Registry(airflow.stack.mlflow_url)
        airflow.unpause("skinny")
        run = airflow.api("dags/skinny/dagRuns", "POST", logical_date=None)
        tasks = f"{path_of(run)}/taskInstances"

        def wait_for(what, find):
            airflow.wait_for(what, lambda: find() or airflow.has_ended(run))

        def state(task):
            return airflow.api(f"{tasks}/{task}")["state"]

        def pushed(task, key="return_value"):
            return airflow.api(f"{tasks}/{task}/xcomEntries/{key}?deserialize=true&stringify=false")["value"]

        def page(url):
            return airflow.client.get(url).raise_for_status().text

        wait_for("the sensor to defer", lambda: state("wait") == "deferred")
        add_version(registry, "churn", churn.fair_model())
        wait_for("the request", lambda: state("ship.approve") in ("awaiting_input", "deferred"))
        assert not airflow.has_ended(run), airflow.finished(run)
        assert not registry.model("churn").aliases
        answer = {"chosen_options": ["Approve"], "params_input": {"reason": "It is our first."}}
        airflow.api(f"{tasks}/ship.approve/-1/hitlDetails", "PATCH", **answer)

        succeeded = dict.fromkeys(["validate", "wait", "ship.gate", "ship.approve", "ship.promote"], "success")
        # Drift fails a task that has no notifier.
        assert airflow.finished(run) == succeeded | {"without": "failed", "monitor": "failed"}
        assert "Airflow has only the skinny mlgate" in str(airflow.api(f"{tasks}/without/logs/1"))
        assert "100% of the work is done here" in str(airflow.api(f"{tasks}/validate/logs/1"))
        assert registry.model("churn").aliases == {"champion": 1}
        events = airflow.api("assets/events")["asset_events"]
        assert [(event["source_task_id"], event["extra"]["version"]) for event in events] == [("ship.promote", 1)]

        model = page("/mlgate/model?name=churn")
        for task, verdict, check in [
            ("validate", "pass", "monthly_charges"),
            ("ship.gate", "pass", "ROC AUC is"),
            ("monitor", "fail", "tenure"),
        ]:
            summary = pushed(task)
            assert summary["verdict"] == verdict
            assert summary["run_id"] in model
            assert check in page(pushed(task, "mlgate_report_url"))
        assert "It is our first." in model
        assert "churn" in page("/mlgate/")
        assert "ROC AUC is" in page("/mlgate/card?name=churn&version=1")
