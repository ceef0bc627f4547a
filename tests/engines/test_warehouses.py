"""SQL for Snowflake and BigQuery compiles and parses. It is not run."""

from dataclasses import dataclass, field

import ibis
import pyarrow as pa
import pytest
import sqlglot

import mlgate
from mlgate.tables.bins import Bins, Levels
from mlgate.tables.sql.databases import Database
from mlgate.tables.sql.dialects import DIALECTS
from mlgate.tables.sql.opening import open_query
from tests.engines.test_same_findings import AWKWARD, KNOWN, ODD, POLICY


@dataclass(frozen=True)
class Recorder(Database):
    """Answers a query of totals with ones, and any other with no rows."""

    queries: list = field(default_factory=list)

    def describe(self, query):
        return ibis.Schema.from_polars(AWKWARD.rename({ODD: "odd one"}).schema)

    def run(self, query, schema):
        self.queries.append(query)
        if all(name[0] == "a" for name in schema):
            yield pa.record_batch([[1]] * len(schema), names=schema.names)


@pytest.mark.parametrize(("kind", "own_function"), [("snowflake", "EPOCH_MICROSECOND"), ("bigquery", "UNIX_MICROS")])
def test_every_kind_of_query_compiles(kind, own_function):
    database = Recorder(kind, DIALECTS[kind])
    table = open_query(database, "sales.orders")
    rules = [
        rule | ({"column": "odd one"} if rule.get("column") == ODD else {})
        for rule in POLICY["data"]
        if rule.get("of") not in ("median", "quantile") and not rule["check"].startswith("rows_per")
    ]

    report = mlgate.validate(table, POLICY | {"data": rules}, tables={"known": KNOWN})
    table.histogram({"single": Bins((0.0, 1.0)), "label": Levels(("yes",))})
    table.sample(["id", "label"], 10)
    table.frequent(["label"], 5)

    assert [each.message for each in report.findings if "refused" in each.message or "raised" in each.message] == []
    assert own_function in database.queries[0].upper()
    assert all(isinstance(sqlglot.parse_one(query, kind), sqlglot.exp.Select) for query in database.queries)
