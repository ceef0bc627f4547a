"""Databases that the tests do not run on. Their SQL is compiled, and MariaDB stands in for one without amendments."""

import json
import re
from dataclasses import dataclass, field

import duckdb
import ibis
import polars as pl
import pyarrow as pa
import pytest
import sqlglot
from ibis.backends.sql.compilers import MySQLCompiler

import mlgate
from mlgate.errors import CheckError, UnreachableError
from mlgate.tables.bins import Bins, Levels
from mlgate.tables.sql.databases import Database, DbApi
from mlgate.tables.sql.opening import open_connection, open_query
from mlgate.tables.sql.urls import KINDS
from mlgate.tables.sql.vendors import mysql, postgres
from mlgate.tables.sql.vendors.others import DIALECTS, as_ibis_has_it
from tests.engines.test_same_findings import AWKWARD, KNOWN, NOW, ODD, POLICY, RULES


@dataclass(frozen=True)
class Recorder(Database):
    """Answers a question or a query of totals with ones, and any other query with no rows."""

    queries: list = field(default_factory=list, compare=False)

    def describe(self, query):
        return ibis.Schema.from_polars(AWKWARD.rename({ODD: "odd one"}).schema)

    def run(self, query, schema):
        self.queries.append(query)
        if "sets" in schema or all(name[0] == "a" for name in schema):
            yield pa.record_batch([[1]] * len(schema), names=schema.names)

    def assert_all_parse(self):
        assert all(
            isinstance(sqlglot.parse_one(each, self.dialect.dialect), sqlglot.exp.Select) for each in self.queries
        )


def test_every_kind_has_a_dialect():
    assert set(KINDS.values()) - set(DIALECTS) == {"postgresql", "mysql", "sqlite", "duckdb", "spark"}


@pytest.mark.parametrize(
    ("kind", "own_function"),
    [("snowflake", "EPOCH_MICRO"), ("bigquery", "UNIX_MICROS"), ("trino", "UNIXTIME"), ("databricks", "UNIX_MICROS")],
)
def test_every_kind_of_query_compiles(kind, own_function):
    database = Recorder(kind, DIALECTS[kind])
    table = open_query(database, "sales.orders")
    rules = [
        rule | ({"column": "odd one"} if rule.get("column") == ODD else {})
        for rule in POLICY["data"]
        if rule.get("of") not in ("median", "quantile")
        and not rule["check"].startswith("rows_per")
        and r"\b" not in rule.get("regex", "")
    ]

    report = mlgate.validate(table, POLICY | {"data": rules}, tables={"known": KNOWN})
    table.histogram({"single": Bins((0.0, 1.0)), "label": Levels(("yes",))})
    table.sample(["id", "label"], 10)
    table.frequent(["label"], 5)

    faults = [each.message for each in report.findings if re.search("refused|raised|Checks in|does not", each.message)]
    assert faults == []
    assert own_function in " ".join(database.queries).upper()
    database.assert_all_parse()


NOT_NEGATIVE = {"data": [{"check": "range", "columns": ["id", "single"], "min": 0}]}


@pytest.mark.parametrize("kind", DIALECTS)
def test_plain_rules_and_drift_compile_everywhere(kind):
    database = Recorder(kind, DIALECTS[kind])
    table = open_query(database, "sales.orders")

    report = mlgate.validate(table, NOT_NEGATIVE)
    table.repeats(["id"])
    table.histogram({"single": Bins((0.0, 1.0)), "id": Levels((1,))})

    assert [each.message for each in report.findings if each.status == "error"] == []
    database.assert_all_parse()


# The four that are left out use functions and types that SQLGlot cannot carry over.
@pytest.mark.parametrize("kind", sorted(DIALECTS.keys() - {"clickhouse", "databricks", "mssql", "oracle"}))
def test_a_dialects_query_counts_the_broken_rows_when_duckdb_runs_it(kind):
    database = Recorder(kind, DIALECTS[kind])
    numbers = pl.DataFrame({"id": [-1, -2, 3, 4, 5, 6, 7], "single": [-0.5, -1, -2, None, 0, 1, 2]})
    orders = AWKWARD.rename({ODD: "odd one"}).clear(7).with_columns(numbers)

    mlgate.validate(open_query(database, "sales.orders"), NOT_NEGATIVE)

    query = sqlglot.parse_one(database.queries[-1], database.dialect.dialect).sql("duckdb")
    with duckdb.connect() as stand_in:
        stand_in.register("given", orders).execute("CREATE SCHEMA sales; CREATE TABLE sales.orders AS FROM given")
        rows, negative_ids, ids, negative_singles, singles, *_ = stand_in.execute(query).fetchone()
    assert (rows, negative_ids, ids, negative_singles, singles) == (7, 2, 7, 3, 6)


@pytest.mark.slow
def test_without_amendments_a_finding_is_right_or_an_error(maria):
    """Text is compared without regard to case here, which would pass rules that fail."""
    dialect = as_ibis_has_it(MySQLCompiler, has_nan=False)
    # The DB-API cannot tell floats of 32 bits from those of 64.
    rows = AWKWARD.with_columns(pl.col("single").cast(pl.String).cast(pl.Float64))
    table = open_query(DbApi("shop", dialect, maria.connect, None), maria.put(rows).partition("#")[2])

    report = mlgate.validate(table, POLICY, tables={"known": KNOWN}, now=NOW)

    ran = [
        (each.value, value) for each, (_, value) in zip(report.findings, RULES, strict=True) if each.status != "error"
    ]
    assert [found for found, _ in ran] == pytest.approx([value for _, value in ran])
    assert len(ran) >= 10
    assert "shop does not compare text exactly as this check needs." in [each.message for each in report.findings]


@pytest.mark.slow
@pytest.mark.parametrize(("host", "dialect"), [("postgresql", postgres.DIALECT), ("maria", mysql.MARIADB)])
def test_the_known_answers_can_be_given(request, monkeypatch, host, dialect):
    data = request.getfixturevalue(host).put(AWKWARD)
    expected = mlgate.validate(data, POLICY, tables={"known": KNOWN}, now=NOW)
    monkeypatch.setattr(type(dialect), "is_tested", False)

    assert mlgate.validate(data, POLICY, tables={"known": KNOWN}, now=NOW).findings == expected.findings


TEXTS = ["e", "é", "E", "٣", "7", "a b", "a\u2003b", "a\nb", "e\n", "ab", "xay", "-", "x"]
PATTERNS = [
    (dict(regex=r"\w"), 7),
    (dict(regex=r"\d"), 11),
    (dict(regex=r"a\sb"), 10),
    (dict(regex=r"a.b"), 11),
    (dict(regex=r"[\d-]|(?:ab)"), 9),
    (dict(regex=r"\W"), 12),
    (dict(regex="a|E", anywhere=True), 7),
]


def broken_by_patterns(table):
    report = mlgate.validate(table, {"data": [{"check": "pattern", "column": "text", **rule} for rule, _ in PATTERNS]})
    return [each.message if each.status == "error" else each.value for each in report.findings]


@pytest.mark.slow
@pytest.mark.warehouses
@pytest.mark.parametrize("host", ["trino", "bigquery"])
def test_patterns_match_as_counted_by_hand(request, host):
    table = request.getfixturevalue(host).put(pl.DataFrame({"text": TEXTS}))

    assert broken_by_patterns(table) == [broken for _, broken in PATTERNS]


@pytest.mark.slow
@pytest.mark.warehouses
def test_patterns_match_in_clickhouse():
    from chdb import dbapi

    texts = f"SELECT arrayJoin({json.dumps(TEXTS, ensure_ascii=False).replace(chr(34), chr(39))}) AS text"

    assert broken_by_patterns(open_connection("clickhouse", "clickhouse", dbapi.connect, texts)) == [
        broken for _, broken in PATTERNS
    ]


def test_patterns_for_snowflake_match_where_classes_know_only_ascii():
    """DuckDB runs its SQL. As in Snowflake's manual, REGEXP_LIKE matches whole texts, and `\\w` is ASCII."""

    class StandIn(Database):
        def describe(self, query):
            return ibis.schema({"text": "string"})

        def run(self, query, schema):
            parsed = sqlglot.parse_one(re.sub(r"COLLATE\((\(.*?\)), ''\)", r"\1", query), "snowflake")
            for like in list(parsed.find_all(sqlglot.exp.RegexpLike)):
                assert "(?" not in like.expression.name
                like.replace(sqlglot.func("regexp_full_match", like.this, like.expression, like.args["flag"]))
            with duckdb.connect() as connection:
                connection.register("texts", pl.DataFrame({"text": TEXTS}))
                yield from connection.execute(parsed.sql("duckdb")).to_arrow_table().to_batches()

    table = open_query(StandIn("snowflake", DIALECTS["snowflake"]), "texts")

    assert broken_by_patterns(table) == [broken for _, broken in PATTERNS]


@pytest.mark.slow
@pytest.mark.warehouses
@pytest.mark.parametrize(("name", "raised"), [("NO_NODES_AVAILABLE", UnreachableError), ("TYPE_MISMATCH", CheckError)])
def test_a_fault_is_told_by_the_name_that_the_driver_has_for_it(name, raised):
    from trino import exceptions

    with pytest.raises(raised, match=name) as told, DbApi.asking("trino"):
        raise exceptions.TrinoQueryError({"errorName": name, "message": "Cannot cast 'Ana Silva'"})

    assert "Ana" not in str(told.value)
