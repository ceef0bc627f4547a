from airflow.sdk import DAG

from mlgate.airflow import ValidateDataOperator

POLICY = {"data": [{"check": "row_count", "min": 4}]}

with DAG("lake", params={"table": ""}) as dag:
    for name, version in {"latest": "", "first": "#version=0"}.items():
        ValidateDataOperator(task_id=name, policy=POLICY, data="{{ params.table }}" + version, data_conn_id="lake")
