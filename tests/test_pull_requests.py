"""The command as a pipeline uses it: a check that records nothing, and a copy between registries."""

import json
import re

import mlflow.sklearn
import pytest
from markdown_it import MarkdownIt

from mlgate.judge import Finding
from mlgate.report import DataSummary, Report
from tests import churn
from tests.registry.test_connection import proxy
from tests.registry_fixtures import add_version
from tests.test_cli import mlgate, policy  # noqa: F401

# ruff: noqa: F811


def test_two_folders_are_compared_with_no_registry(mlgate, policy, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    for name, model in {"good": churn.good_model(), "fair": churn.fair_model()}.items():
        options = {"pip_requirements": ["scikit-learn"], "serialization_format": "cloudpickle"}
        mlflow.sklearn.save_model(model, tmp_path / name, **options)
    gate = ["gate", "--policy", policy, "--data", churn.write_test_rows(tmp_path), "--markdown", tmp_path / "pr.md"]

    assert mlgate(*gate, "--candidate", tmp_path / "good", "--champion", tmp_path / "fair")[0] == 0
    assert (tmp_path / "pr.md").read_text().startswith("### PASS")
    assert mlgate(*gate, "--candidate", tmp_path / "fair", "--champion", tmp_path / "good")[0] == 1
    assert "| fail | beats\\_champion |" in (tmp_path / "pr.md").read_text()


def test_a_dry_run_meets_the_champion_and_leaves_the_registry_as_it_was(mlgate, registry, policy, tmp_path):
    add_version(registry, "churn", churn.good_model(), alias="champion")
    add_version(registry, "churn", churn.fair_model())
    database = tmp_path / "mlflow" / "mlflow.db"
    before, data = database.read_bytes(), churn.write_test_rows(tmp_path)

    code, shown, _ = mlgate("gate", "--policy", policy, "--data", data, "--version", 2, "--dry-run", "--json")

    assert (code, json.loads(shown)["champion"]["version"]) == (1, 1)
    assert database.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("", "either --version or --candidate"),
        ("--version 1 --candidate model", "either --version or --candidate"),
        ("--version 1 --dry-run --promote", "Only a recorded result"),
        ("--candidate model --promote", "Only a recorded result"),
        ("--version 1 --champion model", "Add --dry-run"),
    ],
)
def test_options_that_contradict_each_other_are_refused(mlgate, policy, options, told):
    code, _, error = mlgate("gate", "--policy", policy, "--data", "test.csv", *options.split())

    assert (code, told in error) == (2, True)


def report_saying(*messages):
    findings = [Finding(check="in_set", status="fail", message=message) for message in messages]
    return Report(stage="data", findings=findings, rules_hash="", data=DataSummary(source="a", columns={}, rows=1))


def test_a_category_stays_text_in_markdown():
    hostile = "1. a|b <img src=x> ![x](https://example.com) `c` **d** @team #12 www.example.com &amp; \\\n# e"

    page = MarkdownIt("commonmark").enable("table").render(report_saying(hostile).to_markdown())

    assert set(re.findall(r"<(\w+)", page)) == {"h3", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert page.count("<td>") == 3
    assert not re.search(r"@team|#12|https://|www\.", page)
    assert "a|b &lt;img src=x&gt;" in page


def test_markdown_fits_in_a_comment():
    text = report_saying(*["é" * 5000] * 500).to_markdown()

    assert len(text) < 65_536
    assert re.search(r"And 4\d\d more\.", text)


def test_the_registry_that_is_copied_from_is_not_sent_mlflows_own_credentials(
    mlgate, registry, served_registry, mlflow_url, policy, monkeypatch
):
    add_version(served_registry, "for-the-command", churn.fair_model())
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "for-production")
    monkeypatch.setenv("MLGATE_FROM_TOKEN", "for-development")

    with proxy(mlflow_url) as (url, heard):
        copy = ["copy", "--policy", policy, "--from", "for-the-command/1", "--from-registry", url, "--json"]
        results = [json.loads(mlgate(*copy)[1]) for _ in range(2)]

    assert [(each["version"], each["changed"]) for each in results] == [(1, True), (1, False)]
    assert set(heard) == {"Bearer for-development"}
