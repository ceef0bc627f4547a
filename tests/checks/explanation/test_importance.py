import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, LogisticRegression

import mlgate
from tests.checks.explanation.simulated import FEATURES, findings, known, truth

REGRESSION = {"task": "regression", "target": "amount"}


def importance(model=truth, data=None, *, champion=None, **options):
    data = known(3000) if data is None else data
    return findings(model, {"check": "importance", **options}, data, policy=REGRESSION, champion=champion)


def test_shares_are_those_of_the_true_squared_effects():
    (finding,) = importance(max_share=0.8)

    assert (finding.subject, finding.status) == ("strong", "fail")
    assert finding.details["shares"] == pytest.approx({"strong": 0.9, "weak": 0.1, "unused": 0}, abs=0.015)


def test_shares_agree_with_scikit_learn():
    rows = known(3000)
    model = LogisticRegression().fit(rows[FEATURES], rows.label)
    theirs = permutation_importance(model, rows[FEATURES], rows.label, scoring="roc_auc", random_state=0)
    drops = theirs.importances_mean.clip(0)

    (finding,) = findings(model, {"check": "importance", "max_share": 0.99}, rows)

    assert [finding.details["shares"][name] for name in FEATURES] == pytest.approx(drops / drops.sum(), abs=0.015)


def test_a_metric_where_lower_is_better_gives_the_same_order():
    (finding,) = importance(max_share=0.95, metric="mae")

    assert (finding.status, list(finding.details["shares"])) == ("pass", FEATURES)


def test_features_that_must_and_must_not_matter():
    found = importance(must_matter=["weak", "unused", "label"], must_not_matter=["unused", "weak", "label"])

    assert [each.status for each in found] == ["pass", "fail", "fail", "pass", "fail", "pass"]
    assert found[-1].message.startswith("The model does not read label")


def test_a_mistyped_feature_is_an_error_and_not_one_that_does_not_matter():
    (finding,) = importance(must_not_matter="strnog")

    assert (finding.status, finding.message) == ("error", "There is no column 'strnog'; the nearest is 'strong'.")


@pytest.mark.parametrize(("most", "status"), [(1, "fail"), (2, "pass")])
def test_sparsity(most, status):
    (finding,) = importance(max_features=most)

    assert (finding.value, finding.status) == (2, status)


@pytest.mark.parametrize(
    ("champion", "status"),
    [
        (lambda rows: 2 * rows.strong - rows.weak, "pass"),
        (lambda rows: rows.strong / 10 - rows.weak, "fail"),
        (lambda rows: rows.absent, "inconclusive"),
        (mlgate.Scored(prediction="amount"), "inconclusive"),
        (None, "skipped"),
    ],
)
def test_agreement_with_the_champions_ranking(champion, status):
    assert [each.status for each in importance(min_agreement=0.9, champion=champion)] == [status]


@pytest.mark.parametrize("model", [lambda rows: np.zeros(len(rows)), mlgate.Scored(prediction="amount")])
def test_a_model_that_cannot_be_probed_does_not_pass(model):
    assert [each.status for each in importance(model, max_share=0.5)] == ["error"]


def test_a_check_with_no_rule_is_refused():
    with pytest.raises(mlgate.MlgateError, match="at least one of `max_share`"):
        importance()


def test_the_model_scores_no_more_rows_when_there_are_more():
    def rows_scored(size):
        sizes = []
        importance(lambda rows: sizes.append(len(rows)) or truth(rows), known(size), max_share=1)
        return sum(sizes)

    assert rows_scored(50_000) == rows_scored(10_000)


def wide(effects):
    values = np.random.default_rng(0).normal(size=(2000, len(effects)))
    return pd.DataFrame(values).add_prefix("x").assign(amount=values @ effects)


def wide_shares(model, rows, **options):
    entry = {"check": "importance", "max_share": 1, **options}
    return mlgate.gate(model, REGRESSION | {"gate": [entry]}, rows).findings


@pytest.mark.parametrize("that_matter", [3, 60])
def test_of_many_features_only_those_that_matter_are_shuffled_alone(that_matter):
    effects, calls = np.where(np.arange(200) >= 200 - that_matter, 1, 0.002), []

    def model(rows):
        calls.append(len(rows))
        return rows.to_numpy() @ effects

    first, sparsity = wide_shares(model, wide(effects), max_features=200)

    assert first.value == pytest.approx(1 / that_matter, rel=0.2)
    assert sparsity.value == pytest.approx(0.95 * that_matter, abs=1)
    assert len(calls) < 30 + that_matter * 1.5


def test_of_many_features_one_that_matters_in_a_few_rows_is_not_overlooked():
    rows = wide(np.ones(100)).assign(x99=np.arange(2000) == 1234)

    def model(rows):
        return rows.x0 + 200 * rows.x99

    assert wide_shares(model, rows.assign(amount=model))[0].subject == "x99"


def test_a_sample_of_a_rare_class_gives_the_figures_of_all_rows():
    rows = known(30_000)
    rows["label"] = (rows.amount > 6).astype(int)
    entry = {"check": "importance", "max_share": 1, "metric": "log_loss"}

    def model(rows):
        return 1 / (1 + np.exp(6 - truth(rows)))

    (whole,), (sampled,) = (findings(model, entry | {"sample_size": size}, rows) for size in (30_000, 4000))

    assert sampled.details["shares"] == pytest.approx(whole.details["shares"], abs=0.03)


@pytest.mark.parametrize("estimator", [LinearRegression(), HistGradientBoostingRegressor(max_iter=30)])
@pytest.mark.parametrize("leaks", [["registered"], ["registered", "casual"]])
def test_the_leak_in_the_bike_data_is_named(real_data, estimator, leaks):
    bikes = pd.read_csv(real_data / "bike_hour.csv")
    features = ["season", "yr", "hr", "workingday", "weathersit", "temp", "hum", *leaks]
    train, test = bikes[bikes.instant % 4 > 0], bikes[bikes.instant % 4 == 0]
    policy = {"task": "regression", "target": "cnt", "gate": [{"check": "importance", "max_share": 0.7}]}

    report = mlgate.gate(estimator.fit(train[features], train.cnt), policy, data=test)

    assert (report.verdict, [each.subject for each in report.findings]) == ("fail", ["registered"])
