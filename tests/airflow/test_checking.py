import json
import subprocess
import sys

from mlgate.demo.customers import break_export, make_customers
from mlgate.registry.runs import load_report
from tests import churn
from tests.registry_fixtures import add_version
from tests.servers import free_port

HEAVY = ["pandas", "polars", "scipy", "sklearn", "mlflow", "great_expectations", "evidently", "pyarrow", "duckdb"]


def test_a_dag_file_loads_no_data_or_model_library():
    dag_file = f"""
import sys
from airflow.sdk import DAG
import mlgate.airflow
from mlgate import Policy, Scored
from mlgate.checks import RowCount

names = {{name: getattr(mlgate.airflow, name) for name in dir(mlgate.airflow)}}
with DAG("d", schedule=names["versions_asset"]("churn")):
    names["ValidateDataOperator"](task_id="v", policy=Policy(data=[RowCount(min=1)]), data="d.csv")
    names["gate_and_promote"](policy="p.yaml", version=1, data="d.csv", candidate=Scored(score="s"))
    names["DriftMonitorOperator"](task_id="m", policy="p.yaml", data="d.csv")
    names["ModelVersionSensor"](task_id="s", model="churn")
print("loaded:", [name for name in {HEAVY} if name in sys.modules])
"""
    ran = subprocess.run([sys.executable, "-c", dag_file], capture_output=True, text=True)

    assert "loaded: []" in ran.stdout, ran.stdout + ran.stderr


def test_a_broken_batch_stops_the_dag_as_asked_and_only_an_outage_is_retried(run_dag, registry, mailbox, tmp_path):
    data = churn.write_rows(tmp_path / "batch.csv", break_export(make_customers(1000, seed=1)))

    run = run_dag("trials.validating", policy=churn.write_policy(tmp_path), data=data)

    assert run.states == {
        "fail": "failed",
        "after_fail": "upstream_failed",
        "skip": "skipped",
        "after_skip": "skipped",
        "record": "success",
        "after_record": "success",
        "bad_policy": "failed",
        "no_file": "failed",
        "inline": "success",
    }
    assert (run.tries["fail"], run.tries["bad_policy"], run.tries["no_file"]) == (1, 1, 2)

    summary = run.returned("fail")
    assert (summary["verdict"], summary["failed"]) == ("fail", ["range"])
    assert load_report(registry, summary["run_id"]).findings[0].value == 1000 // 25
    assert run.xcoms["fail", "mlgate_report_url"].endswith(f"/mlgate/reports/{summary['run_id']}")
    assert [message["subject"].split()[0] for message in mailbox.messages] == ["trigger"]

    # A policy that names no model needs no MLflow, and what it holds is not a template.
    assert "'{{ x }}'" in json.loads(run.xcoms["inline", "mlgate_report"])["findings"][0]["message"]


def test_families_gated_in_separate_tasks_add_up_to_a_promotion(run_dag, registry, tmp_path):
    add_version(registry, "churn", churn.fair_model())

    run = run_dag(
        "trials.by_family", policy=churn.write_policy(tmp_path), data=churn.write_test_rows(tmp_path), version=1
    )

    moved = {"model": "churn", "version": 1, "previous": None, "changed": True}
    assert (run.states["too_early"], run.tries["too_early"]) == ("failed", 1)
    assert {found.check for found in load_report(registry, run.returned("fairness")["run_id"]).findings} == {"fairness"}
    assert run.returned("promote[0]") == moved
    assert run.events == [("mlgate/churn/champion", moved)]
    assert registry.model("churn").aliases == {"champion": 1}


def test_outputs_computed_elsewhere_count_only_for_their_own_version(run_dag, registry, tmp_path):
    policy = churn.write_policy(tmp_path, gate=churn.POLICY["gate"][:3])
    data = churn.write_rows(tmp_path / "scored.csv", churn.logged(make_customers(5000, seed=3)))
    for _ in range(2):
        add_version(registry, "churn")

    run = run_dag("trials.scored_elsewhere", policy=policy, data=data)

    assert (run.returned("gate[0]")["verdict"], run.states["gate[1]"], run.tries["gate[1]"]) == ("pass", "failed", 1)


def test_a_connections_password_reaches_no_log_or_xcom(run_dag, tmp_path, monkeypatch, capfd, caplog):
    connection = {"conn_type": "mlflow", "host": f"http://127.0.0.1:{free_port()}", "login": "me", "password": "s3cr3t"}
    monkeypatch.setenv("AIRFLOW_CONN_MLFLOW_DEFAULT", json.dumps(connection))

    run = run_dag("trials.unattended", policy=churn.write_policy(tmp_path), data=churn.write_test_rows(tmp_path))

    logs = "".join([*capfd.readouterr(), caplog.text])
    assert (run.states["monitor"], run.tries["monitor"]) == ("failed", 2)
    assert "cannot be reached" in logs
    assert "s3cr3t" not in logs + repr(run.xcoms)
