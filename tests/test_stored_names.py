"""What users have stored is found again by these hashes, names and paths, so none of them may change.

`stored_names.json` holds what commit 864ac49 gave. Add to it for a new check, and never regenerate it.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from sklearn.linear_model import LogisticRegression

import mlgate
from mlgate.cli import main
from tests.checks.every_case import every_case, report_of
from tests.registry.project import open_problems
from tests.registry_fixtures import add_version

PINNED = json.loads(Path(__file__).with_name("stored_names.json").read_text())
POLICY = {
    "model": "churn",
    "target": "y",
    "id": "id",
    "features": ["usage", "calls"],
    "data": [{"check": "range", "column": "usage", "min": 0}],
    "gate": [{"check": "metric", "metric": "roc_auc", "min": 0.6}],
    "monitor": [{"check": "feature_drift"}, {"check": "fairness", "by": ["plan"], "metric": "recall", "max_gap": 0.9}],
}


def rows(shift=0):
    """By arithmetic, since a library's random numbers may change with its version."""
    row = np.arange(2000)
    usage = row * 37 % 101
    score = (usage + 0.5) / 101
    columns = {"id": row, "usage": usage / 4 + shift, "calls": row % 7, "plan": np.where(row % 3, "basic", "plus")}
    return pd.DataFrame(columns | {"y": (usage + row % 41 > 70).astype(int), "score": score})


def hashes():
    policy = POLICY | {"score": "score", "features": ["usage", "calls", "plan"], "threshold": 0.5}
    scored = mlgate.Scored(score="score")
    report = mlgate.monitor(rows(shift=9), policy, reference=rows())
    return {
        **{stage: mlgate.load_policy(policy).rules_hash(stage) for stage in ("data", "gate", "monitor")},
        "profile": mlgate.profile(rows(), policy).key,
        "fingerprint by id": mlgate.gate(scored, policy, rows()).data.fingerprint,
        "fingerprint by features": mlgate.gate(scored, policy | {"id": None}, rows()).data.fingerprint,
        **{f"batch of {finding.check}": finding.details["batch"] for finding in report.findings if finding.subject},
    }


def records(registry, folder, monkeypatch):
    """The names in MLflow after a version is gated, promoted and monitored."""
    (folder / "policy.yaml").write_text(json.dumps(POLICY))
    rows().to_csv(folder / "test.csv", index=False)
    rows(shift=9).to_csv(folder / "window.csv", index=False)
    add_version(registry, "churn", LogisticRegression().fit(rows()[POLICY["features"]], rows()["y"]))
    monkeypatch.chdir(folder)
    for command in ("gate --version 1 --data test.csv --promote", "monitor window.csv --window 2026-03-02"):
        monkeypatch.setattr(sys, "argv", ["mlgate", *command.split(), "--policy", "policy.yaml"])
        with pytest.raises(SystemExit):
            main()

    client = MlflowClient(registry.address)
    names = {
        "model": [*client.get_registered_model("churn").tags],
        "version": [*client.get_model_version("churn", "1").tags],
    }
    for experiment in client.search_experiments(filter_string="name LIKE 'mlgate%'"):
        for run in client.search_runs([experiment.experiment_id]):
            tags = [
                f"{key}={value}" if key.endswith(("kind", "stage", "format", "_hash", "timeline")) else key
                for key, value in run.data.tags.items()
            ]
            files = [file.path for file in client.list_artifacts(run.info.run_id)]
            names[f"{experiment.name}: {run.info.run_name}"] = [*tags, *run.data.params, *run.data.metrics, *files]
    return names


def airflow_names():
    from mlgate.airflow import MlflowHook, ModelVersionTrigger, ValidateDataOperator, champion_asset, drift_asset

    (link,) = ValidateDataOperator(task_id="task", data="rows.csv", policy=POLICY).operator_extra_links
    path, arguments = ModelVersionTrigger("churn").serialize()
    return {
        "trigger": [path, arguments],
        "link": [f"{type(link).__module__}.{type(link).__name__}", link.name, link.xcom_key],
        "hook": [f"{MlflowHook.__module__}.{MlflowHook.__name__}", MlflowHook.conn_type],
        "assets": [[asset.name, asset.uri] for asset in (champion_asset("churn"), drift_asset("churn"))],
    }


def keys_of_details(case):
    findings = [finding for scenario in ("pass", "fail") for finding in report_of(case, scenario).findings]
    return {key for finding in findings if finding.check == case.entry["check"] for key in finding.details}


def test_the_hashes_of_rules_profiles_test_sets_and_batches():
    assert hashes() == PINNED["hashes"]


@pytest.mark.parametrize("name", PINNED["checks"])
def test_a_checks_family_and_identity(name):
    stage, pinned = name.split()[0], PINNED["checks"][name]
    (check,) = getattr(mlgate.load_policy({stage: [pinned["entry"]]}), stage)

    assert (check.family, check.identity) == (pinned["family"], pinned["identity"])


@every_case
def test_the_keys_of_a_checks_details(case):
    assert keys_of_details(case) >= set(PINNED["checks"][f"{case.stage} {case.entry['check']}"]["details"])


@every_case
def test_a_finding_that_was_stored_without_its_kind_of_chart_is_drawn_the_same(case):
    for finding in report_of(case, "fail").findings:
        released = {key: value for key, value in finding.details.items() if key != "chart_kind"}

        assert finding.model_copy(update={"details": released}).chart == finding.chart


def test_the_names_in_mlflow_and_the_key_of_an_alert(registry, tmp_path, monkeypatch):
    found = records(registry, tmp_path, monkeypatch)

    assert [
        (place, name) for place, names in PINNED["mlflow"].items() for name in names if name not in found[place]
    ] == []
    assert [problem.key for problem in open_problems(registry)["churn"]] == [PINNED["alert"]]


def test_the_paths_and_names_that_airflow_keeps():
    assert airflow_names() == PINNED["airflow"]
