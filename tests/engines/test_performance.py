"""Realised performance and weighted drift are computed where the rows are."""

import polars as pl
import pytest

import mlgate
from mlgate.tables.sql.engine import SqlEngine
from tests.checks.monitoring import known_concepts as known
from tests.workflows.monitoring import test_cutting as cutting

ROWS = 60_000
METRICS = {
    "two classes": ["roc_auc", "log_loss", "f1"],
    "three classes": ["roc_auc", "log_loss", "accuracy"],
    "regression": ["rmse", "r2"],
}


def rows(size, seed, task):
    return known.rows(size, seed, task).with_columns(w=1 + pl.int_range(pl.len()) % 3 / 2, id=pl.int_range(pl.len()))


@pytest.fixture
def fetched(monkeypatch):
    """Each batch that a database sends back."""
    batches, stream = [], SqlEngine._stream

    def recording(engine, query):
        for batch in stream(engine, query):
            batches.append(batch)
            yield batch

    monkeypatch.setattr(SqlEngine, "_stream", recording)
    return batches


@pytest.mark.parametrize("task", METRICS)
def test_the_findings_are_the_same_and_only_counts_come_back(database, fetched, task):
    checks = [{"check": "performance", "metric": each, "max_drop": "20%"} for each in METRICS[task]]
    policy = known.policy(*checks, {"check": "prediction_drift"}, task=task, id="id", weight="w")
    reference = mlgate.profile(rows(2_000, 0, task), policy)
    window = rows(ROWS, 1, task).drop(*known.EFFECTS, "plan")

    report = mlgate.monitor(database.put(window), policy, reference)

    expected = mlgate.monitor(window, policy, reference)
    assert [(each.status, each.n, each.message) for each in report.findings] == [
        ("pass", each.n, each.message) for each in expected.findings
    ]
    for ours, theirs in zip(report.findings, expected.findings[: len(checks)], strict=False):
        assert (ours.n, ours.value, *ours.interval) == pytest.approx((ROWS, theirs.value, *theirs.interval), rel=1e-8)
    assert not report.notes
    assert 0 < max(map(len, fetched)) < ROWS / 4


def test_only_a_loss_fetches_a_sample_to_find_its_cause(duck, monkeypatch):
    monkeypatch.setattr("mlgate.tables.sampling.MAX_ROWS", 2_000)
    window = known.rows(5_000, 1, effects={"x0": -1.2})

    finding = known.finding({"check": "performance", "metric": "roc_auc"}, duck.put(window), known.rows(2_000, 0))

    assert (finding.n, finding.details["cause"]) == (5_000, "concept")
    assert "The cause is from a sample of 2,000 of the 5,000 rows." in finding.message


@pytest.mark.parametrize(
    ("task", "metric", "change", "words"),
    [
        ("regression", "rmse", dict(prediction=pl.when(id=7).then(5_000).otherwise("prediction")), "far larger"),
        ("two classes", "brier", dict(y=pl.when(pl.col("score") > 0.5).then("y")), "no fair sample"),
    ],
)
def test_wild_errors_and_uneven_labels_are_found_in_the_database(database, task, metric, change, words):
    window, check = rows(1_000, 1, task).with_columns(**change), {"check": "performance", "metric": metric}

    ours, theirs = (
        known.finding(check, each, rows(2_000, 0, task), task=task) for each in (database.put(window), window)
    )

    assert (ours.status, ours.message, words in ours.message) == ("inconclusive", theirs.message, True)


@pytest.mark.parametrize("check", [{"check": "feature_drift"}, {"check": "performance", "metric": "roc_auc"}])
def test_a_replay_asks_a_database_as_little_for_many_windows_as_for_few(database, fetched, check):
    policy, rows = cutting.policy([check]), cutting.days(0, 1, 3, 4, 5, rows=2_000)
    reference, table = mlgate.profile(cutting.days(*range(-14, 0)), policy), database.put(rows)

    replayed = cutting.found(mlgate.replay(table, policy, reference))
    queries, is_counted = len(fetched), all("age" not in batch.columns for batch in fetched)
    list(mlgate.replay(table, policy, reference, every="3d"))

    assert replayed == cutting.found(cutting.one_by_one(rows, policy, reference))
    assert len(fetched) == 2 * queries
    assert is_counted == (check["check"] == "feature_drift")
