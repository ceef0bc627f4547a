import numpy as np
import polars as pl
import pytest

from mlgate.workflows.monitoring.monitor import monitor
from tests.checks.monitoring.traffic import about, policy, problems, traffic


def test_a_rare_flag_that_becomes_five_times_as_common_is_drift_though_the_scores_barely_move():
    def scores(flagged, seed):
        rest = np.random.default_rng(seed).uniform(0, 0.4, 20_000 - flagged)
        return pl.DataFrame({"score": [*rest, *[0.9] * flagged]})

    rules = {"monitor": [{"check": "prediction_drift"}]}
    report = monitor(scores(300, seed=2), rules, scores(60, seed=1))

    assert problems(report) == ["prediction"]
    assert "is 1 in 1.5% of rows, against 0.3%" in about(report, "prediction").message
    assert problems(monitor(scores(70, seed=2), rules, scores(60, seed=1))) == []


def test_predictions_of_a_regression_are_compared_as_numbers():
    rules = {"task": "regression", "prediction": "usage", "monitor": [{"check": "prediction_drift"}]}

    assert problems(monitor(traffic(500, seed=2, shift=1), rules, traffic(2000, seed=1))) == ["usage"]
    assert problems(monitor(traffic(500, seed=2), rules, traffic(2000, seed=1))) == []


@pytest.mark.parametrize("without", ["window", "reference"])
def test_outputs_that_were_not_logged_are_an_error(without):
    rows = {"window": traffic(100, seed=2), "reference": traffic(100, seed=1)}
    rows[without] = rows[without].drop("score")

    (finding,) = monitor(rows["window"], policy("prediction_drift"), rows["reference"]).findings

    assert finding.status == "error"


def test_a_score_that_stops_being_logged_is_a_problem_but_one_that_never_was_is_not():
    rules, reference, window = policy("prediction_drift"), traffic(500, seed=1), traffic(500, seed=2)
    unscored = window.with_columns(prediction=pl.col("score") >= 0.5).drop("score")

    assert about(monitor(unscored, rules, reference), "score").status == "skipped"
    assert problems(monitor(unscored, rules, reference, history=[monitor(window, rules, reference)])) == ["score"]


def test_one_class_in_the_windows_labels_is_label_drift():
    window = traffic(500, seed=2).with_columns(churn=pl.lit("No"))

    (finding,) = monitor(window, policy("label_drift"), traffic(2000, seed=1)).findings

    assert finding.status == "fail"
    assert "churn is Yes in 0% of rows" in finding.message
