"""Where a database's own habits would give a wrong answer."""

from decimal import Decimal

import polars as pl
import pytest

import mlgate
from mlgate.tables.sources import open_table
from mlgate.tables.sql.vendors import spark as spark_vendor
from tests.engines.conftest import SLOW
from tests.engines.test_same_findings import AWKWARD


def findings(data, *rules):
    return [(each.status, each.value) for each in mlgate.validate(data, {"data": rules}).findings]


@pytest.mark.parametrize("regex", ["[[:alpha:]]+", "[a-z&&[^b]]+", "(?s)a.b", r"\<ab"])
def test_a_pattern_that_engines_read_differently_is_an_error(duck, regex):
    report = mlgate.validate(
        duck.put(pl.DataFrame({"x": ["ab"]})), {"data": [dict(check="pattern", column="x", regex=regex)]}
    )

    assert report.findings[0].status == "error"
    assert "may misread" in report.findings[0].message


def test_infinity_that_is_spelled_never_passes(database):
    data = database.put(pl.DataFrame({"x": ["1", "inf"]}))

    assert findings(data, dict(check="range", column="x", max=5))[0] in [("fail", 1), ("error", None)]


def test_white_space_of_several_kinds_is_blank(database):
    data = database.put(pl.DataFrame({"x": [" \t \n\r ", "\xa0", "\u3000 \u2003", "\t a", "\xa0a", "à", "~a", "語"]}))

    assert findings(data, dict(check="not_null", column="x")) == [("fail", 3)]


def test_long_texts_that_start_alike_differ(database):
    rows = pl.DataFrame({"x": ["a" * 5000 + end for end in "bcc"], "y": [0, 1, 1]})
    rules = [dict(check="unique", column="x"), dict(check="conflicting_labels", columns=["x"])]

    report = mlgate.validate(database.put(rows), {"target": "y", "data": rules})

    assert [each.value for each in report.findings] == [2, 0]


@pytest.mark.parametrize(
    ("host", "collation"),
    [
        ("duck", "NOCASE"),
        pytest.param("postgresql", "caseless", marks=pytest.mark.slow),
        pytest.param("spark", "UTF8_LCASE", marks=pytest.mark.slow),
    ],
)
def test_a_collation_does_not_make_texts_equal(request, host, collation):
    database, query = (
        request.getfixturevalue(host),
        f"SELECT x COLLATE {collation} AS x FROM (VALUES ('a'), ('A')) t(x)",
    )
    if host == "postgresql":
        database.execute(
            "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    data = database.connection.sql(query) if host == "duck" else f"{database.url}#{query}"

    rules = dict(check="in_set", column="x", values=["a"]), dict(check="unique", column="x")
    assert findings(data, *rules) == [("fail", 1), ("pass", 0)]


@pytest.mark.parametrize("host", ["duck", *SLOW])
def test_ids_that_are_whole_decimals_stay_apart(request, host):
    database = request.getfixturevalue(host)
    query = " UNION ALL ".join(f"SELECT CAST({10**18 + step} AS DECIMAL(20, 0)) AS id" for step in range(2))
    data = database.connection.sql(query) if host == "duck" else f"{database.url}#{query}"

    assert findings(data, dict(check="unique", column="id")) == [("pass", 0)]


@pytest.mark.parametrize("first", [10**18, 10**19])
@pytest.mark.parametrize("scale", [0, 9])
def test_whole_decimals_in_a_frame_stay_exact(first, scale, tmp_path):
    rows = pl.DataFrame(
        {"id": pl.Series([Decimal(first + 1), Decimal(first + 2)], dtype=pl.Decimal(20 + scale, scale))}
    )
    rules = [dict(check="unique", column="id"), dict(check="references", column="id", table="known")]

    report = mlgate.validate(rows, {"data": rules}, tables={"known": rows.tail(1)}, broken_rows=tmp_path / "broken.csv")

    assert [each.value for each in report.findings] == [0, 1]
    assert str(first + 1) in (tmp_path / "broken.csv").read_text()


@pytest.mark.slow
def test_rows_that_python_cannot_hold_stop_an_export_with_a_sentence(postgresql, tmp_path):
    data = f"{postgresql.url}#SELECT DATE 'infinity' AS valid_to, 1 AS x"

    with pytest.raises(mlgate.MlgateError, match="cannot be fetched"):
        mlgate.validate(data, {"data": [dict(check="range", column="x", max=0)]}, broken_rows=tmp_path / "broken.csv")


def test_a_column_of_sqlite_has_the_type_of_what_it_holds(sqlite):
    sqlite.execute("CREATE TABLE t (a INT, b INT, c INT, d BOOLEAN, e DATE, f TIMESTAMP, g, h REAL)")
    sqlite.execute(
        "INSERT INTO t VALUES (1, 1, 1, 1, '2026-01-01', 1767225600, 1, NULL), "
        "(2, 2.5, 'many', 2, '2026-02-30', 1767225601, 2, NULL)"
    )

    table = open_table(f"{sqlite.url}#t")

    assert [table.kind(name) for name in "abcdefgh"] == ["int", "float", "text", "int", "text", "int", "int", "float"]
    assert findings(table, dict(check="range", column="c", min=0)) == [("fail", 1)]


@pytest.mark.slow
def test_types_of_mariadb(maria):
    maria.execute("CREATE TABLE kinds (a BINARY(1), b ENUM('glad'), c FLOAT, d BOOLEAN, e TEXT CHARACTER SET latin1)")
    maria.execute("INSERT INTO kinds VALUES (X'FF', 'glad', 1234567, 2, 'é')")

    assert open_table(f"{maria.url}#kinds").rows("abcde").row(0) == (b"\xff", "glad", 1_234_567, 2, "é")


@pytest.mark.slow
def test_postgresql_types_without_a_counterpart_are_text(postgresql):
    postgresql.execute("CREATE TYPE mood AS ENUM ('glad')")
    columns = "'glad'::mood a, gen_random_uuid() b, '{}'::json c, 'x'::char(3) d, 'NaN'::numeric e, 'v'::varchar(9) f"
    table = open_table(f"{postgresql.url}#SELECT {columns}")

    assert table.sample("acdef", 1).rows.row(0) == ("glad", "{}", "x", None, "v")
    assert table.kind("b") == "text"
    assert open_table(f"{postgresql.url}#SELECT 1234.5::numeric::money x").rows("x").item() == 1234.5


@pytest.mark.slow
def test_many_rows_leave_spark_a_partition_at_a_time(spark, monkeypatch):
    table = open_table(spark.put(AWKWARD))
    whole = table.local().frame.to_native().collect()
    sizes, to_arrow = [], type(spark.session.range(1)).toArrow
    monkeypatch.setattr(spark_vendor, "MAX_CELLS_IN_ONE_PIECE", 2 * AWKWARD.width)
    monkeypatch.setattr(
        type(spark.session.range(1)), "toArrow", lambda rows: sizes.append(len(found := to_arrow(rows))) or found
    )

    assert table.local().frame.to_native().collect().equals(whole)
    assert sizes == [3]


@pytest.mark.slow
@pytest.mark.parametrize("first", [2**53, 10**19])
@pytest.mark.parametrize("declared", ["NUMERIC", "NUMERIC(38, 9)"])
def test_long_ids_stay_apart_in_a_numeric_column_that_could_hold_fractions(postgresql, first, declared):
    data = f"{postgresql.url}#SELECT CAST({first} + step AS {declared}) AS id FROM generate_series(0, 3) step"
    rules = [dict(check="unique", column="id"), dict(check="references", column="id", table="known")]

    report = mlgate.validate(data, {"data": rules}, tables={"known": pl.DataFrame({"id": [str(first)]})})

    assert [each.value for each in report.findings] == [0, 3]


@pytest.mark.slow
def test_amounts_in_a_numeric_column_with_no_scale_keep_a_fraction_that_comes_late(postgresql):
    amounts = "CASE WHEN step < 5000 THEN 1e17 ELSE 0.25 END"
    data = f"{postgresql.url}#SELECT {amounts} AS x FROM generate_series(1, 5000) step"

    assert findings(data, dict(check="statistic", column="x", of="min", min=0)) == [("pass", 0.25)]


@pytest.mark.slow
@pytest.mark.parametrize("amount", ["CAST({} AS NUMERIC(10, 2))", "{} + 0.5"])
def test_amounts_are_not_scanned_when_their_table_is_opened(postgresql, amount):
    raises_late = amount.format("1 / (5000 - step)")

    table = open_table(f"{postgresql.url}#SELECT {raises_late} AS x FROM generate_series(1, 5000) step")

    assert table.kind("x") == "float"
