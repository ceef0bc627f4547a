from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

import mlgate
from mlgate.demo.customers import make_customers
from mlgate.registry.problems import open_problems
from mlgate.registry.runs import find_reports, load_report
from mlgate.workflows.recorded.champions import adopt
from mlgate.workflows.recorded.monitor import Monitoring
from tests import churn
from tests.registry_fixtures import add_version

LATE = {"monitor": [{"check": "performance", "metric": "roc_auc", "max_drop": 0.05}], "labels": {"mature_after": "2d"}}


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


class Production:
    def __init__(self, registry, folder, **changes):
        self.registry, self.folder = registry, folder
        self.policy = mlgate.load_policy(churn.POLICY | changes)
        self.install(churn.fair_model())

    def install(self, model):
        add_version(self.registry, "churn", model, alias="champion")
        adopt(self.registry, self.policy, reference=make_customers(4000, seed=3))

    def run(self, number, rows=None, *, drifted=False, labels=None, window=None, today=None, **options):
        rows = make_customers(1200, seed=10 + number, newcomers=drifted) if rows is None else rows
        path = churn.write_rows(self.folder / f"{number}.csv", rows)
        monitoring = Monitoring(self.registry, self.policy, labels=labels, now=day(today or number + 1))
        self.last = monitoring.run(path, window or (day(number), day(number + 1)), **options)
        return self.deliver()

    def deliver(self, **options):
        due = self.last.alerts.due("pager", "block", **options) if self.last.alerts else []
        for problem in due:
            self.last.alerts.mark_told(problem, "pager")
        return [("trigger" if problem.is_open else "resolve", problem.check) for problem in due]

    def windows(self):
        return find_reports(self.registry, stage="monitor")


@pytest.fixture
def production(registry, tmp_path):
    return Production(registry, tmp_path)


def test_a_window_run_twice_or_out_of_order_is_one_record_and_one_alert(production):
    heard = [production.run(number, drifted=number >= 5) for number in (5, 5, 3, 6)]

    assert heard == [[("trigger", "feature_drift")], [], [], []]
    assert len(production.windows()) == 3
    assert production.windows()[0].metrics["feature_drift/tenure"] > 0.2


def test_an_unchanged_file_is_the_same_window_whatever_it_is_called(production, tmp_path):
    path = churn.write_rows(tmp_path / "latest.csv", make_customers(500, seed=9))

    for number in (1, 2):
        Monitoring(production.registry, production.policy).run(path, day(number))

    assert len(production.windows()) == 1


@pytest.mark.parametrize("ending", ["/part.csv", "", "/*.csv"])
def test_so_are_unchanged_files_in_a_remote_store(production, tmp_path, ending):
    folder = f"memory://{tmp_path.name}"

    def run(number):
        monitoring = Monitoring(production.registry, production.policy)
        return monitoring.run(folder + ending, day(number), scheduled=True).report.data.rows

    make_customers(500, seed=9).to_csv(f"{folder}/part.csv", index=False)
    assert [run(1), run(2)] == [500, 0]
    make_customers(500, seed=9).to_csv(f"{folder}/part.csv", index=False)
    assert run(3) == 500


def test_a_query_too_long_for_mlflow_to_keep_is_never_run_cut_short(registry, tmp_path):
    production, asked = Production(registry, tmp_path, time="at", **LATE), set()
    query = "select * from log" + " " * 9000 + "where model = 'churn'"
    rows = pd.concat([make_customers(300, seed=number).assign(at=day(number)) for number in (1, 4)])

    for number in (1, 4):
        monitoring = Monitoring(
            registry, production.policy, locate=lambda text: asked.add(text) or rows, now=day(number + 1)
        )
        outcome = monitoring.run(query, (day(number), day(number + 1)))

    assert (len(outcome.matured), asked) == (1, {query})


def test_a_file_that_a_schedule_finds_unchanged_is_an_empty_window(production, tmp_path):
    path = churn.write_rows(tmp_path / "latest.csv", make_customers(500, seed=9))

    def run(number, scheduled=True):
        production.last = Monitoring(production.registry, production.policy).run(path, day(number), scheduled=scheduled)
        return production.deliver()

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
def test_a_run_by_hand_does_not_put_the_next_window_in_the_past(production, by_hand, scheduled):
    assert production.run(1, window=by_hand, drifted=True) == [("trigger", "feature_drift")]
    assert production.run(2, window=scheduled) == [("resolve", "feature_drift")]


def test_a_backfill_is_recorded_and_pages_nobody(production):
    assert production.run(1, drifted=True, backfill=True) == []
    assert [stored.verdict for stored in production.windows()] == ["fail"]
    assert not any(open_problems(production.registry).values())


def test_an_alert_that_was_never_delivered_is_still_due_in_the_next_window(production, monkeypatch):
    with monkeypatch.context() as pager_down:
        pager_down.setattr(production, "deliver", list)
        production.run(1, drifted=True)

    assert production.run(2, drifted=True) == [("trigger", "feature_drift")]
    assert production.deliver(remind_after=timedelta(days=1)) == []
    assert production.deliver(remind_after=timedelta(0)) == [("trigger", "feature_drift")]


def test_an_alert_is_repeated_when_it_spreads_to_another_column(production):
    production.run(1, drifted=True)
    worse = make_customers(1200, seed=30, newcomers=True).assign(support_calls=0)

    assert production.run(2, worse) == [("trigger", "feature_drift")]


def test_an_empty_window_alerts_and_resolves_nothing_else(production):
    production.run(1, drifted=True)

    assert production.run(2, make_customers(0, seed=1)) == [("trigger", "window")]
    assert production.run(3, drifted=True) == [("resolve", "window")]


def test_alerts_and_the_timeline_carry_on_under_a_new_champion(production):
    production.run(1, drifted=True)
    production.install(churn.good_model())

    assert production.run(2, drifted=True) == []
    assert production.run(3) == [("resolve", "feature_drift")]
    assert [stored.tags["champion"] for stored in production.windows()] == ["2", "2", "1"]


def test_rows_are_judged_against_the_version_that_scored_them(registry, tmp_path):
    production = Production(registry, tmp_path, scored_by="version", monitor=[{"check": "prediction_drift"}])
    production.install(churn.good_model())
    rows = churn.logged(make_customers(3000, seed=11), churn.fair_model())

    assert production.run(1, rows.assign(version=1)) == []
    assert production.run(2, rows.assign(version=2)) == [("trigger", "prediction_drift")]


def unlabelled(number):
    return churn.logged(make_customers(1500, seed=10 + number)).drop(columns="churned")


def test_each_run_judges_the_windows_whose_labels_have_just_matured(registry, tmp_path):
    production = Production(registry, tmp_path, **LATE)
    # The first day's labels have nothing to do with the scores; the others' do.
    days = [make_customers(1500, seed=10 + number) for number in (1, 2, 3, 4)]
    days[0]["churned"] = days[0]["churned"].to_numpy()[::-1]
    labels = pd.concat(days)[["customer_id", "churned"]]

    heard = [production.run(number, unlabelled(number), labels=labels) for number in (1, 2, 3, 4)]

    assert heard == [[], [], [("trigger", "performance")], [("resolve", "performance")]]
    assert [stored.verdict for stored in production.windows()] == ["hold", "hold", "pass", "fail"]


def test_a_window_whose_rows_are_gone_keeps_its_record_and_raises_an_alert(registry, tmp_path):
    production = Production(registry, tmp_path, **LATE)
    labels = make_customers(1500, seed=11)
    production.run(1, unlabelled(1), labels=labels)
    (tmp_path / "1.csv").unlink()

    assert production.run(3, unlabelled(3), labels=labels) == [("trigger", "labels")]
    assert load_report(registry, production.windows()[-1].run_id).data.rows == 1500


def reversed_labels(number):
    rows = make_customers(1500, seed=10 + number)
    return rows.assign(churned=rows["churned"].to_numpy()[::-1])[["customer_id", "churned"]]


@pytest.mark.parametrize("today", [3, 4], ids=["before they are due", "once they are due"])
def test_running_an_old_window_again_does_not_silence_its_labels(registry, tmp_path, today):
    production, labels = Production(registry, tmp_path, **LATE), reversed_labels(1)
    for number in (1, 2):
        production.run(number, unlabelled(number), labels=labels)

    assert production.run(1, unlabelled(1), labels=labels, today=today) == []
    assert production.run(3, unlabelled(3), labels=labels) == [("trigger", "performance")]


@pytest.mark.parametrize(
    ("location", "kept"),
    [
        ("s3://logs/1.csv", True),
        ("abfss://logs@shop.dfs.core.windows.net/1.csv", True),
        ("abfss://logs@shop.dfs.core.windows.net/1.csv?sig=s3cr3t", False),
        ("https://s3cr3t@example.com/1.csv", False),
    ],
)
def test_where_the_rows_are_is_recorded_unless_it_may_hold_a_credential(production, location, kept):
    rows = make_customers(200, seed=9)

    Monitoring(production.registry, production.policy, locate=lambda _: rows).run(location, day(1))

    [stored] = production.windows()
    assert stored.tags["location"] == (location if kept else "")
    assert "s3cr3t" not in str(stored.tags)
