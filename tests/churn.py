"""Small churn data and models, for tests that go through a registry."""

from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from mlgate.demo.candidates import FEATURES, boosted, linear
from mlgate.demo.customers import make_customers

POLICY = {
    "model": "churn",
    "target": "churned",
    "id": "customer_id",
    "features": FEATURES,
    "threshold": 0.2,
    "data": [{"check": "range", "column": "monthly_charges", "above": 0, "max": 500}],
    "gate": [
        {"check": "beats_baseline", "metric": "roc_auc", "by": 0.1},
        {"check": "beats_champion", "metric": "roc_auc"},
        {"check": "fairness", "by": ["gender"], "metric": "selection_rate", "min_ratio": 0.8},
        {"check": "invariance", "change": {"kind": "swap", "column": "gender"}, "max_share": 0.01},
    ],
    "monitor": [{"check": "feature_drift"}],
}


@cache
def fair_model():
    return linear(make_customers(4000, seed=1))


@cache
def good_model():
    return boosted(make_customers(15_000, seed=2))


def write_rows(path, rows):
    rows.to_csv(path, index=False)
    return Path(path)


def write_test_rows(folder):
    return write_rows(folder / "test.csv", make_customers(5000, seed=3))


def write_policy(folder, **changes):
    YAML().dump(POLICY | changes, folder / "policy.yaml")
    return folder / "policy.yaml"


def logged(rows, model=None):
    """The rows with a model's outputs, as production logs them."""
    score = (model or fair_model()).predict_proba(rows[FEATURES])[:, 1]
    return rows.assign(score=score, prediction=(score >= POLICY["threshold"]).astype(int))
