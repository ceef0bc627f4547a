import json
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import mlgate
from tests.checks.case import SECRET
from tests.checks.explanation.simulated import FEATURES, known, truth

REGRESSION = {"task": "regression", "target": "amount", "id": "id", "features": FEATURES}
CLASSES = {"target": "label", "id": "id", "features": FEATURES}


def amounts(case):
    return {each.name: each.amount for each in case.contributions}


def with_plans(rows):
    plan = np.random.default_rng(1).choice(["basic", "gold", "trial"], len(rows))
    odds = truth(rows) + 3 * (plan == "gold") - 1
    return rows.assign(plan=plan, label=np.where(odds > 0, "churn", "stay"))


def encoded(estimator):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["plan"]), remainder=StandardScaler()), estimator)


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (LinearRegression(), "linear"),
        (RandomForestRegressor(20, min_samples_leaf=5, random_state=0), "tree"),
        (make_pipeline(PCA(), LinearRegression()), "kernel"),
        (None, "kernel"),
    ],
)
def test_each_explainer_recovers_the_true_features_and_signs(estimator, method):
    train, rows = known(2000, seed=1), known(500)
    rows.loc[0, FEATURES] = 1.5, 1.5, 1.5
    model = estimator.fit(train[FEATURES], train.amount) if estimator is not None else truth

    found = mlgate.explain(model, REGRESSION, rows, rows=[0])

    (case,), (strong, weak, unused) = found.cases, found.importance
    assert (found.method, case.method) == (method, method)
    assert [(each.feature, each.direction) for each in (strong, weak)] == [("strong", 1), ("weak", -1)]
    assert [strong.shap, weak.shap, unused.shap] == pytest.approx(np.sqrt(2 / np.pi) * np.array([3, 1, 0]), abs=0.35)
    assert unused.shap < 0.02 * strong.shap
    assert [each.share for each in found.importance] == pytest.approx([0.9, 0.1, 0], abs=0.03)
    assert amounts(case) == pytest.approx({"strong": 4.5, "weak": -1.5, "unused": 0}, abs=0.75)
    prediction = (model if estimator is None else model.predict)(rows[FEATURES][:1])[0]
    assert case.base + sum(amounts(case).values()) == pytest.approx(prediction, abs=1e-4)
    slopes = [np.polyfit(curve.values, curve.mean, 1)[0] for curve in found.dependence]
    assert slopes == pytest.approx([3, -1, 0], abs=0.15)
    assert not any("unused" in condition for rule in found.surrogate.rules for condition in rule.conditions)
    assert found.surrogate.fidelity > 0.8


@pytest.mark.parametrize(
    ("estimator", "method", "scale"),
    [
        (LogisticRegression(), "linear", "log-odds"),
        (RandomForestClassifier(20, min_samples_leaf=5, random_state=0), "tree", "score"),
        (HistGradientBoostingClassifier(max_iter=20), "tree", "log-odds"),
        (lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1), "tree", "log-odds"),
    ],
)
def test_a_pipeline_is_explained_exactly_in_the_users_columns_for_the_positive_class(estimator, method, scale):
    rows, features = with_plans(known(1000)), [*FEATURES, "plan"]
    rows.loc[0, features] = 0.0, 0.0, 0.0, "gold"
    model = encoded(estimator).fit(rows[features], rows.label)

    found = mlgate.explain(model, {"target": "label", "positive": "churn"}, rows, rows=[0])

    (case,) = found.cases
    assert (found.method, case.method, case.scale, case.of_class) == (method, method, scale, "churn")
    assert [(each.feature, each.direction) for each in found.importance][:1] == [("strong", 1)]
    assert (case.contributions[0].name, case.contributions[0].value) == ("plan", "gold")
    total = case.base + sum(amounts(case).values())
    chance = model.predict_proba(rows[features][:1])[0, 0]
    assert (expit(total) if scale == "log-odds" else total) == pytest.approx(chance, abs=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
        xgboost.XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1),
    ],
)
def test_boosters_that_split_on_categories_are_exact_too(estimator):
    rows, features = with_plans(known(1000)), [*FEATURES, "plan"]
    rows["label"] = (rows.label == "churn").astype(int)
    model = estimator.fit(rows[features].astype({"plan": "category"}), rows.label)

    found = mlgate.explain(model, {"target": "label"}, rows, rows=[3])

    assert (found.method, found.cases[0].method, found.importance[-1].feature) == ("tree", "tree", "unused")


@pytest.mark.parametrize("width", [1, 4, 37])
def test_each_input_of_a_wide_pipeline_gets_its_own_effect(width):
    rows, effects = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(100, width))).add_prefix("x"),
        np.arange(width) + 1,
    )
    backwards = make_column_transformer((StandardScaler(), list(rows)[::-1]))
    model = make_pipeline(backwards, LinearRegression()).fit(rows, rows @ effects)

    (case,) = mlgate.explain(model, {"task": "regression"}, rows, rows=[0]).cases

    assert case.method == "linear"
    assert amounts(case) == pytest.approx(dict((rows.iloc[0] - rows.mean()) * effects))


def test_a_column_of_lists_is_explained_as_one_feature():
    rows = known(50).assign(embedding=lambda rows: [[each, 1.0] for each in rows.strong])[["embedding", "weak"]]

    found = mlgate.explain(lambda rows: rows.embedding.str[0], {"task": "regression"}, rows, rows=[0])

    assert found.importance[0].feature == "embedding"


def test_linear_values_are_shaps_own_and_curves_are_scikit_learns():
    rows = known(100)
    model = LogisticRegression().fit(rows[FEATURES], rows.label)

    found = mlgate.explain(model, CLASSES, rows, ids=[rows.id[7]])

    theirs = shap.LinearExplainer(model, rows[FEATURES]).shap_values(rows[FEATURES])[7]
    assert [amounts(found.cases[0])[name] for name in FEATURES] == pytest.approx(theirs)
    curve = found.dependence[0]
    average = partial_dependence(model, rows[FEATURES], ["strong"], custom_values={"strong": curve.values}).average
    assert curve.mean == pytest.approx(average[0])


@pytest.mark.parametrize("estimator", [LogisticRegression(), RandomForestClassifier(10, random_state=0)])
def test_one_of_many_classes_can_be_chosen(estimator):
    rows = known(500)
    rows["label"] = pd.cut(rows.amount, [-99, -2, 2, 99], labels=["low", "middle", "high"]).astype(str)
    model = estimator.fit(rows[FEATURES], rows.label)

    own, low = (mlgate.explain(model, CLASSES, rows, rows=[rows.amount.idxmax()], of_class=c) for c in (None, "low"))

    assert (own.cases[0].of_class, amounts(own.cases[0])["strong"] > 0) == ("high", True)
    assert (low.cases[0].of_class, amounts(low.cases[0])["strong"] < 0) == ("low", True)
    assert (low.importance[0].direction, low.method != "kernel") == (-1, True)
    assert "higher raises high; higher lowers low" in str(own).splitlines()[3]
    assert [*map(str, low.importance[0].effects)] == ["higher lowers low"]


def test_the_categories_that_raise_and_lower_the_score_are_named():
    rows, features = with_plans(known(1000)), [*FEATURES, "plan"]
    model = encoded(LogisticRegression()).fit(rows[features], rows.label)

    found = mlgate.explain(model, CLASSES | {"features": features, "positive": "churn"}, rows)

    raising, lowering = next(each.effects for each in found.importance if each.feature == "plan")
    assert (raising.level, raising.raises, lowering.raises) == ("gold", True, False)
    assert "Effect on the score of churn" in str(found)
    assert "gold raises it" in found.to_html()


def test_text_is_explained_by_word_under_its_own_column():
    rng = np.random.default_rng(0)
    good, fillers = rng.integers(2, size=400), ["the", "film", "was", "long", "today", "plot", "cast", "music"]
    texts = [" ".join([*rng.choice(fillers, 4), "Great" if each else "awful"]) for each in good]
    rows = pd.DataFrame({"review": texts, "stars": rng.normal(size=400), "label": good})
    encode = make_column_transformer((TfidfVectorizer(), "review"), remainder="passthrough")
    model = make_pipeline(encode, LogisticRegression()).fit(rows[["review", "stars"]], good)

    found = mlgate.explain(model, {"target": "label"}, rows, rows=[int(good.argmax()), int(good.argmin())])

    assert (found.method, [each.feature for each in found.importance]) == ("linear", ["review", "stars"])
    assert [(case.words["review"][0].name, case.words["review"][0].amount > 0) for case in found.cases] == [
        ("great", True),
        ("awful", False),
    ]
    empty = model.predict_proba(rows.iloc[[good.argmax()]].assign(review=""))[0, 1]
    assert empty + sum(word.amount for word in found.cases[0].words["review"]) == pytest.approx(found.cases[0].score)
    assert found.surrogate.fidelity == 1


def test_the_rules_of_a_model_that_is_rules_are_recovered():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.integers(18, 80, 3000), "plan": rng.choice(["basic", "gold", "trial"], 3000)})

    found = mlgate.explain(lambda rows: (rows.age > 40) & (rows.plan == "gold"), {}, rows)

    (rule,) = (rule for rule in found.surrogate.rules if rule.outcome == "1")
    assert (set(rule.conditions), rule.fidelity) == ({"age > 40", "plan is gold"}, 1)
    assert rule.coverage == pytest.approx(39 / 62 / 3, abs=0.03)
    assert found.notes == ("Permutation importance was left out. It needs labels.",)


def test_rules_say_where_missing_values_go():
    rows = known(1000)
    rows.loc[::4, "strong"] = np.nan

    found = mlgate.explain(lambda rows: ~(rows.strong <= 0), CLASSES, rows)

    assert {rule.conditions[0].endswith("or missing") for rule in found.surrogate.rules if rule.outcome == "1"} == {
        True
    }


def test_fidelity_is_measured_on_rows_that_the_tree_did_not_see():
    found = mlgate.explain(lambda rows: np.sin(1e6 * rows.strong) > 0, CLASSES, known(400))

    assert found.surrogate.fidelity < 0.6


def test_the_influence_of_training_rows_on_a_linear_model_is_that_of_leaving_them_out():
    train, rows = known(100, seed=1), known(50)
    model = LogisticRegression(tol=1e-8).fit(train[FEATURES], train.label)

    def without(row):
        rest = train.drop(index=row)
        return LogisticRegression(tol=1e-8).fit(rest[FEATURES], rest.label).decision_function(rows[FEATURES][:1])[0]

    lost = model.decision_function(rows[FEATURES][:1])[0] - np.array([without(row) for row in range(100)])

    named = mlgate.explain(model, CLASSES, rows, rows=[0], train=train).cases[0].training_rows

    assert len({each.row for each in named} & set(np.argsort(-np.abs(lost))[:5])) >= 4
    assert [each.influence > 0 for each in named] == [lost[each.row] > 0 for each in named]


@pytest.mark.parametrize("estimator", [RandomForestRegressor(20, random_state=0), KNeighborsRegressor(1)])
def test_a_planted_training_row_is_found(estimator):
    train, rows = known(500, seed=1), known(50)
    train.loc[123, [*FEATURES, "amount"]] = [*(rows.loc[0, FEATURES] + 0.001), 30]
    model = estimator.fit(train[FEATURES], train.amount)

    first = mlgate.explain(model, REGRESSION, rows, rows=[0], train=train).cases[0].training_rows[0]

    assert (first.row, first.id, first.influence > 0.5) == (123, train.id[123], True)


def test_training_rows_may_have_more_columns_than_the_model_is_given():
    policy, rows = {"task": "regression", "target": "amount"}, known(50)[[*FEATURES, "amount"]]

    assert len(mlgate.explain(truth, policy, rows, rows=[0], train=known(200)).cases[0].training_rows) == 5


def test_it_is_the_same_twice_and_shows_no_row_unless_asked():
    rng = np.random.default_rng(0)
    rows = known(60).assign(note=[f"call {SECRET}{row} back" for row in range(60)], code=lambda rows: rows.id)
    rows[[f"x{index}" for index in range(5)]] = rng.normal(size=(60, 5))
    state = np.random.get_state()[1].copy()

    first, second = (mlgate.explain(truth, {"task": "regression", "target": "amount"}, rows[:20]) for _ in range(2))

    assert first == second
    assert SECRET not in first.to_json() + first.to_html() + str(first)
    assert json.loads(first.to_json())["importance"][0]["feature"] == "strong"
    assert (np.random.get_state()[1] == state).all()


def test_users_text_stays_text_on_the_page():
    attack = "<script>alert(1)</script>"
    rows = pd.DataFrame({attack: [attack, "plain"] * 20, "label": [1, 0] * 20})

    page = mlgate.explain(lambda rows: rows[attack] == attack, {"target": "label"}, rows, rows=[0]).to_html()

    assert "<script" not in page
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("model", "given", "cause"),
    [
        (truth, {"rows": [50]}, "numbered from 0 to 49"),
        (truth, {"ids": ["nobody"]}, "No row has the id 'nobody'"),
        (truth, {"train": known(50)}, "choose some rows"),
        (truth, {"data": known(5)}, "an explanation takes 20"),
        (truth, {"of_class": 1}, "only among more than two"),
        (mlgate.Scored(prediction="amount"), {}, "must run the model"),
        (lambda rows: float(SECRET), {}, r"it raised ValueError\.$"),
    ],
)
def test_what_cannot_be_explained_is_refused_in_a_sentence(model, given, cause):
    with pytest.raises(mlgate.MlgateError, match=cause):
        mlgate.explain(model, REGRESSION, **{"data": known(50), **given})


def test_without_shap_explain_gives_the_install_command_and_importance_still_works(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)

    with pytest.raises(mlgate.MlgateError, match=r'pip install "\.\[explain\]"'):
        mlgate.explain(truth, REGRESSION, known(50))
    assert (
        mlgate.gate(truth, REGRESSION | {"gate": [{"check": "importance", "max_share": 1}]}, known(50)).verdict
        == "pass"
    )
