"""Rollouts of a registered model, whose gate is dictated and whose live rows are real."""

import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from mlgate import Scored
from mlgate.registry.runs import load_report
from mlgate.registry.timeline import newest_windows
from mlgate.workflows.promotion.champions import history
from mlgate.workflows.rollout.recorded import Period
from tests.registry.project import Project, task
from tests.registry_fixtures import add_version
from tests.test_cli import mlgate  # noqa: F401
from tests.workflows.rollout.live import START, day, policy

COLUMNS = {"candidate": Scored(score="new"), "champion": Scored(score="old")}
BETTER, WORSE = {"new": 0.1, "old": 1.5}, {"new": 1.5, "old": 0.1}


def staged(registry, *models, versions=2, **keys):
    """Version 1 is the champion, version 2 is staged, and any others wait."""
    project = Project.start(registry).under(**policy(scored_by=None) | keys)
    for model in models or [None] * versions:
        project.gate(version := add_version(registry, "churn", model))
        project.submit(version)
    return project


def days(first, last, **options):
    return pl.concat(day(number, **options) for number in range(first, last))


def period(project, rows, **options):
    return Period(project.registry, project.policy, data=rows, **options).run()


def by_version(rows, new=2, old=1):
    return rows.with_columns(version=pl.col("version").replace({4: new, 3: old})).drop("new", "old")


def fitted(*features):
    rows = day(999, 2000).to_pandas()
    return LogisticRegression().fit(rows[list(features)], rows["y"])


def used(outcome):
    return outcome.judged[-1].report.findings[0].n


def test_evidence_builds_up_over_stored_windows_which_are_not_monitorings(registry):
    project = staged(registry)

    outcomes = [period(project, days(*span, **BETTER), **COLUMNS) for span in [(0, 3), (0, 3), (3, 4), (4, 9)]]

    assert [used(outcome) for outcome in outcomes] == [900, 900, 1200, 2700]
    assert [outcome.state for outcome in outcomes] == ["staged"] * 3 + ["promoted"]
    assert project.aliases() == {"champion": 2}
    assert newest_windows(registry, "churn") == []
    promotion = next(entry for entry in history(registry, project.policy)[::-1] if entry.action == "promote")
    assert (load_report(registry, promotion.report).stage, promotion.previous) == ("rollout", 1)
    assert period(project, "nowhere.csv").summary == "No version of churn is staged."


def test_registered_models_are_scored_on_logged_features_and_the_former_comes_back(registry):
    project = staged(registry, fitted("id"), fitted("odds"), promotion={"guard_for": "30d"})
    assert period(project, days(0, 10).select("id", "at", "odds", "y")).state == "promoted"

    guarded = period(project, days(10, 12))
    assert guarded.state == "guarded"
    assert (
        "Version 2 is the champion already. If it proves worse, version 1 comes back." in guarded.judged[0].report.notes
    )
    blind = period(project, days(12, 14).drop("odds"))
    assert blind.problems[0].startswith("Version 2 is not guarded, since it cannot be compared with the former")
    assert project.champion() == 2

    reversed_ = days(14, 20).with_columns(odds=-pl.col("odds"))
    assert period(project, reversed_.with_columns(at=pl.col("at") + timedelta(days=30))).state == "idle"
    outcome = period(project, reversed_)
    assert (outcome.state, outcome.version, project.aliases()) == ("rolled_back", 2, {"champion": 1})


def test_a_canary_takes_its_versions_from_the_ledger(registry):
    project = staged(registry, scored_by="version", promotion={"guard_for": "30d"})

    not_served_yet = period(project, by_version(days(0, 2, share=0)))
    assert (not_served_yet.state, not_served_yet.problems) == ("staged", [])
    assert period(project, by_version(days(2, 14, rows=1500, share=0.5, **BETTER))).state == "promoted"

    assert "is not guarded" in period(project, by_version(days(14, 15, share=1))).problems[0]
    assert period(project, by_version(days(15, 25, rows=1500, share=0.5, new=3, old=0.1))).state == "rolled_back"


def test_a_guard_holds_only_being_worse_against_the_new_champion(registry):
    checks = (
        {"check": "beats_champion", "metric": "brier", "by": 0.01},
        {"check": "metric", "metric": "brier", "max": 0.2},
    )
    project = staged(registry, rollout=list(checks), promotion={"guard_for": "30d"})
    period(project, days(0, 10, **BETTER), **COLUMNS)
    both_poor = days(10, 20, new=3).with_columns(old="new", former="new")

    assert "is not guarded" in period(project, both_poor, **COLUMNS).problems[0]
    assert (
        "missing in every row"
        in (period(project, both_poor.with_columns(former=None), former=Scored(score="former"), **COLUMNS).problems[0])
    )
    outcome = period(project, both_poor, former=Scored(score="former"), **COLUMNS)
    assert (outcome.state, outcome.problems, project.champion()) == ("guarded", [], 2)


def test_an_error_moves_nothing_and_loses_no_counts(registry):
    project = staged(registry)
    period(project, days(0, 3), **COLUMNS)

    broken = period(project, days(0, 3).drop("new"), **COLUMNS)

    assert "Version 2 cannot be compared with version 1" in broken.problems[0]
    assert project.aliases() == {"champion": 1, "challenger": 2}
    assert used(period(project, days(3, 4), **COLUMNS)) == 1200


def test_a_new_champion_starts_the_evidence_afresh(registry):
    project = staged(registry)
    period(project, days(0, 4, **BETTER), **COLUMNS)
    project.move_by_hand(project.add())

    outcome = period(project, days(4, 5, **BETTER), **COLUMNS)

    assert (used(outcome), outcome.judged[0].report.champion.version) == (300, 3)


@pytest.mark.parametrize("kind", [pl.Datetime, pl.Date])
def test_late_labels_count_once_they_come_and_rollout_for_runs_from_the_first(registry, tmp_path, kind):
    project, states = staged(registry, promotion={"rollout_for": "5d"}), []
    everything = days(0, 24).with_columns(pl.col("at").cast(kind))
    for first in range(0, 24, 4):
        everything[first * 300 : (first + 4) * 300].drop("y").write_parquet(log := tmp_path / f"{first}.parquet")
        labels = everything[: max(first - 8, 0) * 300].select("id", "y")
        states.append(((outcome := period(project, log, labels=labels, **COLUMNS)).state, used(outcome)))

    assert states == [*[("staged", 0)] * 3, ("staged", 1200), ("staged", 2400), ("expired", 3600)]
    assert "undecided after 5d" in outcome.summary
    assert project.aliases() == {"champion": 1}


def test_labels_that_never_come_are_told_and_withdraw_nobody(registry):
    project = staged(registry, labels={"overdue_after": "7d"})

    outcome = period(project, days(0, 2).drop("y"), **COLUMNS)

    assert (outcome.state, outcome.problems) == ("staged", [])
    assert outcome.warnings == ["No labels have arrived for this window, more than 7d after it ended."]


def test_rows_that_withdrew_one_challenger_are_not_held_against_the_next(registry, tmp_path):
    project, actor = staged(registry, versions=3), task()
    days(0, 10, **WORSE).write_parquet(log := tmp_path / "log.parquet")

    first, retry, by_hand = (period(project, log, actor=who, **COLUMNS) for who in (actor, actor, task()))

    assert [(turn.state, turn.version) for turn in first.turns] == [("withdrawn", 2), ("staged", 3)]
    assert (retry.state, retry.judged, retry.turns[-1].move.repeated) == ("withdrawn", [], True)
    assert (by_hand.state, used(by_hand)) == ("staged", 0)


def test_rows_from_before_it_was_staged_are_left_out(registry):
    project = staged(registry)
    now = datetime.now(UTC).replace(tzinfo=None)
    rows = pl.concat([days(0, 10, **WORSE), days(10, 12)]).with_columns(pl.col("at") + (now - START - timedelta(10)))

    outcome = period(project, rows.filter(~pl.col("at").is_between(now - timedelta(hours=1), now, "left")), **COLUMNS)

    assert (outcome.state, used(outcome)) == ("staged", 600)
    assert "when this comparison began, are left out" in outcome.judged[0].report.notes[0]


def test_without_times_no_row_counts_twice(registry, tmp_path):
    project, log = staged(registry, time=None), tmp_path / "log.parquet"
    days(0, 1).write_parquet(log)
    period(project, log, **COLUMNS)
    days(0, 2).write_parquet(log)

    assert used(period(project, log, **COLUMNS)) == used(period(project, log, window="again", **COLUMNS)) == 600


def test_the_command_stages_waits_and_exits_0_only_on_a_promotion(registry, tmp_path, mlgate):  # noqa: F811
    rules = policy(
        model="churn", scored_by=None, features=None, gate=[{"check": "metric", "metric": "brier", "max": 1}]
    )
    (path := tmp_path / "policy.json").write_text(json.dumps(rules))
    for name, rows in {"test": days(50, 60), "first": days(0, 3), "then": days(3, 12)}.items():
        rows.drop("score").write_csv(tmp_path / f"{name}.csv")
    said = []
    for model in (fitted("id"), fitted("odds"), fitted("odds")):
        version = add_version(registry, "churn", model)
        code, out, _ = mlgate(
            "gate", "--policy", path, "--version", version, "--data", tmp_path / "test.csv", "--promote"
        )
        said.append((code, out.splitlines()[-1]))
    assert said == [
        (0, "Version 1 is now the champion of churn."),
        (0, "Version 2 of churn is staged under the alias 'challenger', and its rollout decides on promotion."),
        (0, "Version 3 of churn passed, and waits for its rollout."),
    ]

    code, out, _ = mlgate("rollout", tmp_path / "first.csv", "--policy", path, "--json")
    assert (code, json.loads(out)["verdict"]) == (1, "hold")
    code, out, _ = mlgate("rollout", tmp_path / "then.csv", "--policy", path)
    assert code == 0
    assert out.splitlines()[-1].startswith("Version 2 is now the champion of churn, in place of version 1. Version 3")
    code, _, err = mlgate("rollout", tmp_path / "test.csv", "--policy", path, "--candidate-score", "absent")
    assert (code, "absent" in err) == (1, True)
    assert "rollout_pass  v2" in mlgate("history", "--policy", path)[1]
