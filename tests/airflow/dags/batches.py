from airflow.sdk import DAG

from mlgate.airflow import ValidateDataOperator

with DAG("batches", params={"policy": "", "folder": ""}) as dag:
    ValidateDataOperator.partial(task_id="validate", policy="{{ params.policy }}").expand(
        data=["{{ params.folder }}/good.csv", "{{ params.folder }}/bad.csv"]
    )
