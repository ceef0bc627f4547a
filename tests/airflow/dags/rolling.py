"""DAGs for the tests of a rollout."""

from airflow.sdk import DAG
from trials import DATA, OPTIONS, POLICY, mail

from mlgate import Scored
from mlgate.airflow import RolloutOperator, rollout_and_promote

SHADOW = {"policy": POLICY, "candidate": Scored(score="new"), "champion": Scored(score="old")}

with DAG("daily_shadow", schedule="@daily", **OPTIONS) as daily:
    RolloutOperator(task_id="rollout", data=DATA + "#select * from log where day = '{{ ds }}'", **SHADOW)

with DAG("approved_shadow", **OPTIONS) as approved:
    rollout_and_promote(group_id="release", data=DATA, notifiers=[mail()], **SHADOW)
