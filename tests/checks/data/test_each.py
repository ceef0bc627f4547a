from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import mlgate

ROWS = pl.DataFrame({"shop": ["a"] * 4 + ["b"] * 4 + [None], "price": [1, 2, 3, 4, 5, None, None, 8, 9]})
FILLED = {"check": "not_null", "column": "price", "mostly": 0.75, "each": "shop"}


def test_a_rule_that_holds_overall_can_fail_for_one_value():
    findings = mlgate.validate(ROWS, {"data": [FILLED | {"each": None}, FILLED]}).findings

    assert [(each.subject, each.status, each.value, each.n) for each in findings] == [
        ("price", "pass", 2, 9),
        ("price (shop=a)", "pass", 0, 4),
        ("price (shop=b)", "fail", 2, 4),
        ("price (shop is missing)", "pass", 0, 1),
    ]


@pytest.mark.parametrize(
    "shops",
    [
        ["007", " 7", "ann@example.org"],
        pl.Series([0.1, 1e20, float("inf")], dtype=pl.Float32),
        [True, False, None],
        [datetime(2024, 1, day, 0, 0, 0, day, ZoneInfo("Asia/Tokyo")) for day in (1, 2, 3)],
        [timedelta(hours=-6), timedelta(days=2), timedelta(milliseconds=1500)],
    ],
)
def test_a_table_too_large_to_hold_gives_the_same(shops, monkeypatch):
    rows = ROWS.with_columns(shop=pl.Series(shops).gather([0, 1, 2] * 3))
    held = mlgate.validate(rows, {"data": [FILLED]}).findings
    monkeypatch.setattr("mlgate.tables.splitting._MAX_CELLS_HELD", 0)

    assert mlgate.validate(rows, {"data": [FILLED]}).findings == held
    assert [each.n for each in held] == [3, 3, 3]


def test_only_rows_that_break_the_rule_within_their_value_are_written(tmp_path):
    rows = pl.DataFrame({"shop": ["a", "a", "b", "b"], "ticket": [1, 2, 1, 1]})
    unique = {"check": "unique", "column": "ticket", "each": "shop"}

    mlgate.validate(rows, {"data": [unique]}, broken_rows=tmp_path / "broken.csv")

    assert pl.read_csv(tmp_path / "broken.csv")["mlgate_row"].to_list() == [3, 4]


def test_no_rows_and_so_no_values_is_no_pass():
    assert mlgate.validate(ROWS.clear(), {"data": [FILLED]}).verdict == "fail"
    assert mlgate.validate(ROWS, {"data": [FILLED | {"where": {"shop": "c"}}]}).verdict == "fail"
