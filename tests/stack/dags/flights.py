"""A fortnight of daily monitoring. Each run waits until the test has played its day."""

import time
from datetime import UTC, datetime
from pathlib import Path

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG

from mlgate.airflow import DriftMonitorOperator

FOLDER = Path(__file__).parents[1]


def wait_for_the_day(context):
    while not (FOLDER / f"{context['ds']}.ready").exists():
        time.sleep(0.2)


with DAG(
    "flights",
    schedule="@daily",
    start_date=datetime(2013, 10, 8, tzinfo=UTC),
    end_date=datetime(2013, 10, 21, tzinfo=UTC),
    catchup=True,
    max_active_runs=1,
):
    DriftMonitorOperator(
        task_id="monitor",
        pre_execute=wait_for_the_day,
        policy=f"{FOLDER}/policy.yaml",
        data=f"{FOLDER}/log",
        labels=f"{FOLDER}/labels.parquet",
        notifiers=SmtpNotifier(
            smtp_conn_id="unreliable",
            from_email="mlgate@example.com",
            to="on-call@example.com",
            subject="{{ mlgate.action }} {{ mlgate.dedup_key }} {{ mlgate.check }}",
            html_content="{{ mlgate.summary }}",
        ),
    )
