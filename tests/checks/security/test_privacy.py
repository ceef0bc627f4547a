import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import mlgate

MEMBERSHIP = {"check": "membership_inference", "max_auc": 0.6}


@pytest.mark.parametrize(
    ("learner", "status"), [(RandomForestClassifier(random_state=0), "fail"), (LogisticRegression(), "pass")]
)
def test_on_telco_a_fully_grown_forest_leaks_its_members_and_a_logistic_regression_does_not(learner, status, real_data):
    rows = pd.read_csv(real_data / "telco_churn.csv", na_values=" ").dropna()
    train, test = train_test_split(rows, test_size=0.3, random_state=0)
    prepare = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")), remainder=OneHotEncoder()
    )
    model = make_pipeline(prepare, learner).fit(train.drop(columns=["customerID", "Churn"]), train["Churn"])
    policy = {"target": "Churn", "positive": "Yes", "id": "customerID", "gate": [MEMBERSHIP]}

    (finding,) = mlgate.gate(model, policy, test, train=train).findings

    assert finding.status == status


def test_its_figures_are_those_of_a_threshold_on_the_loss():
    rng = np.random.default_rng(0)
    train, test = (pd.DataFrame({"x": rng.normal(size=500), "y": rng.normal(size=500)}) for _ in range(2))
    model = DecisionTreeRegressor(min_samples_leaf=2, random_state=0).fit(train[["x"]], train["y"])
    both, is_member = pd.concat([test, train]), np.repeat([0, 1], 500)
    fits = -np.abs(model.predict(both[["x"]]) - both["y"])
    false, true, _ = roc_curve(is_member, fits, drop_intermediate=False)
    policy = {"target": "y", "task": "regression", "gate": [MEMBERSHIP | {"max_tpr": 0.05}]}

    auc, tpr = mlgate.gate(model, policy, test, train=train).findings

    assert auc.value == pytest.approx(roc_auc_score(is_member, fits))
    assert tpr.value == pytest.approx(true[false <= 0.01].max(), abs=0.003)


def test_a_class_that_is_commoner_in_training_is_no_leak():
    rng = np.random.default_rng(0)
    train, test = (pd.DataFrame({"x": rng.random(2000), "y": rng.random(2000) < share}) for share in (0.9, 0.1))

    (finding,) = mlgate.gate(
        lambda rows: 0.7 + rows.x / 5, {"target": "y", "gate": [MEMBERSHIP]}, test, train=train
    ).findings

    assert finding.value == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("train", "cause"),
    [
        (None, "give it as `train`"),
        ({"x": [0.5]}, "lacks the policy's `target`"),
        ({"z": [1], "y": [0]}, "cannot be scored"),
    ],
)
def test_without_usable_training_rows_it_is_an_error(train, cause):
    test, policy = pd.DataFrame({"x": [0.1, 0.9], "y": [0, 1]}), {"target": "y", "features": "x", "gate": [MEMBERSHIP]}

    finding = mlgate.gate(lambda rows: rows.x, policy, test, train=train and pd.DataFrame(train)).findings[0]

    assert finding.status == "error"
    assert cause in finding.message


@pytest.mark.parametrize(("weight", "status"), [(0, "pass"), (0.3, "fail")])
@pytest.mark.parametrize("kind", ["flag", "level", "number"])
def test_an_attribute_leaks_only_by_what_the_output_adds_to_its_proxies(kind, weight, status):
    rng = np.random.default_rng(0)
    secret = rng.random(900)
    told = {"flag": secret > 0.5, "level": np.array(["a", "b", "c"])[(secret * 3).astype(int)], "number": secret}
    rows = pd.DataFrame({"proxy": secret + rng.normal(0, 0.5, 900), "secret": told[kind]})

    def model(rows):
        return 0.2 + np.tanh(rows.proxy) / 5 + weight * rows.secret.rank(pct=True)

    check = {"check": "attribute_inference", "column": "secret", "max_gain": 0.05}
    (finding,) = mlgate.gate(model, {"gate": [check]}, rows).findings

    assert finding.status == status
    assert finding.details["without_output"] > 0.6


def test_an_attacker_who_knows_nothing_learns_from_an_output_that_follows_a_proxy():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"secret": rng.random(600) < 0.5}).assign(
        proxy=lambda rows: rows.secret / 4 + rng.random(600) / 2
    )
    check = {"check": "attribute_inference", "column": "secret", "max_gain": 0.05, "known": []}

    (finding,) = mlgate.gate(lambda rows: rows.proxy, {"features": "proxy", "gate": [check]}, rows).findings

    assert finding.details["without_output"] == 0.5
    assert finding.details["with_output"] == pytest.approx(roc_auc_score(rows.secret, rows.proxy), abs=0.04)


def test_of_many_columns_none_is_chosen_for_fitting_the_rows_that_judge_the_attack():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 300))).add_prefix("x")
    check = {"check": "attribute_inference", "column": "x0", "max_gain": 0.05}

    (finding,) = mlgate.gate(lambda rows: 1 / (1 + np.exp(rows.x0 + 2 * rows.x1)), {"gate": [check]}, rows).findings

    assert finding.details["without_output"] == pytest.approx(0.5, abs=0.08)
    assert finding.status == "fail"
