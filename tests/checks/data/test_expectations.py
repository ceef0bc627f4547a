import json
from datetime import date

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from great_expectations.expectations.registry import get_expectation_impl
from great_expectations.expectations.row_conditions import Column

from mlgate.workflows.validation.validate import validate


def ours(data, suite, **options):
    return validate(data, {"data": [{"check": "expectations", "suite": suite}]}, **options).findings


def suite_of(*pairs):
    return {"expectations": [{"type": f"expect_{kind}", "kwargs": options} for kind, options in pairs]}


def assert_agrees_with_gx(frame, suite, data=None):
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("peer").add_dataframe_asset("rows")
    # Text is `object`, as it was in the pandas that the suites' authors had.
    as_written = frame.astype(dict.fromkeys(frame.select_dtypes(["string", "object"]), object))
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": as_written})
    findings = ours(frame if data is None else data, suite)
    for entry, finding in zip(suite["expectations"], findings, strict=True):
        kind = entry.get("type") or entry["expectation_type"]
        theirs = batch.validate(
            get_expectation_impl(kind)(**entry["kwargs"]), expectation_parameters=suite.get("suite_parameters")
        )
        assert finding.details["expectation"] == kind
        assert (finding.status == "pass") == theirs.success, (entry, finding.message)
        if "unexpected_count" in theirs.result and "type" not in kind:
            assert finding.value == theirs.result["unexpected_count"], entry
        elif isinstance(theirs.result.get("observed_value"), int | float):
            assert finding.value == pytest.approx(theirs.result["observed_value"]), entry
    return findings


@pytest.mark.parametrize(
    ("suite", "data"),
    [
        ("demo_v1", "demo.csv"),
        ("countries", "countries.csv"),
        ("hr_v018", "hr.csv"),
        ("telco_v017", "../telco_churn.csv"),
    ],
)
def test_a_published_suite_gives_the_outcomes_that_gx_gives(real_data, suite, data):
    path, data = real_data / "suites" / f"{suite}.json", real_data / "suites" / data
    frame = pd.read_csv(data, index_col=0 if suite == "countries" else None)

    findings = assert_agrees_with_gx(frame, json.loads(path.read_text()))

    assert [finding.status for finding in ours(data, path)] == [finding.status for finding in findings]


def generated(rng):
    def gappy(values):
        return pd.Series(rng.choice(values, 40)).mask(rng.random(40) < 0.2)

    return pd.DataFrame({"x": gappy(np.arange(30.0)), "y": gappy([1.0, 9, 20]), "t": gappy(["a", "bc", "A1", " ", ""])})


def compiled(rng):
    def between(low, high):
        strict = {key: bool(rng.integers(2)) for key in ("strict_min", "strict_max")}
        return {"min_value": low, "max_value": high, **strict}

    conditions = [
        {},
        {"row_condition": 't!="a"', "condition_parser": "pandas"},
        {"row_condition": 'col("y")>=9', "condition_parser": "great_expectations"},
        {"row_condition": (Column("y").is_null() | Column("t").is_not_in(["bc"])).dict()},
    ]
    rows = [
        *((f"column_values_to_{rule}", {"column": "t"}) for rule in ("be_null", "not_be_null")),
        ("column_values_to_be_unique", {"column": "x"}),
        ("column_values_to_be_between", {"column": "y", **between(1, 20)}),
        ("column_values_to_be_in_set", {"column": "t", "value_set": ["a", "bc", ""]}),
        ("column_values_to_not_be_in_set", {"column": "y", "value_set": [1, 2]}),
        *((f"column_values_to_{rule}_regex", {"column": "t", "regex": r"\d|^b"}) for rule in ("match", "not_match")),
        ("column_value_lengths_to_be_between", {"column": "t", "min_value": 1, "max_value": 1}),
        ("column_value_lengths_to_equal", {"column": "t", "value": 2}),
        ("column_pair_values_to_be_equal", {"column_A": "x", "column_B": "y"}),
        ("column_pair_values_a_to_be_greater_than_b", {"column_A": "x", "column_B": "y", "or_equal": True}),
    ]
    figures = ("mean", "median", "sum", "min", "max", "stdev", "unique_value_count", "proportion_of_unique_values")
    return suite_of(
        *(
            (kind, {**options, "mostly": int(rng.integers(1, 11)) / 10, **rng.choice(conditions)})
            for kind, options in rows
        ),
        *((f"column_{of}_to_be_between", {"column": "y", **between(1, 9), **rng.choice(conditions)}) for of in figures),
        ("table_row_count_to_be_between", {"min_value": int(rng.integers(38, 43))}),
        ("table_row_count_to_equal", {"value": int(rng.integers(40, 42))}),
        ("table_column_count_to_be_between", {"max_value": int(rng.integers(2, 4))}),
        ("table_column_count_to_equal", {"value": int(rng.integers(2, 4))}),
        ("table_columns_to_match_ordered_list", {"column_list": rng.choice([[*"xyt"], [*"yxt"]]).tolist()}),
        ("table_columns_to_match_set", {"column_set": ["t", "x"], "exact_match": bool(rng.integers(2))}),
        ("column_to_exist", {"column": str(rng.choice(["x", "z"]))}),
        ("column_values_to_be_of_type", {"column": "x", "type_": str(rng.choice(["float64", "int64", "object"]))}),
        ("column_values_to_be_in_type_list", {"column": "t", "type_list": [str(rng.choice(["str", "int64"]))]}),
    )


@pytest.mark.parametrize("seed", range(5))
def test_every_compiled_expectation_agrees_with_gx_on_tables_with_nulls(seed):
    rng = np.random.default_rng(seed)

    findings = assert_agrees_with_gx(generated(rng), compiled(rng))

    assert all(finding.details["compiled"] for finding in findings)


def test_parameters_and_rarer_options_agree_with_gx():
    frame = pd.DataFrame({"x": [1, 2, 3], "y": [1, None, 2], "t": [*"abc"]})
    suite = suite_of(
        ("column_values_to_be_between", {"column": "x", "min_value": {"$PARAMETER": "least"}}),
        ("column_values_to_be_between", {"column": "x", "min_value": {"$PARAMETER": "least + 1"}}),
        ("column_values_to_be_between", {"column": "x", "min_value": 1, "strict_min": {"$PARAMETER": "off"}}),
        ("column_values_to_be_between", {"column": "x", "min_value": 1, "strict_min": "false"}),
        ("column_values_to_be_in_set", {"column": "t", "value_set": {"$PARAMETER": "s", "$PARAMETER.s": ["a"]}}),
        (
            "column_pair_values_to_be_equal",
            {"column_A": "x", "column_B": "y", "ignore_row_if": "either_value_is_missing"},
        ),
        ("table_columns_to_match_set", {"column_set": ["x"], "exact_match": None}),
        *(("column_to_exist", {"column": "y", "column_index": place}) for place in (0, 1)),
    )

    assert_agrees_with_gx(frame, suite | {"suite_parameters": {"least": 2, "off": False}})


def test_a_parameter_with_no_value_is_an_error_that_spares_the_other_expectations():
    frame = pd.DataFrame({"x": [1, 2]})
    suite = suite_of(
        ("column_values_to_be_between", {"column": "x", "min_value": {"$PARAMETER": "least"}}),
        ("column_values_to_be_between", {"column": "x", "min_value": 1, "parse_strings_as_datetimes": False}),
    )

    first, second = ours(frame, suite)
    given = validate(frame, {"data": [{"check": "expectations", "suite": suite, "parameters": {"least": 2}}]})

    assert (first.status, second.status) == ("error", "pass")
    assert "needs a value for least" in first.message
    assert given.findings[0].value == 1


def test_dates_and_amounts_in_a_file_are_text_to_expectations_about_text(tmp_path):
    (path := tmp_path / "batch.csv").write_text("day,iso,fee\n31/01/2024,2024-01-31,$1\n1/2/2024,2024-02-01,$20\n")
    suite = suite_of(
        ("column_values_to_match_strftime_format", {"column": "day", "strftime_format": "%d/%m/%Y"}),
        ("column_values_to_be_in_set", {"column": "day", "value_set": ["31/01/2024"]}),
        ("column_value_lengths_to_equal", {"column": "fee", "value": 2}),
        ("column_max_to_be_between", {"column": "iso", "max_value": "2024-02-01"}),
        ("table_column_count_to_equal", {"value": 3}),
    )

    assert_agrees_with_gx(pd.read_csv(path), suite, path)
    ours(path, suite, clean_rows=tmp_path / "clean.parquet")
    assert pd.read_parquet(tmp_path / "clean.parquet").to_numpy().tolist() == [[date(2024, 1, 31)] * 2 + [1]]


def test_times_are_compared_with_the_text_that_a_suite_stores_them_as():
    frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-31", "2024-02-02", None]).as_unit("ns")})

    assert_agrees_with_gx(
        frame, suite_of(("column_values_to_be_between", {"column": "at", "min_value": "2024-02-01T00:00:00"}))
    )


def test_the_callers_own_context_still_saves_their_suites():
    context = gx.get_context(mode="ephemeral")
    suite = context.suites.add(
        gx.ExpectationSuite("own", [gx.expectations.ExpectColumnValuesToBeIncreasing(column="x")])
    )

    ours(pd.DataFrame({"x": [1, 2]}), suite)
    suite.add_expectation(gx.expectations.ExpectColumnToExist(column="x"))

    assert len(context.suites.get("own").expectations) == 2


def test_other_expectations_run_in_gx_and_their_rows_are_exported(tmp_path):
    frame = pd.DataFrame({"x": [1, 3, 2], "t": ["s3cr3t", "ab", "aa"]})
    suite = suite_of(
        ("column_values_to_be_increasing", {"column": "x"}),
        ("column_values_to_not_match_regex", {"column": "t", "regex": "s(?=3)"}),
        ("column_distinct_values_to_be_in_set", {"column": "t", "value_set": ["ab"]}),
    )

    findings = ours(frame, suite, clean_rows=tmp_path / "clean.parquet")

    assert [(each.status, each.value) for each in findings] == [("fail", 1), ("fail", 1), ("fail", 2)]
    assert "s3cr3t" not in repr(findings)
    assert pd.read_parquet(tmp_path / "clean.parquet")["x"].tolist() == [3]


def test_a_suite_object_keeps_its_severities():
    suite = gx.ExpectationSuite("own", [gx.expectations.ExpectColumnValuesToNotBeNull(column="x", severity="warning")])

    [finding] = ours(pd.DataFrame({"x": [1, None]}), suite)

    assert (finding.status, finding.severity) == ("fail", "warn")


@pytest.mark.parametrize("suite", [suite_of(), suite_of(("column_values_to_be_nice", {"column": "x"})), {"name": "x"}])
def test_an_empty_suite_or_an_unknown_expectation_is_an_error(suite):
    assert [finding.status for finding in ours(pd.DataFrame({"x": [1]}), suite)] == ["error"]
