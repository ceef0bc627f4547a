"""The record of alerts, as it is stored."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from mlflow.entities import Metric

from mlgate.errors import UsageError
from mlgate.registry.access import Access
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.problems import Note
from mlgate.registry.runs import finish_run, start_run
from mlgate.registry.timeline import Timeline
from mlgate.workflows.monitoring.delivery import enrol, post
from tests.registry.project import open_problems
from tests.registry_fixtures import add_version
from tests.workflows.monitoring.test_alerts import NOW, found, window

FORMAT_1 = json.loads(Path(__file__).with_name("monitoring_format_1.json").read_text())
KEY = "mlgate-28c1a7497c1b6f65"


def note(store, key, reason="Known."):
    written = Note(action="note", reason=reason, actor=Actor(), time=NOW)
    store.change(lambda record: record.notes.update({key: written}))


def test_of_writers_at_once_none_undoes_anothers_change(served_registry, mlflow_url, monkeypatch):
    monkeypatch.setattr("mlgate.registry.journal.PAGE_SIZE", 3)
    add_version(served_registry, "noted")

    def write(writer):
        store = ProblemStore(Registry(mlflow_url, access=Access()), "noted", "main")
        for turn in range(4):
            note(store, f"{writer}.{turn}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))

    assert len(ProblemStore(served_registry, "noted", "main").read().notes) == 16


def test_a_monitor_that_read_before_a_persons_note_keeps_the_note(registry):
    add_version(registry, "churn")
    monitor, person = (ProblemStore(registry, "churn", "main") for _ in range(2))
    monitor.read()
    note(person, "mine", reason="年齢 " * 5000)

    monitor.change(window(1, found("feature_drift", "fail", "tenure")).apply)

    record = ProblemStore(registry, "churn", "main").read()
    assert (record.notes["mine"].reason, list(record.problems)) == ("年齢 " * 5000, [KEY])


def store(registry, tags, metrics={}):  # noqa: B006
    run_id = start_run(registry, "stored", tags).run_id
    registry.tracking.log_batch(run_id, [Metric(key, value, 0, 0) for key, value in metrics.items()], [], [])
    finish_run(registry, run_id)


def test_alerts_stored_in_format_1_carry_on_with_what_each_notifier_was_told(registry):
    add_version(registry, "churn")
    store(registry, FORMAT_1["alerts"] | {"problem.cut-short": '{"key": "mlgate-'})
    assert [problem.title for problem in open_problems(registry)["churn"]] == ["churn: feature_drift failed"]

    def due(number, status):
        def run(record):
            enrol(record, {"block/mail": "block/SmtpNotifier-0", "block/chat": "block/Slack-1"}, datetime.now(UTC))
            post(record, window(number, found("feature_drift", status, "tenure")).apply(record))
            return [(each.channel, each.alert.action, each.alert.key) for each in record.messages.values()]

        return ProblemStore(registry, "churn", "main").change(run)

    assert due(2, "fail") == [("block/chat", "trigger", KEY)]
    assert due(3, "pass")[1:] == [("block/mail", "resolve", KEY), ("block/chat", "resolve", KEY)]
    assert open_problems(registry) == {"churn": []}


def test_a_window_stored_in_format_1_is_found_by_its_name_its_file_and_its_labels(registry):
    store(registry, FORMAT_1["window"], FORMAT_1["window_metrics"])
    timeline = Timeline(registry, "churn")

    [stored] = timeline.awaiting_labels(5, datetime(2026, 3, 2, tzinfo=UTC))

    assert timeline.find("2026-03-01T00:00:00Z") == timeline.find_file("/data/1.csv:100:5") == stored
    assert (stored.tags["champion"], stored.tags["location"], stored.is_live) == ("3", "/data/1.csv", True)


def test_records_in_a_later_format_are_refused(registry):
    add_version(registry, "churn")
    alerts = ProblemStore(registry, "churn", "main")
    alerts.change(lambda record: record.about.update(format=3))
    store(registry, FORMAT_1["window"] | {"format": "3"}, FORMAT_1["window_metrics"])

    for read in (alerts.read, lambda: Timeline(registry, "churn").newest(1)):
        with pytest.raises(UsageError, match="format 3, which needs a newer mlgate"):
            read()
