import time

import pytest

from mlgate.errors import UsageError
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.ledger import Ledger
from mlgate.registry.rules import NotAllowedError
from mlgate.workflows.promotion.champions import history
from tests.registry.project import Dictated, Project, task

ADA = Actor(user="ada", authenticated=True)


def refuses(project, version, because, **options):
    before = project.champion()
    with pytest.raises(NotAllowedError, match=because):
        project.promote(version, **options)
    assert project.champion() == before


def test_a_pass_is_promoted_once_and_all_of_it_is_on_record(project):
    project.release()
    version = project.add()
    project.gate(version)

    first, second = project.promote(version, actor=task("a")), project.promote(version, actor=task("a"))

    assert first.to_dict() == {"model": "churn", "version": 2, "previous": 1, "changed": True}
    assert (second.changed, second.repeated, project.promote(version).repeated) == (False, True, False)
    assert project.history() == [("pass", 1), ("promote", 1), ("pass", 2), ("promote", 2)]
    entry = history(project.registry, project.policy)[-1]
    assert (entry.actor.run_id, entry.previous, entry.fingerprint) == ("a", 1, "test")
    assert entry.rules_hash == project.policy.rules_hash("gate")


@pytest.mark.parametrize(("outcome", "action"), [("fail", "reject"), ("error", "error")])
def test_a_failure_is_tagged_and_can_be_neither_promoted_nor_approved(project, outcome, action):
    version = project.add()
    refuses(project, version, "no gate result")
    project.gate(version)
    project.gate(version, outcome)

    refuses(project, version, "failed the gate")
    with pytest.raises(NotAllowedError, match="failed the gate"):
        project.approve(version)
    tags = project.registry.version("churn", version).tags
    assert (tags["mlgate_verdict"], tags["mlgate_reason"]) == ("fail", f"A {outcome}.")
    assert project.history() == [("pass", 1), (action, 1)]


def test_a_hold_asks_nobody_by_default_and_moves_once_approved(project):
    version = project.add()
    project.gate(version, "hold")

    assert (project.standing(version).decision, project.standing(version).ask) == ("needs_approval", False)
    assert project.under(promotion={"approval": "on_hold"}).standing(version).ask
    refuses(project, version, "on hold")
    project.approve(version, actor=ADA)
    assert project.promote(version).changed
    assert history(project.registry, project.policy)[-1].reason.endswith("approved by ada: Looks right.")


def test_a_result_is_void_once_the_rules_or_the_champion_change(project):
    first, second = project.add(), project.add()
    project.gate(first)
    under_way = project.begin_gate(second)
    refuses(project.under(gate=[Dictated(strictness=1)]), first, "other rules")

    project.promote(first)
    project.end_gate(under_way)

    refuses(project, second, "before the alias last moved")


def test_always_wants_an_approval_of_this_very_result(project):
    project = project.under(promotion={"approval": "always"})
    version = project.add()
    project.gate(version)
    refuses(project, version, "always wants approval")
    shown = project.approve(version).result

    project.gate(version, data="other")

    refuses(project, version, "always wants approval")
    with pytest.raises(NotAllowedError, match="changed since"):
        project.approve(version, result=shown)
    with pytest.raises(UsageError, match="no earlier champion"):
        project.rollback(to=version)
    with pytest.raises(UsageError, match="reason"):
        project.approve(version, reason=" ")


def test_retries_of_the_gate_and_the_approval_change_nothing(project):
    version = project.add()
    for _ in range(2):
        project.gate(version, "hold", actor=task("gate"))
        project.approve(version, actor=task("approve"))

    assert project.history() == [("hold", 1), ("approve", 1)]
    assert project.standing(version).decision == "allowed"


def test_only_a_listed_and_authenticated_user_counts(project):
    strict = project.under(promotion={"approval": "always", "approvers": ["ada"]})
    version = project.add()
    project.gate(version)

    for impostor in (Actor(user="ada"), Actor(user="bob", authenticated=True)):
        with pytest.raises(NotAllowedError, match="Only ada"):
            strict.approve(version, actor=impostor)
        project.approve(version, actor=impostor)
        refuses(strict, version, "always wants approval")
    strict.approve(version, actor=ADA)
    assert strict.promote(version).changed


def test_the_last_answer_stands(project):
    version = project.add()
    project.gate(version, "hold")
    project.approve(version, actor=task("yes"))
    project.decline(version, actor=ADA)
    project.approve(version, actor=task("yes"))

    refuses(project, version, "declined by ada: Not now")
    assert project.approve(version).decision == "allowed"


def test_the_last_answer_stands_when_one_task_asks_several_times(project):
    version = project.add()
    project.gate(version, "hold")

    for answer in (project.decline, project.approve, project.decline):
        answer(version, actor=task("cleared"))

    refuses(project, version, "was declined")


def test_an_approval_expires_and_the_same_task_can_renew_the_result(project):
    version = project.add()
    project.gate(version, "hold", actor=task("gate"))
    project.under(promotion={"expires": "1d"}).approve(version)
    hasty = project.under(promotion={"expires": "0.01s"})
    time.sleep(0.02)

    refuses(hasty, version, "gate it again")
    hasty.gate(version, "hold", actor=task("gate"))
    assert project.standing(version).decision == "needs_approval"


def test_via_makes_a_version_pass_through_another_alias_first(project):
    staging, live = project.under(alias="challenger"), project.under(promotion={"via": "challenger"})
    version = project.add()
    live.gate(version)
    refuses(live, version, "must first hold the alias 'challenger'")
    refuses(staging, version, "no gate result")

    staging.gate(version)
    staging.promote(version)

    assert live.promote(version).changed


def test_a_model_that_serves_under_another_alias_is_not_taken_to_have_no_champion(project):
    early = project.add()
    project.gate(early)
    serving, version = project.add(alias="production"), project.add()

    report = project.gate(version)

    assert report.verdict == "hold"
    assert "'production' (version 2)" in report.reason
    refuses(project, version, "'production'")
    refuses(project, early, "'production'")
    named = project.under(alias="production")
    assert named.begin_gate(version).rival == serving
    named.gate(version)
    assert named.promote(version).previous == serving


def test_a_model_in_the_production_stage_is_not_taken_to_have_no_champion(project):
    project.registry.models.transition_model_version_stage("churn", project.add(), "Production", False)

    assert "the stage Production (version 1)" in project.gate(project.add()).reason


def test_after_a_rollback_the_old_task_cannot_bring_the_model_back_and_the_next_one_waits(project):
    good, bad = project.release(), project.release(actor=task("old"))
    waiting = project.add()
    project.gate(waiting)

    assert project.rollback().to_dict() == {"model": "churn", "version": good, "previous": bad, "changed": True}

    refuses(project, bad, "gated again", actor=task("old"))
    refuses(project, waiting, "gated again")
    for version in (bad, waiting):
        project.gate(version)
        refuses(project, version, "waits for a person", actor=task("old"))
    project.approve(waiting)
    project.promote(waiting)
    assert project.release() == project.champion()
    project.gate(bad)
    refuses(project, bad, "a person took the alias from it")


def test_a_second_rollback_goes_further_and_a_retry_does_not(project):
    for _ in range(3):
        project.release()

    moves = [project.rollback(actor=task(run)) for run in ("a", "a", "b", "a")]

    assert [(move.version, move.changed) for move in moves] == [(2, True), (2, False), (1, True), (1, False)]
    with pytest.raises(UsageError, match="no earlier champion"):
        project.rollback()


def test_a_rollback_goes_only_to_an_earlier_champion_that_still_exists(project):
    found = project.add(alias="champion")
    deleted, _, never = project.release(), project.release(), project.add()
    project.registry.models.delete_model_version("churn", deleted)

    with pytest.raises(UsageError, match="version 2 or 1 of churn; 4 must pass the gate"):
        project.rollback(to=never)
    with pytest.raises(UsageError, match="no version 2"):
        project.rollback()
    assert [project.rollback(to=found).changed for _ in range(2)] == [True, False]


@pytest.mark.parametrize("back_to", [1, None])
def test_a_revert_by_hand_is_recorded_and_never_undone(project, back_to):
    project.release()
    bad = project.release(actor=task("old"))
    project.move_by_hand(back_to)

    refuses(project, bad, "gated again", actor=task("old"))
    assert project.history()[-1] == ("revert_by_hand", back_to)
    project.gate(bad)
    refuses(project, bad, "waits for a person")


def test_a_move_forward_by_hand_is_recorded_and_promotion_carries_on(project):
    project.release()
    by_hand = project.add(alias="champion")

    assert project.history()[-1] == ("move_by_hand", by_hand)
    assert project.begin_gate(by_hand).rival == 1
    assert project.release() == project.champion()
    assert project.rollback().version == by_hand


def test_attempts_count_distinct_versions_on_one_test_set_across_champions(project):
    project.release()
    second, third, fourth = project.add(), project.add(), project.add()

    assert project.gate(second, "error").attempt == 2
    assert project.begin_gate(third).attempt == 2
    assert project.gate(fourth, "fail").attempt == 3
    assert project.gate(fourth, "error").attempt == 3
    assert project.gate(third).attempt == 2
    assert project.gate(second).attempt == 4
    assert project.gate(second, data="fresh").attempt == 1


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_promotion_on_the_file_store_is_refused(tmp_path, monkeypatch, prefix):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    project = Project.start(Registry(f"{prefix}{tmp_path}/mlruns"), versions=1)
    project.gate(1)

    with pytest.raises(UsageError, match="file store, where two promotions at once can both win"):
        project.promote(1)
    assert project.champion() is None


def test_earlier_results_are_told_but_another_dags_reasons_are_not(registry):
    project = Project.start(registry, versions=1)
    project.gate(1, "fail", data="march", actor=task().model_copy(update={"dag_id": "another"}))
    project.gate(1, "hold", data="april", actor=task())

    report = project.gate(1, data="may", actor=task())

    assert [(each.verdict, each.reason) for each in report.earlier] == [("hold", "A hold."), ("fail", "")]
    assert "this version failed on other rows. That was in another DAG." in report.to_text()


def test_an_answer_that_comes_after_the_promotion_is_recorded_once_as_void(registry):
    project, approver = Project.start(registry, versions=1), task()
    project.gate(1)
    shown = project.standing(1).result
    project.promote(1)

    for _ in range(2):
        project.approve(1, result=shown, actor=approver)

    assert [entry.action for entry in Ledger(registry, "churn").read()][-2:] == ["applied", "void_answer"]
