import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import mlgate
from mlgate.demo.customers import make_customers
from mlgate.errors import PolicyError
from tests.checks.monitoring.traffic import about, policy, problems, traffic
from tests.workflows.monitoring.production import Production

REFERENCE = traffic(6000, 1, day=-14, days=14)
DRIFT = policy({"check": "feature_drift", "columns": ["usage", "age"], "each": "plan"})
AUC = {"check": "performance", "metric": "roc_auc", "max_drop": 0.05, "each": "plan"}


def where(plan, **changed):
    return [pl.when(plan=plan).then(values).otherwise(name).alias(name) for name, values in changed.items()]


def days(*changes):
    return pl.concat(change(traffic(1500, 10 + day, day=day)) for day, change in enumerate(changes))


def as_usual(rows):
    return rows


def wrong_for(*plans):
    return lambda rows: rows.with_columns(
        score=pl.when(pl.col("plan").is_in(plans)).then(1 - pl.col("score")).otherwise("score")
    )


def without_pro(rows):
    return rows.filter(pl.col("plan") != "pro")


def told(result):
    keys = [report.window.key for report in result.reports]
    return [(keys.index(each.window), each.action, sorted(each.subjects)) for each in result.alerts]


def test_each_value_is_compared_with_its_own_rows_in_a_saved_profile(tmp_path):
    apart = where("pro", usage=pl.col("usage") + 3)
    mlgate.profile(REFERENCE.with_columns(apart), DRIFT).save(tmp_path)

    alike, moved = (
        mlgate.monitor(rows, DRIFT, tmp_path) for rows in (traffic(1500, 2).with_columns(apart), traffic(1500, 2))
    )

    assert (alike.verdict, len(alike.findings)) == ("pass", 6)
    assert problems(moved) == ["usage (plan=pro)"]


def test_a_metric_is_that_of_the_values_own_rows():
    window = traffic(1500, 2)
    plus = window.filter(plan="plus")

    found = about(mlgate.monitor(window, policy(AUC), REFERENCE), "roc_auc (plan=plus)")

    assert found.value == pytest.approx(roc_auc_score(plus["churn"] == "Yes", plus["score"]), abs=2e-3)


def test_several_values_that_fail_are_one_alert_that_names_them():
    result = mlgate.backtest(days(as_usual, wrong_for("plus", "pro"), *[as_usual] * 2), policy(AUC), REFERENCE)

    trigger, resolution = told(result)
    assert trigger == (1, "trigger", ["plan=plus", "plan=pro"])
    assert resolution[1:] == ("resolve", ["plan=plus", "plan=pro"])
    assert "plan=p" in result.alerts[0].title


def test_a_value_that_is_away_has_not_recovered():
    result = mlgate.backtest(days(wrong_for("pro"), without_pro, wrong_for("pro")), policy(AUC), REFERENCE)

    assert told(result) == [(0, "trigger", ["plan=pro"])]


def test_volume_misses_a_value_that_stops_coming():
    rules = policy({"check": "volume", "each": "plan"})

    result = mlgate.backtest(days(*[as_usual] * 3, without_pro, without_pro, as_usual), rules, REFERENCE)

    assert told(result) == [(3, "trigger", ["plan=pro"]), (5, "resolve", ["plan=pro"])]


def test_windows_are_pooled_within_each_value():
    history = []
    for day in range(2):
        rows = traffic(100, day, day=day).filter(pl.col("plan") != "pro", pl.int_range(100) < 30)
        history.append(mlgate.monitor(rows, DRIFT, REFERENCE, history=history))

    assert about(history[-1], "age (plan=plus)").n == sum(
        len(traffic(100, day)[:30].filter(plan="plus")) for day in range(2)
    )


def test_the_values_share_the_false_alarms():
    levels = []

    class Spy(mlgate.checks.window.SearchOverTime):
        def measure(self, window):
            levels.append(self.level(window))
            yield mlgate.measurements.Rule(None, "Fine.", holds=True)

    mlgate.monitor(traffic(300, 2), policy(Spy(each="plan")), REFERENCE)

    assert levels == pytest.approx([0.05 / 365 / 3] * 3)


def test_a_value_that_the_reference_lacks_does_not_pass():
    report = mlgate.monitor(traffic(1500, 2), DRIFT, without_pro(REFERENCE))

    assert [each.subject for each in report.findings if each.status != "pass"] == ["plan=pro"]
    assert report.verdict == "hold"


def test_a_window_with_none_of_the_references_values_is_told():
    report = mlgate.monitor(traffic(1500, 2).with_columns(pl.col("plan").str.to_uppercase()), DRIFT, REFERENCE)

    assert {each.status for each in report.findings} == {"error"}


def test_a_value_is_the_same_in_another_type_and_may_be_missing():
    def coded(rows, dtype):
        return rows.with_columns(plan=pl.col("plan").replace_strict({"basic": 1, "plus": 2, "pro": None}).cast(dtype))

    report = mlgate.monitor(coded(traffic(1500, 2), pl.Float64), DRIFT, coded(REFERENCE, pl.Int64))

    assert report.verdict == "pass"
    assert {each.scope.each for each in report.findings} == {"plan=1", "plan=2", "plan is missing"}


def test_nothing_is_stored_of_a_value_with_a_few_rows(tmp_path):
    few = REFERENCE[:3].with_columns(plan=pl.lit("bespoke"))

    mlgate.profile(pl.concat([REFERENCE, few]), DRIFT).save(tmp_path)

    assert "bespoke" not in (tmp_path / "profile.json").read_text()


def test_identifiers_are_stored_and_matched_by_their_pseudonyms(tmp_path):
    addresses = {"plan": pl.col("plan") + "@example.org"}
    mlgate.profile(REFERENCE.with_columns(**addresses), DRIFT).save(tmp_path)

    report = mlgate.monitor(traffic(1500, 2).with_columns(**addresses), DRIFT, tmp_path)

    assert (report.verdict, len(report.findings)) == ("pass", 6)
    assert "example.org" not in report.to_json() + (tmp_path / "profile.json").read_text()


def test_a_profile_from_before_each_says_so():
    report = mlgate.monitor(traffic(300, 2), DRIFT, mlgate.profile(REFERENCE, policy("feature_drift")))

    assert {each.status for each in report.findings} == {"error"}
    assert "built without `each: plan`" in report.findings[0].message


def test_the_champions_age_has_no_values():
    with pytest.raises(PolicyError, match="takes no `each`"):
        mlgate.load_policy(policy({"check": "champion_age", "max": "9d", "each": "plan"}))


def test_a_recorded_monitor_keeps_each_values_profile_and_history(registry, tmp_path):
    check = {"check": "feature_drift", "columns": ["monthly_charges"], "each": "contract"}
    production = Production(registry, tmp_path, monitor=[check])
    rows = make_customers(1200, seed=12)
    lost = rows.assign(monthly_charges=rows.monthly_charges.where(rows.contract != "two year"))

    heard = [production.run(1), production.run(2, lost), production.run(3)]

    assert heard == [[], [("trigger", "feature_drift")], [("resolve", "feature_drift")]]
    assert list(production.heard[0].subjects) == ["contract=two year"]
