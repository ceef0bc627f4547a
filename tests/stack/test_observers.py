"""What operations already watch hears of a task that a real scheduler runs."""

import json
import socket
import threading

import pytest

from mlgate.demo.customers import make_customers
from mlgate.registry.connection import Registry
from tests import churn
from tests.registry.managed import Front
from tests.stack.deployment import deployed
from tests.workflows.monitoring.production import Production

pytestmark = pytest.mark.slow

DAG = """
from airflow.sdk import DAG
from mlgate.airflow import DriftMonitorOperator, ValidateDataOperator

with DAG("observed"):
    rules = [{{"check": "not_null", "column": "fee"}}, {{"check": "range", "column": "fee", "min": 0}}]
    ValidateDataOperator(task_id="validate", policy={{"data": rules}}, data="{folder}/fees.csv")
    DriftMonitorOperator(task_id="monitor", policy="{folder}/policy.yaml", data="{folder}/day.csv", window="2026-03-01")
"""


class Collector(Front):
    def __init__(self):
        self.events = []

    def answer(self, request):
        self.events.append(json.loads(request.get_data()))
        return {}

    def end_of(self, task):
        ends = (event for event in self.events if event["eventType"] in ("COMPLETE", "FAIL"))
        return next((event for event in ends if event["job"]["name"] == f"observed.{task}"), None)


def test_a_collector_hears_of_inputs_findings_verdicts_and_open_alerts(tmp_path):
    (tmp_path / "dags").mkdir()
    (tmp_path / "dags" / "observed.py").write_text(DAG.format(folder=tmp_path))
    (tmp_path / "fees.csv").write_text("fee\n20\n-1\n35\n")
    churn.write_rows(tmp_path / "day.csv", make_customers(1200, seed=11, newcomers=True))
    churn.write_policy(tmp_path)
    metrics = set()

    def listen():
        while datagram := statsd.recv(65_536):
            metrics.update(datagram.decode().splitlines())

    with Collector().serving() as collector, socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind(("127.0.0.1", 0))
        threading.Thread(target=listen, daemon=True).start()
        settings = {
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps({"type": "http", "url": collector.url}),
            "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
            "AIRFLOW__METRICS__STATSD_ON": "true",
            "AIRFLOW__METRICS__STATSD_HOST": "127.0.0.1",
            "AIRFLOW__METRICS__STATSD_PORT": str(statsd.getsockname()[1]),
        }
        with deployed(tmp_path, settings) as airflow:
            Production(Registry(airflow.stack.mlflow_url), tmp_path)
            airflow.unpause("observed")
            airflow.finished(airflow.api("dags/observed/dagRuns", "POST", logical_date=None))
            airflow.wait_for("both events", lambda: collector.end_of("validate") and collector.end_of("monitor"))
        statsd.sendto(b"", statsd.getsockname())

    (fees,), (day,) = collector.end_of("validate")["inputs"], collector.end_of("monitor")["inputs"]
    assert (fees["namespace"], fees["name"]) == ("file", f"{tmp_path}/fees.csv")
    found = fees["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert [(each["assertion"], each["column"], each["success"]) for each in found] == [
        ("not_null", "fee", True),
        ("range", "fee", False),
    ]
    assert day["inputFacets"]["dataQualityMetrics"]["rowCount"] == 1200
    assert metrics >= {
        "airflow.mlgate.verdict.observed.data.fail:1|c",
        "airflow.mlgate.verdict.churn.monitor.fail:1|c",
        "airflow.mlgate.open_alerts.churn.main.block:1|g",
        "airflow.mlgate.open_alerts.churn.main.warn:0|g",
    }
