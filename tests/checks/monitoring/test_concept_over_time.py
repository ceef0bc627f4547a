"""`concept_drift` and `estimated_performance` where days have luck of their own."""

from datetime import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import mlgate
from mlgate.outcomes.learner import Correction
from mlgate.report import Report
from tests.checks.monitoring import known_concepts as known
from tests.checks.monitoring import real_histories

CONCEPT = {"check": "concept_drift"}
ESTIMATE = {"check": "estimated_performance", "metric": "brier", "max_drop": "10%"}
ROWS = 400


def days(count, seed, *, first=100, luck=0.5, pro=0.0, seasons=0.0):
    """Each day has its own base rate. `pro` changes the concept for one plan, and `seasons` moves the inputs."""
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(count), ROWS)
    x, plan = rng.normal(size=len(day)) + rng.normal(0, seasons, count)[day], rng.choice(["basic", "pro"], len(day))
    chance = expit(1.5 * x - 2 + rng.normal(0, luck, count)[day] + pro * (plan == "pro"))
    rows = {"x": x, "plan": plan, "score": expit(1.5 * x - 2), "y": rng.binomial(1, chance)}
    return known.dated(pl.DataFrame(rows), first, count)


def policy(*checks, **keys):
    return {"model": "m", "target": "y", "time": "at", "monitor": list(checks or [CONCEPT]), **keys}


@cache
def reference(**options):
    return mlgate.profile(days(42, 0, first=0, **options), policy())


def findings(reports):
    return [report.findings[0] for report in reports]


def statuses(reports):
    return [finding.status for finding in findings(reports)]


@pytest.fixture
def fits(monkeypatch):
    """One entry for each learner that is fitted."""
    fitted, fit = [], Correction.__init__
    monkeypatch.setattr(Correction, "__init__", lambda *given, **named: fitted.append(fit(*given, **named)))
    return fitted


def test_days_that_vary_as_the_references_did_raise_no_alarm_and_fit_the_learner_once(fits):
    result = mlgate.backtest(days(30, 1), policy(), days(42, 0, first=0))

    assert (list(result.alerts), len(fits)) == ([], 1)
    assert any("no more than it ordinarily does" in finding.message for finding in findings(result.reports))


def test_a_lasting_change_is_told_once_with_its_level_and_resolved_when_it_ends(fits):
    rows = pl.concat([days(3, 1), days(12, 2, first=103, pro=3.5), days(3, 3, first=115)])

    result = mlgate.backtest(rows, policy(), reference())

    trigger, resolve = result.alerts
    assert (trigger.window, resolve.window) == (result.reports[3].window.key, result.reports[15].window.key)
    assert "Where plan is pro, the share of y = 1 is up from" in trigger.summary
    assert len(fits) < 12


def test_one_loss_pages_once_beside_performance():
    rows = pl.concat([days(2, 1), days(8, 2, first=102, pro=3.5)])

    result = mlgate.backtest(rows, policy({"check": "performance", "metric": "roc_auc"}, CONCEPT), reference())

    assert [finding.status for finding in result.reports[-1].findings] == ["fail", "fail"]
    assert len(result.alerts) == 1


def test_a_change_that_one_day_could_show_by_luck_is_told_once_it_has_lasted_and_does_not_flap():
    result = mlgate.backtest(days(14, 3, pro=1.5), policy(), reference())

    assert statuses(result.reports)[0] != "fail"
    assert [alert.action for alert in result.alerts] == ["trigger"]


def test_stored_reports_carry_a_change_on_as_a_replay_does():
    rows, history = pl.concat([days(1, 1), days(5, 2, first=101, pro=2.2)]), []

    for _, day in rows.group_by(pl.col("at").dt.date(), maintain_order=True):
        history.append(Report.from_json(mlgate.monitor(day, policy(), reference(), history=history).to_json()))

    replayed = findings(mlgate.replay(rows, policy(), reference()))
    assert [finding.message for finding in findings(history)] == [finding.message for finding in replayed]
    assert replayed[-1].status == "fail"


def test_a_reference_without_times_learns_the_variation_from_quiet_windows():
    undated = mlgate.profile(days(42, 0, first=0).drop("at"), policy(time=None))
    rows = pl.concat([days(30, 1), days(3, 2, first=130, pro=3.5)])

    seen = statuses(mlgate.replay(rows, policy(), undated))

    assert ("fail" in seen[10:30], seen[-1]) == (False, "fail")


@pytest.mark.parametrize("time", ["at", None])
@pytest.mark.parametrize(
    "clock", [pl.col("at").dt.ordinal_day() * 1.5, pl.col("at").dt.month(), pl.col("at").dt.strftime("%B")]
)
def test_a_growing_or_calendar_feature_is_left_out_and_the_finding_says_so(clock, time):
    def rows(count, seed, **options):
        return days(count, seed, luck=0, **options).with_columns(clock=clock)

    rules = policy(time=time, features=["x", "plan", "clock"])
    profile = mlgate.profile(rows(14, 0, first=24), rules)

    same, changed = (mlgate.monitor(rows(3, 1, pro=pro), rules, profile).findings[0] for pro in (0, 2))

    assert (same.status, same.details["left_out"]) == ("pass", ["clock"])
    assert "clock moves with the calendar, and is left out" in same.message
    assert (changed.status, changed.details["features"]) == ("fail", ["plan"])


@pytest.mark.parametrize("labelled", [pl.col("score") > 0.3, (pl.col("y") == 1) | (pl.int_range(pl.len()) % 8 == 0)])
def test_labels_for_high_scores_or_positives_first_are_no_new_concept(labelled):
    window = days(5, 1).with_columns(y=pl.when(labelled).then("y"))

    (finding,) = mlgate.monitor(window, policy(), reference()).findings

    assert (finding.status, "See which rows get labels" in finding.message) == ("inconclusive", True)
    assert "retrain" not in finding.message


def brier(rows):
    return rows.select(((pl.col("y") - pl.col("score")) ** 2).mean()).item()


def estimated(**options):
    rows = days(20, 1, **options)
    realised = [brier(day) for day in rows.iter_slices(ROWS)]
    return findings(mlgate.replay(rows.drop("y"), policy(ESTIMATE), reference(**options))), np.array(realised)


@pytest.mark.parametrize("luck", [0, 0.3])
def test_the_estimate_follows_the_inputs_and_its_interval_holds_the_realised_value(luck):
    found, realised = estimated(luck=luck, seasons=0.6)

    low, high = np.transpose([finding.details["estimate_interval"] for finding in found])
    error = np.abs([finding.value for finding in found] - realised).mean()
    assert np.mean((low <= realised) & (realised <= high)) >= 0.85
    assert error < 0.75 * np.abs(found[0].details["reference"] - realised).mean()


def test_where_the_inputs_never_foretold_the_metric_the_estimate_is_no_change_and_no_pass():
    found, _ = estimated(luck=0.8)

    assert {finding.status for finding in found} == {"inconclusive"}
    assert [finding.value for finding in found] == pytest.approx([brier(days(42, 0, first=0, luck=0.8))] * 20)


def test_the_estimate_does_not_pass_once_labels_have_shown_a_new_concept():
    rows = pl.concat([days(1, 1, luck=0), days(2, 2, first=101, luck=0, pro=3.5)])

    reports = list(mlgate.replay(rows, policy(ESTIMATE | {"max_drop": "50%"}, CONCEPT), reference(luck=0)))

    assert statuses(reports) == ["pass", "pass", "inconclusive"]
    assert "showed a change of concept" in findings(reports)[-1].message


@pytest.fixture(scope="module")
def flights(real_data):
    rows = real_histories.flights(real_data)
    return rows, rows["ts"] < datetime(2013, 4, 26)


def test_real_weeks_of_flights_are_no_new_concept_unless_one_is_planted(flights):
    rows, is_early = flights
    rules, later = policy(time="ts"), rows.filter(~is_early)
    profile, is_planted = mlgate.profile(rows.filter(is_early), rules), pl.col("origin") == "JFK"
    planted = later.head(6_000).with_columns(y=pl.when(is_planted).then(1 - pl.col("y")).otherwise("y"))

    real, changed = (mlgate.backtest(each, rules, profile, every="7d") for each in (later, planted))

    assert statuses(real.reports).count("fail") <= 2
    assert "Where origin is JFK, the share of y = 1 is up" in changed.alerts[0].summary


def test_random_days_of_one_period_are_no_new_concept(flights):
    rows, rng, rules = flights[0], np.random.default_rng(0), policy(time="ts")
    day, dealt = pl.col("ts").dt.ordinal_day(), rng.permutation(np.arange(60, 180))
    profile = mlgate.profile(rows.filter(day.is_in(dealt[:60])), rules)

    windows = (rows.filter(day.is_in(rng.choice(dealt[60:], 7))) for _ in range(20))

    assert "fail" not in statuses(mlgate.monitor(window, rules, profile) for window in windows)
