import re
from datetime import UTC, datetime

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mlgate.demo.candidates import boosted
from mlgate.demo.customers import make_customers
from mlgate.registry.runs import load_report
from tests import churn
from tests.registry_fixtures import add_version

TELCO = """
model: telco
target: Churn
positive: "Yes"
id: customerID
data:
  - {check: schema, columns: {tenure: int, TotalCharges: float, Contract: text}}
  - {check: not_null, columns: [tenure, TotalCharges]}
  - {check: unique, columns: [customerID]}
gate:
  - {check: valid_output}
  - {check: beats_baseline, metric: f1, by: 0.2}
  - {check: beats_champion, metric: roc_auc}
  - {check: fairness, by: [gender], metric: selection_rate, min_ratio: 0.8}
monitor:
  - {check: feature_drift, severity: warn}
  - {check: concept_drift}
"""


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    # The training code uses MLflow's own functions, which keep state and write under the working folder.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "0")


def test_the_examples_take_telco_from_a_bad_batch_to_an_alert(run_dag, registry, mailbox, real_data, tmp_path):
    policy, held_out = tmp_path / "telco.yaml", tmp_path / "held_out.csv"
    policy.write_text(TELCO)

    stopped = run_dag("train_and_promote", policy=policy, data=real_data / "telco_churn.csv", test_rows=held_out)
    blanks = [
        found for found in load_report(registry, stopped.returned("validate")["run_id"]).findings if found.is_problem
    ]
    assert [(found.check, found.subject, found.value) for found in blanks] == [("not_null", "TotalCharges", 11)]
    assert stopped.states["train"] == "upstream_failed"

    rows = pd.read_csv(real_data / "telco_churn.csv", na_values=" ").dropna()
    trained = run_dag(
        "train_and_promote", policy=policy, data=churn.write_rows(tmp_path / "clean.csv", rows), test_rows=held_out
    )
    assert trained.returned("gate_and_promote.promote") == {
        "model": "telco",
        "version": 1,
        "previous": None,
        "changed": True,
    }

    weak = make_pipeline(make_column_transformer(("passthrough", ["tenure", "MonthlyCharges"])), LogisticRegression())
    version = add_version(registry, "telco", weak.fit(rows[["tenure", "MonthlyCharges"]], rows["Churn"]))
    refused = run_dag("gate_new_versions", policy=policy, data=held_out, version=version)
    assert "beats_champion" in refused.returned("release.gate_and_promote.gate[0]")["failed"]
    assert registry.model("telco").aliases == {"champion": 1}

    champion = mlflow.sklearn.load_model("models:/telco@champion")
    window = rows[~rows["customerID"].isin(pd.read_csv(held_out)["customerID"])]
    window = window.assign(score=champion.predict_proba(window)[:, 1], prediction=champion.predict(window))
    quiet, changed = window[::2], window[1::2].copy()
    leaving = (changed["Contract"] == "Two year") & (np.random.default_rng(0).random(len(changed)) < 0.4)
    changed.loc[leaving, "Churn"] = "Yes"

    run_dag(
        "monitor_production",
        datetime(2026, 3, 1, tzinfo=UTC),
        policy=policy,
        data=churn.write_rows(tmp_path / "1.csv", quiet),
        labels="",
    )
    assert mailbox.messages == []
    run_dag(
        "monitor_production",
        datetime(2026, 3, 2, tzinfo=UTC),
        policy=policy,
        data=churn.write_rows(tmp_path / "2.csv", changed),
        labels="",
    )
    (alert,) = mailbox.messages
    assert re.match(r"\[urgent\] telco v\d: .* is (up|down) from [\d.]+% to \d+%", alert["subject"])
    assert "Contract" in alert.get_body().get_content()


def test_one_dag_gates_several_models_that_share_their_rules(run_dag, registry, tmp_path):
    rows = make_customers(8000, seed=2)
    add_version(registry, "churn", churn.good_model())
    add_version(registry, "upgrade", boosted(rows.assign(churned=rows["upgraded"])))

    run = run_dag("gate_many_models", data=churn.write_test_rows(tmp_path))

    assert sorted(name for name, _ in run.events) == ["mlgate/churn/champion", "mlgate/upgrade/champion"]
    assert [registry.model(name).aliases for name in ("churn", "upgrade")] == [{"champion": 1}] * 2
