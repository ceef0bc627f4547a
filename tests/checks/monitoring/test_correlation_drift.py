import numpy as np
import polars as pl
import pytest
from scipy import stats

from mlgate.stats.correlation import correlate
from mlgate.workflows.monitoring.monitor import monitor
from tests.checks.monitoring.traffic import policy, traffic

POLICY = policy("correlation_drift", "feature_drift")


def linked(rows, seed):
    return traffic(rows, seed).with_columns(noise=pl.col("noise") + pl.col("age"))


def test_a_shuffled_column_is_found_though_no_column_has_drifted():
    reference, window = linked(3000, seed=1), linked(500, seed=2).with_columns(pl.col("noise").shuffle(seed=0))

    correlations, *columns = monitor(window, POLICY, reference).findings

    assert correlations.status == "fail"
    assert all(finding.status == "pass" for finding in columns)
    pair = correlations.details["pairs"][0]
    assert set(pair["columns"]) == {"age", "noise"}
    assert pair["reference"] == pytest.approx(stats.spearmanr(reference["age"], reference["noise"])[0], abs=1e-3)
    assert pair["window"] == pytest.approx(stats.spearmanr(window["age"], window["noise"])[0], abs=1e-3)


def test_shifted_missing_and_constant_columns_are_not_changed_correlations():
    window = linked(2000, seed=2).drop("usage")
    window = window.with_columns(
        pl.col("age") + 5, pl.when(pl.int_range(2000) % 2 == 0).then("noise"), plan=pl.lit("pro")
    )

    assert monitor(window, POLICY, linked(3000, seed=1)).findings[0].status == "pass"


def test_ten_rows_are_too_few():
    assert monitor(linked(10, seed=2), POLICY, linked(500, seed=1)).findings[0].status == "inconclusive"


def test_a_weight_counts_as_so_many_copies_of_its_row():
    rng = np.random.default_rng(0)
    values, copies = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 200).round(1), rng.integers(0, 4, 200)

    expected = stats.spearmanr(np.repeat(values, copies, axis=0)).statistic
    assert correlate(values, copies.astype(float)).correlation == pytest.approx([expected])
