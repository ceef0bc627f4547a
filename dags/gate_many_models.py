"""Gate the newest version of several models, whose policies share one file of rules."""

import os

from airflow.sdk import DAG, task, task_group

from mlgate.airflow import MlflowHook, gate_and_promote

DATA = os.environ.get("CHURN_DATA", "/data/churn")

with DAG(
    "gate_many_models",
    schedule="@weekly",
    params={"models": ["churn", "upgrade"], "data": f"{DATA}/test.csv"},
) as dag:

    @task
    def newest_versions(params=None):
        registry = MlflowHook().get_conn()
        return [
            {"policy": f"policies/{model}.yaml", "version": registry.versions_above(model, 0)[-1]}
            for model in params["models"]
        ]

    @task_group
    def release(policy, version):
        gate_and_promote(policy=policy, version=version, data="{{ params.data }}", if_not_passed="skip")

    release.expand_kwargs(newest_versions())
