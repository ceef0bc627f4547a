"""The boundary between the front ends and the workflows is plain JSON."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import timedelta
from types import SimpleNamespace

import pandas as pd
import pendulum
import pytest

import mlgate
from mlgate.airflow import ValidateDataOperator
from mlgate.checks import NotNull
from mlgate.demo.customers import make_customers
from mlgate.errors import UsageError
from mlgate.jobs import checking, monitoring, releasing, rollout
from mlgate.jobs.checking import DryRun, Gate, Validate
from mlgate.jobs.job import Connections, Job
from mlgate.jobs.monitoring import (
    AskForRetraining,
    CountOpenAlerts,
    DrillDown,
    FindWaiting,
    Monitor,
    TakeAlarms,
    TakeMessage,
)
from mlgate.jobs.releasing import Answer, Copy, Promote, Rollback, Weigh
from mlgate.jobs.rollout import FindUnlabelled, Rollout
from mlgate.registry.problems import Alert, Message
from mlgate.workflows.monitoring.delivery import TASK
from mlgate.workflows.results import Refusal
from tests import churn
from tests.registry.project import task
from tests.registry_fixtures import add_version
from tests.workflows.monitoring.test_late_labels import LATE

READ_JOBS = """
import json, pkgutil, sys
from mlgate.jobs.job import Connections
jobs = [(pkgutil.resolve_name(name).model_validate_json(job), outcome) for name, job, outcome in json.load(sys.stdin)]
"""
RUN_THEM = "print(json.dumps([job.outcomes().dump_json(job.run(Connections())).decode() for job, _ in jobs]))"
READ_OUTCOMES = """
[job.outcomes().validate_json(outcome) for job, outcome in jobs]
print(json.dumps(list(sys.modules)))
"""


def in_a_child(script, jobs, outcomes, **env):
    given = [
        (f"{type(job).__module__}:{type(job).__name__}", job.model_dump_json(), outcome)
        for job, outcome in zip(jobs, outcomes, strict=True)
    ]
    command = [sys.executable, "-c", READ_JOBS + script]
    ran = subprocess.run(command, input=json.dumps(given), env=os.environ | env, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def without_chance(outcome):
    """Ids are drawn at random, and clocks move on."""
    outcome = re.sub(r'\b[0-9a-f]{32}\b|(?<=^\[")[0-9a-f]{12}', "id", outcome)
    outcome = re.sub(r"sqlite:///[^\"]+", "registry", outcome)
    return json.loads(re.sub(r'"(seconds|made|time|taken|block/\w+)":("\d{4}-[^"]*"|[\d.e-]+)', r'"\1":0', outcome))


ROLLED_BACK = Alert(
    action="trigger", key="k", check="", severity="warn", title="Rolled back", summary="It was.", window="", report=""
)


def a_models_life(folder):
    """Version 1 replaces nobody, version 2 replaces it and is rolled back, and then production drifts."""
    changes = {"gate": churn.POLICY["gate"][:2], "monitor": [*churn.POLICY["monitor"], *LATE["monitor"]]}
    on = {"policy": churn.write_policy(folder, **LATE | changes), "actor": task("same")}
    test = churn.write_rows(folder / "test.csv", churn.logged(make_customers(5000, seed=3), churn.fair_model()))
    today = churn.logged(make_customers(600, seed=4, newcomers=True)).drop(columns="churned")
    rows = {"data": str(churn.write_rows(folder / "today.csv", today))}
    first, second = (pendulum.datetime(2026, 3, day, tz="Europe/Paris") for day in (1, 2))
    rules = {"extends": str(on["policy"]), "rollout": [{"check": "beats_champion", "metric": "roc_auc"}]}
    rolling = {"policy": rules, "actor": task("rolling")}
    sender = {"model": "churn", "sender": "run"}
    report = mlgate.monitor(today, churn.POLICY, reference=test)
    return [
        Validate(policy=mlgate.Policy(model="churn", data=[NotNull(columns=["tenure"])]), record=True, **rows),
        Promote(version=1, **on),
        Gate(version=1, data=test, candidate=mlgate.Scored(score="score", version=1), **on),
        Weigh(version=1, **on),
        Answer(version=1, action="approve", reason="It is the first.", **on),
        Promote(version=1, **on),
        Gate(version=2, data=test, only=["performance"], **on),
        Promote(version=2, **on),
        Rollback(reason="Complaints.", **on | {"actor": task("later")}),
        Monitor(window=(first, second), channels={"block/mail": "", TASK: ""}, scheduled=True, **rows, **on),
        FindWaiting(model="churn", window=second),
        TakeMessage(channels=["block/mail"], **sender),
        TakeAlarms(**sender),
        monitoring.Unsent(model="churn", sent=["gone"], keep=[Message(alert=ROLLED_BACK, channel="warn/mail")]),
        AskForRetraining(champion=1, moment=second, again_after=timedelta(days=7), **sender),
        DrillDown(report=report, reference=folder / "gone.csv", page=folder / "page.html", **rows, **on),
        CountOpenAlerts(model="churn"),
        DryRun(version=2, data=test, **on),
        Copy(original="churn/1", model="copied", **on),
        Gate(version=2, data=test, **on),
        Promote(version=2, **rolling),
        Rollout(window=(first, second), **rows, **rolling),
        FindUnlabelled(window=second, **rolling),
        monitoring.NoteFailure(model="churn", actor=task("same"), reason="There is no file."),
    ]


def test_every_job_survives_json_and_gives_the_same_outcome_in_a_child_process(registry, tmp_path):
    add_version(registry, "churn", churn.fair_model())
    add_version(registry, "churn", churn.good_model())
    twin = shutil.copy(registry.address.removeprefix("sqlite:///"), tmp_path / "twin.db")
    jobs = a_models_life(tmp_path)

    outcomes = [job.run(Connections(registry)) for job in jobs]
    here = [job.outcomes().dump_json(outcome).decode() for job, outcome in zip(jobs, outcomes, strict=True)]
    there = in_a_child(RUN_THEM, jobs, here, MLFLOW_TRACKING_URI=f"sqlite:///{twin}")

    defined = {
        each
        for module in (checking, monitoring, releasing, rollout)
        for each in vars(module).values()
        if is_a_job(each)
    }
    assert set(map(type, jobs)) == defined
    assert [type(outcome) is Refusal for outcome in outcomes] == [False, True] + [False] * (len(jobs) - 2)
    assert all(outcomes)
    assert (outcomes[8].version, len(outcomes[10])) == (1, 2)
    for job, outcome, own, childs in zip(jobs, outcomes, here, there, strict=True):
        assert type(job).model_validate_json(job.model_dump_json()).model_dump_json() == job.model_dump_json()
        read_back = job.outcomes().validate_json(own)
        assert (type(read_back), job.outcomes().dump_json(read_back).decode()) == (type(outcome), own)
        assert without_chance(childs) == without_chance(own)

    loaded = in_a_child(READ_OUTCOMES, jobs, here)
    assert not {"airflow", "mlflow", "numpy", "pandas", "polars", "scipy", "sklearn"}.intersection(loaded)


def is_a_job(value):
    return isinstance(value, type) and issubclass(value, Job) and value is not Job and "run" in vars(value)


def test_scores_by_class_survive_json(registry, tmp_path):
    add_version(registry, "kinds")
    rows = pd.DataFrame({"y": [1, 2, 3] * 50}).assign(**{f"p{k}": lambda r, k=k: (r.y == k) * 1.0 for k in (1, 2, 3)})
    job = Gate(
        policy={"model": "kinds", "target": "y", "gate": [{"check": "metric", "metric": "accuracy", "min": 0.5}]},
        version=1,
        data=churn.write_rows(tmp_path / "rows.csv", rows),
        candidate=mlgate.Scored(score={3: "p3", 1: "p1", 2: "p2"}),
    )

    assert Gate.model_validate_json(job.model_dump_json()).run(Connections()).report.findings[0].value == 1


def test_a_job_that_stays_in_its_process_takes_live_objects():
    class OwnCheck(NotNull):
        pass

    job = Validate(policy=mlgate.Policy(data=[OwnCheck(columns=["a"])]), data=pd.DataFrame({"a": [1, None]}))

    assert job.run(Connections()).report.findings[0].value == 1


def test_an_operators_job_names_its_connection_and_holds_no_credential(monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_LAKE", json.dumps({"conn_type": "aws", "login": "key", "password": "s3cr3t"}))
    operator = ValidateDataOperator(task_id="validate", policy={}, data="s3://lake/a.csv", data_conn_id="lake")
    ti = SimpleNamespace(dag_id="dag", run_id="run", task_id="validate", map_index=-1)

    job = Validate(data=operator.source(operator.data), **operator.request({"ti": ti, "dag_run": None}))

    assert json.loads(job.model_dump_json())["data"] == {"location": "s3://lake/a.csv", "connection": "lake"}
    assert "s3cr3t" not in job.model_dump_json()
    assert Validate.model_validate_json(job.model_dump_json()) == job


def test_an_argument_of_the_wrong_kind_is_named():
    with pytest.raises(UsageError, match=r"^`candidate`: .*Scored"):
        Gate(policy={}, version=1, data="rows.csv", candidate="models:/churn/1")
