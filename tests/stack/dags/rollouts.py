"""Gate versions as they are named, judge ten days of live rows at a time, and deploy each champion."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from mlgate.airflow import RolloutOperator, alias_asset, champion_asset, gate_and_promote

FOLDER = Path(__file__).parents[1]
MAIL = SmtpNotifier(
    from_email="mlgate@example.com", to="on-call@example.com", subject="{{ mlgate.title }}", html_content="-"
)
SHARED = {"policy": f"{FOLDER}/policy.yaml", "notifiers": MAIL}


def wait_for_the_rows(context):
    while not (FOLDER / f"{context['ds']}.ready").exists():
        time.sleep(0.2)


with DAG("release", params={"version": 0}):
    gate_and_promote(version="{{ params.version }}", data=f"{FOLDER}/test.parquet", **SHARED)

with DAG(
    "rollout",
    schedule=timedelta(days=10),
    start_date=datetime(2026, 3, 12, tzinfo=UTC),
    end_date=datetime(2026, 4, 11, tzinfo=UTC),
    catchup=True,
    max_active_runs=1,
):
    RolloutOperator(task_id="rollout", pre_execute=wait_for_the_rows, data=f"{FOLDER}/log.parquet", **SHARED)

for name, asset in {"deploy": champion_asset("churn"), "deploy_shadow": alias_asset("churn", "shadow")}.items():
    with DAG(name, schedule=asset):
        EmptyOperator(task_id="deploy")
