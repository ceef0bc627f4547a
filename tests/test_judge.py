import json
import math
from dataclasses import dataclass

import numpy as np
import pytest

from mlgate.charts import Shares
from mlgate.judge import Finding, decide, judge
from mlgate.measurements import Claim, Estimate, Guard, Limit, Rule, Search, State, Worst


def compared(kind, value, low, high, limit, n=1000, **options):
    measured = kind("subject", "", estimate=Estimate(value, low, high, n), limit=limit, quantity="gain", **options)
    return judge(measured, check="check")


@pytest.mark.parametrize(
    ("value", "low", "high", "claim", "guard"),
    [
        (0.9, 0.85, 0.95, "pass", "pass"),
        (0.82, 0.75, 0.89, "inconclusive", "pass"),
        (0.78, 0.71, 0.85, "fail", "inconclusive"),
        (0.7, 0.65, 0.75, "fail", "fail"),
        (0.9, -math.inf, math.inf, "inconclusive", "pass"),
        (0.9, math.nan, math.nan, "inconclusive", "pass"),
        (math.nan, 0.85, 0.95, "error", "error"),
    ],
)
def test_a_claim_must_be_shown_and_a_guard_must_be_disproved(value, low, high, claim, guard):
    limit = Limit(min=0.8)

    assert compared(Claim, value, low, high, limit).status == claim
    assert compared(Guard, value, low, high, limit).status == guard
    assert compared(Guard, value, low, high, limit, proof=True).status == claim


def test_min_is_inclusive_and_above_is_strict():
    assert compared(Claim, 0, 0, 0, Limit(min=0)).status == "pass"
    assert compared(Claim, 0, 0, 0, Limit(above=0)).status == "fail"


def test_rounding_does_not_push_a_figure_over_its_limit():
    assert Limit(max=0.3).allows(0.1 + 0.2)
    assert not Limit(above=0.3).allows(0.1 + 0.2)


def test_an_inconclusive_finding_says_how_many_rows_would_settle_it():
    finding = compared(Claim, 0.004, -0.003, 0.011, Limit(above=0), n=1409)

    # The textbook's sample size for 90% power: 1409 * ((1.96 + 1.28) * (0.007 / 1.96) / 0.004)^2.
    assert finding.message == "The gain of 0.004 may be noise; about 12,000 rows would settle it."


def test_a_guard_that_passes_on_a_wide_interval_says_so():
    assert "crosses" in compared(Guard, 0.82, 0.75, 0.89, Limit(min=0.8)).message


def test_a_guard_on_too_few_rows_can_fail_but_not_pass():
    small = {"too_few_rows": True, "doubt_only_warns": True}

    unsure = compared(Guard, 0.95, 0.85, 1.0, Limit(min=0.8), **small)
    sure = compared(Guard, 0.2, 0.1, 0.5, Limit(min=0.8), **small)

    assert (unsure.status, unsure.severity) == ("inconclusive", "warn")
    assert (sure.status, sure.severity) == ("fail", "block")


@pytest.mark.parametrize(
    ("value", "p_value", "status"),
    [(0.2, 1e-9, "fail"), (0.01, 1e-9, "pass"), (0.2, 0.3, "pass"), (0.2, math.nan, "error")],
)
def test_a_search_finds_only_what_is_both_significant_and_large(value, p_value, status):
    measured = Search("tenure", "", value=value, p_value=p_value, level=0.001, limit=Limit(max=0.05))

    assert judge(measured, check="check").status == status


def test_a_finding_is_strict_json_whatever_a_check_puts_in_it():
    measured = Rule("x", "", holds=True, value=np.int64(3), details={"a": np.array([1.0, np.nan]), "b": math.inf})

    written = json.loads(judge(measured, check="check").model_dump_json())

    assert (written["value"], written["details"]) == (3, {"a": [1.0, None], "b": None})


def finding(status, check="check", **fields):
    return Finding(check=check, status=status, message="", **fields)


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ([finding("pass"), finding("error")], "fail"),
        ([finding("inconclusive"), finding("fail")], "fail"),
        ([finding("pass"), finding("inconclusive")], "hold"),
        ([finding("skipped"), finding("pass", severity="warn")], "hold"),
        ([finding("pass"), finding("skipped"), finding("fail", severity="warn")], "pass"),
        ([finding("fail", severity="warn")], "pass"),
        ([finding("skipped", "beats_champion"), finding("pass", kind="guard")], "hold"),
        (
            [finding("skipped", "beats_champion"), finding("pass"), finding("pass", kind="claim", severity="warn")],
            "hold",
        ),
        ([finding("skipped", "beats_champion"), finding("pass", kind="claim")], "pass"),
    ],
)
def test_the_verdict_follows_from_the_blocking_findings(findings, expected):
    assert decide(findings)[0] == expected


def test_an_exact_figure_has_no_interval_in_its_message():
    assert compared(Claim, 0, 0, 0, Limit(above=0)).message == "The gain of 0 should be above 0."


def test_the_rows_that_would_settle_it_are_whole():
    assert "about 11 rows" in compared(Claim, 1, -0.01, 2, Limit(above=0), n=4).message


def test_a_limit_of_one_value_says_so():
    assert str(Limit(min=21, max=21)) == "exactly 21"


@pytest.mark.parametrize(("holds", "status", "message"), [(True, "inconclusive", "Blind."), (False, "fail", "Seen.")])
def test_a_measurement_with_a_blind_spot_can_fail_but_not_pass(holds, status, message):
    finding = judge(Rule("x", "Seen.", holds=holds, blind_spot="Blind."), check="check")

    assert (finding.status, finding.message) == (status, message)


@pytest.mark.parametrize("value", [0.1, 0.9])
def test_without_an_interval_a_claim_neither_passes_nor_fails(value):
    finding = compared(Claim, value, value, value, Limit(min=0.5), no_interval="Two clusters.")

    assert (finding.status, finding.value, finding.interval) == ("inconclusive", value, None)


def guard(value, reach, limit):
    estimate = Estimate(value, value - reach, value + reach, 100)
    return Guard("group", f"It is {value}.", estimate=estimate, limit=limit, quantity="")


@pytest.mark.parametrize(
    ("among", "status", "value"),
    [
        ([guard(0.9, 0.01, Limit(min=0.8)), guard(0.85, 0.01, Limit(min=0.8))], "pass", 0.85),
        ([guard(0.02, 0.01, Limit(max=0.1)), guard(0.05, 0.01, Limit(max=0.1))], "pass", 0.05),
        ([guard(0.5, 0.4, Limit(min=0.8)), guard(0.7, 0.01, Limit(min=0.8))], "fail", 0.7),
    ],
)
def test_of_several_measurements_the_gravest_is_told_or_withheld(among, status, value):
    told = judge(Worst("group", "Pooled: ", among=among), check="check")
    withheld = judge(Worst("tiny", "Withheld.", among=among, withheld=True), check="check")

    assert (told.status, told.value, told.message) == (status, value, f"Pooled: It is {value}.")
    assert (withheld.status, withheld.value) == ("fail" if status == "fail" else "inconclusive", None)
    assert str(value) not in withheld.model_dump_json()


def test_state_and_chart_come_back_from_a_stored_finding():
    @dataclass(frozen=True, kw_only=True)
    class Counts(State):
        counts: list

    state, chart = Counts(counts=[3, 4], batch="abc"), Shares(bins=["a"], reference=[1], window=[1])
    written = judge(Rule("x", "", holds=True, state=state, chart=chart), check="check").model_dump_json()
    finding = Finding.model_validate_json(written)

    assert (finding.state(Counts), finding.chart) == (state, chart)
    assert (finding.details["counts"], finding.details["chart"]["bins"]) == ([3, 4], ["a"])
    assert judge(Rule("x", "", holds=True), check="check").state(Counts) is None
