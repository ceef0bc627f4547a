"""Judge each day's predictions, and again as their labels come. Send mail when a problem opens or resolves."""

import os

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG

from mlgate.airflow import DriftMonitorOperator

DATA = os.environ.get("CHURN_DATA", "/data/churn")

with DAG(
    "monitor_production",
    schedule="@daily",
    max_active_runs=1,
    params={"policy": "policies/churn.yaml", "data": f"{DATA}/predictions.csv", "labels": f"{DATA}/labels.csv"},
) as dag:
    DriftMonitorOperator(
        task_id="monitor",
        policy="{{ params.policy }}",
        data="{{ params.data }}",
        labels="{{ params.labels }}",
        retries=2,
        notifiers=[
            SmtpNotifier(
                from_email="mlgate@example.com",
                to="on-call@example.com",
                subject="[{{ mlgate.label }}] {{ mlgate.title }}",
                html_content='<p>{{ mlgate.summary }}</p><p><a href="{{ mlgate.url }}">Open the report</a></p>',
            )
        ],
    )
