"""Windows with dictated findings, recorded as monitoring records them, and a count of the calls to MLflow."""

from datetime import UTC, datetime, timedelta

from mlgate.judge import Finding
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.latest import note_window
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.timeline import Timeline
from mlgate.report import DataSummary, Report
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate.workflows.windows import name_window

NOW = datetime.now(UTC)


def report(model, stage, *findings, **fields):
    data = DataSummary(source="rows.csv", rows=100, columns={})
    return Report(stage=stage, model=model, findings=findings, rules_hash="", data=data, **fields)


def monitor(registry, model, days_ago, status="pass", dag_id="watch", message="Group a is served worse.", **finding):
    """Returns the task that did it."""
    actor = Actor(user="airflow", dag_id=dag_id, run_id=f"run {days_ago}", task_id="monitor")
    end = NOW.replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days_ago)
    found = Finding(**{"check": "fairness", "subject": "a", "status": status, "message": message} | finding)
    judged = report(model, "monitor", found, window=name_window((end - timedelta(1), end)))
    run_id = Timeline(registry, model).record(judged, actor, labels_due=None, tags={"champion": "1"})

    def settle(record):
        note_window(record, judged, run_id, actor, NOW - timedelta(days_ago))
        if status != "inconclusive":
            Evidence(report=judged, checks=(), now=NOW, version=1, run_id=run_id, actor=actor).apply(record)

    ProblemStore(registry, model, "main").change(settle)
    return actor


def counting(registry):
    """A new connection to the same MLflow, and the names of the calls that it makes."""
    fresh, calls = Registry(registry.address), []

    class Counting:
        def __init__(self, store):
            self.store = store

        def __getattr__(self, name):
            calls.append(name)
            return getattr(self.store, name)

    fresh.tracking, fresh.models = Counting(registry.tracking), Counting(registry.models)
    return fresh, calls
