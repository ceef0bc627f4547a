"""Each week, gate the recipe on the latest week of a growing table. Then train on that week too, and promote that."""

import os
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, task
from training import read, register

from mlgate.airflow import MlflowHook, ModelGateOperator, ValidateDataOperator, gate_and_promote

DATA = os.environ.get("CHURN_DATA", "/data/churn")
POLICY = "{{ params.policy }}"

with DAG(
    "retrain_weekly",
    schedule="@weekly",
    max_active_runs=1,
    params={"policy": "policies/weekly.yaml", "data": f"{DATA}/customers.csv", "folder": f"{DATA}/weekly"},
) as dag:

    @task(multiple_outputs=True)
    def split(params=None):
        """Into files of this week's own, since the table may grow while the run goes on."""
        rows, policy = read(params["data"], params["policy"])
        days = rows[policy.time].dt.normalize()
        is_latest = days > days.max() - timedelta(weeks=1)
        folder = Path(params["folder"], f"{days.max():%Y-%m-%d}")
        folder.mkdir(parents=True, exist_ok=True)
        parts = {"earlier": rows[~is_latest], "latest": rows[is_latest], "all": rows}
        for name, part in parts.items():
            part.to_csv(folder / f"{name}.csv", index=False)
        return {name: str(folder / f"{name}.csv") for name in parts}

    @task
    def train(data, params=None):
        with MlflowHook().activated():
            return register(*read(data, params["policy"]))

    files = split()
    validate = ValidateDataOperator(task_id="validate", policy=POLICY, data=files["latest"])
    recipe, refit = train(files["earlier"]), train.override(task_id="refit")(files["all"])
    gate = ModelGateOperator(
        task_id="gate", policy=POLICY, version=recipe, data=files["latest"], train=files["earlier"]
    )
    validate >> recipe >> gate >> refit
    gate_and_promote(policy=POLICY, version=refit, refit_of=recipe, data=files["latest"])
