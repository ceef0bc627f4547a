"""A model's outputs meet the right rows and the right classes."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

from tests.models.test_adapter import NUMBERS, X, Y, expected, figures

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = X.assign(key=np.random.default_rng(0).permutation(len(X)), y=Y)


def scores(frame):
    return expit(frame["monthly bill"])


@pytest.mark.parametrize(
    "model",
    [
        lambda frame: scores(frame.sort_values("age")),
        lambda frame: {"score": scores(frame[::-1]), "prediction": scores(frame.sort_values("age")) > 0.5},
        lambda frame: pd.DataFrame({1: scores(frame), 0: 1 - scores(frame)}).sort_values(1),
        lambda frame: scores(frame.set_index("key").sort_index()),
        lambda frame: frame.assign(chance=scores).sort_values("key", ignore_index=True)[["key", "chance"]],
        lambda frame: frame.sort_values("age", inplace=True) or scores(frame),
        lambda frame: scores(frame).set_axis([0] * len(frame)),
    ],
)
def test_outputs_in_another_order_go_back_to_their_rows(model):
    assert figures(model, ROWS) == expected(scores(X))


def test_outputs_whose_rows_cannot_be_told_apart_are_an_error():
    def model(frame):
        return frame.assign(score=scores).sort_values("age", ignore_index=True)[["age", "score"]]

    assert "have it keep the index" in figures(model, ROWS)[0]


def test_the_policy_says_which_of_several_outputs_is_meant():
    def model(frame):
        return pd.DataFrame({"low": 0.0, "mid": scores(frame), "note": "x"})

    assert figures(model, ROWS, score="mid") == expected(scores(X))


@pytest.mark.parametrize("kind", [int, str])
def test_unnamed_scores_are_in_the_order_that_the_targets_type_sorts_in(kind):
    labels = X.plan.map({"a": 2, "b": 10, "c": 1}).astype(kind)
    model = LogisticRegression().fit(NUMBERS, labels)

    got = figures(model.predict_proba, NUMBERS.assign(y=labels), ["accuracy"])

    assert got == pytest.approx([model.score(NUMBERS, labels)])


def test_statsmodels_numbers_its_classes_from_zero():
    from statsmodels.api import MNLogit, add_constant

    labels = X.plan.map({"a": 2, "b": 3, "c": 1})
    model = MNLogit(labels, add_constant(NUMBERS)).fit(disp=0)

    got = figures(model, X.assign(y=labels), ["log_loss"])

    assert got == pytest.approx([sk.log_loss(labels, model.predict(add_constant(NUMBERS)))])


def test_what_catboost_train_gives_is_asked_for_probabilities():
    import catboost

    options = dict(loss_function="Logloss", iterations=3, verbose=0, thread_count=1, allow_writing_files=False)
    model = catboost.train(catboost.Pool(NUMBERS, Y), options)

    assert figures(model, ROWS) == expected(model.predict(NUMBERS, prediction_type="Probability")[:, 1])


@pytest.mark.parametrize("is_signed", [False, True])
def test_prophet_sorts_by_date_and_answers_with_yhat(tmp_path, is_signed):
    import mlflow
    from prophet import Prophet

    days = pd.DataFrame({"ds": pd.date_range("2023-01-01", periods=90), "y": np.arange(90) + X["monthly bill"][:90]})
    model, test = Prophet(uncertainty_samples=0).fit(days[:60]), days[60:]
    signature = mlflow.models.infer_signature(test[["ds"]]) if is_signed else None
    mlflow.prophet.save_model(model, tmp_path / "m", signature=signature, pip_requirements=[])
    test[::-1].to_csv(tmp_path / "test.csv", index=False)
    error = sk.mean_absolute_error(test.y, model.predict(test).yhat)

    for given, data in ((tmp_path / "m", test[::-1]), (tmp_path / "m", tmp_path / "test.csv"), (model, test[::-1])):
        assert figures(given, data, ["mae"], task="regression") == pytest.approx([error])
