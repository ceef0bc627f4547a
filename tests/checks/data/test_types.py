"""What rules and suites say about times, durations and nested values, and about what they cannot compare."""

import json
import math
from datetime import time

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mlgate
from mlgate.checks.data.suites import matching
from mlgate.errors import PolicyError
from mlgate.profiles import Profile
from tests.engines.test_column_types import ROWS, assert_values, found, suite, traffic

DRIFT = {"monitor": [{"check": "feature_drift"}]}


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"check": "range", "column": "wait", "min": 60}, "Give a unit"),
        ({"check": "statistic", "column": "wait", "of": "mean", "max": 60}, "a duration such as 60s"),
        ({"check": "statistic", "column": "day", "of": "max", "max": 60}, "a date such as"),
        ({"check": "statistic", "column": "day", "of": "sum", "max": "2020-01-01"}, "no sum"),
        ({"check": "statistic", "column": "vector", "of": "mean", "max": 1}, "list values, not numbers"),
        ({"check": "pattern", "column": "tags", "regex": "a"}, "list values, not text"),
        ({"check": "range", "column": "tags", "max": 1}, "only lists of numbers"),
        ({"check": "share", "column": "tags", "value": "a", "max": 1}, "list values"),
        ({"check": "compare", "column": "tags", "max": "day"}, "list values"),
        ({"check": "range", "column": "home", "max": 1}, "such as home.town"),
        ({"check": "in_set", "column": "home", "values": 1}, "such as home.town"),
        ({"check": "not_null", "column": "home.twon"}, "the nearest is 'home.town'"),
        (suite(("values_to_be_between", {"column": "tags", "min_value": 1})), "tags holds list values"),
        (suite(("mean_to_be_between", {"column": "home.floor", "min_value": 1, "odd": 1})), "`odd`"),
    ],
)
def test_what_cannot_be_compared_is_an_error_that_says_why(check, words):
    (finding,) = found(ROWS, check)

    assert finding.status == "error"
    assert words in finding.message


def test_leakage_passes_over_lists_and_structs():
    rows = traffic(0).with_columns(y=pl.col("wait") > pl.col("wait").median())

    (finding,) = mlgate.validate(rows, {"target": "y", "data": [{"check": "leakage"}]}).findings

    assert (finding.subject, finding.status) == ("wait", "fail")


def test_the_statistic_of_a_date_or_a_duration_is_told_as_one():
    latest, longest, spread = found(
        ROWS,
        {"check": "statistic", "column": "day", "of": "max", "max": "2020-12-31"},
        {"check": "statistic", "column": "wait", "of": "median", "below": "1m"},
        {"check": "statistic", "column": "day", "of": "std", "min": "52w"},
    )

    assert latest.message == "The greatest value of day is 2021-01-01; it should be at most 2020-12-31."
    assert longest.message == "The median of wait is 2.5s, which is below 1m."
    assert spread.value == pytest.approx(ROWS.to_pandas()["day"].std().total_seconds())


def test_a_time_of_day_has_bounds():
    rows = pl.DataFrame({"opens": [time(8), time(9, 30)]})

    assert_values(rows, [({"check": "range", "column": "opens", "max": "09:00"}, 1)])


def test_a_bound_that_is_no_number_date_or_duration_is_refused():
    with pytest.raises(PolicyError, match="'soon' is no number"):
        found(ROWS, {"check": "statistic", "column": "day", "of": "max", "max": "soon"})


def test_durations_that_pandas_wrote_to_a_csv_are_still_durations(tmp_path):
    pd.DataFrame({"wait": pd.to_timedelta([-1, 9, 90.5, 200_000], unit="s")}).to_csv(tmp_path / "a.csv", index=False)
    for seed, wait in ((0, 60), (1, 600)):
        traffic(seed, wait=wait).to_pandas()[["wait"]].to_csv(tmp_path / f"{wait}.csv", index=False)

    assert_values(
        tmp_path / "a.csv",
        [
            ({"check": "range", "column": "wait", "min": "0s", "max": "60s"}, 3),
            ({"check": "statistic", "column": "wait", "of": "sum", "max": "1w"}, 200_098.5),
            ({"check": "schema", "columns": {"wait": "duration"}}, 0),
        ],
    )
    (finding,) = mlgate.monitor(tmp_path / "600.csv", DRIFT, tmp_path / "60.csv").findings
    assert finding.message.startswith("wait has moved up")


@pytest.mark.parametrize(
    ("values", "fault"),
    [
        ([1, math.inf], "x is infinite in 1"),
        ([-1, math.inf], "x is below 0, or is infinite in 2"),
        ([-math.inf], "x is below 0 in 1"),
    ],
)
def test_infinity_is_not_said_to_be_on_the_other_side(values, fault):
    (finding,) = found(pd.DataFrame({"x": values}), {"check": "range", "column": "x", "min": 0})

    assert finding.message.startswith(fault)


def test_drift_does_not_pass_what_it_cannot_compare():
    rows = pl.DataFrame({"photo": [b"1"] * 50, "grid": [[[1]]] * 50, "x": [1] * 50})

    statuses = {each.subject: each.status for each in mlgate.monitor(rows, DRIFT, rows).findings}
    ignoring = {"monitor": [{"check": "feature_drift", "ignore": ["photo", "grid"]}]}

    assert statuses == {"photo": "error", "grid": "error", "x": "pass"}
    assert mlgate.monitor(rows, ignoring, rows).verdict == "pass"


def test_a_profile_that_only_knows_that_a_duration_was_there_must_be_built_again():
    binning = {"column": "wait", "aspect": "presence", "layout": "levels", "levels": [True]}
    released = Profile(rows=600, features=["wait"], columns={"wait": [{"binning": binning, "counts": [600, 0, 0]}]})

    (finding,) = mlgate.monitor(traffic(0), DRIFT, released).findings

    assert (finding.status, "Build it again" in finding.message) == ("error", True)


def test_narrow_numbers_are_judged_as_great_expectations_judges_them():
    """The expected results are those of version 1.25."""
    rows = pd.DataFrame({"i": np.int32([1, 2]), "f": np.float32([0.1, 0.1])})
    cases = [
        (("values_to_be_of_type", {"column": "i", "type_": "int"}), "fail"),
        (("values_to_be_of_type", {"column": "i", "type_": "int32"}), "pass"),
        (("values_to_be_in_type_list", {"column": "f", "type_list": ["float"]}), "fail"),
        (("values_to_be_between", {"column": "f", "max_value": 0.1}), "fail"),
        (("values_to_be_in_set", {"column": "f", "value_set": [0.1]}), "fail"),
        (("values_to_not_be_in_set", {"column": "f", "value_set": [0.1]}), "pass"),
        (("max_to_be_between", {"column": "f", "max_value": 0.1}), "pass"),
    ]

    assert [each.status for each in found(rows, suite(*(each for each, _ in cases)))] == [s for _, s in cases]


@pytest.mark.parametrize("in_file", [False, True])
def test_options_of_early_versions_keep_their_meaning(in_file, tmp_path):
    rows = pd.DataFrame({"day": ["Dec 31 2023", "Feb 1 2024"], "iso": ["2023-12-31", "2024-02-01"], "fee": [2, 4]})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    old = {"parse_strings_as_datetimes": True}
    this_year = {"min_value": "Jan 1 2024", "output_strftime_format": "%Y", **old}
    check = suite(
        *(
            (kind, {"column": name, **this_year})
            for name in ("day", "iso")
            for kind in ("values_to_be_between", "max_to_be_between")
        ),
        ("values_to_be_increasing", {"column": "day", **old}),
        ("values_to_be_in_set", {"column": "iso", "value_set": ["2023-12-31", "Feb 1 2024"], **old}),
        ("mean_to_be_between", {"column": "fee", "min_value": 1, "mostly": 1, "allow_cross_type_comparisons": True}),
    )

    findings = found(tmp_path / "rows.csv" if in_file else rows, check)

    assert [each.status for each in findings] == ["fail", "pass"] * 2 + ["pass"] * 3, [f.message for f in findings]


@pytest.mark.parametrize(
    ("condition", "blank"),
    [
        ("kind = 'big'", 1),
        ("kind <> 'big'", 1),
        ("kind IS NULL OR n BETWEEN -1 AND 1", 2),
        ("kind is not null and not (n in (1, 4))", 1),
        ("`n` >= 2.5", 1),
        ("length(kind) > 1", None),
    ],
)
def test_a_condition_for_spark_means_what_it_does_in_sql(condition, blank):
    rows = pd.DataFrame({"kind": ["big", "x", "big", None], "n": [1, 2, 3, 4], "v": [None, None, 1.0, None]})
    options = {"column": "v", "row_condition": condition, "condition_parser": "spark"}

    (finding,) = found(rows, suite(("values_to_not_be_null", options)))

    assert finding.value == blank
    assert blank or "row condition" in finding.message


@pytest.mark.parametrize(
    ("kind", "options", "unexpected"),
    [
        ("match_regex", {"regex": r"^(?=.*\d)"}, 1),
        ("not_match_regex", {"regex": r"(.)\1"}, 2),
        ("match_regex_list", {"regex_list": ["(?=a)", "1"], "match_on": "all"}, 2),
        ("match_regex_list", {"regex_list": ["(?=a)", "1"]}, 0),
        ("not_match_regex_list", {"regex_list": ["(?<=a)1", "bb"]}, 2),
    ],
)
def test_regexes_that_look_around_count_as_in_python(kind, options, unexpected):
    rows = pd.DataFrame({"code": ["a1", "abb", "11", None]})

    assert found(rows, suite((f"values_to_{kind}", {"column": "code", **options})))[0].value == unexpected


def test_a_regex_that_would_never_end_is_stopped(monkeypatch):
    monkeypatch.setattr(matching, "MAX_SECONDS", 0.1)
    rows = pd.DataFrame({"code": ["a" * 80 + "!"]})

    (finding,) = found(rows, suite(("values_to_match_regex", {"column": "code", "regex": r"^(?=a)(a|aa)+$"})))

    assert (finding.status, "was stopped" in finding.message) == ("error", True)


def test_fields_and_lists_in_json_lines(tmp_path):
    rows = [{"home": {"town": "Ely"}, "tags": ["a"]}, {"home": {"town": None}, "tags": []}]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))

    assert_values(
        tmp_path / "rows.jsonl",
        [({"check": "not_null", "column": "home.town"}, 1), ({"check": "length", "column": "tags", "min": 1}, 1)],
    )


@pytest.mark.parametrize("stored", [pl.Datetime("ns"), pl.Datetime("ms", "UTC"), pl.Date])
def test_a_time_is_a_key_however_it_is_stored(stored):
    days = pl.DataFrame({"day": ["2026-03-01", "2026-03-02"]}).select(pl.col("day").str.to_datetime())
    policy = {"data": [{"check": "references", "column": "day", "table": "known"}]}

    report = mlgate.validate(days, policy, tables={"known": days.head(1).cast(stored)})

    assert report.findings[0].value == 1
