"""A version's whole life in one DAG, for the tests of each task."""

from airflow.sdk import DAG

from mlgate.airflow import DriftMonitorOperator, ModelGateOperator, PromoteModelOperator, RolloutOperator

POLICY = "{{ params.policy }}"

with DAG("kinds", params=dict.fromkeys(("policy", "test", "live", "worse"), "")) as dag:
    (
        ModelGateOperator(task_id="gate", policy=POLICY, version=2, data="{{ params.test }}")
        >> PromoteModelOperator(task_id="promote", policy=POLICY, version=2)
        >> RolloutOperator(task_id="rollout", policy=POLICY, data="{{ params.live }}")
        >> DriftMonitorOperator(task_id="monitor", policy=POLICY, data="{{ params.worse }}", window="day 40")
    )
