import json
from pathlib import Path

import pytest
from mlflow.entities import Param

from mlgate.errors import UsageError
from mlgate.registry.connection import Registry
from mlgate.registry.ledger import Ledger
from mlgate.registry.names import POINTER, current_names
from tests.registry.project import Project

pytestmark = pytest.mark.usefixtures("small_pages")


def install(project, pages):
    """Put stored pages into MLflow, under the run ids that it gives them."""
    tracking, experiment = project.registry.tracking, project.registry.experiment_id
    run_ids = {name: tracking.create_run(experiment, "test", 0, [], name).info.run_id for name in pages}
    for name, params in pages.items():
        text = json.dumps(params)
        for placeholder, run_id in run_ids.items():
            text = text.replace(placeholder, run_id)
        tracking.log_batch(run_ids[name], [], [Param(*item) for item in json.loads(text).items()], [])
    project.registry.tag_model("churn", POINTER, run_ids["PAGE-1"])


def test_a_stored_ledger_of_format_1_opens_and_carries_on(registry):
    project = Project.start(registry, versions=3)
    project.move_by_hand(2)
    install(project, json.loads(Path(__file__).with_name("ledger_format_1.json").read_text()))

    assert project.history() == [
        *[("found", 1), ("hold", 2), ("approve", 2), ("promote", 2)],
        *[("pass", 3), ("promote", 3), ("rollback", 2)],
    ]
    assert project.gate(1).attempt == 3
    assert project.standing(1).decision == "needs_approval"
    assert project.rollback().version == 1


def formats(project):
    """Of each page, from the one at which every reader starts."""
    params = project.registry.tracking.get_run(project.registry.model("churn").tags[POINTER]).data.params
    while (opening := json.loads(params["opening"])) and opening["previous"]:
        yield opening["format"]
        params = project.registry.tracking.get_run(opening["previous"]).data.params
    yield opening["format"]


def test_a_ledger_has_format_1_until_its_first_rollout_and_older_readers_then_meet_format_2_first(registry):
    project = Project.start(registry, versions=3)
    project.move_by_hand(2)
    install(project, json.loads(Path(__file__).with_name("ledger_format_1.json").read_text()))
    project = project.rolling()
    project.gate(project.add())
    before = project.history()
    assert set(formats(project)) == {1}

    project.submit(4)

    assert list(formats(project))[:2] == [2, 1]
    assert project.history() == [*before, ("stage", 4)]
    project.submit(), project.submit()
    assert list(formats(project))[:2] == [2, 2]


def test_a_newer_format_is_refused(registry):
    project = Project.start(registry, versions=1)
    install(project, {"PAGE-1": {"opening": '{"format": 3}'}})

    with pytest.raises(UsageError, match="format 3; upgrade mlgate"):
        project.gate(1)


def test_of_two_writers_who_read_the_same_entries_one_loses(project):
    project.gate(project.add())
    for _ in range(6):
        first, second = Ledger(project.registry, "churn"), Ledger(project.registry, "churn")
        entries = first.read()
        second.read()

        assert first.append(entries[0], after=entries).seq == len(entries) + 1
        assert second.append(entries[0], after=entries) is None


def test_a_promotion_reads_no_more_of_a_long_ledger_than_of_a_short_one(project, monkeypatch):
    fetched, counts = set(), []
    get_run = project.registry.tracking.get_run
    monkeypatch.setattr(project.registry.tracking, "get_run", lambda run: fetched.add(run) or get_run(run))
    for _ in range(8):
        version = project.add()
        project.gate(version)
        fetched.clear()
        project.promote(version)
        counts.append(len(fetched))

    assert max(counts) <= 2
    assert len(project.history()) == 16


@pytest.mark.parametrize("deleted", ["run", "experiment", "for good"])
def test_a_deleted_ledger_is_an_error_and_no_fresh_start(project, deleted):
    version, tracking = project.release(), project.registry.tracking
    page = project.registry.model("churn").tags[POINTER]
    if deleted == "experiment":
        tracking.delete_experiment(project.registry.experiment_id)
    else:
        tracking.delete_run(page)
    if deleted == "for good":
        tracking._hard_delete_run(page)

    with pytest.raises(UsageError, match="ledger of 'churn' was deleted"):
        project.gate(version)


def test_the_ledger_is_found_without_its_tag_from_another_experiment_and_after_a_rename(project):
    project.release(), project.release()
    history, registry = project.history(), project.registry

    assert Project.start(Registry(registry.address, experiment="elsewhere")).history() == history
    registry.models.delete_registered_model_tag("churn", POINTER)
    assert project.history() == history
    project.rollback()
    registry.models.rename_registered_model("churn", "renamed")
    assert Project.start(registry, "renamed").history() == [*history, ("rollback", 1)]


def test_a_model_registered_anew_inherits_no_results(project):
    project.gate(project.add())
    project.registry.models.delete_registered_model("churn")

    assert project.standing(project.add()).decision == "refused"


def test_reading_starts_no_ledger(project):
    project.add()
    assert (project.history(), current_names(project.registry)) == ([], {})
    project.gate(1)
    assert current_names(project.registry) == {"churn": "churn"}


def test_a_reason_is_kept_whole_or_refused(project):
    project.gate(project.add(), "hold")
    reason = "Ça va \"très\" bien\n'✓' " * 40 + "."

    assert project.approve(1, reason=reason).reason.endswith(reason)
    with pytest.raises(UsageError, match="too long"):
        project.approve(1, reason="x" * 1001)
    project.approve(1, reason="𝄞" * 1000)
    assert project.promote(1).changed
