"""Records that `mlflow gc` has removed."""

import json

import pytest
from typer.testing import CliRunner

from mlgate.airflow.versions import new_versions
from mlgate.cli import app
from mlgate.errors import MissingError, UsageError
from mlgate.registry.actor import Actor
from mlgate.registry.names import POINTER
from mlgate.registry.runs import find_runs, finish_run, start_run
from mlgate.workflows.promotion.card import card
from mlgate.workflows.promotion.champions import champion, history
from mlgate.workflows.reset import reset_ledger
from tests.registry.project import Killed

pytestmark = pytest.mark.usefixtures("small_pages")


def collect(registry, run_id):
    registry.tracking.delete_run(run_id)
    registry.tracking._hard_delete_run(run_id)


def lose_the_ledger(project):
    collect(project.registry, project.registry.model("churn").tags[POINTER])


@pytest.mark.parametrize("page", [0, -1])
def test_one_command_replaces_a_lost_ledger_and_records_who_and_why(project, tmp_path, page):
    registry, policy = project.registry, tmp_path / "policy.yaml"
    project.release(), project.release()
    collect(registry, list(find_runs(registry, {"kind": "ledger"}))[page].info.run_id)
    with pytest.raises(UsageError, match=r"deleted for good.*mlgate reset"):
        project.history()
    policy.write_text("model: churn")

    done = CliRunner().invoke(app, ["reset", "--policy", str(policy), "--reason", "Purged.", "--json"])

    first = history(registry, project.policy)[0]
    assert json.loads(done.stdout)["ledger"] == first.to_dict()
    assert (first.action, first.actor.user, first.reason) == ("reset", Actor().user, "Purged.")
    assert project.champion() == 2
    assert project.release() == project.champion()
    assert project.rollback().version == 2


def test_a_whole_ledger_is_never_reset(project):
    project.release()
    before = project.history()

    assert reset_ledger(project.registry, project.policy, reason="Just in case.") is None
    assert project.history() == before


def test_a_reset_killed_between_any_two_writes_is_finished_by_the_next(project):
    project.release()
    for writes in range(5):
        lose_the_ledger(project)
        with pytest.raises(Killed):
            reset_ledger(project.dying(writes).registry, project.policy, reason="Purged.")
        reset_ledger(project.registry, project.policy, reason="Purged.")
        assert project.history() == [("reset", 1), ("found", 1)]


def test_after_a_reset_the_profile_is_kept_and_a_rolled_back_version_is_not_new(project, monkeypatch):
    registry = project.registry
    monkeypatch.setattr("mlgate.airflow.hook.MlflowHook.get_conn", lambda hook: registry)
    project.release(), project.release(), project.rollback(), project.add()
    profile = start_run(registry, "profile", {"kind": "profile", "model": "churn", "version": 1}).run_id
    finish_run(registry, profile)
    lose_the_ledger(project)

    reset_ledger(registry, project.policy, reason="Purged.")

    assert champion(registry, project.policy).profile_run == profile
    assert new_versions("churn", "champion", None, None) == [3]
    collect(registry, profile)
    with pytest.raises(MissingError, match=f"{profile}.*mlgate adopt"):
        champion(registry, project.policy).load_profile(registry)


def test_a_version_whose_report_is_lost_still_has_a_card_and_can_be_gated_again(project):
    project.gate(project.add())
    [report] = project.standing(1).reports
    collect(project.registry, report)

    evidence = card(project.registry, project.policy, 1)

    assert evidence.verdict == "incomplete"
    assert f"MLflow has no run {report}" in evidence.to_html()
    assert "check was run" not in evidence.to_html()
    with pytest.raises(UsageError, match=f"must be gated again.*{report}"):
        project.promote(1)
    project.gate(1)
    assert project.promote(1).changed
