"""Monitors as they are scheduled in production."""

from datetime import timedelta

from airflow.providers.smtp.notifications.smtp import SmtpNotifier
from airflow.sdk import DAG, BaseNotifier, ObjectStoragePath
from airflow.timetables.interval import CronDataIntervalTimetable
from pendulum import datetime

from mlgate.airflow import DriftMonitorOperator

FOLDER = "{{ params.folder }}"
OPTIONS = {
    "start_date": datetime(2026, 1, 1, tz="Europe/Paris"),
    "params": {"folder": ""},
    "default_args": {"retries": 1, "retry_delay": timedelta(0)},
}
MAIL = SmtpNotifier(from_email="a@example.com", to="b@example.com", subject="{{ mlgate.title }}", html_content="-")


class Broken(BaseNotifier):
    def notify(self, context):
        raise ConnectionError


def monitor(**options):
    late = {"labels": f"{FOLDER}/labels.csv", "notifiers": [MAIL]}
    DriftMonitorOperator(task_id="monitor", policy=f"{FOLDER}/policy.yaml", **late | options)


with DAG("from_paths", schedule="@daily", **OPTIONS) as from_paths:
    # A path that starts with a template would be taken for a relative one, before it is rendered.
    monitor(data=ObjectStoragePath("file:///{{ params.folder[1:] }}/{{ ds }}.csv"))

with DAG("from_queries", schedule=CronDataIntervalTimetable("@daily", "Europe/Paris"), **OPTIONS) as from_queries:
    monitor(data="SELECT * FROM log WHERE run = '{{ ds }}' AND 's3cr3t' > ''", data_conn_id="log")

with DAG("half_broken", schedule=timedelta(days=1), **OPTIONS) as half_broken:
    page = {"reference": f"{FOLDER}/reference.csv", "drill_down": f"{FOLDER}/reference.csv/page.html"}
    monitor(data="{{ params.folder }}/{{ ds }}.csv", labels=None, notifiers=[Broken(), MAIL], **page)
