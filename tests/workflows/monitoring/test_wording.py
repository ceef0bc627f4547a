"""What the person on call reads."""

import re

import polars as pl
import pytest

import mlgate
from mlgate.airflow.notifying import Notice
from mlgate.registry.problems import Record
from tests.checks.monitoring.traffic import policy, traffic
from tests.workflows.monitoring.test_alerts import found, window

RULES = policy(
    "feature_drift", {"check": "performance", "metric": "roc_auc"}, {"check": "concept_drift"}, model="churn"
)


@pytest.fixture(scope="module")
def alerts_of():
    profile = mlgate.profile(traffic(4000, seed=0), RULES)

    def alerts_of(change, *checks):
        days = [change(traffic(2000, seed=1, day=1)), traffic(2000, seed=2, day=2)]
        return mlgate.backtest(pl.concat(days), RULES | ({"monitor": checks} if checks else {}), profile).alerts

    return alerts_of


def test_a_break_names_the_column_the_change_the_day_the_cost_and_the_next_step(alerts_of):
    opened, ended = alerts_of(lambda rows: rows.with_columns(age=pl.when(pl.int_range(2000) % 10 > 0).then("age")))
    news, advice, statistics = opened.parts

    assert opened.title == "churn: age is missing in 10% of rows, against 0% in the reference"
    assert re.fullmatch(
        r"churn, since 2026-01-06: age is missing .* No loss is proven so far: ROC AUC is 0\.\d+, .*", news
    )
    assert advice.startswith("Mend the job")
    assert statistics == "Found by feature_drift, in the window from 2026-01-06."
    assert (opened.label, ended.label, ended.title) == ("urgent", "resolved", "churn: age is no longer broken")


def test_a_loss_leads_with_from_what_to_what_and_ends_with_the_statistics(alerts_of):
    news, advice, statistics = alerts_of(lambda rows: rows.with_columns(pl.col("score").shuffle(0)))[0].parts

    assert re.search(r"ROC AUC has fallen from 0\.[6-9]\d* in the reference to 0\.[45]\d*\.$", news)
    assert ("retrain" in advice, "retrain" in statistics) == (True, False)
    assert "2,000 labelled rows" in statistics


def test_a_change_of_concept_names_the_rows_the_direction_and_the_unit(alerts_of):
    def older_people_leave(rows):
        is_old = pl.col("age") > rows["age"].quantile(0.7)
        return rows.with_columns(churn=pl.when(is_old).then(pl.lit("Yes")).otherwise("churn"))

    opened = alerts_of(older_people_leave, {"check": "concept_drift"})[0]

    assert re.match(r"churn: Where age is .*, the share of churn = Yes is up from \d+% to \d+%", opened.title)
    assert opened.parts[1] == "If the labels mean what they did, retrain on recent rows."


def test_however_much_has_failed_a_pager_gets_the_version_the_timeline_and_all_of_the_advice():
    failing = [found("fairness", "fail", str(group)).model_copy(update={"message": "é" * 900}) for group in range(50)]
    evidence = window(1, *failing, version=7)
    (alert,) = type(evidence)(**vars(evidence) | {"timeline": "eu"}).apply(Record())
    heard = []

    notice = Notice(dedup_key="", title=alert.title, summary=alert.summary, statistics=alert.parts[2], url="LINK")
    notice.send(lambda context: heard.append(context["mlgate"]), {})

    assert heard[0]["summary"].startswith("churn version 7 (eu), since window 1: ")
    assert "(49 more in the report.)" in heard[0]["summary"]
    assert "consider a rollback." in heard[0]["summary"]
    assert heard[0]["message"].endswith("consider a rollback. LINK Found by fairness, in window 1.")
