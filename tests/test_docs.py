"""The manual's examples are run, its policies are loaded, and its generated pages are up to date."""

import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest

import mlgate
from docs import examples
from docs.generate import pages
from mlgate.demo.customers import make_customers
from tests import churn
from tests.airflow_fixtures import ROOT
from tests.registry_fixtures import add_version

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in examples.PAGES and blocks(page, "(?:python|yaml)")],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "example.py").write_text("\n\n".join(blocks(page, "python")))
    try:
        __import__("example")
        for text in blocks(page, "yaml"):
            (tmp_path / "policy.yaml").write_text(text)
            assert mlgate.load_policy("policy.yaml") != mlgate.Policy()
    finally:
        sys.modules.pop("example", None)


@pytest.mark.slow
def test_the_tutorial_and_the_guides_work_as_written_and_show_real_output():
    followed = subprocess.run([sys.executable, "-m", "docs.examples"], cwd=ROOT, capture_output=True, text=True)

    assert followed.returncode == 0, f"{followed.stdout}{followed.stderr}If that is right, run `make docs`."
    assert set((ROOT / "docs" / "guides").iterdir()) < set(examples.PAGES)


def test_an_excerpt_follows_the_output_that_it_is_taken_from():
    real = ["PASS on 20 rows", "age passed.", "The gain is 0.5.", "Its interval is new.", "It is promoted.", "Done."]
    shown = ["PASS on 10 rows", "...", "The gain is 0.2.", "It is promoted.", "..."]

    assert examples.excerpt(real, like=shown) == [real[0], "...", *real[2:5], "..."]


@every_page
def test_a_pages_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())

    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_files_that_a_gate_and_a_window_pass_through_exist():
    steps = re.findall(r"^\| \d+ \|.*", (ROOT / "docs" / "architecture.md").read_text(), flags=re.MULTILINE)
    files = re.findall(r"`([\w/]+\.py)`", "".join(steps))

    assert files
    assert [file for file in files if not (ROOT / "provider" / "mlgate" / file).exists()] == []


def test_the_generated_pages_are_up_to_date():
    assert [path.name for path, text in pages().items() if path.read_text() != text] == [], "Run `make docs`."


def test_the_readmes_dags_promote_a_model_and_monitor_it(run_dag, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.yaml").write_text(blocks(PAGES[0], "yaml")[0])
    (tmp_path / "predictions").mkdir()
    churn.write_test_rows(tmp_path)
    churn.write_rows(tmp_path / "predictions" / "2026-03-01.csv", churn.logged(make_customers(2000, seed=4)))
    add_version(registry, "churn", churn.fair_model())

    released = run_dag("readme.release")
    watched = run_dag("readme.watch", datetime(2026, 3, 1, tzinfo=UTC))

    assert released.returned("gate_and_promote.promote")["changed"]
    assert registry.model("churn").aliases == {"champion": 1}
    assert (watched.returned("monitor")["verdict"], watched.returned("monitor")["rows"]) == ("pass", 2000)


def test_the_architecture_pages_own_checks_measure_what_they_say(tmp_path, monkeypatch):
    page = ROOT / "docs" / "architecture.md"
    (tmp_path / "example.py").write_text(blocks(page, "python")[0])
    (policy := tmp_path / "policy.yaml").write_text(blocks(page, "yaml")[0])
    (rows := tmp_path / "rows.csv").write_text("bottles,returned\n" + "6,0\n7,0\n12,0\n24,1\n" * 25)
    monkeypatch.syspath_prepend(tmp_path)
    try:
        validated = mlgate.validate(rows, policy)
        gated = mlgate.gate(lambda given: given.bottles / 30, policy, rows, champion=lambda given: given.bottles / 60)
    finally:
        sys.modules.pop("example", None)

    assert [finding.value for finding in validated.findings + gated.findings] == [25, 0.25, 0.25, 0]
