import json
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from mlgate.cli import app
from tests import churn
from tests.registry_fixtures import add_version


@pytest.fixture
def arguments(registry, tmp_path):
    """A champion, a candidate, and one example that both get right."""
    add_version(registry, "churn", churn.good_model(), alias="champion")
    add_version(registry, "churn", churn.fair_model())
    loyal = {"contract": "two year", "tenure": 60, "monthly_charges": 20.0, "support_calls": 0, "churned": 0}
    (tmp_path / "examples.jsonl").write_text(json.dumps(loyal))
    policy = churn.write_policy(tmp_path, gate=[{"check": "examples", "file": "examples.jsonl"}])
    return ["--policy", str(policy), "--data", str(churn.write_test_rows(tmp_path))]


@contextmanager
def inspecting(arguments):
    command = [sys.executable, "-m", "mlgate", "inspect", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"(http://[^/]+)(\S+)", process.stdout.readline()).groups()
        finally:
            process.terminate()


def test_explain_prints_json_and_writes_the_page(arguments, tmp_path):
    page = tmp_path / "why.html"

    result = CliRunner().invoke(app, ["explain", *arguments, "--row", "3", "--json", "--html", str(page)])

    found = json.loads(result.stdout)
    assert (found["model"]["version"], found["method"], found["cases"][0]["method"]) == (1, "tree", "tree")
    assert {each["feature"]: each["direction"] for each in found["importance"]}["support_calls"] == 1
    assert "support_calls" in page.read_text()


@pytest.mark.slow
def test_a_case_saved_in_the_browser_makes_the_next_gate_run_fail(arguments):
    from playwright.sync_api import expect

    from tests.stack.browser import browser_at

    arguments = [*arguments, "--version", "2"]
    assert CliRunner().invoke(app, ["gate", *arguments]).exit_code == 0

    with inspecting(arguments) as (origin, path), browser_at(origin) as (page, complaints):
        page.goto(path)
        page.get_by_role("link", name="Next").click()
        page.wait_for_url("**/?row=1")
        panels = [page.get_by_role("region", name=role) for role in ("Candidate", "Champion")]
        before = [panel.locator("figure").inner_text() for panel in panels]
        page.get_by_label("support_calls").fill("9")
        page.get_by_label("contract").select_option("monthly")
        page.get_by_role("button", name="Update").click()
        for panel, reasons in zip(panels, before, strict=True):
            expect(panel).to_contain_text("Before the edits")
            expect(panel.locator(".says b")).to_have_text("1")
            assert panel.locator("figure").inner_text() != reasons
        page.get_by_label("The right churned").select_option("0")
        page.get_by_role("button", name="Save case").click()
        expect(page.get_by_role("status")).to_contain_text("Saved as case 2")
    assert complaints == []

    gated = CliRunner().invoke(app, ["gate", *arguments])
    assert gated.exit_code == 1
    assert "row 2 of examples.jsonl" in gated.stdout
