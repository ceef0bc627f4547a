"""What each channel hears, from reports written by hand."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta

import pytest

import mlgate
from mlgate.checks.monitoring.change import Change
from mlgate.judge import Finding
from mlgate.registry.problems import Record
from mlgate.report import DataSummary, LabelSummary, Report, WindowSummary
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate.workflows.monitoring.delivery import TASK, alarms, ask_for_retraining, enrol, post

NOW = datetime(2026, 3, 1, tzinfo=UTC)
NAMES = ("feature_drift", "concept_drift", "correlation_drift")
CHECKS = mlgate.load_policy({"target": "y", "monitor": [{"check": name} for name in NAMES]}).monitor
IDENTITIES = {check.check: check.identity for check in CHECKS}


def found(check, status, subject=None, **fields):
    identity = IDENTITIES.get(check, "")
    return Finding(
        check=check, status=status, subject=subject, message=f"{check}: {status}.", identity=identity, **fields
    )


def window(number, *findings, labels=None, version=1):
    report = Report(
        stage="monitor",
        model="churn",
        findings=findings,
        rules_hash="",
        data=DataSummary(source="rows.csv", rows=100, schema={}),
        window=WindowSummary(key=str(number), position=number),
        labels=labels and LabelSummary(state=labels),
    )
    return Evidence(report=report, checks=CHECKS, now=NOW, version=version)


@pytest.fixture
def record():
    return Record()


@pytest.fixture
def hear(record):
    return lambda evidence: [alert.title.removeprefix("churn v1: ") for alert in evidence.apply(record)]


def test_doubt_that_only_warns_does_not_resolve_a_blocking_problem(hear):
    others = found("fairness", "pass", "sex=M")

    assert hear(window(1, found("fairness", "fail", "sex=F"), others)) == ["fairness: fail"]
    assert hear(window(2, found("fairness", "inconclusive", "sex=F", severity="warn"), others)) == []
    assert hear(window(3, found("fairness", "pass", "sex=F"), others)) == ["fairness passes again"]


@pytest.mark.parametrize("edit", [{"severity": "warn"}, {"name": "inputs", "severity": "warn"}])
def test_a_check_that_was_renamed_or_made_a_warning_is_not_said_to_have_recovered(hear, edit):
    hear(window(1, found("feature_drift", "fail", "tenure")))

    heard = hear(window(2, found("feature_drift", "fail", "tenure", **edit)))

    assert heard[1:] == ["Its check was removed, renamed or given another severity"]


def test_a_check_that_could_not_run_and_then_fails_is_news(hear):
    heard = [
        hear(window(number, found("concept_drift", status))) for number, status in enumerate(["error", "fail"] * 2)
    ]

    assert heard == [["concept_drift could not run: concept_drift: error"], ["concept_drift: fail"], [], []]


def test_an_earlier_window_cannot_end_a_later_failure(hear):
    hear(window(2, found("concept_drift", "fail")))

    assert hear(window(1, found("concept_drift", "pass"))) == []


def test_overdue_labels_resolve_once_any_later_window_has_its_labels(hear):
    assert hear(window(1, found("labels", "fail"), labels="overdue")) == ["labels: fail"]
    assert hear(window(42, labels="awaited")) == []
    assert hear(window(41, labels="partial")) == ["Labels are arriving again"]


def waiting(record, channel):
    return [message.alert.action for message in record.messages.values() if message.channel == channel]


def test_a_notifier_that_is_mended_or_added_hears_what_it_missed_and_what_is_open(record):
    enrol(record, {"block/mistyped": ""}, NOW)
    post(record, window(1, found("concept_drift", "fail")).apply(record))
    post(record, window(2, found("concept_drift", "pass"), found("feature_drift", "fail")).apply(record))

    enrol(record, {"block/mended": "", "warn/team": ""}, NOW + timedelta(1))
    enrol(record, {"block/mended": "", "block/added": ""}, NOW + timedelta(2))

    heard = [waiting(record, channel) for channel in ("block/mended", "block/added", "warn/team")]
    assert heard == [["trigger", "trigger", "resolve"], ["trigger"], []]
    enrol(record, {"block/mended": ""}, NOW + timedelta(40))
    assert {message.channel for message in record.messages.values()} == {"block/mended"}


def test_a_task_with_no_notifier_fails_for_each_piece_of_news_in_every_try_of_one_run(record):
    def fails(run, *columns):
        enrol(record, {TASK: TASK}, NOW)
        failing = [found("feature_drift", "fail", column) for column in columns]
        post(record, window(run, *failing, found("feature_drift", "pass", "c")).apply(record))
        return bool(alarms(record, str(run), NOW))

    assert [fails(1, "a"), fails(1, "a"), fails(2, "a"), fails(3, "a", "b"), fails(4)] == [
        True,
        True,
        False,
        True,
        False,
    ]


def retrains(record, evidence, *, run, champion=1, days=0):
    evidence.apply(record)
    return [each.check for each in ask_for_retraining(record, run, champion, NOW + timedelta(days), timedelta(7))]


@pytest.mark.parametrize(
    "finding",
    [
        found("labels", "fail"),
        found("window", "fail"),
        found("concept_drift", "error"),
        found("concept_drift", "fail", severity="warn"),
        found("correlation_drift", "fail"),
    ],
    ids=lambda finding: f"{finding.check} {finding.status} {finding.severity}",
)
def test_retraining_is_not_asked_for_what_it_cannot_mend(record, finding):
    assert retrains(record, window(1, finding), run="a") == []


def test_retraining_is_asked_for_again_after_a_while_and_only_for_the_version_at_fault(record):
    def asks(number, version, champion, run=None):
        evidence = window(number, found("concept_drift", "fail"), version=version)
        return bool(retrains(record, evidence, run=run or str(number), champion=champion, days=number))

    assert [asks(1, 1, 1), asks(1, 1, 1), asks(1, 1, 1, "cleared"), asks(7, 1, 1)] == [True, True, False, False]
    assert [asks(8, 1, 1), asks(20, 1, 2), asks(21, 2, 2), asks(22, 2, 2)] == [True, False, True, False]


def test_a_jump_is_told_once_though_two_runs_see_it_and_a_further_jump_is_news(record):
    def news(number, **change):
        jump = found("feature_drift", "fail", "tenure", details=asdict(Change(pace="sudden", **change)))
        return len(window(number, jump).apply(record))

    assert [news(3), news(3), news(2), news(5, is_first=True), news(7)] == [1, 0, 0, 0, 1]
