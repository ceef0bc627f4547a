from airflow.sdk import DAG

from mlgate.airflow import CopyModelVersionOperator, gate_and_promote

with DAG("shipping", params={"folder": "", "original": ""}) as dag:
    shared = {"policy": "{{ params.folder }}/policy.yaml", "mlflow_conn_id": "production"}
    copy = CopyModelVersionOperator(
        task_id="copy", from_version="{{ params.original }}", from_conn_id="development", **shared
    )
    gate_and_promote(version=copy.output["version"], data="{{ params.folder }}/test.csv", **shared)
