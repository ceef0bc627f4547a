import numpy as np
import polars as pl
import pytest

from mlgate.errors import PolicyError, UsageError
from mlgate.models import Scored
from tests.checks.behaviour.calls import ROWS, biased, finding, run, sound

SWAP = {"check": "invariance", "change": {"kind": "swap", "column": "sex"}}
ONE_MORE = {"check": "direction", "change": {"kind": "add", "column": "calls", "amount": 1}, "expect": "never_down"}
SWEEP = {"check": "direction", "sweep": {"column": "calls"}, "expect": "never_down"}
REGRESSION = {"task": "regression", "rows": ROWS.with_columns(y="calls")}


def dipping(rows):
    return sound(rows) - 0.21 * (rows.calls >= 80)


def test_invariance_gives_the_share_of_labels_that_change_and_how_far_scores_moved():
    found = finding(biased, SWAP)

    assert (found.status, found.subject, found.value, found.n) == ("fail", "swap sex", 0.1, 100)
    assert found.details["largest_size"] == pytest.approx(0.1)
    assert finding(biased, SWAP | {"max_share": 0.1}).status == "pass"
    assert finding(sound, SWAP).status == "pass"


@pytest.mark.parametrize("policy", [{}, REGRESSION])
def test_a_tolerance_is_about_scores_or_predicted_values(policy):
    assert [finding(biased, SWAP | {"tolerance": each}, **policy).value for each in (0.09, 0.1)] == [1, 0]


def test_only_rows_that_really_changed_count():
    found = finding(biased, {"check": "invariance", "change": {"kind": "set", "column": "sex", "value": "m"}})

    assert (found.n, found.value) == (50, 0.1)


def test_a_change_that_changed_no_row_is_an_error():
    found = finding(sound, {"check": "invariance", "change": {"kind": "names", "column": "sex"}})

    assert found.status == "error"
    assert "altered none of the 100 rows" in found.message


def test_a_swap_within_a_where_still_knows_the_other_values():
    found = finding(biased, SWAP | {"where": {"sex": "f"}})

    assert (found.n, found.value) == (50, 0.1)


def test_a_swap_never_gives_a_blank():
    seen = set()

    def model(rows):
        seen.update(rows.sex[rows.calls > 0])
        return sound(rows)

    rows = ROWS.with_columns(sex=pl.when(calls=0).then(pl.lit(" ")).otherwise("sex"))

    assert finding(model, SWAP, rows=rows).n == 99
    assert seen == {"f", "m"}


@pytest.mark.parametrize("entry", [SWAP, SWEEP | {"sweep": {"column": "sex", "values": ["f", "m"]}}])
def test_a_column_that_is_no_input_passes_and_says_that_proxies_were_not_tested(entry):
    found = finding(sound, entry, features=["calls"])

    assert found.status == "pass"
    assert "Proxies for it were not tested" in found.message


def test_a_column_is_found_despite_its_case_and_a_mistyped_one_is_an_error():
    assert finding(biased, SWAP | {"change": {"kind": "swap", "column": "Sex"}}).value == 0.1
    assert "the nearest is 'sex'" in finding(biased, SWAP | {"change": {"kind": "swap", "column": "sx"}}).message


def test_stored_outputs_cannot_be_tested():
    assert finding(Scored(), SWAP, rows=ROWS.with_columns(prediction="y")).status == "error"


def test_with_almost_nobody_flagged_labels_are_too_little_to_go_on_but_scores_are_not():
    rows = pl.concat([ROWS] * 50).with_columns(y=pl.int_range(pl.len()) < 15)

    def timid(rows):
        return biased(rows) / 10

    on_labels = finding(timid, SWAP | {"max_share": 0.01}, rows=rows, positive=True)

    assert on_labels.status == "inconclusive"
    assert "too little to go on" in on_labels.message
    assert finding(timid, SWAP | {"tolerance": 0.005}, rows=rows, positive=True).status == "fail"


def test_a_sample_is_bounded_and_weighted_back_to_all_rows():
    calls = np.arange(20_000) % 100
    rows = pl.DataFrame({"calls": calls, "sex": np.repeat(["f", "m"], 10_000), "y": calls >= 98})

    found = finding(biased, SWAP | {"sample_size": 2000}, rows=rows, positive=True)

    assert (found.n, found.value) == (2000, pytest.approx(0.1, abs=0.015))


def test_direction_counts_the_rows_that_move_the_wrong_way():
    found = finding(dipping, ONE_MORE)

    assert (found.status, found.value, found.details["largest_size"]) == ("fail", 0.01, pytest.approx(0.2))
    assert finding(dipping, ONE_MORE | {"tolerance": 0.25}).status == "pass"
    assert finding(dipping, ONE_MORE | {"expect": "never_up"}).value == 0.99
    assert finding(dipping, ONE_MORE | {"class": "stay"}).value == 0.99
    assert finding(dipping, ONE_MORE, **REGRESSION).value == 0.01


def test_direction_reads_labels_when_there_are_no_scores():
    assert finding(lambda rows: np.where(rows.calls < 50, "churn", "stay"), ONE_MORE).value == 0.01


def test_rounding_in_single_precision_is_no_violation():
    assert finding(lambda rows: 0.3 + 3e-8 * (rows.calls % 2), ONE_MORE).status == "pass"


def test_a_flip_must_change_the_label():
    flip = ONE_MORE | {"change": {"kind": "add", "column": "calls", "amount": 30}, "expect": "flip"}

    assert finding(sound, flip | {"where": {"y": "stay"}}).value == 0.4
    assert finding(sound, SWAP | {"check": "direction", "expect": "flip"}, features=["calls"]).status == "fail"


def test_a_sweep_finds_a_dip_that_no_row_is_near_and_adds_up_small_steps_back():
    def sagging(rows):
        return 1 - rows.calls / 1000

    assert finding(dipping, ONE_MORE | {"where": {"y": "stay"}}).status == "pass"
    assert finding(dipping, SWEEP | {"where": {"y": "stay"}}).value == 1
    assert finding(sound, SWEEP).status == "pass"
    assert finding(sagging, SWEEP | {"tolerance": 0.05}).details["largest_size"] == pytest.approx(0.099)


def test_with_several_classes_direction_needs_to_know_whose_score():
    rows = ROWS.with_columns(y=pl.col("calls") // 34)

    def model(rows):
        return np.column_stack([0.8 - rows.calls / 200, np.full(len(rows), 0.2), rows.calls / 200])

    assert "needs the `class`" in finding(model, ONE_MORE, rows=rows, positive=None).message
    assert [finding(model, ONE_MORE | {"class": each}, rows=rows, positive=None).value for each in (0, 2)] == [1, 0]


def test_direction_needs_one_of_a_change_and_a_sweep():
    with pytest.raises(PolicyError, match="either a `change` or a `sweep`"):
        run(sound, ONE_MORE | SWEEP)


def test_robustness_is_the_fall_in_a_metric():
    entry = {"check": "robustness", "change": {"kind": "add", "column": "calls", "amount": 20}, "metric": "accuracy"}

    found = [finding(sound, entry | {"max_drop": limit}) for limit in (0.05, 0.18, "25%")]

    assert [each.status for each in found] == ["fail", "inconclusive", "pass"]
    assert found[0].value == pytest.approx(0.2)
    assert finding(sound, entry | {"max_drop": 0.25, "require": "proof"}).status == "inconclusive"


def test_a_rise_in_an_error_is_a_drop():
    entry = {"check": "robustness", "change": {"kind": "add", "column": "calls", "amount": 3}, "metric": "mae"}

    assert finding(lambda rows: rows.calls * 1.0, entry | {"max_drop": 1}, **REGRESSION).value == pytest.approx(3)


def test_counterexamples_are_altered_rows_with_their_answers_and_stay_out_of_the_report(tmp_path):
    rows = ROWS.with_columns(note=pl.lit("=private"), id="calls")

    report = run(biased, SWAP | {"name": "sex"}, rows=rows, id="id", counterexamples=tmp_path / "found.csv")

    assert pl.read_csv(tmp_path / "found.csv").to_dicts() == [
        {"calls": calls, "sex": "mf"[calls % 2], "note": "'=private", "y": "stay", "counterexample_of": "sex"}
        for calls in range(40, 50)
    ]
    assert "private" not in report.to_json()


@pytest.mark.parametrize(
    ("entry", "answers"),
    [
        (ONE_MORE | {"where": {"calls": [10, 60]}}, [None, "churn"]),
        (ONE_MORE | {"where": {"calls": [10, 60]}, "expect": "flip"}, ["churn", "stay"]),
    ],
)
def test_a_counterexample_has_an_answer_only_where_it_is_known(tmp_path, entry, answers):
    run(lambda rows: 1 - sound(rows), entry, counterexamples=tmp_path / "found.parquet")

    assert pl.read_parquet(tmp_path / "found.parquet")["y"].to_list() == answers


def test_with_no_counterexamples_an_older_file_does_not_linger(tmp_path):
    run(biased, SWAP, counterexamples=tmp_path / "found.parquet")
    run(sound, SWAP, counterexamples=tmp_path / "found.parquet")

    assert pl.read_parquet(tmp_path / "found.parquet").is_empty()


def test_a_file_that_cannot_be_written_is_refused_before_any_scoring(tmp_path):
    with pytest.raises(UsageError, match="name ends in"):
        run(lambda rows: pytest.fail("scored"), SWAP, counterexamples=tmp_path / "found.doc")


def test_messages_speak_of_what_the_model_gave():
    more_calls = {"check": "direction", "change": {"kind": "add", "column": "calls", "amount": 1}, "expect": "never_up"}
    swap = {"check": "invariance", "change": {"kind": "swap", "column": "sex"}}

    assert (
        "the label rises in 1 of"
        in finding(lambda rows: np.where(rows.calls < 50, "stay", "churn"), more_calls).message
    )
    assert "one label to all 100 rows" in finding(lambda rows: sound(rows) / 10, swap).message
