from airflow.sdk import DAG, ObjectStoragePath

from mlgate.airflow import ValidateDataOperator

POLICY = {"data": [{"check": "row_count", "min": 4}]}

with DAG("lake", params={"table": ""}) as dag:
    for name, version in {"latest": "", "first": "#version=0"}.items():
        ValidateDataOperator(task_id=name, policy=POLICY, data="{{ params.table }}" + version, data_conn_id="lake")

with DAG("exporting") as exporting:
    ValidateDataOperator(
        task_id="validate",
        policy={"data": [{"check": "range", "column": "x", "max": 1}]},
        data="s3://lake/a.csv",
        data_conn_id="lake",
        broken_rows="s3://lake/out/broken.csv",
        clean_rows=ObjectStoragePath("s3://lake/out/clean.parquet", conn_id="lake"),
    )
