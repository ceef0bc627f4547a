"""The life of a challenger, with dictated verdicts."""

import time
from itertools import count

import pytest

from mlgate.errors import PolicyError, UnreachableError, UsageError
from mlgate.registry.rules import NotAllowedError
from mlgate.workflows.promotion.card import card
from tests.registry.project import Killed, Project, task


@pytest.fixture
def project(project):
    """Version 1 is the champion, and version 2 its challenger."""
    rolling = project.rolling(guard_for="1d")
    assert str(rolling.submit()) == "Version 1 is now the champion of churn."
    assert rolling.submit().state == "staged"
    return rolling


def test_the_newest_that_waits_is_staged_next_and_the_others_are_passed_over(project):
    assert [project.submit().state for _ in range(2)] == ["waiting"] * 2
    assert project.aliases() == {"champion": 1, "challenger": 2}

    assert project.judge("pass") == [("promoted", 2), ("staged", 4)]
    assert project.judge("fail") == [("withdrawn", 4)]

    assert project.aliases() == {"champion": 2}
    moves = [entry for entry in project.history() if entry[0] != "pass"]
    assert moves == [
        *[("promote", 1), ("stage", 2), ("wait", 3), ("wait", 4), ("rollout_pass", 2), ("promote", 2)],
        *[("stage", 4), ("withdraw", 4), ("unstage", None)],
    ]
    evidence = card(project.registry, project.policy, 4)
    assert [entry.action for entry in evidence.ledger] == ["pass", "wait", "stage", "withdraw", "unstage"]
    assert "A fail." in evidence.to_html()


def test_a_staged_version_becomes_champion_by_no_other_way(project):
    with pytest.raises(NotAllowedError, match="has yet to pass its rollout"):
        project.approve(2)
    with pytest.raises(NotAllowedError, match="has yet to pass its rollout"):
        project.promote(2)
    with pytest.raises(NotAllowedError, match="remove the alias 'challenger' first"):
        project.under(target="y").promote(2)
    with pytest.raises(UsageError, match="no earlier champion"):
        project.rollback(to=2)
    assert project.submit(2).to_dict() == {
        "model": "churn", "version": 2, "previous": None, "changed": False, "state": "staged",
    }  # fmt: skip

    project.registry.set_alias("churn", "challenger", None)
    assert project.under(target="y").promote(2).changed


def test_a_version_that_a_person_put_under_the_alias_is_no_challenger(project):
    project.submit()
    contest = project.contest()
    project.registry.set_alias("churn", "challenger", project.add())

    assert project.judge("pass", contest) == []
    assert (project.contest(), project.aliases()) == (None, {"champion": 1, "challenger": 4})
    assert project.submit().state == "staged"


def test_approval_is_asked_at_the_last_step_and_outlasts_rollout_for(project):
    project = project.rolling(approval="always")
    assert not project.standing(2).ask

    assert project.judge("pass") == [("needs_approval", 2)]
    assert project.judge("hold", overdue=True) == []
    assert project.standing(2).ask
    project.approve(2)

    assert project.submit(2).to_dict()["changed"]
    assert project.aliases() == {"champion": 2}


@pytest.mark.parametrize("answer", ["no", "none"])
def test_a_no_withdraws_it_and_so_does_silence(project, answer):
    project = project.rolling(approval="always", expires="1s" if answer == "none" else "1d")
    project.judge("pass")
    project.decline(2) if answer == "no" else time.sleep(1)

    assert project.judge("pass") == [("withdrawn" if answer == "no" else "expired", 2)]
    assert project.aliases() == {"champion": 1}


def test_a_new_champion_voids_a_pass_and_its_approval(project):
    project = project.rolling(approval="always")
    project.judge("pass")
    project.approve(2)
    project.move_by_hand(project.add())

    assert project.submit(2).state == "staged"
    assert project.judge("pass") == [("needs_approval", 2)]


def test_a_hold_is_approved_once_and_a_second_rollout_needs_a_person(project):
    project.judge("fail")
    project.gate(2)
    with pytest.raises(NotAllowedError, match="has had a rollout already"):
        project.submit(2)
    project.approve(2)
    assert project.submit(2).state == "staged"

    project.gate(project.add(), "hold")
    with pytest.raises(NotAllowedError, match="on hold"):
        project.submit(3)
    project.approve(3)
    project.submit(3)
    assert project.judge("hold", overdue=True) == [("expired", 2), ("staged", 3)]
    assert project.judge("pass") == [("promoted", 3)]


def test_the_gate_keeps_its_say(project):
    project.submit()
    stricter = project.under(**project.policy.model_dump(include={"target", "rollout"}), threshold=0.3)
    assert stricter.judge("pass") == [("blocked", 2)]
    assert "gated under other rules" in stricter.standing(2).reason

    project.gate(3, "fail"), project.gate(2, "fail")
    assert project.judge("hold") == [("withdrawn", 2)]
    assert project.aliases() == {"champion": 1}


def test_a_guard_ends_with_its_time(project):
    project.judge("pass")
    guard = project.contest(guard=True)
    time.sleep(1)

    assert project.rolling(guard_for="1s").judge("fail", guard) == []
    assert project.judge("fail", guard) == [("rolled_back", 2)]


def test_a_policys_own_via_is_no_champions_alias(registry):
    project = Project.start(registry).rolling(via="shadow")
    project.submit()

    ((move),) = (turn.move for turn in project.submit().turns)

    assert (move.alias, move.role, move.version) == ("shadow", "challenger", 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"alias": "Challenger"}, "needs two aliases"),
        ({"rollout": [{"check": "metric", "metric": "brier", "max": 1}]}, "needs a blocking `beats_champion`"),
        ({"labels": {"mature_after": "2d"}}, "before any label is mature"),
    ],
)
def test_a_rollout_that_could_not_work_is_refused(project, keys, message):
    with pytest.raises(PolicyError, match=message):
        project.under(**project.policy.model_dump(include={"target", "rollout", "promotion"}) | keys).submit(2)


def test_a_turn_that_dies_between_any_two_writes_is_made_and_told_by_its_retry(registry):
    for writes in count():
        project = Project.start(registry, f"dying-{writes}").rolling()
        project.submit(), project.submit(), project.submit()
        contest, actor = project.contest(), task()
        try:
            project.dying(writes).judge("pass", contest, actor=actor)
            break
        except Killed:
            assert project.judge("pass", contest, actor=actor) == [("promoted", 2), ("staged", 3)]
        assert project.aliases() == {"champion": 2, "challenger": 3}
        assert project.history().count(("promote", 2)) == 1
    assert writes == 7


def test_a_promotion_is_announced_though_mlflow_goes_down_after_it(project):
    project = project.rolling(approval="always")
    project.judge("pass")
    project.approve(2)

    def go_down(write):
        if write == "delete_registered_model_alias":
            raise UnreachableError("MLflow is down.")

    outcome = project.watched(go_down).submit(2)

    assert (outcome.state, outcome.turns[0].move.changed, outcome.setbacks) == ("promoted", True, ["MLflow is down."])
