from datetime import timedelta

from airflow.sdk import DAG

from mlgate.airflow import DriftMonitorOperator, ValidateDataOperator

shared = {"policy": "{{ params.policy }}", "data": "{{ params.data }}", "data_conn_id": "shop"}

with DAG("warehouse", params=dict.fromkeys(["policy", "data", "labels", "reference"], "")) as dag:
    validate = ValidateDataOperator(task_id="validate", retries=1, retry_delay=timedelta(0), **shared)
    validate >> DriftMonitorOperator(
        task_id="monitor",
        labels="{{ params.labels }}",
        reference="{{ params.reference }}",
        window=("2026-03-08", "2026-03-09"),
        **shared,
    )
