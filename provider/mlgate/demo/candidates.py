"""The models that other teams register during the demo."""

from __future__ import annotations

from typing import Any

import mlflow
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mlgate.policy import Policy

FEATURES = ["contract", "tenure", "monthly_charges", "support_calls"]


def linear(rows: pd.DataFrame) -> Any:
    return _fit(LogisticRegression(), rows, FEATURES)


def fit_line(rows: pd.DataFrame, policy: Policy) -> Any:
    learner = LinearRegression() if rows[policy.target].dtype == float else LogisticRegression()
    return _fit(learner, rows, list(policy.features or ()), str(policy.target))


def boosted(rows: pd.DataFrame, *, also: tuple[str, ...] = (), monotonic: bool = True) -> Any:
    constraint = {"support_calls": 1} if monotonic else None
    learner = HistGradientBoostingClassifier(max_iter=40, max_leaf_nodes=10, monotonic_cst=constraint, random_state=0)
    return _fit(learner, rows, [*FEATURES, *also])


def _fit(learner: Any, rows: pd.DataFrame, features: list[str], target: str = "churned") -> Any:
    words = [name for name in features if not pd.api.types.is_numeric_dtype(rows[name])]
    encode = make_column_transformer(
        (OneHotEncoder(sparse_output=False), words), remainder=StandardScaler(), verbose_feature_names_out=False
    )
    return make_pipeline(encode.set_output(transform="pandas"), learner).fit(rows[features], rows[target])


def register(model: Any, name: str = "churn") -> int:
    mlflow.set_experiment(name)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(
            model,
            name="model",
            registered_model_name=name,
            pip_requirements=mlflow.sklearn.get_default_pip_requirements(),
            serialization_format="cloudpickle",
        )
    return int(logged.registered_model_version)


def serve(rows: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """The rows as production would log them, with the outputs of whichever version holds the alias."""
    champion = mlflow.sklearn.load_model("models:/churn@champion")
    score = champion.predict_proba(rows[champion.feature_names_in_])[:, 1]
    return rows.assign(score=score, prediction=(score >= threshold).astype(int))
