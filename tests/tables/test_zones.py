from datetime import UTC, datetime

import pyarrow as pa
import pytest
from pyarrow import parquet

import mlgate

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


@pytest.mark.parametrize("in_a_file", [False, True])
@pytest.mark.parametrize("zone", ["+05:30", "Z", "Mars/Olympus", "Europe/Paris"])
def test_a_time_is_the_same_moment_whatever_its_zone_is_called(zone, in_a_file, tmp_path):
    kind, micros = pa.timestamp("us", zone), [round(NOON.timestamp() * 1e6)]
    rows = pa.table({"at": pa.array(micros, kind), "visits": pa.array([micros], pa.list_(kind))})
    parquet.write_table(rows, file := tmp_path / "rows.parquet")
    rules = [{"check": "freshness", "column": "at", "max_age": "1d"}, {"check": "not_null", "column": "visits"}]

    report = mlgate.validate(file if in_a_file else rows, {"data": rules}, now=NOON.replace(hour=15))

    assert (report.verdict, report.findings[0].value) == ("pass", 3 * 3600)
