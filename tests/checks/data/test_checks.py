from datetime import UTC, date, datetime

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

from mlgate.checks.data import NotNull
from mlgate.errors import UsageError
from mlgate.workflows.validation.validate import validate


def found(data, check, *, roles=None, now=None, **options):
    rows = pl.DataFrame(data) if isinstance(data, dict) else data
    return validate(rows, {**(roles or {}), "data": [{"check": check, **options}]}, now=now).findings


@pytest.mark.parametrize(
    ("values", "check", "options", "broken"),
    [
        ([1.0, np.nan, None, np.inf], "not_null", {}, 2),
        ([1.0, np.nan, np.inf, -1.0], "range", {"min": 0}, 2),
        ([0, 1, 5, 6], "range", {"above": 0, "max": 5}, 2),
        (["1", "NA", "oops", "70"], "range", {"max": 9}, 2),
        ([date(2024, 1, 1), date(2023, 1, 1)], "range", {"min": "2024-01-01"}, 1),
        (["2024-02-29", "2023-02-29", "2023-12-31T23:30-01:00"], "range", {"min": date(2024, 1, 1)}, 1),
        (["2024-02-29", "soon"], "range", {"min": "2024-01-01"}, 1),
        (["9", "10", "11"], "range", {"min": "10"}, 1),
        ([0.0, -0.0, 1.0, np.nan, np.nan], "unique", {}, 2),
        ([True, False, None], "in_set", {"values": ["Yes"]}, 1),
        (["a", "a", "b", None, " "], "unique", {}, 2),
        (["a", " ", "b", None], "in_set", {"values": ["a"]}, 1),
        (["AB", "ABC", "x"], "pattern", {"regex": "[A-Z]{2}"}, 2),
        (["é", "abc", None], "length", {"max": 1}, 1),
    ],
)
def test_a_row_rule_counts_the_rows_that_break_it(values, check, options, broken):
    [finding] = found({"x": values}, check, column="x", **options)

    assert (finding.status, finding.value) == ("fail", broken)


def test_mostly_is_inclusive_and_where_narrows_the_rows():
    rows = {"x": [1, 2, 3, 4, 99, 99], "plan": [*"aaaaab"]}

    assert found(rows, "range", column="x", max=9, mostly=0.8, where={"plan": "a"})[0].status == "pass"
    assert found(rows, "range", column="x", max=9, mostly=0.8)[0].status == "fail"
    assert found(rows, "range", column="x", max=9, where={"plan": "c"})[0].status == "error"


@pytest.mark.parametrize("options", [{"check": "range", "min": 0}, {"check": "in_set", "values": [1]}])
def test_a_column_with_no_values_does_not_pass(options):
    [finding] = found({"x": [None, None]}, column="x", **options)

    assert finding.status == "error"
    assert "nothing to check" in finding.message


def test_a_missing_column_names_the_nearest_and_spares_the_others():
    report = validate(
        pl.DataFrame({"tenure": [1], " Fee": [2]}), {"data": [{"check": "not_null", "columns": ["tenur", "fee"]}]}
    )

    assert [finding.status for finding in report.findings] == ["error", "pass"]
    assert "'tenure'" in report.findings[0].message
    assert "' Fee'" in report.notes[0]


def test_a_column_whose_check_raises_spares_the_later_columns(monkeypatch):
    monkeypatch.setattr(NotNull, "fault", lambda check, batch: {"y": "y is blank"}[check.subject])

    assert [each.status for each in found({"x": [1], "y": [None]}, "not_null", columns=["x", "y"])] == ["error", "fail"]


def test_an_expression_that_spoils_the_shared_scan_is_an_error_of_its_own(monkeypatch):
    monkeypatch.setattr(NotNull, "breaks", lambda check, batch: nw.col(check.subject).cast(nw.Int64) > 1)

    findings = found({"a": ["1"], "b": ["oops"], "c": ["2"]}, "not_null", columns=[*"abc"])

    assert [each.status for each in findings] == ["pass", "error", "fail"]


def test_a_header_alone_and_an_empty_folder_fail(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "batch.csv").write_text("x,y\n")

    for empty in tmp_path.iterdir():
        [finding] = found(empty, "not_null", column="x")
        assert (finding.status, finding.message[:18]) == ("fail", "The batch is empty")


def test_text_among_numbers_breaks_the_schema_and_missing_marks_do_not(tmp_path):
    (path := tmp_path / "batch.csv").write_text("n,x\n1,1\n2,\n3,NA\n4,N/A\n5,null\n6,oops\n7,2.5\n8,3\n")

    assert [finding.value for finding in found(path, "schema", columns={"n": "text", "x": "float"})] == [0, 1]
    assert found(path, "schema", columns={"x": "int"})[0].value == 2
    assert found(path, "not_null", column="x")[0].value == 4
    assert found({"x": ["1", "2"]}, "schema", columns={"x": "int"})[0].status == "fail"


@pytest.mark.parametrize(("of", "value"), [("mean", 4), ("median", 3), ("std", 13**0.5), ("sum", 12), ("distinct", 3)])
def test_a_statistic_leaves_missing_values_out(of, value):
    assert found({"x": [1.0, 3, 8, np.nan, None]}, "statistic", column="x", of=of, min=0)[0].value == pytest.approx(
        value
    )


@pytest.mark.parametrize(
    ("values", "of", "figure"), [([1, 1, 2], "mean", 4 / 3), (pl.Series([0.1], dtype=pl.Float32), "max", 0.1)]
)
def test_a_statistic_meets_a_bound_that_it_equals(values, of, figure):
    assert found({"x": values}, "statistic", column="x", of=of, min=figure, max=figure)[0].status == "pass"
    assert found({"x": values}, "statistic", column="x", of=of, above=figure)[0].status == "fail"


def test_two_columns_of_numbers_with_stray_text_are_compared_as_numbers():
    rows = {"low": ["9", "2", "5", "1", "a"], "high": ["10", "30", "40", "oops", "b"]}

    assert found(rows, "compare", column="low", below="high")[0].value == 1


def test_repeats_in_a_wide_table_are_those_that_pandas_finds():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((2000, 40)) < 0.04).astype(float).mask(rng.random((2000, 40)) < 0.01)
    labelled = frame.assign(y=rng.integers(0, 2, 2000))
    conflicts = labelled.groupby(list(frame), dropna=False)["y"].transform("nunique") > 1

    assert found(frame, "duplicate_rows")[0].value == frame.duplicated().sum()
    assert found(labelled, "conflicting_labels", roles={"target": "y"})[0].value == conflicts.sum()


@pytest.mark.parametrize(
    "check",
    [
        {"check": "schema", "columns": {"day": "date"}},
        {"check": "range", "column": "day", "min": "2024-01-31"},
        {"check": "freshness", "column": "day", "max_age": "2d"},
    ],
)
def test_a_check_on_dates_names_the_option_for_a_spreadsheets_day_numbers(tmp_path, check):
    (path := tmp_path / "batch.csv").write_text("day,x\n45322,a\n45323,b\n")

    assert "serial_dates: [day]" in found(path, **check)[0].message
    assert found(path, roles={"read": {"serial_dates": "day"}}, now=datetime(2024, 2, 2), **check)[0].status == "pass"


def test_another_table_has_read_options_of_its_own(tmp_path):
    (path := tmp_path / "towns.csv").write_text("town\nZürich\n", "cp1252")

    [finding] = found({"town": ["Zürich", "Bern"]}, "references", column="town", file=path, read={"encoding": "cp1252"})

    assert finding.value == 1


def test_the_right_rows_are_exported_from_a_query_whose_order_varies(tmp_path):
    query = pl.LazyFrame({"x": range(5000)}).select(pl.col("x").shuffle())

    validate(query, {"data": [{"check": "range", "column": "x", "min": 3}]}, broken_rows=tmp_path / "broken.parquet")

    assert sorted(pl.read_parquet(tmp_path / "broken.parquet")["x"]) == [0, 1, 2]


def test_a_row_from_the_future_does_not_hide_a_stale_batch():
    rows = {"at": ["2024-03-01T10:00:00+02:00", "2099-01-01"]}

    [finding] = found(rows, "freshness", column="at", max_age="1h", now=datetime(2024, 3, 1, 11, tzinfo=UTC))

    assert (finding.status, finding.value) == ("fail", 3 * 3600)


@pytest.mark.parametrize("newest", [date(2024, 2, 29), "2024-02-29", datetime(2024, 3, 1), 1_709_251_200])
def test_an_age_is_the_same_however_the_time_is_stored(newest):
    assert found({"at": [newest]}, "freshness", column="at", max_age="2h", now=datetime(2024, 3, 1, 1))[0].value == 3600


def test_published_faults_are_found(real_data):
    assert found(real_data / "telco_churn.csv", "not_null", column="TotalCharges")[0].value == 11
    assert found(real_data / "wine_red.csv", "duplicate_rows")[0].value == 240
    assert found(real_data / "wine_red.csv", "rows_per_class", roles={"target": "quality"}, min=20)[0].value == 10
    assert found(real_data / "compas.csv", "rows_per_group", by="race", min=100)[0].value == 18


@pytest.mark.parametrize(
    ("name", "roles", "leaks"),
    [
        ("asah.csv", {"target": "outcome"}, ["gos6"]),
        ("bike_hour.csv", {"target": "cnt", "task": "regression"}, ["registered"]),
        ("telco_churn.csv", {"target": "Churn"}, []),
    ],
)
def test_known_leaks_are_found_and_ids_are_not(real_data, name, roles, leaks):
    assert [each.subject for each in found(real_data / name, "leakage", roles=roles) if each.status != "pass"] == leaks


def test_broken_and_clean_rows_make_up_the_batch_and_hold_no_formula(tmp_path):
    rows = pl.DataFrame({"id": [1, 2, 2, 3], "note": ["=1+1", "b", "c", "@d"], "fee": [-1, 2, 3, 4]})
    checks = [{"check": "range", "column": "fee", "min": 0}, {"check": "duplicate_rows", "columns": "id"}]

    validate(rows, {"data": checks}, broken_rows=tmp_path / "broken.csv", clean_rows=tmp_path / "clean.xlsx")

    assert pd.read_csv(tmp_path / "broken.csv").to_numpy().tolist() == [
        [1, "'=1+1", -1, "range: fee", 1],
        [2, "c", 3, "duplicate_rows: id", 3],
    ]
    assert pl.read_excel(tmp_path / "clean.xlsx").rows() == [(2, "b", 2), (3, "@d", 4)]


def test_no_row_is_clean_if_a_check_could_not_run(tmp_path):
    validate(
        pl.DataFrame({"x": [1]}), {"data": [{"check": "unique", "column": "y"}]}, clean_rows=tmp_path / "a.parquet"
    )

    assert pl.read_parquet(tmp_path / "a.parquet").is_empty()


def test_rows_are_never_written_over_the_data(tmp_path):
    (path := tmp_path / "batch.csv").write_text("x\n1\n")

    with pytest.raises(UsageError, match="part of the data"):
        validate(path, {"data": [{"check": "unique", "column": "x"}]}, clean_rows=path)
