"""The operators under Airflow's own types, with every key of the policy set."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from ruamel.yaml import YAML

from mlgate.demo.customers import make_customers
from mlgate.policy import Policy, load_policy
from mlgate.registry.runs import find_reports
from mlgate.workflows.promotion.champions import adopt
from tests import churn
from tests.registry_fixtures import add_version

DAY = datetime(2026, 3, 2, tzinfo=UTC)
EVERY_KEY = churn.POLICY | {
    "task": "classification",
    "positive": 1,
    "time": "at",
    "weight": "worth",
    "cluster": "household",
    "prediction": "flag",
    "score": "risk",
    "scored_by": "served_by",
    "labels": {"mature_after": "1d", "overdue_after": "5000d"},
    "alias": "production",
    "promotion": {"approval": "on_hold", "approvers": ["ada"], "expires": "2d", "via": "shadow", "guard_for": "9d"},
    "rollout": [{"check": "beats_champion", "metric": "roc_auc"}],
    "read": {"separator": ";"},
    "extends": "shared.yaml",
    "monitor": [
        {"check": "feature_drift", "severity": "warn"},
        {"check": "performance", "metric": "roc_auc", "max_drop": 0.2},
    ],
}


def write_rows(path, count, seed, *, until=DAY, days=200, newcomers=False):
    rows = churn.logged(make_customers(count, seed, newcomers=newcomers))
    rows = rows.rename(columns={"score": "risk", "prediction": "flag"})
    times = [until - timedelta(days=days * place) for place in np.linspace(0.001, 0.999, count)]
    rows = rows.assign(at=times, worth=1 + rows.index % 2, household=rows.index // 2, served_by=1)
    rows.to_csv(path, sep=";", index=False)
    return rows


@pytest.fixture
def folder(tmp_path):
    keys = {field.alias or name for name, field in Policy.model_fields.items()}
    in_the_tests_of_other_tasks = {"group", "human"}
    assert EVERY_KEY.keys() == keys - in_the_tests_of_other_tasks, "A key was added to the policy. Set it here too."
    YAML().dump(EVERY_KEY, tmp_path / "policy.yaml")
    YAML().dump({"data": [{"check": "unique", "columns": "customer_id"}]}, tmp_path / "shared.yaml")
    write_rows(tmp_path / "test.csv", 5000, seed=3)
    write_rows(tmp_path / "train.csv", 3000, seed=1, until=DAY - timedelta(days=200))
    return tmp_path


def test_every_step_of_a_release(run_dag, registry, folder):
    add_version(registry, "churn", churn.fair_model())
    add_version(registry, "churn", churn.good_model())
    write_rows(folder / "live.csv", 15_000, seed=6, days=20)

    run = run_dag("native.releasing", logical_date=DAY, folder=folder)

    assert run.states == dict.fromkeys(run.states, "success")
    assert (run.returned("validate")["rows"], run.returned("wait")) == (5000, [1, 2])
    assert len((folder / "clean.csv").read_text().splitlines()) == 5001
    moves = [(name.rpartition("/")[2], extra["previous"], extra["version"]) for name, extra in run.events]
    assert [move[1:] for move in moves if move[0] == "champion"] == [(None, 1), (1, 2), (2, 1)]
    assert [move[1:] for move in moves if move[0] == "shadow"] == [(None, 2), (2, None)]
    assert registry.model("churn").aliases == {"production": 1}


def test_monitoring(run_dag, registry, folder):
    add_version(registry, "churn", churn.fair_model(), alias="production")
    adopt(registry, load_policy(folder / "policy.yaml"), reference=folder / "test.csv")
    rows = write_rows(folder / "log.csv", 4000, seed=5, days=2, newcomers=True)
    rows.drop(columns="churned").to_csv(folder / "log.csv", sep=";", index=False)
    rows[["customer_id", "churned"]].to_csv(folder / "labels.csv", sep=";", index=False)

    run = run_dag("native.watching", logical_date=DAY, folder=folder)

    assert run.states == {"daily": "success", "pinned": "success"}
    assert [run.returned(task)["rows"] for task in ("daily", "pinned")] == [2000, pytest.approx(1000, abs=3)]
    assert [run.returned(task)["failed"] for task in run.states] == [["feature_drift"]] * 2
    labelled = {each.tags["timeline"]: each.metrics["labelled"] for each in find_reports(registry, stage="monitor")}
    assert labelled == {"main": 2000, "pinned": run.returned("pinned")["rows"]}
    assert "tenure" in (folder / "page.html").read_text()
