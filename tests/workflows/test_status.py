"""What the list of models says, from records made by hand."""

from datetime import UTC, datetime, timedelta

import pytest

from mlgate.judge import Finding
from mlgate.registry import ledger
from mlgate.registry.actor import Actor
from mlgate.registry.latest import note_failure, note_validation
from mlgate.registry.problem_store import ProblemStore
from mlgate.workflows.status import statuses
from tests.registry.fleet import NOW, counting, monitor, report
from tests.registry.project import Project, task


@pytest.fixture
def project(registry):
    project = Project.start(registry)
    project.release()
    monitor(registry, "churn", days_ago=0)
    return project


def told(project, days_later=0):
    [status] = statuses(project.registry, datetime.now(UTC) + timedelta(days_later))
    return status.state, " ".join(each.text for each in status.attention)


def test_a_model_is_ok_only_once_it_is_monitored_and_while_nothing_fails(registry):
    project = Project.start(registry)
    project.release()
    assert told(project) == ("unmonitored", "No window has been monitored.")

    for days_ago, status, state in [(2, "pass", "ok"), (1, "inconclusive", "unclear"), (0, "fail", "failing")]:
        monitor(registry, "churn", days_ago, status)
        assert told(project)[0] == state


def test_a_daily_monitor_may_rest_for_a_weekend_and_no_longer(project):
    assert told(project, days_later=3) == ("ok", "")
    assert told(project, days_later=4) == ("overdue", "It was last monitored 4 days ago.")


def test_a_backfill_does_not_become_the_last_window(project, registry):
    monitor(registry, "churn", days_ago=30, status="inconclusive")

    assert told(project) == ("ok", "")


def test_a_failed_monitoring_task_shows_until_it_next_succeeds(project, registry):
    actor = monitor(registry, "churn", days_ago=0)
    ProblemStore(registry, "churn", "main").change(lambda record: note_failure(record, actor, "There is no day.csv."))

    assert told(project) == ("failing", "The monitoring task failed in watch just now. There is no day.csv.")
    monitor(registry, "churn", days_ago=0)
    assert told(project) == ("ok", "")


def test_a_failed_validation_shows_until_that_task_passes_in_a_later_run(project, registry):
    def validate(status, run, **where):
        checked = report("churn", "data", Finding(check="range", status=status, message="Too old."))
        note_validation(registry, checked, "0" * 32, task(run).model_copy(update=where))
        return told(project)

    assert validate("fail", "monday", map_index=0) == (
        "failing",
        "The data failed validation in release just now. Too old.",
    )
    assert validate("pass", "monday", map_index=1)[0] == validate("pass", "monday", task_id="other")[0] == "failing"
    assert validate("pass", "tuesday", map_index=0) == ("ok", "")


def test_a_version_waits_until_a_person_has_decided(project):
    project.gate(project.add(), "fail")
    assert told(project) == ("ok", "")

    project.gate(project.add(), "hold")
    assert told(project) == (
        "waiting",
        "Version 3 was put on hold just now, and waits to be approved or promoted. A hold.",
    )
    project.decline(3)
    assert told(project) == ("ok", "")


def test_a_version_in_a_rollout_waits_for_nobody(project):
    project.rolling().submit()

    assert told(project) == ("ok", "")


def test_a_version_that_waits_behind_a_challenger_is_named_until_its_turn_comes(project):
    rolling = project.rolling()
    rolling.submit()
    rolling.submit()
    assert told(project) == ("ok", "Version 3 waits for its rollout.")

    rolling.judge("fail")
    assert told(project) == ("ok", "")


@pytest.mark.parametrize(
    ("outcome", "approval", "afterwards"),
    [("hold", "never", "ok"), ("pass", "always", "ok"), ("pass", "never", "waiting")],
)
def test_a_version_no_longer_waits_once_it_is_too_late_to_approve_it(project, outcome, approval, afterwards):
    hurried = project.under(promotion={"approval": approval, "expires": "2d"})
    hurried.gate(hurried.add(), outcome)

    assert [told(project, days_later)[0] for days_later in (1, 3)] == ["waiting", afterwards]


def test_a_refused_version_that_is_made_champion_by_hand_shows_before_and_after_the_ledger_notices(project):
    project.gate(project.add(), "fail")
    project.move_by_hand(2)

    state, text = told(project)
    assert (state, "is on version 2, but the ledger has version 1" in text) == ("failing", True)
    project.history()
    moved = "The alias champion was moved to version 2 outside mlgate. The gate refused version 2. A fail."
    assert told(project) == ("failing", moved)
    project.rollback()
    assert told(project) == ("ok", "")


def test_what_waits_is_seen_across_the_end_of_a_page(registry, monkeypatch):
    monkeypatch.setattr(ledger, "PAGE_SIZE", 12)
    project = Project.start(registry)
    project.release()
    for outcome in ("fail", "fail", "fail", "hold", "fail"):
        project.gate(project.add(), outcome, actor=Actor())

    assert "Version 5 was put on hold" in told(project)[1]


def test_a_deleted_model_is_not_listed(project, registry):
    registry.models.delete_registered_model("churn")

    assert statuses(registry, NOW) == []


def test_the_calls_do_not_grow_with_the_models(registry):
    def add(name):
        project = Project.start(registry, name)
        project.release()
        project.gate(project.add(), "hold")
        project.move_by_hand(2)
        monitor(registry, name, days_ago=0, status="fail")
        fresh, calls = counting(registry)
        return len(statuses(fresh)), len(calls)

    (_, for_one), *_, last = map(add, "abcd")

    assert last == (4, for_one)
    assert 0 < for_one <= 15
