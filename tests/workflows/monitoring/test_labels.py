from datetime import UTC, date, datetime, timedelta

import polars as pl
import pytest

from mlgate.errors import DataError, PolicyError
from mlgate.report import Report
from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.profile import profile
from mlgate.workflows.windows import awaits_labels
from tests.checks.monitoring.traffic import policy, traffic

END = datetime(2026, 1, 6, tzinfo=UTC)
ROWS = traffic(1000, seed=2)
LABELS = ROWS.select("id", "churn")
POSITIVES = LABELS.filter(churn="Yes")


@pytest.fixture(scope="module")
def run():
    reference = profile(traffic(5000, seed=1), policy("label_drift"))

    def run(labels, *, days=0, history=(), window=(date(2026, 1, 5), END), rows=ROWS, keys=(), **rules):
        rules = policy({"check": "label_drift", "severity": "warn"}, labels=rules, **dict(keys))
        return monitor(rows.drop("churn"), rules, reference, labels, history, window, now=END + timedelta(days))

    return run


def counts(report):
    """No, Yes, other and missing."""
    return report.findings[0].details["counts"]["value"]


def test_labels_for_some_rows_are_judged_and_their_coverage_is_reported(run):
    (finding,) = run(LABELS.head(400).reverse()).findings

    assert (finding.status, finding.n, finding.details["label_coverage"]) == ("pass", 400, 0.4)


def test_a_label_given_twice_counts_once_and_one_that_contradicts_itself_not_at_all(run):
    contradicted = POSITIVES.head(10).with_columns(churn=pl.lit("No"))

    assert counts(run(pl.concat([LABELS, POSITIVES]))) == [1000 - len(POSITIVES), len(POSITIVES), 0, 0]
    assert run(pl.concat([LABELS, contradicted])).findings[0].n == 990


def test_ids_match_across_types(run):
    assert run(LABELS.cast({"id": pl.String})).findings[0].n == 1000


def test_labels_that_trickle_in_positives_first_are_judged_only_once_mature(run):
    early, mature = run(POSITIVES, days=59, mature_after="60d"), run(LABELS, days=60, mature_after="60d")

    assert run(POSITIVES).findings[0].status == "fail"
    assert early.findings[0].status == "skipped"
    assert awaits_labels(Report.from_json(early.to_json())) == END + timedelta(60)
    assert mature.findings[0].status == "pass"
    assert awaits_labels(mature) is None


def test_a_file_of_one_window_matures_after_its_last_row(run):
    assert awaits_labels(run(LABELS, window="monday.csv", mature_after="1d")) == ROWS["at"].max().replace(
        tzinfo=UTC
    ) + timedelta(1)


def test_maturity_cannot_be_told_without_any_time(run):
    report = run(LABELS, window=None, keys={"time": None}, mature_after="1d")

    assert report.findings[0].status == "error"


@pytest.mark.parametrize("labels", [None, LABELS.clear(), traffic(50, seed=3).select("id", "churn")])
def test_absent_labels_are_awaited_then_overdue_then_resolved(run, labels):
    waiting, overdue = run(labels, days=7, overdue_after="7d"), run(labels, days=8, overdue_after="7d")
    arrived = run(LABELS, days=9, history=[overdue], overdue_after="7d")

    assert [finding.status for finding in waiting.findings] == ["skipped"]
    assert (overdue.findings[-1].check, overdue.verdict) == ("labels", "fail")
    assert awaits_labels(waiting) == awaits_labels(overdue) == END
    assert [(each.check, each.status) for each in arrived.findings] == [("label_drift", "pass"), ("labels", "pass")]


def test_where_no_label_means_no_only_positives_need_be_listed(run):
    put_right = pl.concat([POSITIVES.head(10).with_columns(churn=pl.lit("No")), POSITIVES])

    assert counts(run(POSITIVES, missing="negative")) == counts(run(LABELS))
    assert counts(run(put_right, missing="negative")) == counts(run(LABELS))


def test_where_no_label_means_no_an_empty_source_is_not_a_day_without_positives(run):
    assert run(LABELS.clear(), missing="negative").findings[0].status == "skipped"
    assert counts(run(traffic(50, seed=3).select("id", "churn"), missing="negative")) == [1000, 0, 0, 0]


def test_labels_that_cannot_be_joined_are_refused(run):
    with pytest.raises(DataError, match="There is no column 'churn'"):
        run(LABELS.rename({"churn": "left"}))
    with pytest.raises(PolicyError, match="needs an `id`"):
        run(LABELS, keys={"id": None})
