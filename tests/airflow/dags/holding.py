"""A release from stored outputs and labels that are kept apart, which tells a person by mail."""

from airflow.sdk import DAG
from trials import DATA, OPTIONS, POLICY, VERSION, mail

from mlgate import Scored
from mlgate.airflow import gate_and_promote

with DAG("holding", **OPTIONS) as dag:
    gate_and_promote(
        policy=POLICY,
        version=VERSION,
        data=DATA,
        labels=f"{DATA}.labels.csv",
        candidate=Scored(score="new"),
        champion=Scored(score="old"),
        notifiers=[mail()],
        group_id="release",
    )
