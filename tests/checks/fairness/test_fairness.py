import numpy as np
import polars as pl
import pytest

from mlgate.errors import PolicyError
from mlgate.models import Scored
from mlgate.policy import load_policy
from mlgate.workflows.gate.gate import gate
from tests.checks.fairness.people import by_subject, exactly, gated, selected


def fairness(rows, policy=None, **options):
    return gated(rows, {"check": "fairness", "by": "group", **options}, **(policy or {}))


def test_a_group_under_four_fifths_of_the_best_fails_and_is_named():
    report = fairness(exactly(a=(300, 0, 0, 700), b=(150, 0, 0, 850)))

    best, worst = report.findings
    assert (best.subject, best.status, best.value) == ("group=a", "pass", 1)
    assert (worst.subject, worst.status, worst.value, worst.n) == ("group=b", "fail", pytest.approx(0.5), 1000)
    assert worst.details["in_group"] == pytest.approx(0.15)
    assert worst.message.startswith("The selection rate is 0.15 for group=b (1,000 rows), against 0.3 for group=a")


def test_a_ratio_just_under_the_limit_holds_and_one_just_over_needs_proof_to_hold():
    under, over = (exactly(a=(300, 0, 0, 700), b=(hits, 0, 0, 1000 - hits)) for hits in (230, 250))

    assert [fairness(under).verdict, fairness(over).verdict] == ["hold", "pass"]
    assert fairness(over, require="proof").verdict == "hold"
    assert "rows would settle it" in fairness(under).reason


def test_being_flagged_is_no_benefit_when_the_policy_says_so():
    rows = exactly(a=(300, 0, 300, 400), b=(100, 200, 100, 600))

    spared = by_subject(fairness(rows, favourable=0))
    missed = by_subject(fairness(rows, favourable=0, metric="false_negative_rate", max_gap=0.1))

    assert by_subject(fairness(rows))["group=b"].status == "fail"
    assert (spared["group=a"].status, spared["group=a"].value) == ("fail", pytest.approx(0.4 / 0.8))
    assert (missed["group=a"].status, missed["group=b"].status) == ("fail", "pass")


def test_the_positive_class_may_sort_first():
    rows = exactly(a=(300, 0, 0, 700), b=(150, 0, 0, 850))
    worded = rows.with_columns(pl.col("y", "prediction").replace_strict({1: "churn", 0: "stay"}))

    assert by_subject(fairness(worded, {"positive": "churn"}))["group=b"].details["in_group"] == pytest.approx(0.15)


def test_gaps_in_true_and_false_positive_rates_of_opposite_sign_do_not_cancel():
    rows = exactly(a=(900, 100, 100, 900), b=(700, 300, 300, 700))

    finding = by_subject(fairness(rows, metric="equalised_odds", max_gap=0.1))["group=b"]

    assert fairness(rows).verdict == "pass"
    assert (finding.status, finding.value) == ("fail", pytest.approx(0.2))
    assert finding.details["figures"] == pytest.approx({"true positive rate": 0.7, "false positive rate": 0.3})


def test_rows_without_the_attribute_form_a_group():
    findings = by_subject(fairness(exactly(a=(300, 0, 0, 700), missing=(50, 0, 0, 950))))

    assert (findings["group=(missing)"].status, findings["group=(missing)"].n) == ("fail", 1000)


def test_a_group_of_five_has_a_wide_interval_only_warns_and_is_never_the_best():
    rows = exactly(a=(300, 0, 0, 700), b=(290, 0, 0, 710), tiny=(3, 0, 0, 2))

    report = fairness(rows, max_gap=0.1)

    tiny = by_subject(report)["group=tiny"]
    assert (report.verdict, tiny.status, tiny.severity) == ("pass", "inconclusive", "warn")
    assert tiny.interval[1] - tiny.interval[0] > 0.6
    assert by_subject(report)["group=b"].details["against"] == "group=a"
    assert fairness(rows, max_gap=0.1, require="proof").verdict == "hold"


def test_a_small_group_fails_when_its_whole_interval_misses():
    assert fairness(exactly(a=(600, 0, 0, 400), b=(600, 0, 0, 400), small=(0, 0, 0, 30))).verdict == "fail"


@pytest.mark.parametrize("sizes", [[1000], [1000, 50], [60, 60]])
def test_without_two_large_groups_the_gate_holds(sizes):
    rows = exactly(**{f"g{index}": (size // 2, 0, 0, size // 2) for index, size in enumerate(sizes)})

    assert fairness(rows).verdict == "hold"


def test_a_rate_that_is_undefined_for_a_group_is_reported_as_such():
    rows = exactly(a=(300, 100, 50, 500), b=(300, 100, 50, 500), c=(0, 0, 20, 300))

    finding = by_subject(fairness(rows, metric="true_positive_rate", max_gap=0.1))["group=c"]

    assert (finding.status, finding.value, finding.details["in_group"]) == ("inconclusive", None, None)
    assert "not defined" in finding.message


@pytest.mark.parametrize("flagged", [0, 3])
@pytest.mark.parametrize("options", [{}, {"max_gap": 0.1}, {"metric": "false_positive_rate", "min_ratio": 0.8}])
def test_with_almost_nobody_flagged_there_is_too_little_to_go_on(flagged, options):
    counts = (flagged, 15 - flagged, 0, 4985)

    report = fairness(exactly(a=counts, b=counts), **options)

    assert report.verdict == "hold"
    assert "too little to go on" in report.reason


def test_intervals_widen_with_the_number_of_groups():
    def width(others):
        rows = exactly(a=(310, 0, 0, 690), **{f"b{index}": (300, 0, 0, 700) for index in range(others)})
        low, high = by_subject(fairness(rows, max_gap=0.1))["group=b0"].interval
        return high - low

    # One comparison at 5% reaches 1.96 standard errors, and ten reach 2.807.
    assert width(4) / width(1) == pytest.approx(2.807 / 1.96, rel=0.01)


def test_against_a_named_group_either_direction_counts():
    rows = exactly(a=(600, 0, 0, 400), b=(300, 0, 0, 700), c=(310, 0, 0, 690))

    findings = by_subject(fairness(rows, against={"group": "b"}))

    assert [(each.status, round(each.value, 3)) for each in findings.values()] == [
        ("fail", 0.5),
        ("pass", 1),
        ("pass", 0.968),
    ]
    assert "the nearest is 'group=b'" in fairness(rows, against={"group": "bb"}).reason


def test_an_intersection_shows_what_each_attribute_hides():
    rows = exactly(fa=(200, 0, 0, 800), fb=(400, 0, 0, 600), ma=(400, 0, 0, 600), mb=(200, 0, 0, 800))
    rows = rows.with_columns(sex=pl.col("group").str.head(1), race=pl.col("group").str.tail(1))

    failed = [each.subject for each in fairness(rows, by=["sex", "race"]).findings if each.status == "fail"]

    assert failed == ["sex=f & race=a", "sex=m & race=b"]
    assert fairness(rows, by=["sex", "race"], intersections=False).verdict == "pass"


def test_a_number_is_compared_in_the_policys_bands_or_else_in_quartiles():
    rows = pl.DataFrame({"age": np.repeat(np.arange(20, 80), 40), "y": np.arange(2400) % 2})
    rows = rows.with_columns(prediction=pl.col("y") * (pl.col("age") < 65))

    banded = fairness(rows, by="age", bands={"age": [65, 25]}, against={"age": 40}).findings

    assert [(each.subject, each.n, each.status) for each in banded] == [
        ("age<25", 200, "pass"),
        ("age>=25 & age<65", 1600, "pass"),
        ("age>=65", 600, "fail"),
    ]
    assert [each.n for each in fairness(rows, by="age").findings] == pytest.approx([600] * 4, abs=40)
    assert len(fairness(rows, by="age", bands={"age": []}).findings) == 60


def test_each_of_several_classes_is_compared_and_a_rare_one_only_warns():
    given = {"a": {"low": 400, "mid": 300, "high": 298, "rare": 2}, "b": {"low": 450, "mid": 450, "high": 100}}
    rows = pl.DataFrame(
        [(group, label, label) for group, counts in given.items() for label, n in counts.items() for _ in range(n)],
        schema=["group", "y", "prediction"],
        orient="row",
    )

    findings = by_subject(fairness(rows))

    assert findings["group=b"].value == pytest.approx(100 / 298)
    assert findings["group=b"].details["metric"] == "selection rate for high"
    assert (findings[None].status, findings[None].severity) == ("inconclusive", "warn")
    assert fairness(rows, favourable="low").verdict == "pass"


@pytest.mark.parametrize(("boldness", "verdict"), [(1, "pass"), (4, "fail")])
def test_calibration_finds_scores_that_are_too_bold_in_one_group_though_right_on_average(boldness, verdict):
    rng = np.random.default_rng(0)
    group, odds = np.repeat(["a", "b"], 4000), rng.normal(size=8000)
    score = 1 / (1 + np.exp(-odds * np.where(group == "b", boldness, 1)))
    rows = pl.DataFrame({"group": group, "score": score, "y": rng.random(8000) < 1 / (1 + np.exp(-odds))})

    assert fairness(rows, metric="calibration", max_gap=0.05).verdict == verdict


@pytest.mark.parametrize(
    ("options", "subject", "value"),
    [
        (dict(metric="mae", min_ratio=0.8), "group=b", 1 / 3),
        (dict(metric="rmse", max_gap=1), "group=b", 10**0.5 - 1),
        (dict(metric="mean_error", max_gap=1), "group=b", 3),
        (dict(metric="mean_prediction", max_gap=1), "group=a", 3),
        (dict(metric="mean_prediction", max_gap=1, favourable="low"), "group=b", 3),
    ],
)
def test_regression_compares_errors_and_mean_predictions(options, subject, value):
    rows = pl.DataFrame({"group": ["a", "a", "b", "b"] * 100, "y": 10.0, "prediction": [9.0, 11, 12, 14] * 100})

    failed = [each for each in fairness(rows, {"task": "regression"}, **options).findings if each.status == "fail"]

    assert [(each.subject, each.value) for each in failed] == [(subject, pytest.approx(value))]


def test_sums_over_many_rows_give_the_same_figures_each_time():
    rng, size = np.random.default_rng(0), 300_000
    rows = pl.DataFrame({"group": rng.integers(3, size=size), "y": rng.normal(size=size), "prediction": 0.0})

    first, *others = (fairness(rows, {"task": "regression"}, metric="mae", max_gap=1).findings for _ in range(3))

    assert others == [first, first]


def test_weights_move_the_rate_and_scaling_them_moves_nothing():
    rows = exactly(a=(300, 0, 0, 700), b=(300, 0, 0, 700))
    rows = rows.with_columns(w=1 + 2 * pl.col("y") * (pl.col("group") == "a"))

    plain, scaled = (fairness(rows.with_columns(pl.col("w") * k), {"weight": "w"}).findings[1] for k in (1, 1000))

    assert plain.value == pytest.approx(0.3 / (900 / 1600))
    assert scaled.interval == pytest.approx(plain.interval)


def test_copies_of_a_row_in_one_cluster_add_no_certainty():
    rows = exactly(a=(150, 0, 0, 350), b=(110, 0, 0, 390)).with_row_index("person")
    copies = pl.concat([rows] * 20)

    assert fairness(copies).verdict == "fail"
    assert fairness(copies, {"cluster": "person"}).findings[1].interval == pytest.approx(
        fairness(rows).findings[1].interval, rel=0.01
    )
    assert fairness(copies.with_columns(day=pl.col("person") % 3), {"cluster": "day"}).verdict == "hold"


def test_selection_needs_no_labels():
    policy = {"gate": [{"check": "fairness", "by": "group"}]}

    assert gate(Scored(), policy, exactly(a=(300, 0, 0, 700), b=(150, 0, 0, 850)).drop("y")).findings[1].value == 0.5


def test_a_fair_model_with_small_groups_mostly_passes_where_the_plain_rule_fails_it():
    rng = np.random.default_rng(0)

    verdicts = [fairness(selected(rng, [1000, 200, 30], [0.3] * 3)).verdict for _ in range(60)]

    assert verdicts.count("pass") >= 51
    assert verdicts.count("fail") <= 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (dict(by="grup"), "the nearest is 'group'"),
        (dict(by="name"), "over the limit of 500"),
        (dict(metric="calibration", max_gap=0.1), "labels only"),
        (dict(favourable="maybe"), "no class 'maybe'"),
    ],
)
def test_what_cannot_be_compared_is_an_error(options, cause):
    rows = exactly(a=(300, 0, 0, 700)).with_row_index("name").cast({"name": pl.String})

    (finding,) = fairness(rows, **options).findings

    assert finding.status == "error"
    assert cause in finding.message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (dict(metric="selection"), "the nearest is 'selection_rate'"),
        (dict(metric="precision"), "needs `min_ratio` or `max_gap`"),
        (dict(metric="calibration", min_ratio=0.8), "takes `max_gap`"),
        (dict(min_ratio=0.8, max_gap=0.1), "write two checks"),
        (dict(bands={"age": [30]}), "no attribute in `by` called 'age'"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, cause):
    with pytest.raises(PolicyError, match=cause):
        load_policy({"gate": [{"check": "fairness", "by": "group", **options}]})


def test_the_best_group_is_not_said_to_be_compared_with_itself():
    best, _ = fairness(exactly(a=(300, 0, 0, 700), b=(150, 0, 0, 850))).findings

    assert best.message == "The selection rate is 0.3 for group=a (1,000 rows), the best group."


def test_a_model_that_flags_nobody_is_said_to_treat_all_rows_alike():
    assert "treats all rows alike" in fairness(exactly(a=(0, 300, 0, 700), b=(0, 150, 0, 850))).reason


@pytest.mark.parametrize("options", [{}, {"min_rows": 1}, {"metric": "equalised_odds", "max_gap": 0.1}])
def test_a_group_of_one_is_a_warning_with_no_name_and_no_figure(options):
    report = fairness(exactly(a=(150, 150, 150, 550), b=(150, 150, 150, 550), someone=(1, 0, 0, 0)), **options)

    withheld = by_subject(report)["group=(withheld)"]
    assert (report.verdict, withheld.status, withheld.severity) == ("pass", "inconclusive", "warn")
    assert (withheld.value, withheld.interval, withheld.n, "in_group" in withheld.details) == (None, None, None, False)
    assert "someone" not in report.to_json() + report.to_html()


def test_a_group_that_is_too_small_to_name_can_still_fail_or_stand_in_the_way_of_proof():
    spurned, served = (exactly(a=(950, 0, 0, 50), b=(950, 0, 0, 50), few=few) for few in ((0, 0, 0, 4), (4, 0, 0, 0)))

    assert by_subject(fairness(spurned))["group=(withheld)"].status == "fail"
    assert [fairness(served).verdict, fairness(served, require="proof").verdict] == ["pass", "hold"]


@pytest.mark.parametrize(("rows_each", "policy"), [(1, {}), (30, {"id": "group"})])
@pytest.mark.parametrize("options", [{}, {"against": {"group": "ana@example.org"}}])
def test_a_column_that_identifies_people_names_nobody(rows_each, policy, options):
    rows = exactly(**{f"ana{number}@example.com": (rows_each, 0, 0, 0) for number in range(200)})

    report = fairness(rows, policy, **options)

    assert (report.verdict != "pass", len(report.findings)) == (True, 1)
    assert "example.com" not in report.to_json()


@pytest.mark.parametrize("groups", [6, 10])
def test_many_equal_groups_are_not_held_to_the_luckiest(groups):
    rng, entry = np.random.default_rng(0), {"check": "fairness", "by": "group"}

    def passes(first):
        draws = (selected(rng, [300] * groups, [first] + [0.2] * (groups - 1)) for _ in range(40))
        return sum(gated(rows, entry).verdict == "pass" for rows in draws)

    assert passes(0.2) >= 34
    assert passes(0.1) <= 2


def test_one_group_that_is_far_behind_does_not_hide_among_many_equal_ones():
    rows = exactly(behind=(33, 0, 0, 267), **{f"g{n}": (60 + n % 15 - 7, 0, 0, 240) for n in range(60)})

    assert by_subject(gated(rows, {"check": "fairness", "by": "group"}))["group=behind"].status != "pass"
