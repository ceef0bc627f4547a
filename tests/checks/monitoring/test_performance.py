"""`performance` and `estimated_performance`."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from mlgate.workflows.monitoring.monitor import monitor, replay
from mlgate.workflows.profile import profile
from tests.checks.monitoring import known_concepts as known
from tests.checks.monitoring import real_histories

HARDER = dict(spread={"x0": 0.2, "x1": 0.2}, shift={"x4": 0.8})
FLIPPED = dict(effects={"x0": -1.2})
TRUE_VALUE = {
    ("two classes", "roc_auc"): lambda rows: metrics.roc_auc_score(rows["y"], rows["score"]),
    ("two classes", "f1"): lambda rows: metrics.f1_score(rows["y"], rows["score"] >= 0.5),
    ("two classes", "sklearn.metrics.accuracy_score"): lambda rows: ((rows["score"] >= 0.5) == rows["y"]).mean(),
    ("three classes", "accuracy"): lambda rows: (rows["y"] == rows["prediction"]).mean(),
    ("three classes", "log_loss"): lambda rows: metrics.log_loss(rows["y"], rows.select("^score_.*$")),
    ("regression", "mae"): lambda rows: metrics.mean_absolute_error(rows["y"], rows["prediction"]),
}


@cache
def reference(task="two classes"):
    return known.profile(known.rows(10_000, 0, task), task=task)


def judged(check, window, task="two classes", metric="roc_auc", **options):
    return known.finding({"check": check, "metric": metric, **options}, window, reference(task), task=task)


@pytest.mark.parametrize(("task", "metric"), TRUE_VALUE)
def test_the_metric_is_scikit_learns_and_its_estimate_is_close_without_labels(task, metric):
    window, population = known.rows(1_500, 1, task, **HARDER), known.rows(100_000, 2, task, **HARDER)
    true_value = TRUE_VALUE[task, metric]

    realised = judged("performance", window, task, metric)
    estimated = judged("estimated_performance", window.drop("y"), task, metric, confidence=0.99)

    assert realised.value == pytest.approx(true_value(window))
    assert realised.details["reference"] == pytest.approx(true_value(known.rows(10_000, 0, task)))
    assert estimated.interval[0] < true_value(population) < estimated.interval[1]
    assert (
        abs(estimated.value - true_value(population)) < abs(realised.details["reference"] - true_value(population)) / 2
    )
    assert realised.status == "pass" or realised.details["estimate"] == pytest.approx(estimated.value)


@pytest.mark.parametrize(
    ("change", "cause", "columns"),
    [(HARDER, "inputs", ["x4"]), (FLIPPED, "concept", []), (HARDER | dict(lift=1.3), "both", ["x4"])],
)
def test_a_loss_is_traced_to_its_cause(change, cause, columns):
    finding = judged("performance", known.rows(3_000, 1, "regression", **change), "regression", "mae")

    details = finding.details
    assert (finding.status, details["cause"], details["columns"]) == ("fail", cause, columns)
    assert details["explained"] + details["unexplained"] == pytest.approx(finding.value - details["reference"])
    assert ("retrain on recent rows" in finding.message) == (cause != "inputs")


def test_a_target_that_is_never_zero_has_an_estimate_of_its_mape():
    before, window = (
        known.rows(2_000, seed, "regression").with_columns(pl.col("y", "prediction") - 7) for seed in (0, 1)
    )
    before, window = (rows.filter(pl.col("y") > 1) for rows in (before, window))

    finding = known.finding({"check": "estimated_performance", "metric": "mape"}, window, before, task="regression")

    assert finding.value == pytest.approx(
        metrics.mean_absolute_percentage_error(window["y"], window["prediction"]), rel=0.1
    )


def test_broken_scores_are_not_blamed_on_the_concept():
    window = known.rows(2_000, 1).with_columns(pl.col("score").shuffle(seed=0))

    finding = judged("performance", window)

    assert (finding.status, finding.details["cause"]) == ("fail", "unknown")


def test_the_estimate_sees_harder_inputs_and_does_not_claim_to_see_a_new_concept():
    harder = judged("estimated_performance", known.rows(3_000, 1, **HARDER).drop("y"), max_drop=0.02)
    flipped = judged("estimated_performance", known.rows(3_000, 1, **FLIPPED))

    assert (harder.status, harder.details["columns"][0]) == ("fail", "x0")
    assert flipped.status == "pass"
    assert "concept drift would not show" in flipped.message


def test_the_estimate_does_not_vouch_for_a_window_outside_the_reference():
    finding = judged("estimated_performance", known.rows(1_000, 1, shift={"x6": 8}))

    assert finding.status == "inconclusive"
    assert "outside what the reference covers, in x6" in finding.message


@pytest.mark.parametrize(
    ("outside", "max_drop", "status"), [(20, 0.03, "pass"), (300, 0.02, "inconclusive"), (800, 0.3, "inconclusive")]
)
def test_the_estimate_does_not_pass_if_a_loss_could_hide_outside_the_reference(outside, max_drop, status):
    strangers = known.rows(outside, 2, shift={"x6": 8}, effects={"x0": -1.2})

    finding = judged("estimated_performance", pl.concat([known.rows(4_000 - outside, 1), strangers]), max_drop=max_drop)

    assert finding.status == status
    assert ("outside what the reference covers, in x6" in finding.message) == (status != "pass")


def test_a_new_value_in_a_constant_column_is_outside_the_reference():
    before, window = (known.rows(1_000, seed).with_columns(rate=pl.lit(seed / 10)) for seed in (1, 2))

    finding = known.finding({"check": "estimated_performance", "metric": "f1"}, window, before, features=None)

    assert (finding.status, finding.details["outside_in"]) == ("inconclusive", ["rate"])


@pytest.mark.parametrize(("max_drop", "status"), [(0.2, "fail"), (0.4, "pass"), ("25%", "fail"), ("50%", "pass")])
def test_a_loss_within_the_limit_passes(max_drop, status):
    # ROC AUC falls from about 0.8 to 0.5.
    assert judged("performance", known.rows(2_000, 1, **FLIPPED), max_drop=max_drop).status == status


def test_small_windows_raise_no_alarm_though_their_metric_swings():
    findings = [judged("performance", known.rows(50, seed)) for seed in range(1, 11)]

    assert max(finding.details["drop"] for finding in findings) > 0.05
    assert {finding.status for finding in findings} == {"pass", "inconclusive"}


def test_one_class_is_inconclusive_by_chance_and_an_error_otherwise():
    rare = known.profile(known.rows(10_000, 0, "rare"), task="rare")
    no_positives = known.rows(100, 1, "rare").with_columns(y=0)
    only_positives = known.rows(500, 1).with_columns(y=pl.when(pl.col("y") == 1).then(1))

    by_chance = known.finding({"check": "performance", "metric": "roc_auc"}, no_positives, rare, task="rare")
    broken = judged("performance", only_positives)

    assert (by_chance.status, broken.status) == ("inconclusive", "error")
    assert "of one class" in by_chance.message
    assert "of one class" in broken.message


def test_a_reference_of_one_class_vouches_for_nothing():
    check = {"check": "performance", "metric": "f1"}

    assert known.finding(check, known.rows(200, 1), known.rows(200, 0).with_columns(y=0)).status == "inconclusive"


def test_labels_for_some_rows_or_twice_for_one_id_count_once():
    window = known.rows(1_000, 1).with_row_index("id")
    labels = pl.concat([window[:600], window[:100]]).select("id", "y")
    policy = known.policy({"check": "performance", "metric": "roc_auc"}, id="id")

    (finding,) = monitor(window.drop("y"), policy, reference(), labels).findings

    assert (finding.n, finding.details["label_coverage"]) == (600, 0.6)
    assert finding.value == pytest.approx(metrics.roc_auc_score(window[:600, "y"], window[:600, "score"]))
    assert "600 labelled rows of the window's 1,000" in finding.message


def test_weights_count_and_clusters_widen_the_interval():
    def rows(seed):
        plain = known.rows(2_000, seed).sort(pl.col("y") == (pl.col("score") >= 0.5))
        return plain.with_columns(w=pl.col("x0").exp(), day=pl.int_range(pl.len()) // 100)

    def finding(**keys):
        return known.finding({"check": "performance", "metric": "accuracy"}, rows(1), rows(0), **keys)

    window = rows(1)
    weighted = metrics.accuracy_score(window["y"], window["score"] >= 0.5, sample_weight=window["w"])
    assert finding(weight="w").value == pytest.approx(weighted)
    assert np.ptp(finding(cluster="day").interval) > 5 * np.ptp(finding().interval)


def test_a_segment_is_compared_with_the_same_segment_of_the_reference():
    before = known.rows(3_000, 0)
    check = {"check": "performance", "metric": "accuracy", "where": {"plan": "pro"}}

    finding = known.finding(check, known.rows(1_000, 1), before)

    segment = before.filter(plan="pro")
    assert finding.details["reference"] == pytest.approx(((segment["score"] >= 0.5) == segment["y"]).mean())


def test_a_window_larger_than_the_sample_is_measured_on_all_its_rows():
    window = known.rows(120_000, 1)

    finding = judged("performance", window)

    assert finding.n == 120_000
    assert finding.value == pytest.approx(metrics.roc_auc_score(window["y"], window["score"]), abs=1e-5)


def test_a_function_that_takes_no_weights_gets_none_from_a_stratified_sample(monkeypatch):
    monkeypatch.setattr("mlgate.tables.sampling.MAX_ROWS", 1_000)
    before, window = known.rows(3_000, 0), known.rows(3_000, 1, **FLIPPED)
    metric = {"name": f"{__name__}.right", "better": "higher"}

    realised, estimated = (
        known.finding({"check": check, "metric": metric}, window, before)
        for check in ("performance", "estimated_performance")
    )

    assert (realised.status, estimated.status) == ("fail", "pass")
    assert realised.details["reference"] == pytest.approx(right(before["y"], before["score"] >= 0.5), abs=0.04)
    assert "from a sample of 1,000 of the 3,000 rows" in estimated.message


def right(actual, predicted):
    return (actual == predicted).mean()


def test_of_many_classes_the_highest_score_is_the_prediction():
    window = known.rows(500, 1, "three classes")

    finding = judged("performance", window.drop("prediction"), "three classes", "accuracy")

    assert finding.value == pytest.approx((window["y"] == window["prediction"]).mean())


def test_a_class_that_the_reference_lacks_counts_as_a_mistake():
    window = known.rows(1_000, 1, "three classes").with_columns(pl.col("y").replace("mid", "new"))

    finding = judged("performance", window, "three classes", "accuracy")

    assert finding.value == pytest.approx((window["y"] == window["prediction"]).mean())


@pytest.mark.parametrize(
    ("before", "window", "cause"),
    [
        (pl.all().exclude("y"), pl.all(), "The reference has no labels"),
        (pl.all(), pl.all().exclude("score"), "logged predictions or scores"),
        (pl.all(), [pl.all().exclude("score"), (pl.col("score") > 0.5).alias("prediction")], "needs scores"),
        (
            pl.all(),
            [pl.all().exclude("y"), pl.format("{}.", "y").alias("y")],
            "y has other values than the reference's 0 and 1",
        ),
    ],
)
def test_what_is_lacking_is_an_error_that_names_it(before, window, cause):
    check = {"check": "performance", "metric": "roc_auc"}

    finding = known.finding(check, known.rows(200, 1).select(window), known.rows(200, 0).select(before))

    assert finding.status == "error"
    assert cause in finding.message


def test_census_windows_in_group_quarters_are_a_loss_that_the_inputs_explain(real_data):
    before, production, roles = real_histories.census(real_data)
    checks = [{"check": check, "metric": "roc_auc"} for check in ("performance", "estimated_performance")]
    policy = roles | {"monitor": [*checks, {"check": "concept_drift"}]}

    usual, *unusual = replay(production[26 * 5_000 : 29 * 5_000], policy, profile(before, policy), every=5_000)

    assert usual.verdict == "pass"
    for realised, estimated, concept in (report.findings for report in unusual):
        assert (realised.status, estimated.status, concept.status) == ("fail", "fail", "pass")
        assert (realised.details["cause"], realised.details["columns"]) == ("inputs", ["RELP"])
        assert "RELP" in estimated.message


def test_the_growth_of_bike_rentals_is_a_new_concept(real_data):
    before, production, roles = real_histories.bike(real_data)
    policy = roles | {"monitor": [{"check": "performance", "metric": "mae"}, {"check": "concept_drift"}]}

    realised, concept = monitor(production.filter(season=2), policy, before).findings

    assert (realised.details["cause"], concept.status) == ("concept", "fail")


def test_a_loss_of_ones_own_that_is_taken_for_a_score_is_an_error():
    rows = {"x": np.arange(200), "y": [0, 1] * 100, "prediction": [0, 1, 1, 1] * 50}
    rules = {"target": "y", "monitor": [{"check": "performance", "metric": "sklearn.metrics.zero_one_loss"}]}

    (finding,) = monitor(pl.DataFrame(rows), rules, pl.DataFrame(rows)).findings

    assert (finding.status, "better: lower" in finding.message) == ("error", True)


def test_an_inverted_score_in_the_log_is_not_put_down_to_new_rows():
    finding = judged("performance", known.rows(1_500, 1).with_columns(score=1 - pl.col("score")))

    assert (finding.status, "its logging are as they were" in finding.message) == ("fail", True)


@pytest.mark.parametrize(
    ("task", "name", "unlogged"), [("two classes", "score", None), ("three classes", "score_mid", float("inf"))]
)
def test_a_window_whose_scores_were_mostly_not_logged_does_not_pass(task, name, unlogged):
    logged = pl.when(pl.int_range(pl.len()) < 300).then(name).otherwise(unlogged)

    for check in ("performance", "estimated_performance"):
        finding = judged(check, known.rows(3000, 1, task).with_columns(logged), task)

        assert (finding.status, f"{name} is missing in 2,700 of 3,000 rows" in finding.message) == ("error", True)
