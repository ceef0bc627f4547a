"""One policy gives the same findings wherever the rows are."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import mlgate
from tests.engines.conftest import ENGINES, host_of

NAN, INF = float("nan"), float("inf")
NOW = datetime(2026, 3, 10, tzinfo=UTC)
ODD = 'It\'s a "b".c; -- `x` {y} %s'
HOSTILE = "'); DROP TABLE t0; -- \\' ${env:HOME} {z} %s"

AWKWARD = pl.DataFrame(
    {
        "id": [1, 2, 3, 4, 4, None],
        "Mixed Case": [0.5, NAN, None, INF, -2.0, 1e7],
        "single": pl.Series([0.1, 0.1, 0.2, None, NAN, 0.0], dtype=pl.Float32),
        "money": pl.Series([Decimal(x) for x in ("0.10", "19.99", "20.00", "-1.25", "3.00")] + [None]),
        ODD: ["a", " ", "", None, HOSTILE, "é\n"],
        "spelled": ["1", " 2.5 ", "NA", "x", None, "-1e3"],
        "iso": ["2026-03-01", "2026-03-08T02:30:00.5+01:00", "2026-02-30", "soon", None, "2026-03-09 12:00Z"],
        "flag": [True, False, None, True, True, False],
        "day": [date(2026, 3, d) for d in (1, 7, 8, 8, 9)] + [None],
        "naive": [datetime(2026, 3, 8, h, m) for h, m in ((0, 0), (1, 59), (2, 30), (3, 0), (23, 0))] + [None],
        "zoned": [datetime(2026, 3, 8, h, tzinfo=UTC) for h in (0, 6, 7, 8, 23)] + [None],
        "near": ["e", "e", "E", "e ", "é", "e\r"],
        "upper": ["E"] * 6,
        "label": ["yes", "no", "no", "yes", "no", None],
    }
)

# Each rule, and its value as counted by hand.
RULES = [
    (dict(check="row_count", min=1), 6),
    (dict(check="not_null", column="mixed case"), 2),
    (dict(check="not_null", column=ODD), 3),
    (dict(check="not_null", column="money"), 1),
    (dict(check="not_null", column="zoned", where={"flag": True}), 0),
    (dict(check="not_null", column="single", where={"flag": {"missing": False}, "id": {"min": 2}}), 2),
    (dict(check="unique", column="id"), 2),
    (dict(check="duplicate_rows", columns=["id", "flag"]), 1),
    (dict(check="range", column="Mixed Case", min=0), 2),
    (dict(check="range", column="single", max=0.1), 1),
    (dict(check="range", column="money", min=0.1, below=20), 2),
    (dict(check="range", column="spelled", min=0), 2),
    (dict(check="range", column="day", min="2026-03-08"), 2),
    (dict(check="range", column="naive", below="2026-03-08T02:30"), 3),
    (dict(check="range", column="zoned", max="2026-03-08T08:00+01:00"), 2),
    (dict(check="in_set", column=ODD, values=["a", HOSTILE]), 1),
    (dict(check="in_set", column="single", values=[0.1]), 2),
    (dict(check="in_set", column="day", values=["2026-03-08"]), 3),
    (dict(check="in_set", column="zoned", values=["2026-03-08T07:00Z"]), 4),
    (dict(check="not_in_set", column="id", values=[4, "x"]), 2),
    (dict(check="pattern", column=ODD, regex=r"\w"), 2),
    (dict(check="pattern", column="iso", regex=r"\b\d{4}\b", anywhere=True), 1),
    (dict(check="length", column=ODD, max=2), 1),
    (dict(check="length", column="Mixed Case", min=8, max=8, where={"id": {"missing": True}}), 0),
    (dict(check="compare", column="naive", equals="zoned"), 3),
    (dict(check="compare", column="day", max="naive"), 1),
    (dict(check="compare", column="id", above="money"), 2),
    (dict(check="share", column="flag", value=True, min=0.5), 0.6),
    (dict(check="statistic", column="money", of="sum", min=0), 41.84),
    (dict(check="statistic", column="flag", of="mean", min=0), 0.6),
    (dict(check="statistic", column="id", of="median", min=0), 3),
    (dict(check="statistic", column="id", of="quantile", q=0.1, min=0), 1.4),
    (dict(check="statistic", column="id", of="std", min=0), 1.7**0.5),
    (dict(check="statistic", column=ODD, of="distinct", min=0), 3),
    (dict(check="freshness", column="zoned", max_age="1d"), 25 * 3600),
    (dict(check="freshness", column="naive", max_age="1d"), 25 * 3600),
    (dict(check="freshness", column="iso", max_age="1d"), 12 * 3600),
    (dict(check="schema", columns={"Mixed Case": "int"}), 2),
    (dict(check="schema", columns={"spelled": "float"}), 1),
    (dict(check="schema", columns={"naive": "date"}), 4),
    (dict(check="schema", columns={"zoned": "date"}), 4),
    (dict(check="rows_per_group", by=["flag"], min=2), 1),
    (dict(check="rows_per_class", min=2), 2),
    (dict(check="conflicting_labels", columns=["id"]), 2),
    (dict(check="references", column="id", table="known"), 3),
    (dict(check="in_set", column="near", values=["e"]), 4),
    (dict(check="unique", column="near"), 2),
    (dict(check="statistic", column="near", of="distinct", min=0), 5),
    (dict(check="compare", column="near", differs_from="upper"), 1),
    (dict(check="pattern", column="near", regex="e"), 4),
    (dict(check="pattern", column="near", regex=r"\w"), 2),
    (dict(check="pattern", column="near", regex=r"[\w\s]."), 4),
    (dict(check="references", column="near", table="known", key="id"), 4),
    (dict(check="not_null", column="absent"), None),
]
POLICY = {"target": "label", "data": [rule for rule, _ in RULES]}
KNOWN = pl.DataFrame({"id": ["1", "2", "e", HOSTILE]})


WAREHOUSES = [pytest.param(name, marks=[pytest.mark.slow, pytest.mark.warehouses]) for name in ("trino", "bigquery")]


@pytest.fixture(params=[*ENGINES, *WAREHOUSES])
def engine(request):
    return host_of(request)


def said(report):
    return [(each.check, each.subject, each.status, each.n, each.message) for each in report.findings]


def test_data_checks_agree_with_counts_made_by_hand(engine):
    report = mlgate.validate(engine.put(AWKWARD), POLICY, tables={"known": KNOWN}, now=NOW)

    expected = mlgate.validate(engine.held(AWKWARD), POLICY, tables={"known": KNOWN}, now=NOW)
    for (rule, value), found, words, expected_words in zip(
        RULES, report.findings, said(report), said(expected), strict=True
    ):
        if any(word in str(option) for word in engine.cannot for option in rule.values()):
            assert found.status == "error"
        else:
            assert (words, found.value) == (expected_words, pytest.approx(value))
    assert report.data.model_dump(exclude={"source"}) == expected.data.model_dump(exclude={"source"})


def test_an_empty_table_fails_every_rule(engine):
    report = mlgate.validate(engine.put(AWKWARD.clear()), POLICY, tables={"known": KNOWN}, now=NOW)

    assert [each.status for each in report.findings] == ["fail"] * len(RULES)
    assert all(each.message.startswith("The batch is empty") for each in report.findings)


def production(seed, rows=1500, shift=0.0):
    rng = np.random.default_rng(seed)
    amount = rng.normal(shift, 1, rows)
    score = 1 / (1 + np.exp(-2 * amount))
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "at": [datetime(2026, 3, 7, tzinfo=UTC) + timedelta(minutes=2 * row) for row in range(rows)],
            "Amount Due": np.where(rng.random(rows) < 0.05, NAN, amount),
            "calls": rng.integers(0, 4, rows),
            ODD: rng.choice(["north", "south", HOSTILE, " "], rows),
            "member": rng.random(rows) < 0.3,
            "comment": [" ".join(rng.choice(["good", "slow", "café", f"w{row}", "very"], 6)) for row in range(rows)],
            "score": score,
            "churned": rng.random(rows) < score,
        }
    )


WATCH = {
    "id": "id",
    "time": "at",
    "target": "churned",
    "monitor": [
        {"check": "feature_drift"},
        {"check": "prediction_drift"},
        {"check": "label_drift"},
        {"check": "performance", "metric": "roc_auc"},
        {"check": "fairness", "by": ["member"], "metric": "true_positive_rate", "max_gap": 0.1},
    ],
}


@pytest.fixture(scope="module")
def reference():
    return mlgate.profile(production(0), WATCH)


def test_a_window_with_late_labels_is_judged_alike(engine, reference):
    rows = engine.held(production(1, shift=0.5))
    log, labels = rows.drop("churned"), rows.select("id", "churned").head(1200)
    window = ("2026-03-07T06:00-05:00", "2026-03-09T00:00Z")

    report = mlgate.monitor(engine.put(log), WATCH, reference, engine.put(labels), window=window)

    expected = mlgate.monitor(log, WATCH, reference, labels, window=window)
    assert report.data.rows == 37 * 30
    assert {each.status for each in report.findings if each.check != "label_drift"} == {"pass", "fail"}
    # The last hours have no labels yet.
    assert [each.status for each in report.findings if each.check == "label_drift"] == ["inconclusive"]
    assert said(report) == said(expected)
    assert [each.details.get("counts") for each in report.findings] == [
        each.details.get("counts") for each in expected.findings
    ]


def test_times_that_are_stored_as_text_give_the_same_window(engine, reference):
    rows = engine.held(production(1, rows=600))
    log = rows.drop("churned").with_columns(
        pl.col("at").dt.convert_time_zone("America/St_Johns").dt.to_string("%FT%T%:z")
    )
    policy = WATCH | {"monitor": [{"check": "performance", "metric": "accuracy"}]}
    window = ("2026-03-07T01:00Z", "2026-03-07T18:00Z")

    report = mlgate.monitor(engine.put(log), policy, reference, rows.select("id", "churned"), window=window)

    assert report.data.rows == 17 * 30
    assert said(report) == said(mlgate.monitor(rows, policy, reference, window=window))


def test_a_profile_has_the_same_counts(engine):
    rows = engine.held(production(0).drop("comment"))

    profile, expected = mlgate.profile(engine.put(rows), WATCH), mlgate.profile(rows, WATCH)

    for part in ("rows", "columns", "score", "prediction", "label", "classes"):
        assert getattr(profile, part) == getattr(expected, part)
