"""A column whose name Polars would take for a pattern is as good as any other, in every stage."""

import duckdb
import fastexcel
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import mlgate

PLAIN = {"^b$": "first", "*": "second", "^.*$": "third"}
READERS = {
    "csv": pd.read_csv,
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "xlsx": lambda path: fastexcel.read_excel(path).load_sheet(0).to_pandas(),
}


def customers(seed, names):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(seed, size=400), rng.integers(3, size=400)
    rows = {"^b$": first, "b": rng.normal(size=400), "*": second, "^.*$": 1 * (first + rng.logistic(size=400) > 0)}
    return pd.DataFrame(rows).rename(columns=names)


def figures(names, put):
    first, second, target = (names.get(name, name) for name in PLAIN)
    train, test = customers(0, names), customers(1, names)
    model = LogisticRegression().fit(train.drop(columns=target), train[target])
    policy = {
        "target": target,
        "data": [
            {"check": "range", "column": first, "max": 1, "where": {second: 1}},
            {"check": "unique", "columns": [first, second]},
            {"check": "rows_per_group", "by": second, "min": 1},
            {"check": "leakage", "columns": [first, second]},
            {"check": "duplicate_rows"},
            {"check": "pii"},
        ],
        "gate": [
            {"check": "metric", "metric": "roc_auc", "min": 0.5},
            {"check": "fairness", "by": second, "metric": "accuracy", "min_ratio": 0.5},
            {"check": "slices", "metric": "accuracy", "max_drop": 0.3, "columns": [first, second]},
            {"check": "direction", "change": {"kind": "add", "column": first, "amount": 1}, "expect": "never_down"},
            {"check": "importance", "max_share": 1},
        ],
        "monitor": [
            {"check": "feature_drift"},
            {"check": "feature_drift", "columns": [first, second], "ignore": second},
            {"check": "label_drift"},
        ],
    }
    reports = [
        mlgate.validate(put(test), policy),
        mlgate.gate(model, policy, put(test)),
        mlgate.monitor(put(test), policy, mlgate.profile(put(train), policy, model)),
    ]
    assert all(list(report.data.columns) == list(test.columns) for report in reports)
    findings = [each for report in reports for each in report.findings]
    assert not [(each.check, each.message) for each in findings if each.status == "error"]
    assert (findings[0].subject, findings[-1].subject) == (first, target)
    return [(each.check, each.status, each.value) for each in findings]


@pytest.mark.parametrize("source", ["frame", "csv", "parquet", "duckdb"])
def test_each_stage_gives_the_figures_that_it_does_for_plain_names(source, tmp_path):
    def put(rows):
        if source in ("frame", "duckdb"):
            return rows if source == "frame" else duckdb.connect().from_df(rows)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{source}"
        getattr(rows, f"to_{source}")(path, index=False)
        return path

    assert figures({}, put) == figures(PLAIN, put)


@pytest.mark.parametrize("kind", READERS)
def test_exported_rows_keep_their_names(kind, tmp_path):
    rows, path = customers(0, {}), tmp_path / f"clean.{kind}"
    exists = {"data": [{"check": "schema", "columns": dict.fromkeys(rows, "float"), "other_columns": "forbid"}]}

    mlgate.validate(rows, exists, clean_rows=path)

    assert mlgate.validate(path, exists).verdict == "pass"
    assert list(READERS[kind](path)) == list(rows)


def test_such_a_field_of_a_struct_is_an_error_and_never_another_field():
    rows = pd.DataFrame({"s": [{"*": 1, "^b$": 2, "b": 3}]})
    checks = [{"check": "range", "column": f"s.{name}", "min": 3} for name in ("*", "^b$", "b")]

    *odd, plain = mlgate.validate(rows, {"data": checks}).findings

    assert [(each.status, "Rename it" in each.message) for each in odd] == [("error", True)] * 2
    assert plain.status == "pass"
