import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import mlgate
from tests.checks.explanation.simulated import STRESS, findings, twins


def stability(estimator, *, interchangeable, trial=0, stress=STRESS, tables=None, **options):
    train, test = (twins(1000, 2 * trial + part, interchangeable=interchangeable) for part in (0, 1))
    model = estimator.fit(train.drop(columns="label"), train.label)
    entry = {"check": "seed_stability", "metric": "accuracy", "stress": stress, **options}
    return findings(model, entry, test, train=train, tables=tables)


def tree():
    return make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=5, max_features=2))


@pytest.mark.parametrize(("interchangeable", "status"), [(True, "fail"), (False, "pass")])
def test_only_the_underspecified_pipeline_is_flagged_in_nine_of_ten_trials(interchangeable, status):
    statuses = [stability(tree(), interchangeable=interchangeable, trial=trial)[0].status for trial in range(10)]

    assert statuses.count(status) >= 9


def test_it_reports_disagreement_and_a_line_for_each_seed():
    train, test = (twins(1000, seed, interchangeable=True) for seed in (0, 1))
    features = ["signal", "other", "copy"]
    models = [tree().set_params(decisiontreeclassifier__random_state=seed) for seed in range(10)]
    labels = np.array([model.fit(train[features], train.label).predict(test[features]) for model in models])

    (finding,) = stability(tree(), interchangeable=True)

    assert finding.details["chart"]["seeds"]["test rows"] == pytest.approx((labels == test.label.to_numpy()).mean(1))
    assert finding.details["test_disagreement"] == pytest.approx((np.ptp(labels, axis=0) > 0).mean())
    assert finding.details["disagreement"] > 0.4


def test_each_seed_is_trained_with_the_policys_weight_or_the_finding_says_that_it_was_not():
    features, exposure = ["signal", "other", "copy"], np.random.default_rng(0).exponential(size=1000)
    train, test = (twins(1000, seed, interchangeable=True).assign(exposure=exposure) for seed in (0, 1))
    models = [tree().set_params(decisiontreeclassifier__random_state=seed) for seed in range(5)]
    for model in models:
        model.fit(train[features], train.label, decisiontreeclassifier__sample_weight=exposure)
    entry = {"check": "seed_stability", "metric": "accuracy", "stress": STRESS, "seeds": 5}

    (weighted,), (plain,) = (
        findings(model, entry, test, policy={"weight": "exposure"}, train=train)
        for model in (models[0], KNeighborsClassifier().fit(train[features], train.label))
    )

    theirs = [model.score(test[features], test.label, sample_weight=exposure) for model in models]
    assert weighted.details["chart"]["seeds"]["test rows"] == pytest.approx(theirs)
    assert "weights" not in weighted.message
    assert "Training did not use exposure, since the estimator takes no weights." in plain.message


def test_a_small_stress_set_is_allowed_the_spread_that_its_size_explains():
    tables = {f"more {index}": twins(40, 100 + index, interchangeable=False) for index in range(10)}

    found = stability(
        DecisionTreeClassifier(max_features=1),
        interchangeable=False,
        stress={name: {"table": name} for name in tables},
        tables=tables,
    )

    assert np.mean([each.details["spread"] / each.details["test_spread"] for each in found]) > 2
    assert {each.status for each in found} == {"pass"}


def test_another_domain_and_a_slice_are_stress_sets(tmp_path):
    twins(500, 7, interchangeable=False).to_csv(tmp_path / "abroad.csv", index=False)
    stress = {
        "abroad": {"file": tmp_path / "abroad.csv"},
        "high": {"where": {"other": {"min": 0}}},
        "rare": {"where": {"other": {"min": 2.3}}},
    }

    found = stability(tree(), interchangeable=True, stress=stress)

    assert {each.subject: each.status for each in found} == {"abroad": "fail", "high": "pass", "rare": "inconclusive"}


def test_it_says_when_the_seed_changes_nothing():
    (fixed,), (resampled,) = (
        stability(LogisticRegression(), interchangeable=False, resample=resample) for resample in (False, True)
    )

    assert "The seed changes nothing" in fixed.message
    assert fixed.details["disagreement"] == 0 < resampled.details["disagreement"]


def test_a_table_that_was_not_given_is_an_error():
    (finding,) = stability(tree(), interchangeable=True, stress={"abroad": {"table": "abroad"}})

    assert finding.status == "error"


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"stress": {"none": {}}}, "needs a `change`"), ({"retrained": [1, 2]}, "at least 5 different models")],
)
def test_options_that_cannot_work_are_refused(options, cause):
    with pytest.raises(mlgate.MlgateError, match=cause):
        mlgate.load_policy({"gate": [{"check": "seed_stability", "metric": "f1", "stress": STRESS, **options}]})
