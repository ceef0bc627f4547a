"""A prompt's whole life in one DAG, from the grades of its answers."""

from airflow.sdk import DAG

from mlgate import Scored
from mlgate.airflow import DriftMonitorOperator, ModelGateOperator, PromoteModelOperator, RolloutOperator

POLICY = "{{ params.policy }}"
GRADES = {"candidate": Scored(score="new"), "champion": Scored(score="old")}

with DAG("graded", params=dict.fromkeys(("policy", "test", "live", "worse"), "")) as dag:
    (
        ModelGateOperator(task_id="gate", policy=POLICY, version=2, data="{{ params.test }}", **GRADES)
        >> PromoteModelOperator(task_id="promote", policy=POLICY, version=2)
        >> RolloutOperator(task_id="rollout", policy=POLICY, data="{{ params.live }}")
        >> DriftMonitorOperator(task_id="monitor", policy=POLICY, data="{{ params.worse }}", window="day 40")
    )
