from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import mlgate
from mlgate import Scored
from mlgate.errors import PolicyError, UsageError
from tests.workflows.rollout.live import CANARY, SHADOW, START, day, policy, roll

PEERS = {
    "brier": lambda y, score: -metrics.brier_score_loss(y, score),
    "log_loss": lambda y, score: -metrics.log_loss(y, score),
    "roc_auc": metrics.roc_auc_score,
    "f1": lambda y, score: metrics.f1_score(y, score >= 0.5),
}
VALUE_PEERS = {
    "rmse": lambda y, value: -metrics.root_mean_squared_error(y, value),
    "mae": lambda y, value: -metrics.mean_absolute_error(y, value),
    "mape": lambda y, value: -metrics.mean_absolute_percentage_error(y, value),
    "r2": metrics.r2_score,
}


def verdicts(history):
    return [report.verdict for report in history]


def each_metric(names):
    return [{"check": "beats_champion", "metric": name} for name in names]


class TestFigures:
    @pytest.mark.parametrize(("rows", "within"), [(300, 1e-4), (20_000, 5e-4)])
    def test_a_gain_is_scikit_learns_on_all_rows_so_far(self, rows, within):
        days = [day(number, rows, old=1) for number in range(2)]
        whole = pl.concat(days).to_pandas()

        findings = roll(days, policy(*each_metric(PEERS)))[-1].findings

        expected = [peer(whole.y, whole.new) - peer(whole.y, whole.old) for peer in PEERS.values()]
        assert [each.value for each in findings] == pytest.approx(expected, abs=within)
        assert {each.n for each in findings} == {2 * rows}

    @pytest.mark.parametrize(("rows", "within"), [(300, 1e-4), (20_000, 5e-3)])
    def test_so_is_a_regressions(self, rows, within):
        values = {name: 1000 + 10 * pl.col(name) for name in ("new", "old")} | {"y": 1005 + 2 * pl.col("odds")}
        days = [day(number, rows, old=1).with_columns(**values) for number in range(2)]
        whole, models = pl.concat(days).to_pandas(), (Scored(prediction="new"), Scored(prediction="old"))

        findings = roll(days, policy(*each_metric(VALUE_PEERS), task="regression"), models)[-1].findings

        expected = [peer(whole.y, whole.new) - peer(whole.y, whole.old) for peer in VALUE_PEERS.values()]
        assert [each.value for each in findings] == pytest.approx(expected, rel=within)

    def test_one_overconfident_output_costs_all_of_its_log_loss(self):
        rows = day(0, 20_000)
        rows = rows.with_columns(new=rows["new"].scatter(rows["y"].arg_max(), 1e-12))
        whole = rows.to_pandas()

        (finding,) = roll([rows], policy(metric="log_loss"))[-1].findings

        assert -finding.details["candidate"] == pytest.approx(PEERS["log_loss"](whole.y, whole.new), abs=2e-4)

    @pytest.mark.parametrize("roles", [{}, {"weight": "w"}, {"cluster": "shop"}])
    def test_every_check_has_the_gates_figure_and_at_least_its_interval(self, roles):
        checks = [
            *each_metric(["brier", "f1"]),
            {"check": "metric", "metric": "roc_auc", "min": 0.5, "where": {"plan": "plus"}},
            {"check": "beats_baseline", "metric": "log_loss"},
            {"check": "beats_baseline", "metric": "brier", "baseline": {"score": "score"}},
            {"check": "calibration"},
            {"check": "bias", "max": 0.1},
            {"check": "negative_flips", "max_share": 0.2},
            {"check": "fairness", "by": ["plan", "odds"], "bands": {"odds": [0]}, "metric": "accuracy", "max_gap": 0.3},
        ]
        extra = {"w": 1 + pl.col("id") % 3, "shop": pl.col("id") % 20}
        days = [day(number).with_columns(**extra) for number in range(6)]
        rules = policy(*checks, **roles)

        ours = roll(days, rules)[-1].findings
        gates = mlgate.gate(SHADOW[0], rules | {"gate": checks}, pl.concat(days), champion=SHADOW[1]).findings

        assert [(each.subject, each.n) for each in ours] == [(each.subject, each.n) for each in gates]
        assert [each.value for each in ours] == pytest.approx([each.value for each in gates], abs=2e-3)
        for own, gate in zip(ours, gates, strict=True):
            assert np.ptp(own.interval) >= np.ptp(gate.interval), own.subject

    def test_many_classes(self):
        rng = np.random.default_rng(0)
        names = np.array(["cat", "dog", "fox"])
        ours, theirs, y = *rng.dirichlet([1, 1, 1], (2, 500)), names[rng.integers(3, size=500)]
        rows = pl.DataFrame(
            {"y": y, **dict(zip("abc", ours.T, strict=True)), **dict(zip("def", theirs.T, strict=True))}
        )
        models = [Scored(score=dict(zip(names, columns, strict=True))) for columns in ("abc", "def")]

        findings = roll([rows], {"target": "y", "rollout": each_metric(["accuracy", "log_loss"])}, models)[0].findings

        right = [np.mean(names[scores.argmax(axis=1)] == y) for scores in (ours, theirs)]
        expected = [right[0] - right[1], metrics.log_loss(y, theirs) - metrics.log_loss(y, ours)]
        assert [each.value for each in findings] == pytest.approx(expected, abs=1e-5)

    def test_what_is_kept_stops_growing_with_the_rows_and_holds_no_id(self):
        logs = (day(0, rows).with_columns(id=pl.format("s3cr3t{}", "id")) for rows in (30_000, 300_000))
        small, large = (roll([rows], policy())[0].to_json() for rows in logs)

        assert len(large) < min(2 * len(small), 300_000)
        assert "s3cr3t" not in large

    @pytest.mark.parametrize(("common", "seldom", "lone"), [("plain", "pastafarian", "jedi"), (1.0, 7077.0, 8088.0)])
    def test_a_rare_group_is_kept_under_a_tag_and_still_adds_up(self, common, seldom, lone):
        sizes = [3, 9, 0, 4]
        row = pl.int_range(pl.len())
        faiths = (pl.when(row < n).then(pl.lit(seldom)).when(row == 10).then(pl.lit(lone)) for n in sizes)
        days = [day(number).with_columns(faith=each.otherwise(pl.lit(common))) for number, each in enumerate(faiths)]

        history = roll(days, policy({"check": "fairness", "by": "faith"}))

        seldom, lone = (str(each).removesuffix(".0") for each in (seldom, lone))
        stored = [{str(value) for each in report.findings for value in _faiths(each)} for report in history]
        assert [seldom in each for each in stored] == [False, True, False, False]
        assert not any(lone in value for each in stored for value in each)
        rows = {each.subject: each.n for each in history[-1].findings}
        assert (rows[f"faith={seldom}"], "faith=(withheld)" in rows) == (sum(sizes), True)

    def test_of_an_attribute_in_bands_only_the_band_is_kept(self):
        rows = day(0).with_columns(income=pl.when(pl.int_range(pl.len()) == 0).then(987_654).otherwise(20_000))

        (report,) = roll([rows], policy({"check": "fairness", "by": "income", "bands": {"income": [30_000, 90_000]}}))

        assert "987654" not in report.to_json()


def _faiths(finding):
    return finding.details.get("counts", {}).get("faith", ())


class TestVerdicts:
    def test_a_better_model_waits_five_days_and_is_then_promoted(self):
        history = roll([day(number, old=1) for number in range(12)], policy())

        assert verdicts(history)[:4] == ["hold"] * 4
        assert history[-1].verdict == "pass"

    def test_a_slightly_worse_model_is_withdrawn_only_once_that_is_shown(self):
        history = roll([day(number, new=0.9) for number in range(14)], policy())

        assert history[4].findings[0].value < 0
        assert (history[4].verdict, history[-1].verdict) == ("hold", "fail")

    @pytest.mark.parametrize("models", [SHADOW, CANARY])
    def test_a_grossly_worse_one_is_withdrawn_at_once(self, models):
        (report,) = roll([day(0, 1000, new=10)], policy(), models)

        assert report.verdict == "fail"
        assert "half as much loss again" in report.reason

    def test_one_good_day_is_one_day_however_many_rows_and_windows_it_has(self):
        hours = day(0, 12_000, old=1).iter_slices(1000)

        assert verdicts(roll(hours, policy())) == ["hold"] * 12

    def test_clusters_that_come_back_each_day_do_not_add_up(self):
        """Each model does better in some shops, and the candidate was lucky in these six."""
        lucky = pl.col("id") % 6 < 4
        swapped = {
            "new": pl.when(lucky).then("new").otherwise("old"),
            "old": pl.when(lucky).then("old").otherwise("new"),
        }
        days = [day(number, 1200, old=1.5).with_columns(shop=pl.col("id") % 6, **swapped) for number in range(10)]

        assert roll(days, policy())[-1].verdict == "pass"
        assert roll(days, policy(cluster="shop"))[-1].verdict == "hold"

    def test_the_report_shows_the_interval_narrow_and_how_long_is_left(self):
        history = roll([day(number, old=0.65) for number in range(8)], policy())
        (finding,) = history[-1].findings

        widths = [high - low for _, _, low, high in finding.chart.looks]
        assert [look[0] for look in finding.chart.looks] == [5, 6, 7, 8]
        assert widths[-1] < widths[0]
        assert f"about {finding.details['days_left']} more days would settle it" in finding.message
        assert "The gain as the evidence grew" in history[-1].to_html()

    def test_an_output_out_of_bounds_in_one_row_is_found(self):
        rows = day(0, 5000)
        rows = rows.with_columns(new=rows["new"].scatter(0, 1.0001)).drop("y")

        (report,) = roll([rows], policy({"check": "valid_output"}))

        assert "is over 1 in 1 of 5,000 rows" in report.reason


class TestForms:
    def test_models_score_the_logged_features(self):
        train = day(99, 2000).to_pandas()
        model = LogisticRegression().fit(train[["odds"]], train.y.map({0: "no", 1: "yes"}))
        days = [day(number).with_columns(y=pl.col("y").replace_strict({0: "no", 1: "yes"})) for number in range(3)]
        days[0] = days[0].filter(y="yes")
        whole = pl.concat(days).to_pandas()

        def champion(rows):
            return expit(rows.odds + 1)

        findings = roll(days, policy(*each_metric(["brier", "f1"]), positive="yes"), (model, champion))[-1].findings

        ours, theirs, y = model.predict_proba(whole[["odds"]])[:, 1], champion(whole), whole.y == "yes"
        expected = [PEERS[name](y, ours) - PEERS[name](y, theirs) for name in ("brier", "f1")]
        assert [each.value for each in findings] == pytest.approx(expected, abs=5e-5)

    def test_ids_that_both_versions_scored_are_paired(self):
        rows = day(0)
        both = [rows.with_columns(version=4, score="new").head(100), rows.with_columns(version=3, score="old")]

        (paired,) = roll([pl.concat(both).drop("new", "old")], policy(), CANARY)[0].findings

        assert (paired.n, paired.value) == (100, pytest.approx(roll([rows.head(100)], policy())[0].findings[0].value))

    def test_a_canarys_arms_are_compared(self):
        rows = day(0, 2000, old=1)
        ours, theirs = (rows.filter(version=version).to_pandas() for version in (4, 3))

        finding, assignment = roll([rows], policy(metric="roc_auc"), CANARY)[0].findings

        expected = metrics.roc_auc_score(ours.y, ours.score) - metrics.roc_auc_score(theirs.y, theirs.score)
        assert (finding.value, assignment.status) == (pytest.approx(expected, abs=5e-4), "pass")

    def test_an_arm_that_drew_more_of_the_hard_class_loses_nothing_by_it(self):
        rows = day(0, 2000).with_columns(score=0.2)
        unlucky = rows.filter((pl.col("version") == 3) | (pl.col("y") == 1) | (pl.col("id") % 5 > 0))

        assert roll([unlucky], policy(), CANARY)[0].findings[0].value == pytest.approx(0, abs=1e-9)

    def test_a_canary_that_grows_as_days_get_easier_gains_nothing_by_it(self):
        easier = {"score": pl.col("y") * 0.8 + 0.1}
        days = [day(0, 4000, share=0.05), day(1, 4000, share=0.5).with_columns(**easier)]

        assert roll(days, policy(), CANARY)[-1].findings[0].value == pytest.approx(0, abs=0.005)

    @pytest.mark.parametrize(
        ("chosen", "named"), [(pl.col("plan") == "plus", "plan"), (pl.col("odds").abs() > 1.5, "odds")]
    )
    def test_a_canary_that_was_not_assigned_at_random_gets_no_verdict(self, chosen, named):
        served = {
            "version": pl.when(chosen).then(4).otherwise(3),
            "score": pl.when(chosen).then("new").otherwise("old"),
        }
        history = roll([day(number, old=2).with_columns(**served) for number in range(8)], policy(), CANARY)

        assert verdicts(history) == ["hold"] * 8
        assert f"differ from the champion's in {named}, so they were not assigned at random" in history[-1].reason

    def test_rows_that_the_shadow_missed_are_left_out_and_counted(self):
        rows = day(0).with_columns(new=pl.when(pl.col("id") >= 30).then("new"))

        (report,) = roll([rows], policy())

        assert (report.verdict, report.findings[0].n) == ("hold", 270)
        assert "An output is missing in 30 rows" in " ".join(report.notes)

    def test_one_column_for_both_models_needs_their_versions(self):
        (report,) = roll([day(0)], policy(scored_by=None), CANARY)

        assert "Both models read the same columns" in report.reason


class TestHistory:
    def test_a_window_is_judged_again_as_its_labels_come(self):
        rows, rules = day(0), policy()
        logged, labels, history = rows.drop("y"), rows.select("id", "y"), []
        for known in (0, 100, 300):
            history.append(mlgate.rollout(SHADOW[0], rules, logged, SHADOW[1], labels.head(known), history))

        assert [(each.labels.state, each.findings[0].n) for each in history] == [
            ("awaited", 0),
            ("partial", 100),
            ("final", 300),
        ]

    def test_labels_that_never_come_withdraw_nothing(self):
        rules = policy(labels={"overdue_after": "2d"})

        (report,) = roll([day(0).drop("y")], rules, now=START + timedelta(days=9))

        assert (report.verdict, report.findings[-1].check, report.findings[-1].status) == ("hold", "labels", "fail")

    def test_no_label_can_mean_no(self):
        days = [day(number) for number in range(2)]
        yes = pl.concat(days).filter(y=1).select("id", y=pl.lit("yes"))
        rules = policy(positive="yes", labels={"missing": "negative"})

        (finding,) = roll([rows.drop("y") for rows in days], rules, labels=yes)[-1].findings

        assert finding.value == pytest.approx(roll(days, policy())[-1].findings[0].value)

    @pytest.mark.parametrize("time", ["at", None])
    def test_rows_that_are_given_again_count_once(self, time):
        assert roll([day(0)] * 3, policy(time=time))[-1].findings[0].n == 300

    def test_a_log_that_grows_counts_once(self):
        logs = [pl.concat(map(day, range(days))) for days in (1, 2, 3)]

        assert roll(logs, policy())[-1].findings[0].n == 900

    def test_an_empty_window_leaves_the_verdict(self):
        days = [day(number, old=1) for number in range(12)]

        assert roll([*days, days[0].clear()], policy())[-1].verdict == "pass"

    def test_another_champion_starts_the_evidence_afresh(self):
        history = roll([day(number) for number in range(2)], policy())

        report = mlgate.rollout(SHADOW[0], policy(), day(2), Scored(score="old", version=9), history=history)

        assert report.findings[0].n == 300
        assert "2 reports on other models or rules" in " ".join(report.notes)


@pytest.mark.parametrize(
    ("check", "told"),
    [
        ({"check": "slices", "metric": "accuracy"}, "belongs under `gate:`"),
        ({"check": "beats_champion", "metric": "sklearn.metrics.f1_score"}, "A rollout keeps counts"),
        ({"check": "beats_baseline", "metric": "f1", "baseline": {"version": 1}}, "A rollout keeps counts"),
        ({"check": "beats_champion", "metric": "f1", "require": "estimate"}, "will pass by luck"),
    ],
)
def test_a_check_that_a_rollout_cannot_judge_soundly_is_refused_as_the_policy_loads(check, told):
    with pytest.raises(PolicyError, match=told):
        mlgate.load_policy(policy(check))


def test_it_needs_a_champion():
    with pytest.raises(UsageError, match="needs the `champion`"):
        mlgate.rollout(SHADOW[0], policy(), day(0))
