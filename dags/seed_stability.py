"""Train with several seeds side by side, and fail if the models part ways under stress."""

import os
from pathlib import Path

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import DAG, task

import mlgate
from mlgate.airflow import MlflowHook

DATA = os.environ.get("CHURN_DATA", "/data/churn")
STRESS = {
    "new customers": {"where": {"tenure": {"below": 12}}},
    "higher prices": {"change": {"kind": "scale", "column": "monthly_charges", "factor": 1.3}},
}

with DAG(
    "seed_stability",
    params={"policy": "policies/churn.yaml", "train": f"{DATA}/customers.csv", "data": f"{DATA}/test.csv"},
) as dag:

    @task
    def train(seed, params=None):
        """A stand-in for your own training code. It returns the model's URI."""
        import mlflow
        import pandas as pd
        from sklearn.compose import make_column_transformer
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder

        policy, rows = mlgate.load_policy(Path(__file__).parent / params["policy"]), pd.read_csv(params["train"])
        features = rows[list(policy.features or rows.columns.difference(policy.columns_with_a_role))]
        text = list(features.select_dtypes(exclude="number"))
        encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), text), remainder="passthrough")
        model = make_pipeline(encode, RandomForestClassifier(50, min_samples_leaf=20, random_state=seed))
        model.fit(features, rows[policy.target])
        with MlflowHook().activated():
            mlflow.set_experiment(policy.model)
            with mlflow.start_run(run_name=f"seed {seed}"):
                return mlflow.sklearn.log_model(
                    model,
                    name="model",
                    pip_requirements=mlflow.sklearn.get_default_pip_requirements(),
                    serialization_format="cloudpickle",
                ).model_uri

    @task
    def compare(models, params=None):
        from mlgate.checks import SeedStability

        check = SeedStability(metric="roc_auc", stress=STRESS, retrained=list(models))
        policy = mlgate.load_policy(Path(__file__).parent / params["policy"]).model_copy(update={"gate": (check,)})
        report = mlgate.gate(models[0], policy, data=params["data"], registry=MlflowHook().get_conn())
        if report.verdict != "pass":
            raise AirflowFailException(report.reason)
        return [finding.message for finding in report.findings]

    compare(train.expand(seed=list(range(8))))
