"""What each channel hears, from reports written by hand."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from mlflow.entities import Metric

from mlgate.errors import UsageError
from mlgate.judge import Finding
from mlgate.registry.problems import ProblemStore
from mlgate.registry.runs import finish_run, start_run
from mlgate.registry.timeline import Timeline
from mlgate.report import Report, WindowSummary
from mlgate.report.model import DataSummary
from mlgate.workflows.recorded.alerts import Alerts

FORMAT_1 = json.loads((Path(__file__).parents[1] / "registry" / "monitoring_format_1.json").read_text())
WAITING = {"details": {"labels_due": "2026-03-02T00:00:00+00:00"}}


def found(check, status, subject=None, **fields):
    return Finding(check=check, status=status, subject=subject, message="As it is.", **fields)


def window(number, *findings):
    return Report(
        stage="monitor",
        model="churn",
        findings=findings,
        rules_hash="",
        data=DataSummary(source="rows.csv", rows=100, schema={}),
        window=WindowSummary(key=str(number), position=number),
    )


@pytest.fixture
def hear(registry):
    """One run, on a window or on earlier ones whose labels came. Returns the titles that it sends."""

    def run(newest=None, *, late=(), channel="pager"):
        alerts = Alerts(ProblemStore(registry, "churn", "main"))
        for report in late:
            alerts.update(report, "run", late_checks={"performance", "labels"})
        if newest:
            alerts.update(newest, "run")
        due = alerts.due(channel, "block")
        for problem in due:
            alerts.mark_told(problem, channel)
        return [problem.title.removeprefix("churn: ") for problem in due]

    return run


def test_doubt_that_only_warns_does_not_resolve_a_blocking_problem(hear):
    others = found("fairness", "pass", "sex=M")

    assert hear(window(1, found("fairness", "fail", "sex=F"), others)) == ["fairness failed"]
    assert hear(window(2, found("fairness", "inconclusive", "sex=F", severity="warn"), others)) == []
    assert hear(window(3, found("fairness", "pass", "sex=F"), others)) == ["fairness is resolved"]


@pytest.mark.parametrize("edit", [{"severity": "warn"}, {"name": "inputs", "severity": "warn"}])
def test_a_check_that_was_renamed_or_made_a_warning_is_not_said_to_have_recovered(hear, edit):
    hear(window(1, found("feature_drift", "fail", "tenure")))

    heard = hear(window(2, found("feature_drift", "fail", "tenure", **edit)))

    assert heard == ["feature_drift is no longer a block check"]


def test_a_failure_among_windows_whose_labels_come_together_is_heard(hear):
    bad, good, next_good = (
        window(number, found("performance", status, "f1")) for number, status in enumerate(["fail", "pass", "pass"])
    )

    assert hear(late=[bad, good]) == ["performance failed"]
    assert hear(late=[next_good]) == ["performance is resolved"]
    assert hear(late=[bad]) == []


def test_overdue_labels_resolve_once_any_later_window_has_its_labels(hear):
    waiting = found("performance", "skipped", **WAITING)

    assert hear(window(40, waiting), late=[window(1, waiting, found("labels", "fail"))]) == ["labels failed"]
    assert hear(window(41, waiting)) == []
    assert hear(window(42, waiting), late=[window(41, found("performance", "pass", "f1"))]) == ["labels is resolved"]


def store(registry, tags, metrics={}):  # noqa: B006
    run_id = start_run(registry, "stored", tags).run_id
    registry.tracking.log_batch(run_id, [Metric(key, value, 0, 0) for key, value in metrics.items()], [], [])
    finish_run(registry, run_id)


def test_alerts_stored_in_format_1_carry_on(registry, hear):
    store(registry, FORMAT_1["alerts"])

    assert hear(window(2, found("feature_drift", "fail", "tenure")), channel="SmtpNotifier-0") == []
    assert hear(window(3, found("feature_drift", "pass", "tenure")), channel="SmtpNotifier-0") == [
        "feature_drift is resolved"
    ]


def test_a_window_stored_in_format_1_is_found_by_its_name_its_file_and_its_labels(registry):
    store(registry, FORMAT_1["window"], FORMAT_1["window_metrics"])
    timeline = Timeline(registry, "churn")

    [stored] = timeline.awaiting_labels(5, datetime(2026, 3, 2, tzinfo=UTC))

    assert timeline.find("2026-03-01T00:00:00Z") == timeline.find_file("/data/1.csv:100:5") == stored
    assert (stored.tags["champion"], stored.tags["location"]) == ("3", "/data/1.csv")


def test_records_in_a_later_format_are_refused(registry, hear):
    store(registry, FORMAT_1["alerts"] | {"format": "2"})
    store(registry, FORMAT_1["window"] | {"format": "2"}, FORMAT_1["window_metrics"])

    for read in (hear, lambda: Timeline(registry, "churn").newest(1)):
        with pytest.raises(UsageError, match="format 2, which needs a newer mlgate"):
            read()
