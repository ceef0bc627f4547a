"""Validate a batch, train on it, and promote the model if the gate allows. Drift starts it too."""

import os

from airflow.sdk import DAG, task
from training import train_and_register

from mlgate.airflow import MlflowHook, ValidateDataOperator, drift_asset, gate_and_promote

DATA = os.environ.get("CHURN_DATA", "/data/churn")

with DAG(
    "train_and_promote",
    schedule=drift_asset("churn"),
    max_active_runs=1,
    params={"policy": "policies/churn.yaml", "data": f"{DATA}/customers.csv", "test_rows": f"{DATA}/held_out.csv"},
) as dag:

    @task
    def train(params=None):
        with MlflowHook().activated():
            return train_and_register(params["data"], params["policy"], params["test_rows"])

    validate = ValidateDataOperator(task_id="validate", policy="{{ params.policy }}", data="{{ params.data }}")
    version = train()
    validate >> version
    gate_and_promote(policy="{{ params.policy }}", version=version, data="{{ params.test_rows }}")
