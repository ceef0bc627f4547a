"""Writers that die or stall at the worst moment."""

from contextlib import suppress
from datetime import timedelta

import pytest

from mlgate.errors import UnreachableError, UsageError
from mlgate.registry.rules import NotAllowedError
from tests.registry.project import Killed, Project, task

pytestmark = pytest.mark.usefixtures("impatient")


@pytest.mark.parametrize("in_airflow", [True, False])
def test_a_rollback_killed_between_any_two_writes_goes_back_exactly_one(registry, in_airflow):
    for writes in range(99):
        project, actor = Project.start(registry, f"model-{writes}"), task() if in_airflow else None
        project.add(alias="champion"), project.release(), project.release()
        with suppress(Killed):
            project.dying(writes).rollback(actor=actor)
            break
        assert project.champion() in (2, 3)
        assert project.rollback(actor=actor).changed
        assert project.champion() == 2
    assert writes >= 3


def test_a_gate_killed_between_any_two_writes_is_recorded_once_by_its_retry(registry):
    for writes in range(99):
        project, actor = Project.start(registry, f"model-{writes}", versions=1), task()
        with suppress(Killed):
            project.dying(writes).gate(1, actor=actor)
            break
        assert project.gate(1, actor=actor).attempt == 1
        assert project.history() == [("pass", 1)]
        assert registry.version(project.policy.model, 1).tags["mlgate_verdict"] == "pass"
    assert writes >= 10


def test_no_other_task_repeats_an_interrupted_promotion_that_a_person_reverted(project):
    old, new = project.release(), project.add()
    project.gate(new)
    with pytest.raises(Killed):
        project.dying(writes=2).promote(new)
    assert project.champion() == new
    project.move_by_hand(old)

    project.gate(project.add())

    assert project.champion() == old
    assert project.history()[-3:] == [("pass", new), ("cancel", new), ("pass", 3)]


@pytest.mark.parametrize("approval", ["never", "always"])
def test_a_late_retry_of_an_interrupted_promotion_asks_before_it_may_undo_a_revert(project, monkeypatch, approval):
    old, new, actor = project.release(), project.add(), task()
    project = project.under(promotion={"approval": approval})
    project.gate(new), project.approve(new)
    with pytest.raises(Killed):
        project.dying(writes=2).promote(new, actor=actor)
    assert project.champion() == new
    project.move_by_hand(old)
    monkeypatch.setattr("mlgate.registry.rules.MAX_UNWATCHED", timedelta(0))

    for _ in range(2):
        with pytest.raises(NotAllowedError, match="may have put the champion back"):
            project.promote(new, actor=actor)
        project.gate(new)

    assert project.champion() == old
    project.approve(new)
    assert project.promote(new).changed


def test_a_writer_that_stalls_does_not_undo_a_newer_promotion(project):
    slow, quick = project.add(), project.add()
    project.gate(slow), project.gate(quick)

    def overtake(write):
        if write == "set_registered_model_alias" and project.champion() is None:
            project.promote(quick)

    with pytest.raises(NotAllowedError):
        project.watched(overtake).promote(slow)
    assert project.champion() == quick
    assert project.history()[2:] == [("cancel", slow), ("promote", quick)]


def test_a_move_that_mlflow_refuses_leaves_the_ledger_usable(project):
    version, reserved = project.add(), project.under(alias="latest")
    reserved.gate(version)

    with pytest.raises(UsageError, match="reserved"):
        reserved.promote(version)
    assert project.history() == [("pass", 1), ("cancel", 1)]
    assert project.release() == project.champion()


@pytest.mark.parametrize("stays_down", [False, True])
@pytest.mark.parametrize("lost", [1, 2, 3], ids=["intent", "alias", "applied"])
def test_a_rollback_whose_reply_is_lost_succeeds_or_says_what_is_safe_to_repeat(project, lost, stays_down):
    project.add(alias="champion"), project.release(), project.release()
    registry, writes = project.registry, []

    def losing(call, is_write):
        def send(*arguments):
            if stays_down and len(writes) >= lost:
                raise ConnectionError
            reply = call(*arguments)
            if is_write:
                writes.append(call)
                if len(writes) == lost:
                    raise ConnectionError
            return reply

        return send

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry.tracking, "log_param", losing(registry.tracking.log_param, True))
        for name, is_write in {"set_registered_model_alias": True, "get_registered_model": False}.items():
            patch.setattr(registry.models, name, losing(getattr(registry.models, name), is_write))
        if stays_down or lost == 1:
            with pytest.raises(UnreachableError, match="rollback --to 2` is safe"):
                project.rollback()
        else:
            assert project.rollback().changed
            assert project.champion() == 2

    project.rollback(to=2)
    assert project.history()[-2:] == [("promote", 3), ("rollback", 2)]
    assert project.champion() == 2
