from datetime import UTC, date, datetime

import polars as pl

from mlgate.workflows.validation.validate import validate
from tests.checks.case import SECRET, Case, size

NOW = datetime(2024, 3, 2, tzinfo=UTC)
GOOD = pl.DataFrame(
    {
        "id": [f"{SECRET}-{row:02}" for row in range(12)],
        "plan": ["basic", "plus"] * 6,
        "fee": [float(row) for row in range(12)],
        "cap": [20.0] * 12,
        "day": [date(2024, 3, 1)] * 12,
        "churn": [0, 0, 1, 1] * 3,
    }
)


def case(entry, spoil):
    """`spoil` turns rows that pass into rows that fail."""

    def run(entry, scenario):
        rows = spoil(GOOD) if scenario == "fail" else GOOD[: size(scenario)]
        policy = {"target": "churn", "id": "id", "time": "day", "data": [entry]}
        return validate(rows, policy, tables={"plans": GOOD.select("plan")}, now=NOW)

    return Case("data", entry, run)


def having(**columns):
    return lambda rows: rows.with_columns(**columns)


def doubled(rows):
    return pl.concat([rows, rows])


secret = pl.lit(SECRET)

SUITE = {"expectations": [{"type": "expect_column_values_to_be_unique", "kwargs": {"column": "id"}}]}

CASES = [
    case({"check": "expectations", "suite": SUITE}, doubled),
    case({"check": "schema", "columns": {"fee": "float", "day": "date"}}, having(fee=secret)),
    case({"check": "row_count", "min": 10}, lambda rows: rows.head(3)),
    case({"check": "not_null", "columns": ["id", "plan"]}, having(plan=pl.lit(" "))),
    case({"check": "range", "column": "fee", "min": 0}, having(fee=secret)),
    case({"check": "in_set", "column": "plan", "values": ["basic", "plus"]}, having(plan=secret)),
    case({"check": "not_in_set", "column": "fee", "values": [-999]}, having(fee=-999)),
    case({"check": "unique", "columns": ["id"]}, doubled),
    case({"check": "share", "column": "churn", "value": 1, "max": 0.6}, having(churn=1)),
    case({"check": "statistic", "column": "fee", "of": "mean", "max": 10}, having(fee=11)),
    case({"check": "pattern", "column": "plan", "regex": "[a-z]+"}, having(plan=secret)),
    case({"check": "length", "column": "plan", "max": 5}, having(plan=secret)),
    case({"check": "compare", "column": "fee", "max": "cap"}, having(cap=5)),
    case({"check": "duplicate_rows"}, doubled),
    case({"check": "freshness", "max_age": "1d"}, having(day=date(2024, 1, 1))),
    case({"check": "no_gaps", "column": "fee", "by": "plan"}, lambda rows: rows.filter(pl.col("fee") != 4)),
    case({"check": "references", "column": "plan", "table": "plans"}, having(plan=secret)),
    case({"check": "rows_per_class", "min": 5}, lambda rows: rows.head(10)),
    case({"check": "rows_per_group", "by": ["plan"], "min": 5}, having(plan="id")),
    case({"check": "conflicting_labels"}, having(fee=1)),
    case({"check": "leakage"}, having(cap="churn")),
]
