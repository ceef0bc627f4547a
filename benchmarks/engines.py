"""Validation and monitoring where the data lives: time, CPU and the worker's memory, beside Great Expectations.

Run `python -m benchmarks.engines postgres|spark|parquet|wide [ROWS]`. The table is that of `benchmarks.validation`.
"""

import json
import multiprocessing
import re
import sys
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

import mlgate
from benchmarks.validation import EXPECTATIONS, FLOATS, LEVELS, POLICY, TEXTS, by_mlgate, table
from tests.engines.hosts import PostgresHost, spark_session
from tests.servers import postgres

WITHOUT_UNIQUENESS = {"data": [rule for rule in POLICY["data"] if rule["check"] != "unique"]}
DRIFT = {"monitor": [{"check": "feature_drift"}]}


def cpu_seconds():
    """Of this process and all that it started, servers included."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:4]) for each in family if each.is_running())


def timed(label, run, *arguments):
    started, cpu = time.perf_counter(), cpu_seconds()
    remark = run(*arguments)
    print(f"{label:32}{time.perf_counter() - started:7.1f} s {cpu_seconds() - cpu:7.1f} s CPU  {remark}", flush=True)


def validated(data, policy=POLICY):
    return f"{by_mlgate(data, policy)} broken"


def monitored(data):
    report = mlgate.monitor(data, DRIFT, table(100_000))
    return f"{report.verdict} on {report.data.rows:,} rows"


def with_peak(run, *arguments):
    remark = run(*arguments)
    kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return f"{remark}, {kilobytes / 1024:.0f} MB"


def alone(run, *arguments):
    """In a new process, so the time includes its imports."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(with_peak, (run, *arguments))


def by_gx(batch_of):
    import great_expectations as gx

    batch = batch_of(gx.get_context(mode="ephemeral").data_sources)
    outcome = batch.validate(gx.ExpectationSuite("peer", json.loads(json.dumps(EXPECTATIONS))))
    return f"{outcome.statistics['unsuccessful_expectations']} broken"


def side_by_side(ours, theirs):
    """Twice in turn, so that neither meets only cold caches or a Java that has compiled nothing yet."""
    for library in ("great_expectations", "mlgate.tables.sql.opening"):
        import_module(library)
    for turn in ("first", "second"):
        timed(f"mlgate, {turn} run", *ours)
        timed(f"Great Expectations, {turn} run", *theirs)


def write_parts(folder, rows):
    for number, part in enumerate(table(rows).iter_slices(500_000)):
        part.write_parquet(folder / f"{number}.parquet")


def in_postgres(folder, rows=10**7):

    def batch_of(sources):
        asset = sources.add_postgres("peer", connection_string=url).add_table_asset("rows", table_name="rows")
        return asset.add_batch_definition_whole_table("all").get_batch()

    floats = [f"CASE WHEN n = 1 THEN {99 * (x == 'f0')} ELSE random() * 2 - 1 END AS {x}" for x in FLOATS]
    texts = [f"(ARRAY{LEVELS})[1 + floor(random() * 4)] AS {name}" for name in TEXTS]
    with postgres(folder) as url:
        host = PostgresHost(url)
        host.execute(
            f"CREATE UNLOGGED TABLE rows AS SELECT {', '.join(floats + texts)} FROM generate_series(1, {rows}) n"
        )
        host.execute("VACUUM ANALYZE rows")
        # mlgate turns this off for itself, so the peer gets the same.
        host.execute("ALTER DATABASE postgres SET jit = off")
        side_by_side((validated, f"{host.url}#rows"), (by_gx, batch_of))
        timed("mlgate, in a new process", alone, validated, f"{host.url}#rows")
        timed("mlgate, drift", alone, monitored, f"{host.url}#rows")


def on_spark(folder, rows=10**7):

    def batch_of(sources):
        asset = sources.add_spark("peer", persist=False).add_dataframe_asset("rows")
        return asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})

    (parts := folder / "parts").mkdir()
    write_parts(parts, rows)
    with spark_session(folder, memory="3g") as (session, _):
        frame = session.read.parquet(str(parts))
        side_by_side((validated, frame), (by_gx, batch_of))
        timed("mlgate, drift", monitored, frame)


def in_parquet(folder, rows=10**8):
    table(10**6).write_parquet(first := folder / "0.parquet")
    for number in range(1, rows // 10**6):
        (folder / f"{number}.parquet").hardlink_to(first)
    timed("validation, no uniqueness", alone, validated, folder, WITHOUT_UNIQUENESS)
    timed("drift", alone, monitored, folder)


def wide(folder, rows=10_000):
    import duckdb

    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(rows, 1000)))
    frame.write_parquet(path := folder / "wide.parquet")
    policy = {"data": [{"check": "range", "columns": frame.columns, "min": -9, "max": 9}]}
    timed("1,000 columns, Polars", validated, path, policy)
    timed("1,000 columns, DuckDB", validated, duckdb.read_parquet(str(path)), policy)


if __name__ == "__main__":
    subjects = {"postgres": in_postgres, "spark": on_spark, "parquet": in_parquet, "wide": wide}
    with TemporaryDirectory() as scratch:
        subjects[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
