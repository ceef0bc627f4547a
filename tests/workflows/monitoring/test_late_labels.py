import re
import sqlite3
from contextlib import closing
from datetime import timedelta

import pandas as pd
import pytest
import time_machine

from mlgate.demo.customers import make_customers
from mlgate.errors import UnreachableError
from mlgate.registry.runs import load_report, tag_run
from mlgate.tables.logins import DatabaseLogin
from mlgate.workflows.monitoring import history
from tests import churn
from tests.workflows.monitoring.production import Production, day

PERFORMANCE = [{"check": "performance", "metric": "roc_auc", "max_drop": 0.05}]
LATE = {"monitor": PERFORMANCE, "labels": {"mature_after": "2d"}}
OPENS, RESOLVES = ("trigger", "performance"), ("resolve", "performance")


def unlabelled(number):
    return churn.logged(make_customers(1500, seed=10 + number)).drop(columns="churned")


def labels_of(number):
    return make_customers(1500, seed=10 + number)[["customer_id", "churned"]]


def unrelated_labels(number):
    return labels_of(number).assign(churned=lambda rows: rows["churned"].to_numpy()[::-1])


def test_each_run_judges_the_windows_whose_labels_have_just_matured(registry, tmp_path):
    production = Production(registry, tmp_path, **LATE)
    labels = pd.concat([unrelated_labels(1), *map(labels_of, (2, 3, 4))])

    heard = [production.run(number, unlabelled(number), labels=labels) for number in (1, 2, 3, 4)]

    assert heard == [[], [], [OPENS], [RESOLVES]]
    assert [stored.verdict for stored in production.windows()] == ["hold", "hold", "pass", "fail"]


def test_windows_whose_labels_come_at_once_are_pooled_in_their_order(registry, tmp_path):
    production = Production(registry, tmp_path, monitor=PERFORMANCE)
    small = {number: unlabelled(number)[:25] for number in range(1, 8)}
    labels = pd.concat(small.values()).eval("churned = 1 - prediction")[["customer_id", "churned"]]

    heard = [production.run(number, rows, labels=labels[: 175 * (number == 7)]) for number, rows in small.items()]

    assert heard == [[]] * 6 + [[OPENS]]
    assert re.search(r"over the last [2-7] windows", production.heard[0].summary)


def test_a_window_is_judged_again_as_its_labels_come_and_only_then(registry, tmp_path):
    production, labels = Production(registry, tmp_path, monitor=PERFORMANCE), unrelated_labels(1)

    def run(number, arrived):
        heard = production.run(number, unlabelled(number), labels=labels[:arrived])
        return heard, [report.labels.count for report in production.last.matured]

    assert [run(1, 20), run(2, 20), run(3, 25), run(4, 1500)] == [([], []), ([], []), ([], [25]), ([OPENS], [1500])]
    assert production.windows()[-1].metrics["labels_due"] == 0


def test_a_window_with_some_labels_is_left_once_the_rest_are_overdue(registry, tmp_path):
    production = Production(registry, tmp_path, monitor=PERFORMANCE, labels={"overdue_after": "3d"})
    labels = pd.concat([labels_of(1)[:700], labels_of(3), labels_of(6)])

    waits = []
    for number in (1, 3, 6):
        production.run(number, unlabelled(number), labels=labels)
        waits.append(production.windows()[-1].metrics["labels_due"] > 0)

    assert (waits, production.heard) == ([True, True, False], [])


@pytest.mark.parametrize("is_alive", [False, True], ids=["the feed has stopped", "it only lags"])
def test_labels_that_stop_coming_are_told_without_overdue_after(registry, tmp_path, is_alive):
    production = Production(registry, tmp_path, monitor=PERFORMANCE)

    def run(number, days_later, *labelled):
        rows = churn.write_rows(tmp_path / f"{number}.csv", unlabelled(number))
        labels = pd.concat(map(labels_of, (9, *labelled)))
        with time_machine.travel(now := day(number + 1) + timedelta(days=days_later)):
            return production.watch(rows, (day(number), day(number + 1)), labels=labels, now=now)

    assert run(1, 0) == run(2, 0) == run(3, 30, *[1] * is_alive) == []
    assert run(4, 50, *[1] * is_alive) == [("trigger", "labels")] * (not is_alive)
    assert run(5, 50, 1, 2, 3, 4, 5) == [("resolve", "labels")] * (not is_alive)


def test_labels_in_the_data_that_go_blank_are_told_though_the_old_rows_are_gone(registry, tmp_path):
    production = Production(registry, tmp_path, monitor=PERFORMANCE)

    def run(number, days_later, *, labelled):
        rows = unlabelled(number).assign(churned=labels_of(number)["churned"] if labelled else None)
        with time_machine.travel(now := day(number + 1) + timedelta(days=days_later)):
            return production.watch(
                churn.write_rows(tmp_path / "today.csv", rows), (day(number), day(number + 1)), now=now
            )

    assert run(1, 0, labelled=True) == run(2, 0, labelled=False) == run(3, 30, labelled=False) == []
    assert run(4, 50, labelled=False) == [("trigger", "labels")]
    assert "in 45 days" in production.heard[0].summary
    assert run(5, 50, labelled=False) == []
    assert run(6, 50, labelled=True) == [("resolve", "labels")]


def test_a_window_whose_rows_are_gone_keeps_its_record_alerts_and_leaves_the_line(registry, tmp_path):
    production = Production(registry, tmp_path, **LATE)
    production.run(1, unlabelled(1), labels=labels_of(1))
    (tmp_path / "1.csv").unlink()

    assert production.run(3, unlabelled(3), labels=labels_of(1)) == [("trigger", "labels")]
    assert "1.csv" in production.heard[0].summary
    first = production.windows()[-1]
    assert (load_report(registry, first.run_id).data.rows, first.metrics["labels_due"]) == (1500, 0)


def test_an_outage_while_an_earlier_window_is_judged_pages_nobody_and_loses_nothing(registry, tmp_path, monkeypatch):
    production, labels = Production(registry, tmp_path, **LATE), unrelated_labels(1)
    production.run(1, unlabelled(1), labels=labels)
    production.install(churn.good_model())
    load = history.Champion.load_profile

    def flaky(champion, registry):
        if champion.version == 1:
            raise UnreachableError("MLflow cannot be reached.")
        return load(champion, registry)

    with monkeypatch.context() as outage:
        outage.setattr(history.Champion, "load_profile", flaky)
        assert production.run(3, unlabelled(3), labels=labels) == []
    assert "2026-03-01" in production.last.setbacks[0]
    assert production.run(3, unlabelled(3), labels=labels) == [OPENS]
    assert production.heard[0].version == 1


@pytest.mark.parametrize("today", [3, 4], ids=["before they are due", "once they are due"])
def test_a_backfill_over_a_live_window_does_not_silence_its_labels(registry, tmp_path, today):
    production, labels = Production(registry, tmp_path, **LATE), unrelated_labels(1)
    for number in (1, 2):
        production.run(number, unlabelled(number), labels=labels)

    assert production.run(1, unlabelled(1), labels=labels, today=today, backfill=True) == []
    assert production.run(3, unlabelled(3), labels=labels) == [OPENS]


def test_a_query_is_neither_kept_in_mlflow_nor_taken_from_it(registry, tmp_path):
    production, asked = Production(registry, tmp_path, time="at", **LATE), []

    def connect():
        database = sqlite3.connect(tmp_path / "log.db")
        database.set_trace_callback(asked.append)
        return database

    with closing(sqlite3.connect(tmp_path / "log.db")) as database:
        for name, number in {"log_1": 1, "salaries": 1, "log_3": 3}.items():
            unlabelled(number).assign(at=day(number).isoformat()).to_sql(name, database, index=False)
    options = {"labels": unrelated_labels(1), "login": DatabaseLogin("sqlite", "log", connect)}

    production.watch("select * from log_1", (day(1), day(2)), now=day(2), **options)
    [first] = production.windows()
    tag_run(registry, first.run_id, {"location": "/* as format 1 kept it */ select * from salaries"})
    earlier = {first.window: "select * from log_1"}
    heard = production.watch("select * from log_3", (day(3), day(4)), now=day(4), earlier_data=earlier, **options)

    assert (heard, set(re.findall(r"log_\d|salaries", str(asked)))) == ([OPENS], {"log_1", "log_3"})
    assert "select" not in str([first, *production.windows()])
