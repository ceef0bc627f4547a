"""Durations, lists, UUIDs and the fields of structs mean the same wherever they are stored."""

import uuid
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import mlgate

KEYS = [str(uuid.UUID(int=number * 3**70)) for number in (1, 2, 3)]
ROWS = pl.DataFrame(
    {
        "wait": [timedelta(seconds=1), timedelta(seconds=2.5), timedelta(days=1, seconds=90), None],
        "allowed": [timedelta(seconds=2)] * 4,
        "tags": [["a", "b", "a"], ["c"], [], None],
        "vector": [[0.1, 0.9], [0.5, 1.5], [-1.0, 0.0], None],
        "home": [{"town": "Ely", "floor": 1.0}, {"town": " ", "floor": 9.0}, {"town": "ely", "floor": None}, None],
        "day": [date(2020, 1, 1), date(2020, 1, 3), date(2021, 1, 1), None],
    }
)
LOCAL = ["polars", "pandas", "parquet", "duck"]
POSTGRESQL, SPARK = (pytest.param(name, marks=pytest.mark.slow) for name in ("postgresql", "spark"))


@pytest.fixture(params=[*LOCAL, POSTGRESQL, SPARK])
def put(request, tmp_path):
    """PostgreSQL has no structs."""

    def in_parquet(rows):
        rows.write_parquet(path := tmp_path / f"{uuid.uuid4()}.parquet")
        return path

    def in_postgresql(rows):
        host, name = request.getfixturevalue("postgresql"), f"t{uuid.uuid4().hex}"
        types = {"tags": "varchar[]", "vector": "float8[]", "day": "date"}
        rows = rows.drop("home", strict=False)
        host.execute(f"CREATE TABLE {name} ({', '.join(f'{n} ' + types.get(n, 'interval') for n in rows.columns)})")
        with host.connect() as connection, connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows.iter_rows():
                copy.write_row(row)
        return f"{host.url}#{name}"

    ways = {"polars": pl.DataFrame.lazy, "pandas": pl.DataFrame.to_pandas, "parquet": in_parquet}
    return (ways | {"postgresql": in_postgresql}).get(request.param) or request.getfixturevalue(request.param).put


def found(rows, *checks):
    return mlgate.validate(rows, {"data": list(checks)}).findings


def suite(*expectations):
    entries = [{"type": f"expect_column_{kind}", "kwargs": options} for kind, options in expectations]
    return {"check": "expectations", "suite": {"expectations": entries}}


def assert_values(rows, cases):
    findings = found(rows, *(check for check, _ in cases))
    assert [each.value for each in findings] == [value for _, value in cases], [each.message for each in findings]


def test_rules_on_durations_dates_and_lists(put):
    assert_values(
        put(ROWS),
        [
            ({"check": "range", "column": "wait", "max": "60s"}, 1),
            ({"check": "range", "column": "wait", "min": 0, "below": "2500ms"}, 2),
            ({"check": "range", "column": "wait", "max": timedelta(days=2)}, 0),
            ({"check": "in_set", "column": "wait", "values": ["1s", "2.5s"]}, 1),
            ({"check": "row_count", "min": 1, "where": {"wait": {"above": "1h"}}}, 1),
            ({"check": "compare", "column": "wait", "max": "allowed"}, 2),
            ({"check": "statistic", "column": "wait", "of": "max", "max": "1d"}, 86_490),
            ({"check": "unique", "column": "allowed"}, 4),
            ({"check": "schema", "columns": {"wait": "duration"}}, 0),
            ({"check": "statistic", "column": "day", "of": "max", "max": date(2020, 12, 31)}, 1_609_459_200),
            ({"check": "schema", "columns": {"tags": "list"}}, 0),
            ({"check": "not_null", "column": "tags"}, 1),
            ({"check": "length", "column": "tags", "min": 1, "max": 2}, 2),
            ({"check": "in_set", "column": "tags", "values": ["a", "b"]}, 1),
            ({"check": "not_in_set", "column": "tags", "values": ["a", "c"]}, 2),
            ({"check": "range", "column": "vector", "min": 0, "max": 1}, 2),
            (suite(("value_lengths_to_equal", {"column": "vector", "value": 3})), 3),
            (suite(("values_to_be_between", {"column": "wait", "max_value": "0 days 00:01:00"})), 1),
            (suite(("values_to_be_increasing", {"column": "allowed"})), 0),
        ],
    )


@pytest.mark.parametrize("put", [*LOCAL, SPARK], indirect=True)
def test_rules_on_the_fields_of_a_struct(put):
    assert_values(
        put(ROWS.with_columns(trip=pl.struct(leg=pl.struct("wait")))),
        [
            ({"check": "not_null", "column": "home.town"}, 2),
            ({"check": "in_set", "column": "home.town", "values": ["Ely"]}, 1),
            ({"check": "unique", "column": "home.town"}, 0),
            ({"check": "range", "column": "home.floor", "max": 5}, 1),
            ({"check": "range", "column": "trip.leg.wait", "max": "60s"}, 1),
            ({"check": "row_count", "min": 1, "where": {"home.town": "Ely"}}, 1),
            (suite(("values_to_not_be_null", {"column": "home.town"})), 1),
            (suite(("values_to_match_regex", {"column": "home.town", "regex": "(?=E)"})), 2),
        ],
    )


def traffic(seed, *, wait=60, tags=("a", "b"), centre=(0, 0), towns=("Ely", "Rye")):
    rng, size = np.random.default_rng(seed), 600
    return pl.DataFrame(
        {
            "wait": (rng.exponential(wait, size) * 1e6).astype("timedelta64[us]"),
            "tags": [[str(tag) for tag in rng.choice(tags, count)] for count in rng.integers(4, size=size)],
            "vector": rng.normal(centre, 1, (size, 2)).tolist(),
            "home": [{"town": str(town)} for town in rng.choice(towns, size)],
        }
    )


def test_drift_is_seen_in_each_though_lengths_and_means_stay(put, tmp_path):
    policy = {"monitor": [{"check": "feature_drift"}]}
    mlgate.profile(put(traffic(0)), policy).save(tmp_path / "profile")
    moved = traffic(2, wait=180, tags=("a", "z"), centre=(1, -1), towns=("Ely",))

    quiet, loud = (mlgate.monitor(put(each), policy, tmp_path / "profile") for each in (traffic(1), moved))

    drifted = {each.subject: each.message for each in loud.findings if each.status == "fail"}
    assert quiet.verdict == "pass", str(quiet)
    assert drifted.keys() == {"wait", "tags", "vector"} | ({"home.town"} if "home" in loud.data.columns else set())
    assert drifted["tags"].startswith("tags holds b in 0% of rows")


def test_uuids_in_a_database_are_keys_of_text(duck):
    stored = duck.put(pl.DataFrame({"key": KEYS})).project("key::UUID AS key, {'key': key::UUID} AS owner")
    checks = [{"check": "references", "column": name, "table": "t", "key": "key"} for name in ("key", "owner.key")]

    report = mlgate.validate(stored, {"data": checks}, tables={"t": pl.DataFrame({"key": KEYS[:2]})})

    assert [each.value for each in report.findings] == [1, 1]
