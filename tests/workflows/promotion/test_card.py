import json
import sys

import pytest

from mlgate.cli import main
from mlgate.demo import candidates
from mlgate.demo.customers import make_customers
from mlgate.errors import UsageError
from mlgate.policy import load_policy
from mlgate.registry.actor import Actor
from mlgate.registry.runs import save_report
from mlgate.registry.timeline import Timeline
from mlgate.workflows.gate.recorded import gate_version
from mlgate.workflows.promotion.card import card, gather_card
from mlgate.workflows.validation.validate import validate
from tests.registry.project import Dictated, Project, task
from tests.registry_fixtures import add_version
from tests.report.samples import MARKUP, Page, monitored

FAIRNESS = {"check": "fairness", "by": ["gender"]}
RULES = {
    "model": "churn",
    "target": "churned",
    "threshold": 0.2,
    "data": [{"check": "row_count", "min": 10}],
    "gate": [
        {"check": "metric", "metric": "roc_auc", "min": 0.5},
        {"check": "beats_champion", "metric": "f1"},
        FAIRNESS,
    ],
}


def test_a_card_joins_the_tasks_of_a_split_gate_and_says_what_was_not_tested(registry):
    policy, rows, actor = load_policy(RULES), make_customers(3000, seed=1), task("one")
    add_version(registry, "churn", candidates.linear(rows))
    save_report(registry, validate(rows, policy), actor)
    save_report(registry, validate(rows[:5], policy), task("another"))
    gate_version(registry, policy, 1, data=rows, only=["performance"], actor=actor)
    half = card(registry, policy, 1)
    gate_version(registry, policy, 1, data=rows, only=["fairness"], actor=actor.model_copy(update={"task_id": "fair"}))
    whole = card(registry, policy, 1)

    assert "Fairness between groups: no fairness check was run." in half.not_tested
    assert (half.verdict, whole.verdict) == ("incomplete", "pass")
    assert not any("fairness" in gap.lower() for gap in whole.not_tested)
    assert any(gap.startswith("beats_champion was skipped") for gap in whole.not_tested)
    assert [report.data.rows for report in whole.validations] == [3000]
    text = Page(whole.to_html()).text
    assert "The selection rate by gender" in text
    assert "Behaviour in production: no window" in text
    assert "no claim of compliance" in text


def test_a_card_shows_the_approval_and_only_the_windows_that_the_version_served(registry):
    project = Project.start(registry).under(promotion={"approval": "on_hold"})
    project.release()
    project.gate(project.add(), "hold")
    project.approve(2, MARKUP, actor=Actor(user="reviewer"))
    project.promote(2)
    for version, window in zip("122", monitored([0, 0, 0]), strict=True):
        Timeline(registry, "churn").record(window, task(), labels_due=None, tags={"champion": version})

    evidence = card(registry, project.policy)
    page = Page(evidence.to_html())

    assert (evidence.version, evidence.verdict, evidence.aliases) == (2, "hold", ["champion"])
    assert f"approve v2 {MARKUP} reviewer" in page.text
    assert "Latest window: fail" in page.text
    assert "2 windows, 2 Jan to 3 Jan 2026: 1 failed" in page.text
    assert not page.all("script")
    assert card(registry, project.policy, 1).ledger[-1].version == 2


def test_a_card_rests_on_the_latest_result_and_tells_of_rules_that_changed_since(registry):
    project = Project.start(registry, versions=1)
    project.gate(1, "pass", data="first")
    project.gate(1, "fail", data="second")

    evidence = card(registry, project.under(gate=[Dictated(strictness=1, name="stricter")]).policy, 1)

    assert (evidence.verdict, len(evidence.gates)) == ("fail", 1)
    assert "this version passed on other rows" in Page(evidence.to_html()).text
    assert not any("was run" in gap for gap in evidence.not_tested)
    assert any("today's policy" in gap and "stricter" in gap for gap in evidence.not_tested)


def test_a_version_that_was_never_gated_has_no_verdict(registry):
    project = Project.start(registry, versions=1)

    assert "Gate: incomplete No result" in Page(card(registry, project.policy, 1).to_html()).text
    with pytest.raises(UsageError, match="name a version"):
        card(registry, project.policy)
    with pytest.raises(UsageError, match="no version 7"):
        card(registry, project.policy, 7)


def test_the_command_writes_the_page_and_prints_json_on_request(registry, tmp_path, monkeypatch, capsys):
    Project.start(registry).release()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.yaml").write_text("model: churn")

    for extra in ([], ["--json"]):
        monkeypatch.setattr(sys, "argv", ["mlgate", "card", "--policy", "policy.yaml", *extra])
        with pytest.raises(SystemExit, match="0"):
            main()
    sentence, fields = capsys.readouterr().out.split("\n", 1)

    assert sentence == "The card of churn version 1 is in card-v1.html."
    assert "Evidence on churn version 1" in (tmp_path / "card-v1.html").read_text(encoding="utf-8")
    assert [entry["action"] for entry in json.loads(fields)["ledger"]] == ["pass", "promote"]


def test_what_is_hidden_from_a_reader_is_not_called_untested_or_unapproved(registry):
    project = Project.start(registry, versions=1).under(promotion={"approval": "always"})
    project.gate(1, actor=task())
    project.approve(1, actor=task())
    project.promote(1)

    whole = Page(gather_card(registry, "churn", 1).to_html()).text
    partial = Page(gather_card(registry, "churn", 1, may_see=lambda actor: actor.dag_id is None).to_html()).text

    assert "no fairness check was run" in whole
    assert "recorded by a DAG that you may not read" in partial
    assert not any(claim in partial for claim in ("check was run", "No approval", "no validation"))


def test_a_card_tells_of_a_move_by_hand_before_and_after_the_ledger_has_noticed_it(registry):
    project = Project.start(registry)
    project.release()
    project.gate(project.add(), "fail")
    project.move_by_hand(2)

    loser, before = (card(registry, project.policy, version) for version in (1, 2))
    project.standing(2)

    assert loser.by_hand == ["The alias 'champion' was taken from it outside mlgate."]
    assert "Moved by hand It was given the alias 'champion' outside mlgate" in Page(before.to_html()).text
    assert card(registry, project.policy, 2).by_hand == before.by_hand
