"""Gate each version that is registered elsewhere, as it arrives. Started by hand, it gates `version`."""

import os

from airflow.sdk import DAG, Param, task_group

from mlgate.airflow import gate_and_promote, registered_versions, versions_asset

DATA = os.environ.get("CHURN_DATA", "/data/churn")

with DAG(
    "gate_new_versions",
    schedule=versions_asset("churn", poll_interval=10),
    params={
        "policy": "policies/churn.yaml",
        "data": f"{DATA}/test.csv",
        "version": Param(None, type=["null", "integer"]),
    },
) as dag:

    @task_group
    def release(version):
        gate_and_promote(policy="{{ params.policy }}", version=version, data="{{ params.data }}")

    release.expand(version=registered_versions(otherwise="{{ params.version }}"))
