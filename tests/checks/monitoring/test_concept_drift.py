import re
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.ensemble import ExtraTreesClassifier

from tests.checks.monitoring import known_concepts as known

CHECK = {"check": "concept_drift"}
TASKS = ["two classes", "three classes", "regression"]


@cache
def reference(task="two classes"):
    return known.profile(known.rows(5_000, 0, task), task=task)


def judged(window, task="two classes"):
    return known.finding(CHECK, window, reference(task), task=task)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("inputs", [{}, known.OTHER_INPUTS])
def test_other_inputs_are_not_a_new_concept(task, inputs):
    finding = judged(known.rows(2_000, 1, task, **inputs), task)

    assert (finding.status, finding.subject, finding.details["features"]) == ("pass", "y", [])


def test_with_no_change_small_p_values_are_as_rare_as_they_claim():
    p_values = [judged(known.rows(2_000, seed, **known.OTHER_INPUTS)).details["p_value"] for seed in range(1, 21)]

    # Four or more of twenty sound ones would come less than once in fifty.
    assert sum(each < 0.05 for each in p_values) < 4


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("change", known.CHANGES)
def test_a_new_concept_is_found_and_only_its_feature_is_named(task, change):
    options, feature = known.CHANGES[change]

    finding = judged(known.rows(2_000, 1, task, **options), task)

    assert finding.status == "fail"
    assert finding.details["features"] == ([feature] if feature else [])


def test_a_new_concept_is_found_while_the_inputs_move_too():
    finding = judged(known.rows(2_000, 1, effects={"x1": 0.4, "x5": 0.7}, **known.OTHER_INPUTS))

    assert finding.details["features"] == ["x1", "x5"]


def test_an_effect_that_only_two_features_have_together_names_both():
    window = known.rows(2_000, 1)
    chance = expit(logit(window["score"].to_numpy()) + (window["x5"] * window["x6"]).to_numpy())

    finding = judged(window.with_columns(y=np.random.default_rng(0).binomial(1, chance)))

    assert (finding.status, finding.details["features"][:2]) == ("fail", ["x5", "x6"])


def test_one_changed_effect_is_found_among_hundreds_of_features():
    def wide(seed, **change):
        noise = np.random.default_rng([seed, 1]).normal(size=(2_000, 200))
        return pl.from_numpy(noise).hstack(known.rows(2_000, seed, **change))

    finding = known.finding(CHECK, wide(1, effects={"x5": 0.9}), wide(0), features=None)

    assert (finding.status, finding.details["features"]) == ("fail", ["x5"])


def test_the_message_gives_the_cost_and_says_to_retrain():
    window, unchanged = known.rows(2_000, 1, lift=0.9), known.rows(50_000, 2)

    finding = judged(window)

    rate = finding.details["costs"][0]
    assert rate["realised"] == pytest.approx(window["y"].mean())
    assert rate["estimate"] == pytest.approx(unchanged["y"].mean(), abs=0.02)
    assert "retrain" in finding.message


def test_the_message_says_which_range_changed_and_which_way():
    window = known.rows(4_000, 1)
    is_high = pl.col("x5") > 1

    finding = judged(window.with_columns(y=pl.when(is_high).then(1).otherwise("y")))

    change = finding.details["changes"][0]
    assert float(change["where"].split()[-1]) == pytest.approx(1, abs=0.15)
    assert change["realised"] == pytest.approx(1, abs=0.1)
    assert change["estimate"] == pytest.approx(window.filter(is_high)["y"].mean(), abs=0.05)
    assert re.search(r"Where x5 is (above|at least) [\d.]+, the share of y = 1 is up from", finding.message)


@pytest.mark.parametrize("change", [dict(lift=-1.0), dict(effects={"x0": 3.0})])
def test_a_change_that_leaves_the_model_no_worse_passes(change):
    finding = judged(known.rows(3_000, 1, **change))

    assert (finding.status, "the model is no worse for it" in finding.message) == ("pass", True)


def test_noisier_labels_are_a_new_concept_in_regression():
    window = known.rows(2_000, 1, "regression")
    noise = np.random.default_rng(0).normal(size=len(window))

    assert judged(window.with_columns(y=pl.col("y") + 1.5 * noise), "regression").status == "fail"


def test_one_wild_value_changes_nothing():
    window = known.rows(2_000, 1, "regression")
    window[0, "y"], window[1, "x0"] = 1e15, 1e15

    assert judged(window, "regression").status == "pass"


def test_it_needs_no_outputs_of_the_model():
    assert judged(known.rows(2_000, 1).drop("score")).status == "pass"
    assert judged(known.rows(2_000, 1, effects={"x2": -0.6}).drop("score")).details["features"] == ["x2"]


def test_a_model_that_knows_its_reference_by_heart_raises_no_alarm():
    train, window, features = known.rows(2_000, 0), known.rows(1_000, 1), list(known.EFFECTS)
    model = ExtraTreesClassifier(10, random_state=0).fit(train[features], train["y"])
    train, window = (rows.with_columns(score=model.predict_proba(rows[features])[:, 1]) for rows in (train, window))

    assert known.finding(CHECK, window, train).status != "fail"


def test_a_change_is_found_through_the_score_where_the_only_feature_is_text():
    def reviews(seed):
        text = pl.format("this is review number {} of the product", pl.int_range(pl.len()))
        return known.rows(2_000, seed, lift=1.0).select("y", "score", text=text)

    flipped = reviews(1).with_columns(y=1 - pl.col("y"))

    assert known.finding(CHECK, reviews(1), reviews(0), features=["text"]).status == "pass"
    assert known.finding(CHECK, flipped, reviews(0), features=["text"]).status == "fail"


def test_a_window_outside_the_reference_does_not_pass():
    finding = judged(known.rows(2_000, 1, shift={"x6": 8}))

    assert (finding.status, finding.details["outside_in"]) == ("inconclusive", ["x6"])


def test_rows_of_a_new_category_are_no_new_concept_and_no_pass():
    newcomers = known.rows(600, 2, lift=2.0).with_columns(plan=pl.lit("family"))

    finding = judged(pl.concat([known.rows(1_400, 1), newcomers]))

    assert finding.status == "inconclusive"
    assert "30% of the window lies outside what the reference covers, in plan" in finding.message


@pytest.mark.parametrize("broken", [pl.all().exclude("x0"), [pl.all().exclude("x0"), pl.lit(None).alias("x0")]])
def test_a_feature_that_is_gone_is_named_as_the_reason_for_doubt(broken):
    finding = judged(known.rows(500, 1).select(broken))

    assert (finding.status, finding.details["outside_in"]) == ("inconclusive", ["x0"])


def test_ids_times_and_many_levels_raise_no_standing_alarm():
    def extended(seed):
        order = pl.int_range(pl.len()) + seed * 5_000
        shops = np.random.default_rng(seed).zipf(1.1, 5_000) % 10_000
        return known.rows(5_000, seed).with_columns(
            order=order, at=pl.from_epoch(order * 60), shop=pl.format("shop-{}", pl.Series(shops))
        )

    finding = known.finding(CHECK, extended(1), extended(0), features=None)

    assert (finding.status, finding.details["outside_reference"]) == ("pass", 0)


def test_small_windows_pass_and_tiny_ones_are_inconclusive():
    assert {judged(known.rows(50, seed)).status for seed in range(1, 6)} == {"pass"}
    assert judged(known.rows(5, 1)).status == "inconclusive"


def test_rows_that_were_logged_many_times_count_once():
    assert judged(pl.concat([known.rows(150, 1)] * 20)).status == "pass"


def test_a_tripled_rate_of_rare_positives_is_found():
    rare = known.profile(known.rows(30_000, 0, "rare"), task="rare")

    def status(size, lift):
        return known.finding(CHECK, known.rows(size, 1, "rare", lift=lift), rare, task="rare").status

    assert [status(15_000, 0), status(15_000, 1.2), status(200, 0)] == ["pass", "fail", "inconclusive"]


def test_days_with_luck_of_their_own_are_no_change_once_they_are_clusters():
    def days(seed, lift=0.0):
        rng, rows = np.random.default_rng(seed), known.rows(6_000, seed)
        day = np.arange(len(rows)) // 150
        chance = expit(rows["x0"].to_numpy() + rng.normal(0, 1.5, 40)[day] + lift)
        return rows.with_columns(day=day + 40 * seed, y=(rng.random(len(rows)) < chance).astype(int))

    def statuses(windows, **keys):
        profile = known.profile(days(0), **keys)
        return [known.finding(CHECK | {"max_size": 0}, window, profile, **keys).status for window in windows]

    quiet = [days(seed) for seed in range(1, 5)]
    assert "fail" in statuses(quiet)
    assert statuses([*quiet, days(5, lift=3)], cluster="day") == ["pass"] * 4 + ["fail"]


def test_weights_undo_a_sample_that_kept_few_negatives():
    rows = known.rows(8_000, 1)
    thinned = rows.filter((pl.col("y") == 1) | (pl.int_range(pl.len()) % 4 == 0)).with_columns(w=4 - 3 * pl.col("y"))
    whole = known.rows(5_000, 0).with_columns(w=1)

    assert known.finding(CHECK, thinned, whole).status == "fail"
    assert known.finding(CHECK, thinned, whole, weight="w").status == "pass"


def test_a_real_but_trivial_change_in_a_huge_window_passes():
    narrow = dict(features=["x0", "x1"])
    huge = known.profile(known.rows(100_000, 0, "regression"), task="regression", **narrow)

    finding = known.finding(CHECK, known.rows(300_000, 1, "regression", lift=0.06), huge, task="regression", **narrow)

    assert finding.details["p_value"] < 1e-6
    assert finding.status == "pass"


def test_labels_changed_for_one_contract_type_name_the_contract(real_data):
    rows = pl.read_csv(real_data / "telco_churn.csv").sample(fraction=1, shuffle=True, seed=0)
    before, window = rows[:1_400], rows[1_400:2_400]
    changed = pl.when(pl.col("Contract") == "Two year").then(pl.lit("Yes")).otherwise("Churn")
    roles = dict(target="Churn", positive="Yes", id="customerID", features=None)

    assert known.finding(CHECK, window, before, **roles).status == "pass"
    assert known.finding(CHECK, window.with_columns(Churn=changed), before, **roles).details["features"] == ["Contract"]
