"""`performance` over a series of windows: what the person on call hears."""

from datetime import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
import yaml
from scipy.special import expit, ndtri

import mlgate
from mlgate.errors import PolicyError
from mlgate.outcomes.baseline import doubt_about
from mlgate.policy.advice import advice
from mlgate.workflows.starting_policy import starting_policy

AUC = {"check": "performance", "metric": "roc_auc", "max_drop": 0.05}
RMSE = {"check": "performance", "metric": "rmse", "max_drop": "10%"}
START = datetime(2026, 1, 5)


def days(aucs, rows=100, *, rate=0.3, seed=1, first=100):
    """A day of rows for each true ROC AUC. The scores are calibrated for 0.92."""
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(len(aucs)), rows)
    y, usual = rng.random(len(day)) < rate, np.sqrt(2) * ndtri(0.92)
    x = rng.normal(size=len(day)) + y * np.sqrt(2) * ndtri(np.asarray(aucs))[day]
    times = np.datetime64(START, "us") + ((first + day + rng.random(len(day))) * 86_400e6).astype("timedelta64[us]")
    score = expit(usual * x - usual**2 / 2 + np.log(rate / (1 - rate)))
    return pl.DataFrame({"ts": times, "day": first + day, "x": x, "score": score, "y": y.astype(int)})


def policy(*checks, **keys):
    return {"model": "m", "target": "y", "time": "ts", "features": ["x"], "monitor": list(checks or [AUC]), **keys}


@cache
def steady():
    return mlgate.profile(days([0.92] * 56, seed=0, first=0), policy())


def stormy(count, seed):
    return np.random.default_rng(seed).normal(0.8, 0.05, count)


@cache
def stormy_reference():
    return days(stormy(56, 0), 1_000, seed=0, first=0)


def heard(result):
    places = {report.window.key: place for place, report in enumerate(result.reports)}
    return [(alert.action, places[alert.window]) for alert in result.alerts]


def findings(result):
    return [report.findings[0] for report in result.reports]


def statuses(result):
    return [finding.status for finding in findings(result)]


def test_a_fall_that_no_single_window_shows_is_one_alert_until_it_recovers():
    result = mlgate.backtest(days([0.92] * 5 + [0.83] * 40 + [0.92] * 16), policy(), steady())

    (trigger, opened), (resolve, closed) = heard(result)
    assert (trigger, resolve) == ("trigger", "resolve")
    assert 5 <= opened < 15
    assert closed >= 45
    assert "pass" not in statuses(result)[opened:closed]
    assert f"over the last {findings(result)[opened].details['windows']} windows" in result.alerts[0].summary


def test_a_slow_decay_is_not_learnt_as_normal():
    aucs = np.linspace(0.92, 0.84, 40)

    ((_, opened),) = heard(mlgate.backtest(days(aucs, 4_000), policy(), steady()))

    assert aucs[opened] == pytest.approx(0.92 - 0.05, abs=0.015)


def test_days_that_vary_as_the_references_did_raise_no_alarm_but_a_lasting_loss_does():
    aucs = np.concatenate([stormy(40, 1), stormy(6, 2) - 0.15])

    result = mlgate.backtest(days(aucs, 1_000), policy(), stormy_reference())

    assert min(aucs[:40]) < 0.8 - 2 * 0.05
    assert heard(result) in ([("trigger", place)] for place in (40, 41, 42, 43))
    low, high = (float(word.strip(",")) for word in result.alerts[0].summary.split("vary from ")[1].split()[:3:2])
    assert (low, high) == pytest.approx((0.7, 0.9), abs=0.02)


def test_a_reference_without_times_learns_the_variation_from_quiet_windows():
    aucs = [*np.clip(stormy(24, 1), 0.77, 1), 0.72, 0.8]
    undated = mlgate.profile(stormy_reference().drop("ts"), policy(time=None))

    def status(windows):
        return statuses(
            mlgate.backtest(days(aucs, 2_000).tail(windows * 2_000).drop("ts"), policy(time=None), undated, every=2_000)
        )

    assert status(2)[0] == "fail"
    assert "fail" not in status(26)


def test_the_references_times_survive_saving(tmp_path):
    mlgate.profile(stormy_reference(), policy()).save(tmp_path)

    (finding,) = mlgate.monitor(days([0.72], 2_000), policy(), tmp_path).findings

    assert (finding.status != "fail", "ordinarily vary" in finding.message) == (True, True)


@pytest.mark.parametrize(
    ("check", "auc", "status"),
    [
        ({"min": 0.95, "max_drop": 0.5}, 0.92, "fail"),
        ({"min": 0.85, "max_drop": 0.5}, 0.82, "fail"),
        ({"min": 0.8, "max_drop": 0.5}, 0.82, "pass"),
        ({"metric": "brier", "max": 0.08, "max_drop": 1}, 0.92, "fail"),
        ({"metric": "brier", "max": 0.12, "max_drop": 1}, 0.92, "pass"),
    ],
)
def test_a_floor_or_ceiling_holds_whatever_the_reference(check, auc, status):
    (finding,) = mlgate.monitor(days([auc], 5_000), policy(AUC | check), steady()).findings

    assert (finding.status, "it should be at" in finding.message) == (status, status == "fail")


def test_a_ceiling_on_a_metric_that_should_be_high_is_refused():
    with pytest.raises(PolicyError, match="better when higher, so its limit is `min`"):
        mlgate.load_policy(policy(AUC | {"max": 0.6}))


def errors(size, seed, scale=1.0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size)
    return pl.DataFrame({"x": x, "y": x + scale * rng.normal(size=size), "prediction": x})


@pytest.mark.parametrize(("scale", "status"), [(2, "fail"), (1, "inconclusive")])
def test_one_wild_prediction_hides_no_loss_and_is_no_pass(scale, status):
    window = errors(500, 1, scale).with_columns(prediction=pl.when(pl.int_range(500) == 7).then(5_000).otherwise("x"))

    (finding,) = mlgate.monitor(window, policy(RMSE, task="regression", time=None), errors(5_000, 0)).findings

    assert (finding.status, finding.value) == (status, pytest.approx(5_000 / np.sqrt(500), rel=0.01))


def test_useless_scores_never_pass_on_rare_positives_and_are_told_once_windows_add_up():
    reference = mlgate.profile(days([0.92] * 56, 1_000, rate=0.004, seed=0, first=0), policy())
    rows = days([0.5] * 20, 1_000, rate=0.004)

    alone = [mlgate.monitor(day, policy(), reference).findings[0].status for day in rows.partition_by("day")]
    ((action, opened),) = heard(mlgate.backtest(rows, policy(), reference))

    assert "pass" not in alone
    assert (action, opened < 8) == ("trigger", True)


@pytest.mark.parametrize("every", ["1d", "7d"])
@pytest.mark.parametrize(("auc", "alerts"), [(0.07, 1), (0.92, 0)])
def test_windows_of_few_clusters_pool_until_they_can_tell(every, auc, alerts):
    rules = policy(cluster="day")

    result = mlgate.backtest(days([auc] * 21), rules, days([0.92] * 56, seed=0, first=0), every=every)

    assert (len(result.alerts), statuses(result)[-1]) == (alerts, "fail" if alerts else "pass")


@pytest.mark.parametrize(("severity", "told"), [("block", [("trigger", 7), ("resolve", 12)]), ("warn", [])])
def test_a_blocking_check_that_stays_blind_says_so_once(severity, told):
    rows = pl.concat([days([0.92] * 12, 2), days([0.92], 500, first=112)])

    result = mlgate.backtest(rows, policy(AUC | {"severity": severity}), steady())

    assert heard(result) == told
    assert all("could not be judged in any of the last 8 windows" in alert.summary for alert in result.alerts[:1])


def test_rows_that_are_read_again_are_no_further_evidence():
    window, history = days([0.85], 150, seed=3), []
    for place in range(8):
        history.append(mlgate.monitor(window, policy(), steady(), history=history, window=place))

    assert history[0].findings[0].details["drop"] > 0.05
    assert "fail" not in {report.findings[0].status for report in history}


def test_a_window_that_fails_on_late_labels_keeps_its_alert_open_and_state_stays_small():
    def judged(place, rows, history):
        return mlgate.Report.from_json(
            mlgate.monitor(rows, policy(), steady(), history=history, window=place).to_json()
        )

    first, second, third = days([0.7, 0.86, 0.88], 300).partition_by("day")
    history = [judged(0, first.with_columns(y=pl.when(pl.int_range(300) < 20).then("y")), [])]
    history.append(judged(1, second, history))
    history[0] = judged(0, first, [])

    (finding,) = judged(2, third, history).findings

    assert (history[0].verdict, finding.status) == ("fail", "fail")
    assert len(finding.model_dump_json()) < 2_000


@pytest.mark.parametrize("labelled", [pl.col("score") > 0.5, (pl.col("y") == 1) | (pl.int_range(pl.len()) % 8 == 0)])
def test_labels_for_high_scores_or_positives_first_are_no_reason_to_retrain(labelled):
    window = days([0.92], 3_000).with_columns(y=pl.when(labelled).then("y"))

    (finding,) = mlgate.monitor(window, policy(AUC | {"metric": "brier", "max_drop": "25%"}), steady()).findings

    assert (finding.status, "See which rows get labels" in finding.message) == ("inconclusive", True)
    assert ("retrain" in finding.message, "harder" in finding.message) == (False, False)


@pytest.mark.parametrize("labelled", [pl.col("score") > 0.2, pl.int_range(pl.len()) % 3 == 0])
def test_a_loss_still_fails_on_labels_that_are_picked_as_the_references_were(labelled):
    reference, window = (
        rows.with_columns(y=pl.when(labelled).then("y"))
        for rows in (days([0.92] * 9, 1_000, seed=0), days([0.6], 5_000))
    )

    assert mlgate.monitor(window, policy(), reference).verdict == "fail"


def test_a_day_of_one_class_is_an_error_only_if_the_reference_has_nothing_like_it():
    calm = days([0.92], 200).with_columns(y=0)
    spells = pl.concat(days([0.92], 200, rate=rate, seed=at, first=at) for at, rate in enumerate([0.02, 0.3, 0.7] * 9))

    assert [mlgate.monitor(calm, policy(), each).findings[0].status for each in (steady(), spells)] == [
        "error",
        "inconclusive",
    ]


@cache
def starting_outcome_checks():
    written = yaml.safe_load(starting_policy(days([0.92] * 9).select("ts", "x", "y"), target="y"))
    return [check for check in written["monitor"] if check["check"] in ("performance", "concept_drift")]


def under_inits_policy(*stretches):
    reference = days([0.92] * 28, 500, rate=0.12, seed=0, first=0)
    rows = pl.concat(
        change(days([auc] * count, 500, rate=0.12, seed=at, first=100 + sum(each[0] for each in stretches[:at])))
        for at, (count, auc, change) in enumerate(stretches)
    )
    return mlgate.backtest(rows, policy(*starting_outcome_checks()), reference)


def unchanged(rows):
    return rows


def more_positives(rows):
    """The base rate goes from 12% to 45%, and the ranking is as good as it was."""
    negatives = rows.filter(y=0)
    return pl.concat([rows.filter(y=1), negatives.sample(fraction=0.12 / 0.45 * 0.55 / 0.88, seed=0)])


@pytest.mark.parametrize(
    ("auc", "change", "subject"),
    [
        (0.92, more_positives, "brier"),
        (0.92, lambda rows: rows.with_columns(prediction=1), "balanced_accuracy"),
        (0.5, unchanged, "roc_auc"),
    ],
)
def test_inits_policy_tells_each_kind_of_loss_once(auc, change, subject):
    def decided(rows):
        return rows.with_columns(prediction=(pl.col("score") >= 0.5).cast(pl.Int32))

    result = under_inits_policy((2, 0.92, decided), (4, auc, lambda rows: change(decided(rows))), (4, 0.92, decided))

    trigger, resolve = result.alerts
    assert (trigger.severity, trigger.subjects, resolve.key) == ("block", (subject,), trigger.key)
    assert heard(result)[1][1] >= 6


def test_a_ranking_that_is_lost_long_after_the_base_rate_moved_is_news():
    result = under_inits_policy((8, 0.92, more_positives), (1, 0.5, more_positives))

    assert [alert.subjects for alert in result.alerts] == [("brier",), ("roc_auc",)]


def test_a_ranking_that_is_lost_again_while_the_base_rate_keeps_the_alert_open_is_news():
    result = under_inits_policy((1, 0.5, more_positives), (2, 0.92, more_positives), (1, 0.5, more_positives))

    assert heard(result) == [("trigger", 0), ("trigger", 3)]


def test_two_metrics_have_an_alert_each_unless_a_check_sees_every_loss():
    def alerts(*checks):
        return len(mlgate.backtest(days([0.5], 1_000), policy(AUC, *checks), steady()).alerts)

    assert (alerts(AUC | {"metric": "recall"}), alerts({"check": "concept_drift"})) == (2, 1)


def test_a_champion_that_is_worse_than_chance_fails_under_inits_policy():
    reference, rules = days([0.47] * 28, 500, seed=0, first=0), policy(starting_outcome_checks()[0])

    result = mlgate.backtest(days([0.47] * 16, 1_000), rules, reference)

    assert "it should be at least 0.5" in result.alerts[0].summary
    assert "no better than the baseline" in doubt_about(mlgate.profile(reference, rules))
    assert doubt_about(steady()) is None


def test_lint_names_what_a_policy_that_watches_only_the_ranking_lacks():
    def lacks(*checks):
        return " ".join(advice(mlgate.load_policy(policy(*checks))))

    assert ("brier" in lacks(AUC), "balanced_accuracy" in lacks(AUC)) == (True, True)
    assert "performance" not in lacks(*starting_outcome_checks())


def test_decisions_that_are_all_alike_fail_on_mcc():
    window = days([0.92], 1_000).with_columns(prediction=0)

    assert mlgate.monitor(window, policy(AUC | {"metric": "mcc"}), steady()).verdict == "fail"


def test_a_nightly_batch_is_judged_as_a_day_though_its_rows_share_one_moment():
    def nightly(rows):
        return rows.with_columns(pl.col("ts").dt.truncate("1d"))

    assert mlgate.monitor(nightly(days([0.4], 1_000)), policy(), nightly(stormy_reference())).verdict == "fail"


def test_a_loss_that_was_never_proven_is_no_doubt_once_it_is_over():
    aucs = [0.7, 0.69, 0.7, 0.69, 0.7, 0.69, 0.8, 0.79, 0.8, 0.79]

    found = statuses(mlgate.backtest(days(aucs, 3_000), policy(AUC | {"false_alarms": 1e-9}), stormy_reference()))

    assert (found[5], found[-1]) == ("inconclusive", "pass")


def test_weeks_that_agree_by_chance_still_vary_if_their_days_do():
    reference = days([0.7, 0.9, 0.75, 0.85, 0.8, 0.72, 0.88] * 8, 200, seed=0, first=0)

    (finding,) = findings(mlgate.backtest(days([0.74] * 7, 200), policy(), reference, every="7d"))

    assert "Windows ordinarily vary" in finding.message


def test_positives_that_come_first_are_no_new_concept_even_where_the_scores_hardly_tell_them_apart():
    reference = days([0.56] * 28, 500, seed=0, first=0)
    window = days([0.56], 500).with_columns(y=pl.when(pl.col("y") == 1).then(1))

    (finding,) = mlgate.monitor(window, policy({"check": "concept_drift"}), reference).findings

    assert finding.status == "inconclusive"
    assert "100% are positive" in finding.message
    assert "mature_after" in finding.message
