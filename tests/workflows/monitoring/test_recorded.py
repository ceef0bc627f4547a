from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from mlgate.demo.customers import make_customers
from mlgate.workflows.monitoring.recorded import Monitoring
from tests import churn
from tests.registry.project import Killed, Project, open_problems
from tests.report.samples import Page
from tests.workflows.monitoring.production import Production, day

OPENS, RESOLVES = ("trigger", "feature_drift"), ("resolve", "feature_drift")


def test_a_window_run_twice_is_one_record_and_one_alert(production):
    heard = [production.run(number, drifted=number >= 5) for number in (5, 5, 3, 6)]

    assert heard == [[OPENS], [], [], []]
    assert len(production.windows()) == 3
    assert production.windows()[0].metrics["feature_drift/tenure"] > 0.2
    assert production.heard[0].summary.startswith("churn version 1, since 2026-03-05: ")


def test_a_windows_report_names_its_version_and_its_reference(production):
    production.run(1)

    page = Page(production.last.report.to_html()).text

    assert "Monitoring of churn version 1, window 2026-03-01" in page
    assert "Reference of version 1A stored profile, 4,000 rows" in page


def test_a_problem_that_came_and_went_while_the_pager_was_down_is_told_once(production):
    production.run(1, drifted=True, pager_down=True)

    assert production.run(2) == [OPENS, RESOLVES]
    assert production.run(1, drifted=True, today=3) == []


def test_a_window_that_finishes_after_the_next_one_still_alerts(production):
    production.run(2)

    assert production.run(1, drifted=True, today=3) == [OPENS, RESOLVES]


def test_no_window_is_stored_without_its_problem(registry, tmp_path):
    production = Production(registry, tmp_path)
    for writes in range(99):
        timeline = f"dies after {writes}"
        production.registry = Project(registry, production.policy).dying(writes).registry
        with suppress(Killed):
            production.run(1, drifted=True, timeline=timeline, pager_down=True)
            break
        production.registry = registry
        stored, heard = production.windows(timeline=timeline), production.run(2, timeline=timeline)

        assert heard == [OPENS, RESOLVES] or (heard, stored) == ([], [])
    assert writes >= 5


@pytest.mark.parametrize("other", [1, 2], ids=["the same window", "the next"])
def test_runs_at_once_store_each_window_once_and_alert_once(registry, tmp_path, other):
    production, rival = Production(registry, tmp_path), Production(registry, tmp_path)
    for writes in range(7):
        timeline, made = f"overtaken after {writes}", iter(range(99))

        def overtake(_, writes=writes, timeline=timeline, made=made):
            if next(made) == writes:
                rival.run(other, drifted=True, timeline=timeline)

        production.registry = Project(registry, production.policy).watched(overtake).registry
        production.run(1, drifted=True, timeline=timeline)

        assert len(rival.windows(timeline=timeline)) == other
        assert len(production.heard) + len(rival.heard) == writes + 1


def test_a_run_by_hand_changes_no_alert_and_is_pooled_with_no_live_window(production, tmp_path):
    old = churn.write_rows(tmp_path / "old.csv", make_customers(5000, seed=8, newcomers=True))
    clean = churn.write_rows(tmp_path / "clean.csv", make_customers(1200, seed=9))

    assert production.watch(old, None, now=day(1) + timedelta(hours=9)) == []
    assert production.last.report.verdict == "fail"
    assert [production.run(2, make_customers(30, seed=1)), production.run(3, drifted=True)] == [[], [OPENS]]
    assert production.watch(clean, None) == []
    assert [problem.check for problem in open_problems(production.registry)["churn"]] == ["feature_drift"]


@pytest.mark.parametrize("window", [None, day(2), (day(1), day(2))], ids=["by hand", "triggered", "cleared"])
def test_a_window_stays_with_the_version_that_served_it(production, tmp_path, window):
    production.run(1, drifted=True)
    production.install(churn.good_model())

    assert production.watch(tmp_path / "1.csv", window) == []
    assert [(stored.tags["champion"], stored.verdict) for stored in production.windows()] == [("1", "fail")]


def test_a_window_that_ended_before_a_promotion_belongs_to_the_former_champion(production, tmp_path):
    start, end = datetime.now(UTC), datetime.now(UTC) + timedelta(milliseconds=1)
    production.install(churn.good_model())

    production.watch(churn.write_rows(tmp_path / "1.csv", make_customers(500, seed=9)), (start, end))

    assert production.windows()[0].tags["champion"] == "1"


def test_a_window_whose_report_is_damaged_is_named_and_skipped(production, tmp_path):
    production.run(1), production.run(2)
    second, first = (next(tmp_path.glob(f"**/{each.run_id}/**/report.json")) for each in production.windows())
    first.unlink(), second.write_text("{")

    assert production.run(3, drifted=True) == [OPENS]
    assert [note.split(" is left out")[0][-10:] for note in production.last.report.notes] == ["T00:00:00Z"] * 2
    assert production.windows()[1].run_id in production.last.report.notes[0]
    assert production.run(2, today=4) == []


def test_an_unchanged_file_is_the_same_window_whatever_it_is_called(production, tmp_path):
    path = churn.write_rows(tmp_path / "latest.csv", make_customers(500, seed=9))

    for number in (1, 2):
        production.watch(path, day(number))

    assert len(production.windows()) == 1


@pytest.mark.parametrize("ending", ["/part.csv", "", "/*.csv"])
def test_so_are_unchanged_files_in_a_remote_store(production, tmp_path, ending):
    folder = f"memory://{tmp_path.name}"

    def run(number):
        production.watch(folder + ending, day(number), scheduled=True)
        return production.last.report.data.rows

    make_customers(500, seed=9).to_csv(f"{folder}/part.csv", index=False)
    assert [run(1), run(2)] == [500, 0]
    make_customers(500, seed=9).to_csv(f"{folder}/part.csv", index=False)
    assert run(3) == 500


def test_a_file_that_a_schedule_finds_unchanged_is_an_empty_window(production, tmp_path):
    path = churn.write_rows(tmp_path / "latest.csv", make_customers(500, seed=9))

    def run(number, scheduled=True):
        return production.watch(path, day(number), scheduled=scheduled)

    assert [run(1, scheduled=False), run(2), run(2), run(3)] == [[], [], [], [("trigger", "window")]]
    churn.write_rows(path, make_customers(600, seed=8))
    assert run(4) == [("resolve", "window")]

    assert [run(2), run(4)] == [[], []]
    assert [stored.metrics["rows"] for stored in production.windows()] == [600, 0, 500]


@pytest.mark.parametrize(
    ("by_hand", "scheduled"),
    [(day(2) + timedelta(hours=9), (day(2), day(3))), ("2999-03-02", day(3)), (day(2), "20260303")],
    ids=["a moment within it", "a slip of the pen", "another way of naming"],
)
def test_a_window_that_is_named_by_hand_does_not_silence_the_next(production, by_hand, scheduled):
    assert production.run(1, window=by_hand, drifted=True) == [OPENS]
    assert production.run(2, window=scheduled) == [RESOLVES]


def test_a_backfill_is_recorded_and_pages_nobody(production):
    assert production.run(1, drifted=True, backfill=True) == []
    assert [stored.verdict for stored in production.windows()] == ["fail"]
    assert not any(open_problems(production.registry).values())


def test_an_open_problem_is_repeated_only_when_a_reminder_is_due(production):
    now = datetime.now(UTC)
    production.run(1, drifted=True)

    def run(days):
        return production.watch(
            production.folder / "1.csv", day(1), remind_after=timedelta(7), now=now + timedelta(days)
        )

    assert [run(6), run(8)] == [[], [OPENS]]


def test_an_alert_is_repeated_when_it_spreads_to_another_column(production):
    production.run(1, drifted=True)
    worse = make_customers(1200, seed=30, newcomers=True).assign(support_calls=0)

    assert production.run(2, worse) == [OPENS]
    assert [alert.subjects for alert in production.heard] == [("tenure",), ("support_calls",)]


def test_an_empty_window_alerts_and_resolves_nothing_else(production):
    production.run(1, drifted=True)

    assert production.run(2, make_customers(0, seed=1)) == [("trigger", "window")]
    assert production.run(3, drifted=True) == [("resolve", "window")]


def test_alerts_and_the_timeline_carry_on_under_a_new_champion(production):
    production.run(1, drifted=True)
    production.install(churn.good_model())

    assert production.run(2, drifted=True) == []
    assert production.run(3) == [RESOLVES]
    assert [stored.tags["champion"] for stored in production.windows()] == ["2", "2", "1"]


def test_rows_are_judged_against_the_version_that_scored_them(registry, tmp_path):
    production = Production(registry, tmp_path, scored_by="version", monitor=[{"check": "prediction_drift"}])
    production.install(churn.good_model())
    rows = churn.logged(make_customers(3000, seed=11), churn.fair_model())

    assert production.run(1, rows.assign(version=1)) == []
    assert production.run(2, rows.assign(version=2)) == [("trigger", "prediction_drift")]


def test_two_unnamed_checks_of_one_type_each_have_their_own_alert(registry, tmp_path):
    checks = [{"check": "feature_drift", "columns": [column]} for column in ("tenure", "support_calls")]
    production = Production(registry, tmp_path, monitor=checks)

    assert production.run(1, make_customers(1200, seed=9, newcomers=True).assign(support_calls=0)) == [OPENS] * 2
    edited = [checks[1] | {"min_shift": 0.06}, checks[0] | {"min_shift": 0.06}]
    production.policy = type(production.policy).model_validate(churn.POLICY | {"monitor": edited})
    assert production.run(2, drifted=True) == [RESOLVES]

    tenure, calls, resolved = (alert.key for alert in production.heard)
    assert tenure != calls == resolved


@pytest.mark.parametrize(
    ("location", "kept"),
    [
        ("s3://logs/1.csv", True),
        ("abfss://logs@shop.dfs.core.windows.net/1.csv", True),
        ("abfss://logs@shop.dfs.core.windows.net/1.csv?sig=s3cr3t", False),
        ("https://s3cr3t@example.com/1.csv", False),
        ("postgresql://db/shop#SELECT * FROM log WHERE code = 's3cr3t'", False),
    ],
)
def test_where_the_rows_are_is_recorded_unless_it_may_hold_a_secret(production, tmp_path, location, kept, monkeypatch):
    path = churn.write_rows(tmp_path / "1.csv", make_customers(200, seed=9))
    monkeypatch.setattr("mlgate.workflows.monitoring.recorded.locate", lambda *_: path)

    Monitoring(production.registry, production.policy).run(location, day(1))

    [stored] = production.windows()
    assert stored.tags["location"] == (location if kept else "")
    assert "s3cr3t" not in str(stored.tags)
