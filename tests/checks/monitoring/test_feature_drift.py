from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from mlgate.workflows.monitoring.monitor import monitor, replay
from mlgate.workflows.profile import profile
from tests.checks.monitoring.traffic import about, policy, problems, traffic

POLICY = policy("feature_drift")
PLAIN = {"monitor": [{"check": "feature_drift"}]}


@pytest.fixture(scope="module")
def reference():
    return profile(traffic(5000, seed=1), POLICY)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drift(before, after):
    (finding,) = monitor(pl.DataFrame({"x": after}), PLAIN, pl.DataFrame({"x": before})).findings
    return finding


def in_turn(reference, shifts, rows=500):
    history = []
    for index, shift in enumerate(shifts):
        history.append(monitor(traffic(rows, seed=10 + index, shift=shift), POLICY, reference, history=history))
    return history


def test_only_the_shifted_column_is_named_and_its_size_is_the_kolmogorov_distance(reference):
    window = traffic(500, seed=2, shift=0.5)
    report = monitor(window, POLICY, reference)

    finding = about(report, "usage")
    assert problems(report) == ["usage"]
    exact = stats.ks_2samp(traffic(5000, seed=1)["usage"], window["usage"]).statistic
    assert finding.value == pytest.approx(exact, abs=0.02)
    assert finding.message.startswith("usage has moved up")


def test_the_details_give_the_familiar_figures_and_a_chart(rng):
    details = drift(rng.normal(size=50_000), rng.normal(0.5, 1, 50_000)).details

    deciles = np.diff(stats.norm.cdf(stats.norm.ppf(np.linspace(0, 1, 11)) - 0.5))
    assert details["psi"] == pytest.approx((deciles - 0.1) @ np.log(deciles / 0.1), abs=0.015)
    assert details["chart"]["window"] == pytest.approx(deciles, abs=0.01)
    assert len(details["chart"]["bins"]) == 10


def test_columns_come_in_the_order_that_the_score_depends_on_them(reference):
    report = monitor(traffic(500, seed=2), POLICY, reference)

    assert [finding.subject for finding in report.findings][:2] == ["usage", "age"]


def test_a_shift_too_small_for_one_window_is_found_by_pooling(reference):
    history = in_turn(reference, [0.18] * 16, rows=150)

    assert problems(history[0]) == []
    assert problems(history[-1]) == ["usage"]
    assert about(history[-1], "usage").details["windows"] > 1


@pytest.mark.parametrize("shifts", [[3.0], [0.3] * 8])
def test_an_alert_resolves_when_the_data_recovers_and_stays_resolved(reference, shifts):
    history = in_turn(reference, [0, *shifts, *[0] * 16])

    assert problems(history[len(shifts)]) == ["usage"]
    assert not any(problems(report) for report in history[len(shifts) + 1 :])


def test_a_lasting_shift_does_not_flap(reference):
    assert all(problems(report) == ["usage"] for report in in_turn(reference, [0.25] * 20)[3:])


def test_counts_against_another_profile_are_not_pooled(reference):
    history = in_turn(reference, [0.18] * 16, rows=150)
    other = profile(traffic(5000, seed=3), POLICY)

    assert problems(monitor(traffic(150, seed=99, shift=0.18), POLICY, other, history=history)) == []


def test_a_weekly_pattern_that_continues_is_quiet_but_more_than_that_is_not():
    def days(first, last, extra=0.0):
        return pl.concat(traffic(500, seed=day, day=day, shift=extra + (day % 7 >= 5)) for day in range(first, last))

    reference = profile(days(0, 14), POLICY)

    assert not any(problems(report) for report in replay(days(14, 28), POLICY, reference))
    assert problems(monitor(days(33, 34, extra=1.0), POLICY, reference)) == ["usage"]
    two_weeks = pl.concat(traffic(500, seed=day, day=day, shift=0.8) for day in range(14, 28))
    assert problems(monitor(two_weeks, POLICY, reference)) == ["usage"]


@pytest.mark.parametrize(("column", "share"), [("usage", 1.0), ("usage", 0.2), ("plan", 1.0), ("plan", 0.2)])
def test_a_column_that_gains_nulls_says_so(reference, column, share):
    window = traffic(500, seed=2).with_columns(pl.when(pl.int_range(500) >= 500 * share).then(column))

    finding = about(monitor(window, POLICY, reference), column)

    assert finding.status == "fail"
    assert f"{column} is missing in {share:.0%} of rows" in finding.message


def test_a_column_with_no_type_left_or_none_at_all_has_drifted(reference):
    report = monitor(traffic(500, seed=2).drop("age").with_columns(usage=None), POLICY, reference)

    assert problems(report) == ["usage", "age"]
    assert about(report, "age").message == "age has disappeared from the data."


def test_a_column_that_becomes_a_list_does_not_stop_the_others(reference):
    report = monitor(traffic(500, seed=2, shift=1).with_columns(pl.concat_list("age")), POLICY, reference)

    assert problems(report) == ["usage", "age"]


def test_amounts_in_the_billions_are_not_taken_for_times(rng):
    assert drift(rng.normal(2e9, 1e8, 2000), rng.normal(2.2e9, 1e8, 500)).status == "fail"


def test_text_without_spaces_is_not_taken_for_ids(rng):
    def texts(length):
        return ["".join(map(chr, 0x4E00 + rng.integers(500, size=length + rng.integers(9)))) for _ in range(300)]

    assert drift(texts(30), texts(10)).status == "fail"


def test_a_column_that_was_always_null_and_fills_has_drifted():
    assert drift(pl.Series([None] * 500, dtype=pl.Float64), [1.0] * 500).status == "fail"


def test_constants_and_collapses(rng):
    assert drift([1.0] * 500, [1.0] * 500).status == "pass"
    assert drift([1.0] * 500, [0.5] * 500).value == 1
    assert drift(["a"] * 500, ["b"] * 500).status == "fail"
    assert drift(rng.normal(size=500), [0.0] * 500).status == "fail"


def test_zeros_that_become_a_negative_code_have_drifted(rng):
    amounts = rng.exponential(size=(2, 2000)) * (rng.random((2, 2000)) < 0.3)

    assert drift(amounts[0], np.where(amounts[1] == 0, -1, amounts[1])).status == "fail"


def test_an_unseen_category_counts_by_its_share_and_is_never_named(rng):
    known = rng.choice(["a", "b"], 100_000)
    common = drift(known[:5000], [*known[:700], *["private"] * 300])

    assert common.status == "fail"
    assert "rare or unseen in 30% of rows" in common.message
    assert "private" not in common.model_dump_json()
    assert drift(known[:5000], [*known[1:], "private"]).status == "pass"


@pytest.mark.parametrize("levels", [[0.1, 0.2, 0.7], [10, 20, 30]])
def test_few_numbers_are_compared_level_by_level(levels):
    finding = drift(np.repeat(levels, [400, 200, 400]), np.repeat(levels, [300, 400, 300]))

    assert finding.value == pytest.approx(0.2)
    assert f"x is {levels[1]} in 40% of rows, against 20%" in finding.message


def test_the_same_values_in_another_type_have_not_drifted():
    floats, codes = np.tile([0.1, 0.2, 0.7], 300), np.tile([1, 2, 3], 300)

    assert drift(floats, floats.astype(np.float32)).value == 0
    assert drift(codes, codes.astype(float)).value == 0
    assert drift(codes.astype(str), codes).value == 0
    assert drift([True, False] * 300, [1, 0] * 300).value == 0


def test_numbers_that_turn_into_text_say_so(rng):
    finding = drift(rng.normal(size=500), ["unknown"] * 200 + rng.normal(size=300).astype(str).tolist())

    assert "text that is not a number in 40% of rows" in finding.message


@pytest.mark.parametrize("levels", [200, 500, 10_000])
def test_many_levels_raise_no_standing_alarm_but_a_collapse_shows(rng, levels):
    before, after = (np.char.add("sku", rng.integers(levels, size=rows).astype(str)) for rows in (5000, 50_000))

    quiet = drift(before, after)
    assert quiet.status == "pass"
    assert len(quiet.model_dump_json()) < 2000
    assert drift(before, ["unknown"] * 500).status == "fail"


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: row,
        lambda row: str(row),
        lambda row: f"order-{row}",
        lambda row: 1.76e9 + row * 7.5,
        lambda row: datetime(2026, 1, 1) + timedelta(minutes=row),
        lambda row: str(date(2026, 1, 1) + timedelta(days=row // 500)),
    ],
)
def test_ids_and_times_raise_no_standing_alarm_but_going_missing_does(rng, spell):
    before = [spell(int(row)) for row in rng.permutation(5000)[:4000]]
    after = [spell(row) for row in range(10_000, 10_500)]

    assert drift(before, after).status == "pass"
    assert drift(before, after[:250] + [None] * 250).status == "fail"


def test_whole_amounts_that_rarely_repeat_are_not_taken_for_ids(rng):
    before, after = (rng.normal(mean, 5e5, 3000).round() for mean in (3e6, 4e6))

    assert drift(before, after).status == "fail"


@pytest.mark.parametrize("outlier", [1e15, np.inf])
def test_one_huge_value_changes_neither_bins_nor_verdict(rng, outlier):
    before, after = np.sort(rng.normal(size=5000)), rng.normal(size=500)
    clean, spoiled = drift(before, after), drift([*before[:-1], outlier], after)

    assert spoiled.details["chart"]["reference"] == pytest.approx(clean.details["chart"]["reference"], abs=0.001)
    assert spoiled.value == pytest.approx(clean.value, abs=0.005)
    assert drift(before, [*after, outlier]).status == spoiled.status == "pass"


def test_fifty_rows_raise_no_false_alarm_and_five_are_too_few(reference):
    assert not any(problems(report) for report in replay(traffic(2000, seed=2), POLICY, reference, every=50))
    assert monitor(traffic(5, seed=2), POLICY, reference).verdict == "hold"


def test_ten_million_rows_with_a_trivial_shift_raise_no_alarm(rng):
    finding = drift(rng.normal(size=500_000), rng.standard_normal(10_000_000, dtype=np.float32) + np.float32(0.02))

    assert finding.details["p_value"] < 1e-12
    assert finding.status == "pass"


def test_a_wider_column_is_said_to_have_spread_out(rng):
    assert "x has spread out" in drift(rng.normal(size=5000), rng.normal(0, 2, 1000)).message
    assert "x has narrowed" in drift(rng.normal(size=5000), rng.normal(0, 0.5, 1000)).message


def test_free_text_drifts_in_length_or_in_wording(rng):
    def texts(vocabulary, words):
        return [" ".join(rng.choice(vocabulary.split(), words + rng.integers(4))) for _ in range(500)]

    english, french = "the car was very good and not slow", "une eau est tres bien mais pas lent"
    before = texts(english, 8)

    assert drift(before, texts(english, 8)).status == "pass"
    assert drift(before, texts(english, 3)).message.startswith("The length of x has moved down")
    assert drift(
        before, [text.replace("the", "une").replace("good", "bien") for text in texts(english, 8)]
    ).message.startswith("The share of familiar words in x has moved down")
    assert drift(before, texts(french, 8)).status == "fail"


def test_reviews_of_films_differ_from_reviews_of_products(real_data, rng):
    def reviews(name):
        lines = (real_data / f"reviews_{name}.tsv").read_text(encoding="utf-8").strip().split("\n")
        return rng.permutation([line.split("\t")[0] for line in lines])

    products = reviews("amazon")

    assert drift(products[:600], products[600:]).status == "pass"
    assert drift(products[:600], reviews("imdb")).status == "fail"


@pytest.mark.parametrize("role", ["cluster", "id"])
def test_rows_of_one_customer_are_not_taken_for_independent_evidence(role):
    def visits(customers, seed, shift=0.0):
        return pl.concat([traffic(customers, seed, shift=shift)] * 20)

    rules = policy("feature_drift", "correlation_drift", time=None, features=["usage", "age", "plan"]) | {"id": None}
    clustered = rules | {role: "id"}
    reference = profile(visits(500, seed=1), clustered)

    assert any(problems(monitor(visits(50, seed), rules, visits(500, seed=1))) for seed in range(2, 5))
    assert not any(problems(monitor(visits(50, seed), clustered, reference)) for seed in range(2, 12))
    assert problems(monitor(visits(50, seed=2, shift=1.5), clustered, reference)) == ["usage"]


def test_a_reference_thinned_with_weights_stands_for_the_whole_population():
    whole = traffic(20_000, seed=1).with_columns(w=pl.when(pl.col("churn") == "No").then(10.0).otherwise(1.0))
    thinned = whole.filter((pl.col("churn") == "Yes") | (pl.col("id") % 10 == 0))
    checks = ("feature_drift", "prediction_drift", "label_drift", "correlation_drift")
    weighted, usual = policy(*checks, weight="w"), traffic(2000, seed=2).with_columns(w=1)
    reference = profile(thinned, weighted)

    assert "usage" in problems(monitor(usual, policy(*checks), thinned.drop("w")))
    assert monitor(usual, weighted, reference).verdict == "pass"
    assert "usage" in problems(monitor(traffic(2000, seed=3, shift=0.4).with_columns(w=1), weighted, reference))


def test_the_size_of_a_shift_follows_the_weights_and_their_scale_does_not_matter(rng):
    def rows(heavy):
        x = rng.choice(["a", "b"], 2000)
        return pl.DataFrame({"x": x, "w": np.where(x == "a", heavy, 1.0)})

    before, after, weighted = rows(1.0), rows(3.0), PLAIN | {"weight": "w"}

    (finding,) = monitor(after, weighted, before).findings
    (scaled,) = monitor(after.with_columns(pl.col("w") / 1e6), weighted, before).findings

    share = [np.average(each["x"] == "a", weights=each["w"]) for each in (before, after)]
    assert (finding.status, finding.value) == ("fail", pytest.approx(share[1] - share[0], abs=1e-6))
    assert (scaled.value, scaled.n) == (pytest.approx(finding.value), finding.n)
    assert finding.n <= after["w"].sum() ** 2 / (after["w"] ** 2).sum() + 1


@pytest.mark.parametrize(
    ("weight", "status", "cause"),
    [(-1.0, "error", "negative in 50 rows"), (None, "error", "negative in 50 rows"), (0.0, "inconclusive", "0 rows")],
)
def test_weights_that_say_nothing_never_pass(weight, status, cause):
    before = pl.DataFrame({"x": [1, 2] * 25, "w": 1.0})

    (finding,) = monitor(before.with_columns(w=pl.lit(weight, pl.Float64)), PLAIN | {"weight": "w"}, before).findings

    assert (finding.status, cause in finding.message) == (status, True)


def test_one_batch_under_many_names_is_not_pooled_with_itself(reference):
    batch, history = traffic(300, seed=2, shift=0.15), []

    for _ in range(8):
        history.append(monitor(batch, POLICY, reference, history=history))

    assert {report.verdict for report in history} == {"pass"}


def test_a_check_with_where_compares_like_with_like():
    def rows(seed, shift):
        return traffic(3000, seed).with_columns(pl.col("age") + shift * (pl.col("plan") == "pro"))

    segment = policy({"check": "feature_drift", "where": {"plan": "pro"}})
    reference = profile(rows(1, shift=2), segment)

    assert problems(monitor(rows(2, shift=2), segment, reference)) == []
    assert problems(monitor(rows(2, shift=0), segment, reference)) == ["age"]
    (stale,) = monitor(rows(2, shift=2), segment, profile(rows(1, shift=2), POLICY)).findings
    assert "build the profile again" in stale.message


def test_columns_can_be_chosen_and_ignored(reference):
    window = traffic(500, seed=2, shift=1)

    assert problems(monitor(window, policy({"check": "feature_drift", "ignore": "usage"}), reference)) == []
    chosen = monitor(window, policy({"check": "feature_drift", "columns": ["age", "usaeg"]}), reference)
    assert [finding.status for finding in chosen.findings] == ["pass", "error"]
    assert "the nearest is 'usage'" in chosen.findings[1].message


def test_a_larger_budget_finds_a_weaker_shift(reference):
    window = traffic(500, seed=2, shift=0.2)
    eager = policy({"check": "feature_drift", "false_alarms": 0.5, "per_windows": 1})

    assert problems(monitor(window, POLICY, reference)) == []
    assert problems(monitor(window, eager, reference)) == ["usage"]
