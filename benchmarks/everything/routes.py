"""A stage's whole policy through the command and through its operator, as whole processes, with MLflow on SQLite."""

import io
import json
import os
import sys
import time
from contextlib import redirect_stderr
from subprocess import PIPE, STDOUT, Popen

from benchmarks.everything.jobs import Cost, in_a_new_process

DAG_FILE = """
from airflow.sdk import DAG
from mlgate.airflow import {operator}

with DAG("{stage}") as dag:
    {operator}(task_id="{stage}", **{options!r})

if __name__ == "__main__":
    raise SystemExit(dag.test().state != "success")
"""
STEPS = {
    "data": ("validate", "ValidateDataOperator"),
    "gate": ("gate", "ModelGateOperator"),
    "monitor": ("monitor", "DriftMonitorOperator"),
}


def run_route(route, inputs, checks, home):
    """Each stage with its cost. `home` keeps the databases from one call to the next."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "MLFLOW"))} | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    model, policy = f"{route}-{inputs.folder.name}", inputs.folder / "policy.yaml"
    # Only a gate that passes stores its profile, and a gate must have one check that blocks.
    rules = inputs.policy(checks, severity="warn") | {"model": model}
    rules.setdefault("gate", []).append({"check": "valid_output", "min": 0})
    policy.write_text(json.dumps(rules))
    in_a_new_process(_register, inputs, model, environment, home)
    run = _runner(environment, home)
    if route == "operator" and not (home / "airflow.db").exists():
        (home / "dags").mkdir()
        run("-m", "airflow", "db", "migrate")
    yield "adopt", run("-m", "mlgate", "adopt", "--policy", policy, "--reference", inputs.train)

    for stage in dict.fromkeys(stage for stage, _ in checks):
        command, operator = STEPS[stage]
        options = {"policy": str(policy), "data": str(inputs.test)} | {
            "gate": {"version": 2, "train": str(inputs.train)},
            "monitor": {"window": "first"},
        }.get(stage, {})
        if route == "operator":
            dag_file = home / "dags" / "stage.py"
            dag_file.write_text(DAG_FILE.format(stage=stage, operator=operator, options=options))
            yield stage, run(dag_file)
        else:
            data = [] if stage == "gate" else [options.pop("data")]
            yield stage, run("-m", "mlgate", command, *data, *(f"--{name}={value}" for name, value in options.items()))


def _runner(environment, home):
    def run(*arguments):
        started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        with Popen(command, env=environment, cwd=home, stdout=PIPE, stderr=STDOUT) as job:
            output = job.stdout.read().decode()
            _, status, usage = os.wait4(job.pid, 0)
        return Cost.of(started, usage, problem=output[-2000:] if status else "")

    return run


def _register(inputs, name, environment, home):
    """The champion as version 1, and the candidate as version 2."""
    os.environ.update(environment)
    os.chdir(home)
    import mlflow

    for model in reversed(inputs.models()):
        with redirect_stderr(io.StringIO()), mlflow.start_run():
            mlflow.sklearn.log_model(
                model, name="model", registered_model_name=name, serialization_format="cloudpickle", pip_requirements=[]
            )
    mlflow.MlflowClient().set_registered_model_alias(name, "champion", "1")
