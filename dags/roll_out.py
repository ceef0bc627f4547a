"""Hold the challenger against the champion on each day's rows. Promote it, withdraw it, or wait for more."""

import os

from airflow.sdk import DAG

from mlgate.airflow import RolloutOperator

DATA = os.environ.get("CHURN_DATA", "/data/churn")

with DAG(
    "roll_out",
    schedule="@daily",
    max_active_runs=1,
    params={"policy": "policies/rollout.yaml", "data": f"{DATA}/predictions.csv", "labels": f"{DATA}/labels.csv"},
) as dag:
    RolloutOperator(
        task_id="rollout",
        policy="{{ params.policy }}",
        data="{{ params.data }}",
        labels="{{ params.labels }}",
        retries=2,
    )
