import json
import sqlite3
from datetime import UTC, datetime, timedelta

import pytest

import mlgate
from mlgate.airflow import RolloutOperator
from mlgate.demo.customers import dated, last_quarter, make_customers
from mlgate.jobs.job import Connections
from mlgate.jobs.releasing import Promote
from mlgate.jobs.rollout import Rollout
from mlgate.registry.runs import load_report
from mlgate.workflows.gate.recorded import gate_version
from tests import churn
from tests.airflow.test_releasing import answer_when_asked
from tests.airflow_fixtures import ROOT
from tests.registry_fixtures import add_version
from tests.workflows.rollout.live import START, day, policy
from tests.workflows.rollout.test_recorded import BETTER, days, fitted

CHAMPION, CHALLENGER = "mlgate/churn/champion", "mlgate/churn/aliases/challenger"


def stage(registry, rules, test_rows, *models):
    for model in models:
        gate_version(
            registry, mlgate.load_policy(rules), version := add_version(registry, "churn", model), data=test_rows
        )
        Promote(policy=rules, version=version).run(Connections(registry))


@pytest.fixture
def rules(registry, tmp_path):
    """Version 2 is staged, and will need approval."""
    gate = [{"check": "metric", "metric": "brier", "max": 1}]
    keys = policy(model="churn", scored_by=None, features=None, gate=gate, promotion={"approval": "always"})
    (path := tmp_path / "policy.yaml").write_text(json.dumps(keys | {"labels": {"overdue_after": "9999d"}}))
    add_version(registry, "churn", fitted("id"), alias="champion")
    stage(registry, path, days(50, 56), fitted("odds"))
    return path


def test_the_example_promotes_a_challenger_on_logged_features(run_dag, registry, tmp_path):
    add_version(registry, "churn", churn.fair_model(), alias="champion")
    rules = ROOT / "dags/policies/rollout.yaml"
    stage(registry, rules, last_quarter(make_customers(10_000, seed=3)), churn.good_model())
    live = dated(make_customers(36_000, seed=8), START, days=12)
    files = {
        "data": churn.write_rows(tmp_path / "log.csv", live.drop(columns="churned")),
        "labels": churn.write_rows(tmp_path / "labels.csv", live[["customer_id", "churned"]]),
    }

    Rollout(policy=rules, window=(START, START + timedelta(4)), **files).run(Connections(registry))
    for number in range(5, 13):
        run = run_dag("roll_out", (START + timedelta(number)).replace(tzinfo=UTC), **files)
        if run.returned("rollout")["state"] != "staged":
            break

    assert dict(run.events) == {
        CHAMPION: {"model": "churn", "version": 2, "previous": 1, "changed": True},
        CHALLENGER: {"model": "churn", "version": None, "previous": 2, "changed": True},
    }


def test_a_backfill_promotes_nobody_on_rows_that_the_challenger_may_have_learnt(
    run_dag, registry, tmp_path, monkeypatch
):
    add_version(registry, "churn", churn.fair_model(), alias="champion")
    rules = ROOT / "dags/policies/rollout.yaml"
    stage(registry, rules, last_quarter(make_customers(10_000, seed=3)), churn.good_model())
    old = churn.write_rows(tmp_path / "log.csv", dated(make_customers(15_000, seed=2), START, days=12))

    def as_a_backfill(task, context, run=RolloutOperator.run):
        task.span = timedelta(12)
        return run(task, {**context, "dag_run": context["dag_run"].model_copy(update={"run_type": "backfill"})})

    monkeypatch.setattr(RolloutOperator, "run", as_a_backfill)
    run = run_dag("roll_out", (START + timedelta(12)).replace(tzinfo=UTC), data=old, labels=old)

    assert (run.returned("rollout")["state"], run.returned("rollout")["rows"]) == ("staged", 0)
    assert registry.model("churn").aliases == {"champion": 1, "challenger": 2}


def test_a_query_is_rendered_again_for_a_day_whose_labels_have_come(run_dag, rules, registry, tmp_path):
    rows = days(0, 2).to_pandas()
    rows["day"] = (rows["at"] + timedelta(1)).dt.date.astype(str)
    for number in (1, 2):
        with sqlite3.connect(tmp_path / "log.db") as database:
            rows.assign(y=rows["y"].where(rows["id"] < 300 * (number - 1))).to_sql("log", database, if_exists="replace")
        database.close()
        date = datetime(2026, 3, 2 + number, tzinfo=UTC)
        run = run_dag("rolling.daily", date, policy=rules, data=f"sqlite:///{tmp_path}/log.db")

    assert (run.returned("rollout")["verdict"], run.events) == ("hold", [])
    assert load_report(registry, run.returned("rollout")["run_id"]).findings[0].n == 300


def test_an_error_fails_the_task_and_a_pass_is_put_to_a_person(
    run_dag, rules, registry, mailbox, monkeypatch, tmp_path
):
    asked = answer_when_asked(monkeypatch, "Approve")

    def run_on(rows):
        rows.write_parquet(tmp_path / "log.parquet")
        return run_dag("rolling.approved", policy=rules, data=tmp_path / "log.parquet")

    broken = run_on(day(0).drop("new"))
    assert (broken.states["release.rollout"], broken.tries["release.rollout"]) == ("failed", 1)
    assert list(run_on(day(0)).states.values()).count("skipped") == 2
    assert registry.model("churn").aliases == {"champion": 1, "challenger": 2}

    run = run_on(days(1, 12, **BETTER))

    assert (run.returned("release.rollout")["state"], len(asked)) == ("needs_approval", 1)
    assert {name for name, _ in run.events} == {CHAMPION, CHALLENGER}
    assert registry.model("churn").aliases == {"champion": 2}
    topics = [message["subject"].rpartition("/")[2] for message in mailbox.messages]
    assert topics == ["block", "needs_approval-2", "promoted-2"]
