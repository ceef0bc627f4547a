import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, LeaveOneOut, TimeSeriesSplit, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.checks.explanation.simulated import FEATURES, findings, known

REGRESSION = {"task": "regression", "target": "amount"}


def validated(estimator, train, *, policy=None, **options):
    fitted = estimator.fit(train[FEATURES], train[(policy or {}).get("target", "label")])
    entry = {"check": "cross_validation", "metric": "accuracy", "min": 0.8, "learning_curve": False, **options}
    return findings(fitted, entry, train.head(50), policy=policy, train=train)[0]


@pytest.mark.parametrize("method", ["stratified", "bootstrap"])
def test_the_mean_is_close_to_scikit_learns(method):
    train = known(600)
    theirs = cross_val_score(LogisticRegression(), train[FEATURES], train.label).mean()

    finding = validated(LogisticRegression(), train, method=method)

    assert (finding.status, len(finding.details["folds"])) == ("pass", 5)
    assert finding.value == pytest.approx(theirs, abs=0.02)


def test_leave_one_out_equals_scikit_learns():
    train, scoring = known(30), "neg_mean_absolute_error"
    theirs = cross_val_score(LinearRegression(), train[FEATURES], train.amount, cv=LeaveOneOut(), scoring=scoring)

    finding = validated(
        LinearRegression(), train, policy=REGRESSION, method="leave_one_out", metric="mae", learning_curve=True
    )

    assert finding.value == pytest.approx(-theirs.mean())


def test_time_ordered_folds_follow_the_time_column_and_not_the_rows():
    train = known(300).assign(day=pd.date_range("2025-01-01", periods=300).astype(str))
    theirs = cross_val_score(LinearRegression(), train[FEATURES], train.amount, cv=TimeSeriesSplit())

    finding = validated(
        LinearRegression(), train.sample(frac=1, random_state=0), policy=REGRESSION | {"time": "day"}, metric="r2"
    )

    assert finding.details["folds"] == pytest.approx(theirs)


def weighted_rows():
    """The heavy rows follow the opposite rule, so that a fit without weights is far off."""
    rows, heavy = known(300), np.arange(300) % 4 == 0
    return rows.assign(
        exposure=np.where(heavy, 30.0, 1.0), amount=rows.amount.mask(heavy, -rows.amount), label=rows.label ^ heavy
    )


def by_scikit_learn(estimator, rows, target, metric, parameter=None):
    for train, test in TimeSeriesSplit().split(rows):
        past, later = rows.iloc[train], rows.iloc[test]
        fitted = clone(estimator).fit(past[FEATURES], past[target], **({parameter: past.exposure} if parameter else {}))
        yield metric(later[target], fitted.predict(later[FEATURES]), sample_weight=later.exposure)


def scaled(estimator):
    return Pipeline([("scale", StandardScaler()), ("last", estimator)])


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("estimator", "parameter"),
    [
        (LinearRegression(), "sample_weight"),
        (scaled(LinearRegression()), "last__sample_weight"),
        (scaled(scaled(LinearRegression())), "last__last__sample_weight"),
        (GridSearchCV(scaled(LinearRegression()), {"last__fit_intercept": [True]}, cv=2), "last__sample_weight"),
        (TransformedTargetRegressor(scaled(LinearRegression())), "last__sample_weight"),
        (VotingRegressor([("only", LinearRegression())]), "sample_weight"),
    ],
)
def test_each_fold_is_trained_with_the_policys_weight(estimator, parameter, routing):
    train = weighted_rows()
    theirs = list(by_scikit_learn(estimator, train, "amount", r2_score, parameter))

    with config_context(enable_metadata_routing=routing):
        finding = validated(estimator, train, policy=REGRESSION | {"weight": "exposure"}, metric="r2", method="time")

    assert finding.details["folds"] == pytest.approx(theirs)
    assert "weights" not in finding.message


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(),
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        VotingClassifier([("linear", LogisticRegression()), ("near", KNeighborsClassifier())]),
        OneVsRestClassifier(LogisticRegression()),
        CalibratedClassifierCV(KNeighborsClassifier(), cv=2),
    ],
)
def test_an_estimator_that_takes_no_weights_is_trained_without_and_the_finding_says_so(estimator):
    train = weighted_rows()
    theirs = list(by_scikit_learn(estimator, train, "label", accuracy_score))

    finding = validated(estimator, train, policy={"weight": "exposure"}, method="time")

    assert finding.details["folds"] == pytest.approx(theirs)
    assert "Training did not use exposure, since the estimator takes no weights." in finding.message
    assert "weights" not in validated(estimator, train, method="time").message


def test_grouped_folds_keep_a_model_from_being_tested_on_what_it_memorised():
    people = known(100).assign(label=np.random.default_rng(1).integers(2, size=100), person=range(100))
    train = people.loc[people.index.repeat(5)].assign(id=range(500))

    assert validated(KNeighborsClassifier(1), train).value > 0.95
    assert validated(KNeighborsClassifier(1), train, policy={"cluster": "person"}).status == "fail"


@pytest.mark.parametrize(("estimator", "helps"), [(KNeighborsRegressor(), True), (LinearRegression(), False)])
def test_the_learning_curve_says_whether_more_data_would_help(estimator, helps):
    finding = validated(estimator, known(1000), policy=REGRESSION, metric="r2", learning_curve=True)

    assert finding.details["more_data_helps"] is helps
    assert [point["rows"] for point in finding.details["learning_curve"]] == [100, 200, 400, 800]


def test_a_training_function_stands_in_for_an_estimator():
    entry = {"check": "cross_validation", "metric": "accuracy", "min": 0.7}
    given = {"data": known(50, seed=1), "train": known(500)}

    (without,) = findings(lambda rows: rows.strong > 0, entry, **given)
    (trained,) = findings(
        lambda rows: rows.strong > 0, entry | {"trainer": "tests.checks.explanation.simulated.small_tree"}, **given
    )

    assert (without.status, trained.status) == ("error", "pass")
    assert "name a `trainer`" in without.message


def test_a_clone_gets_the_labels_as_the_candidate_spells_them():
    train = known(300)
    train["label"] = np.where(train.label, "churn", "stay")

    finding = validated(LogisticRegression(class_weight={"churn": 2}), train, policy={"positive": "churn"})

    assert finding.status == "pass"


def test_where_chooses_the_rows_that_are_scored():
    easy, hard = (
        validated(LogisticRegression(), known(1000), where={"amount": span}).value
        for span in ({"min": 3}, {"min": -0.5, "max": 0.5})
    )

    assert (easy, hard < 0.8) == (1, True)


@pytest.mark.parametrize(
    ("train", "options", "cause"),
    [
        (None, {}, "give it as `train`"),
        (known(4), {}, "too few for 5 folds"),
        (known(50).drop(columns="weak"), {}, "lacks weak"),
        (known(50), {"method": "grouped"}, "need the policy's `cluster`"),
        (known(2001), {"method": "leave_one_out"}, "over the limit of 2,000"),
    ],
)
def test_what_cannot_be_validated_is_an_error_that_says_why(train, options, cause):
    rows = known(50, seed=1)
    model = LogisticRegression().fit(rows[FEATURES], rows.label)

    (finding,) = findings(model, {"check": "cross_validation", "metric": "f1", "min": 0, **options}, rows, train=train)

    assert finding.status == "error"
    assert cause in finding.message
