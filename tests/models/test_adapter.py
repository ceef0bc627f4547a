"""Each kind of model, through the gate, gets the figures that scikit-learn computes from its own outputs."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import mlgate
from mlgate import Scored
from mlgate.errors import PolicyError, UsageError

_rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": _rng.integers(18, 80, 400),
        "monthly bill": _rng.normal(size=400),
        "plan": _rng.choice(["c", "a", "b"], 400),
    }
)
NUMBERS = X[["age", "monthly bill"]]
Y = (X["monthly bill"] + (X.plan == "a") + _rng.normal(size=400) > 0.5) * 1
WORDS = Y.map({1: "churn", 0: "stay"})


def findings(model, rows, metrics=("f1", "roc_auc"), model_python=None, **roles):
    policy = {"target": "y", "gate": [{"check": "metric", "metric": name, "min": 0} for name in metrics], **roles}
    return mlgate.gate(model, policy, data=rows, model_python=model_python).findings


def figures(model, rows, metrics=("f1", "roc_auc"), **roles):
    return [each.message if each.value is None else each.value for each in findings(model, rows, metrics, **roles)]


def expected(scores, labels=None):
    return pytest.approx([sk.f1_score(Y, scores > 0.5 if labels is None else labels), sk.roc_auc_score(Y, scores)])


def pipeline():
    encode = make_column_transformer((OneHotEncoder(), ["plan"]), remainder="passthrough")
    return make_pipeline(encode, LogisticRegression(max_iter=500))


def test_figures_follow_a_positive_label_that_sorts_first():
    model = pipeline().fit(X, WORDS)

    assert figures(model, X.assign(y=WORDS), positive="churn") == expected(model.predict_proba(X)[:, 0])


def test_an_estimator_gets_its_own_columns_in_its_own_order():
    model = pipeline().fit(X, Y)
    rows = X.astype({"age": "Int64", "plan": "category"}).assign(y=Y, extra="x").iloc[:, ::-1]

    assert figures(model, rows.rename(columns={"age": "Age "})) == expected(model.predict_proba(X)[:, 1])


class Eager(LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.2) * 1


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(4),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2),
        GridSearchCV(FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.2]}),
        Eager(),
        LinearSVC(),
    ],
)
def test_at_the_default_threshold_labels_are_the_estimators_own(model):
    model.fit(NUMBERS, Y)
    scores = model.predict_proba(NUMBERS)[:, 1] if hasattr(model, "predict_proba") else model.decision_function(NUMBERS)

    assert figures(model, X.assign(y=Y)) == expected(scores, model.predict(NUMBERS))


def test_an_estimator_fitted_on_an_array_gets_the_policys_features():
    model = LogisticRegression().fit(NUMBERS.to_numpy(), Y)

    got = figures(model, X.assign(y=Y), features=list(NUMBERS))

    assert got == expected(model.predict_proba(NUMBERS.to_numpy())[:, 1])


def test_a_text_pipeline_gets_texts_and_blank_ones_stay_text():
    texts = (X.plan + "plan").where(X.age > 20, "")
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, Y)

    assert figures(model, pd.DataFrame({"text": texts, "y": Y})) == expected(model.predict_proba(texts)[:, 1])


@pytest.mark.parametrize("in_file", [Y.astype(str), Y.astype(float), Y.astype(bool), Y.map({1: "Yes", 0: "No"})])
@pytest.mark.parametrize("kind", [int, bool, str])
def test_spellings_of_a_label_match(in_file, kind):
    roles = {"positive": "Yes"} if "Yes" in set(in_file) else {}

    assert figures(lambda rows: Y.astype(kind), X.assign(y=in_file), ["accuracy"], **roles) == [1]


@pytest.mark.parametrize(
    ("in_file", "from_model", "positive", "shown"),
    [
        (["<=50K.", ">50K."], ["<=50K", ">50K"], ">50K.", ["'>50K'", "'>50K.'"]),
        (["<=50K.", ">50K."], ["<=50K", ">50K"], ">50K", ["'>50K'", "'>50K.'"]),
        (["churn", "stay"], [1, 0], "churn", ["'0' and '1'", "'churn' and 'stay'"]),
        ([1, 2, 3, 4], [0, 1, 2, 3], None, ["'0', '1'", "'3' and '4'"]),
        (["a", "b", "c", "d."], ["a", "b", "c", "d"], None, ["'d'", "'d.'"]),
    ],
)
def test_labels_that_do_not_match_are_an_error_that_shows_both(in_file, from_model, positive, shown):
    rows = pd.DataFrame({"x": 1, "y": in_file})

    (found,) = findings(lambda _: from_model, rows, ["accuracy"], positive=positive)

    assert found.status == "error"
    assert all(part in found.message for part in shown)


def test_two_named_classes_need_positive():
    with pytest.raises(PolicyError, match=r"needs `positive`.*'churn' and 'stay'"):
        findings(lambda _: WORDS, X.assign(y=WORDS))


def test_a_class_that_the_test_rows_lack_is_still_the_models():
    model = LogisticRegression().fit(NUMBERS, X.plan)
    rows = NUMBERS.assign(y=X.plan)[X.plan != "a"]
    loss = sk.log_loss(rows.y, model.predict_proba(rows[list(NUMBERS)]), labels=model.classes_)

    assert figures(model, rows, ["log_loss"]) == pytest.approx([loss])


def test_scores_for_many_classes_as_an_array_a_frame_or_columns():
    labels = X.plan.map({"a": 2, "b": 10, "c": 1})
    chances = LogisticRegression().fit(NUMBERS, labels).predict_proba(NUMBERS)
    rows = pd.DataFrame(chances, columns=["p1", "p2", "p10"]).assign(y=labels)
    models = [
        lambda _: chances,
        lambda _: pd.DataFrame(chances, columns=[1, 2, 10]).iloc[:, ::-1],
        Scored(score={10: "p10", 1: "p1", 2: "p2"}),
    ]

    for model in models:
        assert figures(model, rows, ["log_loss"]) == pytest.approx([sk.log_loss(labels, chances)])


def test_a_model_never_sees_the_target():
    rows = X.assign(y=Y)
    dropping = make_pipeline(make_column_transformer(("passthrough", list(NUMBERS))), LogisticRegression()).fit(rows, Y)
    cheating = LogisticRegression().fit(rows[["age", "y"]], Y)

    assert figures(dropping, rows) == expected(dropping.predict_proba(rows)[:, 1])
    assert findings(cheating, rows)[0].status == "error"


def test_a_regressor():
    model = LinearRegression().fit(NUMBERS, Y)

    assert figures(model, X.assign(y=Y), ["r2"], task="regression") == pytest.approx([model.score(NUMBERS, Y)])


@pytest.mark.parametrize(("threshold", "flagged"), [(0.8, 20), ({"top": 0.05}, 5)])
def test_the_policys_threshold_makes_the_labels(threshold, flagged):
    rows = pd.DataFrame({"score": np.arange(100) / 100, "prediction": 0, "y": 1})

    assert figures(Scored(), rows, ["recall"], threshold=threshold) == pytest.approx([flagged / 100])


def boosters():
    import lightgbm
    import xgboost

    rows = X.astype({"plan": pd.CategoricalDtype(["c", "b", "a"])})
    light = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1).fit(rows, Y)
    extreme = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(rows, Y)
    yield "lightgbm", [light, light.booster_], light.predict_proba(rows)[:, 1]
    yield "xgboost", [extreme, extreme.get_booster()], extreme.predict_proba(rows)[:, 1]


@pytest.mark.filterwarnings("ignore")
def test_lightgbm_and_xgboost_get_their_categories_back_from_plain_text(tmp_path):
    import mlflow

    rows = X.assign(y=Y, extra=1).iloc[:, ::-1]
    for flavour, models, scores in boosters():
        for model, signature in zip(models, [mlflow.models.infer_signature(X), None], strict=True):
            folder = tmp_path / flavour / type(model).__name__
            getattr(mlflow, flavour).save_model(model, folder, signature=signature, pip_requirements=[flavour])

            assert figures(model, rows) == expected(scores)
            assert figures(folder, rows) == expected(scores)


def test_a_booster_that_gives_classes_as_floats():
    import xgboost

    classes = X.age // 30
    options = {"objective": "multi:softmax", "num_class": 3, "nthread": 1}
    booster = xgboost.train(options, xgboost.DMatrix(NUMBERS, classes), 2)
    accuracy = sk.accuracy_score(classes, booster.predict(xgboost.DMatrix(NUMBERS)))

    assert figures(booster, X.assign(y=classes), ["accuracy"]) == pytest.approx([accuracy])


def test_a_booster_scores_class_one_even_if_zero_is_positive():
    _, (_, booster), scores = next(boosters())

    assert figures(booster, X.assign(y=Y), ["roc_auc"], positive=0) == pytest.approx([sk.roc_auc_score(Y, scores)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("age", [X.age, X.age * 1.0, X.age.astype("Int64").where(X.age > 20), X.age.astype(str)])
def test_a_custom_pyfunc_gets_what_its_signature_asks_for(tmp_path, age):
    import mlflow

    class Custom(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            assert list(model_input) == ["age", "monthly bill", "plan"]
            score = 1 / (1 + np.exp(-model_input["monthly bill"] - 0 * model_input.age.fillna(0)))
            return pd.DataFrame({"prediction": (score > 0.7) * 1, "score": score})

    signature = mlflow.models.infer_signature(X)
    mlflow.pyfunc.save_model(tmp_path / "m", python_model=Custom(), signature=signature, pip_requirements=[])
    rows = X.astype({"plan": "category"}).assign(age=age, y=Y, extra=0).iloc[:, ::-1]
    scores = 1 / (1 + np.exp(-X["monthly bill"]))

    assert figures(mlflow.pyfunc.load_model(tmp_path / "m"), rows) == expected(scores, scores > 0.7)


def test_what_is_no_model_is_refused():
    with pytest.raises(UsageError, match="not dict"):
        findings({}, X.assign(y=Y))


@pytest.mark.parametrize(
    ("model", "cause"), [(LogisticRegression(), "has not been fitted"), (lambda rows: None, "returned nothing")]
)
def test_a_model_that_is_not_ready_is_told_so(model, cause):
    rows = pd.DataFrame({"x": [0.1, 0.9], "y": [0, 1]})

    (finding,) = mlgate.gate(model, {"target": "y", "gate": [{"check": "valid_output"}]}, rows).findings

    assert cause in finding.message
