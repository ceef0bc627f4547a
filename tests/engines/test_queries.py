"""What is sent to a database, and what comes back."""

import re
from datetime import UTC, datetime

import narwhals as nw
import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.checks.data.suites import native
from mlgate.tables.bins import Bins, Levels
from mlgate.tables.sources import open_table
from mlgate.tables.sql import engine as sql_engine
from tests.engines.hosts import DuckDBHost
from tests.engines.test_same_findings import WATCH, production


def scans(queries):
    """How often each query names the table."""
    return [len(re.findall(r"FROM (?:t\d+|mlgate_[0-9a-f]{32})", query)) for query in queries]


def numbers(rows, columns, seed=0):
    return pl.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns)), [f"x{n}" for n in range(columns)])


def test_each_costs_one_more_scan_however_many_values_and_rules(database, queries):
    rows = numbers(60, 2).with_columns(shop=pl.when(pl.int_range(60) > 0).then(pl.int_range(60) % 12))
    rules = [
        {"check": "range", "columns": ["x0", "x1"], "min": -1.5, "each": "shop"},
        {"check": "row_count", "min": 5, "each": "shop"},
        {"check": "not_null", "column": "x0"},
    ]

    report = mlgate.validate(database.put(rows), {"data": rules})

    assert scans(queries) == [1, 1]
    assert report.findings == mlgate.validate(rows, {"data": rules}).findings


def test_thirty_rules_are_one_scan_and_uniqueness_one_more(database, queries):
    rows = numbers(50, 10).with_columns(kind=pl.lit("odd"), id=pl.int_range(50) // 2)
    floats = rows.columns[:10]
    rules = [
        {"check": "not_null", "columns": floats},
        {"check": "range", "columns": floats, "min": -9, "where": {"id": {"min": 5}}},
        {"check": "statistic", "columns": floats[:9], "of": "mean", "max": 9, "where": {"kind": "odd"}},
        {"check": "in_set", "column": "kind", "values": ["even"]},
    ]
    data = database.put(rows)

    report = mlgate.validate(data, {"data": rules})

    assert [each.n for each in report.findings] == [50] * 10 + [40] * 10 + [50] * 10
    assert scans(queries) == [1]
    assert mlgate.validate(data, {"data": [*rules, {"check": "unique", "column": "id"}]}).findings[-1].value == 50
    assert scans(queries) == [1, 1, 1]


@pytest.mark.parametrize("window", [None, ("2026-01-01", "2026-01-02")])
def test_drift_on_twenty_columns_is_two_scans(database, queries, window):
    policy = {"time": "at", "monitor": [{"check": "feature_drift"}]}
    at = pl.lit(datetime(2026, 1, 1, tzinfo=UTC)).alias("at")
    reference = mlgate.profile(numbers(500, 20).with_columns(at, score=0.5), policy)
    rows = numbers(500, 20, seed=1).with_columns(at, x3=pl.col("x3") + 1, score=0.5)

    report = mlgate.monitor(database.put(rows), policy, reference, window=window)

    assert [each.subject for each in report.findings if each.status != "pass"] == ["x3"]
    assert scans(queries) == [1, 1]


@pytest.mark.slow
def test_a_thousand_columns(engine):
    rows = numbers(50, 1000).cast(pl.Float32)
    values, table = rows.to_numpy(), open_table(engine.put(rows))

    report = mlgate.validate(table, {"data": [{"check": "range", "columns": rows.columns, "max": 2}]})
    counts = table.histogram(dict.fromkeys(rows.columns, Bins((-1.0, 0.0, 1.0))))

    assert [each.value for each in report.findings] == (values > 2).sum(axis=0).tolist()
    assert [each[:2].sum() for each in counts.values()] == (values <= 0).sum(axis=0).tolist()


def test_weighted_histograms_in_groups(database):
    rows = pl.DataFrame({"x": [0.0, 1.0, None, 1.0], "kind": ["a", " ", "b", "a"], "w": [1.0, 2.0, 3.0, None]})
    bins = {"x": Bins((0.0,)), "kind": Levels(("a",))}

    found = open_table(database.put(rows)).histograms(bins, nw.col("w").fill_null(0) < 3, nw.col("w"))

    assert {by: {name: sums.tolist() for name, sums in each.items()} for by, each in found.items()} == {
        True: {"x": [[1, 2, 0, 0], [1, 4, 0, 0]], "kind": [[1, 0, 2], [1, 0, 4]]},
        False: {"x": [[0, 0, 0, 3], [0, 0, 0, 9]], "kind": [[0, 3, 0], [0, 9, 0]]},
    }


def test_a_sample_is_the_same_however_the_rows_are_stored(database):
    rows = pl.DataFrame({"id": range(3000)}).with_columns(fraud=pl.col("id") % 100 == 0)

    first, second = (
        open_table(database.put(stored)).sample(["id", "fraud"], 200, stratify="fraud")
        for stored in (rows, rows.reverse())
    )

    assert first.rows.equals(second.rows)
    assert (first.rows["id"].n_unique(), first.rows["fraud"].sum()) == (200, 30)
    assert first.weights.sum() == pytest.approx(3000)


def test_equal_rows_are_drawn_one_by_one(database):
    table = open_table(database.put(pl.DataFrame({"flag": [0] * 7000 + [1] * 3000})))

    drawn = table.sample(["flag"], 1000).rows["flag"]

    assert (len(drawn), drawn.mean()) == (1000, pytest.approx(0.3, abs=0.05))
    assert "a sample" in table.notes[0]


def test_an_expectation_that_needs_rows_gets_all_of_them_or_is_an_error(duck, monkeypatch):
    expectation = {"type": "expect_column_values_to_be_json_parseable", "kwargs": {"column": "doc"}}
    policy = {"data": [{"check": "expectations", "suite": {"expectations": [expectation]}}]}
    data = duck.put(pl.DataFrame({"doc": ["{}"] * 9 + ["{"]}))

    assert mlgate.validate(data, policy).findings[0].value == 1
    monkeypatch.setattr(native, "MAX_FETCHED_CELLS", 9)
    (finding,) = mlgate.validate(data, policy).findings
    assert finding.status == "error"
    assert "at most 9 rows" in finding.message


@pytest.mark.parametrize("max_inlined", [10, 1])
def test_tables_in_different_places_are_joined(duck, monkeypatch, max_inlined):
    monkeypatch.setattr(sql_engine, "MAX_INLINED_ROWS", max_inlined)
    policy = {"data": [{"check": "references", "column": "id", "table": "known"}, {"check": "row_count", "min": 3}]}
    rows, known = pl.DataFrame({"id": [1, 2, 3]}), pl.DataFrame({"id": [1, 2]})

    for data, other in [(duck.put(rows), known), (rows, duck.put(known)), (duck.put(rows), DuckDBHost().put(known))]:
        assert [each.value for each in mlgate.validate(data, policy, tables={"known": other}).findings] == [1, 3]
    assert mlgate.validate(duck.put(rows), policy, tables={"known": known.clear()}).findings[0].value == 3


def test_window_labels_and_fairness_stay_in_the_database(database, queries):
    policy = {"id": "id", "time": "at", "target": "churned", "monitor": WATCH["monitor"][2:]}
    rows = database.held(production(1).select("id", "at", "member", "score", "churned"))
    log, labels = database.put(rows.drop("churned")), database.put(rows.select("id", "churned"))

    report = mlgate.monitor(log, policy, rows, labels, window=("2026-03-07", "2026-03-09"))

    assert (report.data.rows, list(report.notes)) == (1440, [])
    assert {each.status for each in report.findings} == {"pass"}
    assert 2 in scans(queries)
    assert all(re.search(r"COUNT\(|SUM\(", query) for query in queries)


def test_broken_rows_are_exported(duck, tmp_path):
    policy = {"data": [{"check": "range", "column": "x", "max": 2}]}

    mlgate.validate(duck.put(pl.DataFrame({"x": [1, 5, 2]})), policy, broken_rows=tmp_path / "broken.csv")

    assert pl.read_csv(tmp_path / "broken.csv")["x"].to_list() == [5]


def test_a_relation_is_left_as_it_was(duck):
    relation = duck.connection.sql("SELECT 'a'::ENUM('a', 'b') AS level, uuid() AS id, [1] AS items, NULL AS nothing")
    rules = [{"check": "in_set", "column": "level", "values": ["a"]}, {"check": "not_null", "columns": ["id", "items"]}]

    assert mlgate.validate(relation, {"data": rules}).verdict == "pass"
    assert duck.connection.sql("SHOW ALL TABLES").fetchall() == []
