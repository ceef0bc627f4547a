"""What the gate notices about its test rows: their times, their labels, and that they were used before."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score

import mlgate
from mlgate import Scored
from mlgate.errors import DataError
from mlgate.policy import load_policy
from mlgate.registry.ledger import Ledger
from mlgate.workflows.gate.recorded import gate_version
from tests.checks.test_blocks_of_time import NEW, OLD, compared, forecasts
from tests.registry.project import Project
from tests.registry_fixtures import add_version


@pytest.mark.parametrize(
    "spelled", [pl.col("at"), pl.col("at").dt.date(), pl.col("at").cast(pl.String), pl.col("at").dt.epoch("s")]
)
@pytest.mark.parametrize("roles", [{}, {"features": "day"}, {"time": "scored_at"}])
def test_a_pass_that_an_unnamed_time_would_overturn_is_held(spelled, roles):
    lucky = forecasts(7, gain=0.7).with_columns(at=spelled)

    report = compared(lucky, **roles)

    assert compared(lucky.drop("at"), **roles).verdict == "pass"
    assert (report.verdict, "on 7 days" in report.reason, "`time: at`" in report.reason) == ("hold", True, True)
    assert compared(forecasts(7, gain=3).with_columns(at=spelled), **roles).verdict == "pass"


def test_the_report_says_when_the_rows_are_all_of_one_day():
    report = compared(forecasts(1, gain=3).with_columns(pl.col("at").dt.date()), time="at")

    assert (report.verdict, "all have the same at" in report.notes[0]) == ("pass", True)


@pytest.mark.parametrize("roles", [{"time": "at"}, {}])
def test_test_rows_that_predate_the_training_rows_are_a_warning(roles):
    rows = forecasts(70).with_row_index("id")
    policy = {"task": "regression", "target": "y", "id": "id", "gate": [{"check": "valid_output"}], **roles}

    def warnings(is_test):
        report = mlgate.gate(NEW, policy, rows.filter(is_test), train=rows.filter(~is_test))
        return [found.message for found in report.findings if found.is_problem and found.severity == "warn"]

    assert warnings(pl.col("day") >= 63) == warnings(pl.col("id").shuffle(0) < 300) == []
    assert "older than 11% of the training rows" in warnings(pl.col("day").is_between(56, 62))[0]


def test_a_champion_that_is_worse_than_the_baseline_is_a_warning():
    rows = forecasts(7).with_columns(naive=9.0)
    policy = {"task": "regression", "target": "y"}
    policy["gate"] = [{"check": "beats_baseline", "metric": "mae", "baseline": {"column": "naive"}}]

    _, warning = mlgate.gate(NEW, policy, rows, champion=OLD).findings

    assert (warning.subject, warning.status, warning.severity, warning.value) == ("champion", "fail", "warn", -1)
    assert "the candidate is better" in warning.message
    assert len(mlgate.gate(NEW, policy, rows.with_columns(naive=11.0), champion=OLD).findings) == 1


def logged(rows=400):
    """One row an hour up to now, and the labels apart from them."""
    rng, now = np.random.default_rng(0), datetime.now(UTC)
    y, at = rng.integers(2, size=rows), [now - timedelta(hours=hours + 0.5) for hours in range(rows)]
    table = pl.DataFrame({"id": range(rows), "at": at, "prediction": y ^ (rng.random(rows) < 0.2)})
    return table, pl.DataFrame({"id": range(rows), "y": y})


def with_labels(rows, labels, **rules):
    checks = [{"check": "metric", "metric": "accuracy", "min": 0.5}, {"check": "valid_output"}]
    policy = {"target": "y", "id": "id", "time": "at", "labels": rules, "gate": checks}
    return mlgate.gate(Scored(), policy, rows, labels=labels)


@pytest.mark.parametrize(
    ("given", "rules", "counted"),
    [
        (pl.col("id") >= 0, {}, pl.col("id") >= 0),
        (pl.col("id") % 4 > 0, {}, pl.col("id") % 4 > 0),
        (pl.col("y") == 1, {"missing": "negative"}, pl.col("id") >= 0),
        ((pl.col("y") == 1) & (pl.col("id") >= 48), {"missing": "negative", "mature_after": "2d"}, pl.col("id") >= 48),
    ],
)
def test_labels_are_joined_by_id_and_only_checks_that_need_them_leave_rows_out(given, rules, counted):
    rows, labels = logged()
    known = rows.join(labels, "id").filter(counted)

    report = with_labels(rows, labels.filter(given).reverse(), **rules)

    accuracy, outputs = report.findings
    assert (accuracy.value, accuracy.n) == (pytest.approx(accuracy_score(known["y"], known["prediction"])), len(known))
    assert outputs.n == 400
    assert any(f"{len(known)} of 400" in note for note in report.notes) == (len(known) < 400)


def test_labels_that_cannot_be_used_say_why():
    rows, labels = logged()

    with pytest.raises(DataError, match="none has the id of a row in the test data"):
        with_labels(rows, labels.with_columns(pl.col("id") + 1000))
    with pytest.raises(DataError, match="old enough"):
        with_labels(rows, labels, mature_after="90d")
    with pytest.raises(DataError, match="need the policy's `time`"):
        with_labels(rows.drop("at"), labels, mature_after="1d")


def customers(start, stop, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(5, 1, 20_000), rng.integers(2, size=20_000)
    rows = pl.DataFrame({"id": [f"customer-{n}" for n in range(20_000)], "x": x, "y": y, "prediction": y})
    return rows[start:stop]


def attempts(registry, test_sets, **roles):
    policy = load_policy({"model": "churn", "target": "y", "gate": [{"check": "valid_output"}], **roles})
    versions = (add_version(registry, "churn") for _ in test_sets)
    runs = (gate_version(registry, policy, next(versions), data=rows, candidate=Scored()) for rows in test_sets)
    return [run.report.attempt for run in runs]


@pytest.mark.parametrize("roles", [{"id": "id"}, {"features": "x"}, {}])
def test_an_attempt_counts_if_it_saw_most_of_these_rows(registry, roles):
    dropped, grown, doubled_twice = customers(1, 2000), customers(0, 2500), customers(0, 10_000)
    sets = [customers(0, 2000), dropped, grown, customers(0, 500), doubled_twice, customers(10_000, 12_000)]

    assert attempts(registry, sets, **roles) == [1, 2, 3, 4, 1, 1]
    assert "customer-" not in str(Ledger(registry, "churn").read())


def test_a_rolling_test_set_never_runs_out(registry):
    weeks = [customers(start, start + 3000) for start in range(0, 6000, 1000)]

    assert attempts(registry, weeks, id="id") == [1, 2, 2, 2, 2, 2]


def test_the_same_ids_with_new_labels_are_fresh_rows(registry):
    assert attempts(registry, [customers(0, 2000, seed) for seed in range(3)], id="id") == [1, 1, 1]


def test_attempts_that_were_recorded_without_a_sketch_still_count(registry):
    project = Project.start(registry, versions=1)
    rows, policy = customers(0, 2000), {"target": "y", "id": "id", "gate": [{"check": "valid_output"}]}
    project.gate(1, data=mlgate.gate(Scored(), policy, rows).data.fingerprint)

    assert attempts(registry, [rows], id="id") == [2]
