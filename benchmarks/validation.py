"""Validation beside Great Expectations, pandera and one hand-fused query, and how it scales.

Run `python -m benchmarks.validation`; add `scale` for 1 to 10 million rows, `csv [ROUNDS]`, or `shapes`.
"""

import json
import multiprocessing
import re
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from mlgate.workflows.validation.validate import validate

FLOATS, TEXTS = [f"f{place}" for place in range(15)], [f"c{place}" for place in range(5)]
LEVELS = ["alpha", "beta", "gamma", "delta"]
RULED, KEY, AVERAGED = FLOATS[:10], FLOATS[10], FLOATS[11:]

POLICY = {
    "data": [
        {"check": "not_null", "columns": RULED},
        {"check": "range", "columns": RULED, "min": -9, "max": 9},
        {"check": "in_set", "columns": TEXTS, "values": LEVELS},
        {"check": "unique", "column": KEY},
        {"check": "statistic", "columns": AVERAGED, "of": "mean", "min": -1, "max": 1},
    ]
}
ELEVEN_RULES = {
    "data": [
        {"check": "not_null", "columns": FLOATS[4:8]},
        {"check": "range", "columns": FLOATS[:4], "min": -9, "max": 9},
        {"check": "in_set", "columns": TEXTS[:2], "values": LEVELS},
        {"check": "unique", "column": "id"},
    ]
}
EXPECTATIONS = [
    {"type": f"expect_column_{kind}", "kwargs": {"column": name, **options}}
    for kind, names, options in [
        ("values_to_not_be_null", RULED, {}),
        ("values_to_be_between", RULED, {"min_value": -9, "max_value": 9}),
        ("values_to_be_in_set", TEXTS, {"value_set": LEVELS}),
        ("values_to_be_unique", [KEY], {}),
        ("mean_to_be_between", AVERAGED, {"min_value": -1, "max_value": 1}),
    ]
    for name in names
]
SUITE_POLICY = {"data": [{"check": "expectations", "suite": {"expectations": EXPECTATIONS}}]}


def table(rows):
    """It breaks one rule, in one row."""
    rng = np.random.default_rng(0)
    floats = {name: rng.normal(size=rows) for name in FLOATS}
    floats["f0"][0] = 99
    return pl.DataFrame(floats | {name: pl.Series(LEVELS).gather(rng.integers(0, 4, rows)) for name in TEXTS})


def by_mlgate(path, policy=POLICY):
    return sum(finding.status != "pass" for finding in validate(path, policy).findings)


def by_hand(path):
    faults = [
        *(pl.col(name).null_count() for name in RULED),
        *((~pl.col(name).is_between(-9, 9)).sum() for name in RULED),
        *((~pl.col(name).is_in(LEVELS)).sum() for name in TEXTS),
        pl.len() - pl.col(KEY).n_unique(),
        *(pl.col(name).mean().abs() > 1 for name in AVERAGED),
    ]
    query = pl.scan_parquet(path).select(fault.alias(str(place)) for place, fault in enumerate(faults))
    return sum(map(bool, query.collect(engine="streaming").row(0)))


def by_pandera(path):
    import pandera.polars as pa

    mean = pa.Check(lambda data: data.lazyframe.select(pl.col(data.key).mean().abs() <= 1))
    columns = {name: pa.Column(float, pa.Check.in_range(-9, 9)) for name in RULED}
    columns |= {name: pa.Column(str, pa.Check.isin(LEVELS), nullable=True) for name in TEXTS}
    columns |= {name: pa.Column(float, mean, nullable=True) for name in AVERAGED}
    try:
        pa.DataFrameSchema(columns | {KEY: pa.Column(float, unique=True)}).validate(pl.read_parquet(path), lazy=True)
    except pa.errors.SchemaErrors as errors:
        return len(errors.schema_errors)
    return 0


def by_gx(path):
    import great_expectations as gx
    import pandas as pd

    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("peer").add_dataframe_asset("rows")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": pd.read_parquet(path)})
    suite = gx.ExpectationSuite("peer", json.loads(json.dumps(EXPECTATIONS)))
    return batch.validate(suite).statistics["unsuccessful_expectations"]


def seconds(run, *arguments, repeats=7):
    """The best of several runs, each of which must find the one broken rule."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        assert run(*arguments) == 1
        times.append(time.perf_counter() - started)
    return min(times)


def peers(folder):
    import great_expectations  # noqa: F401  (its import is not timed)

    table(10**6).write_parquet(path := folder / "rows.parquet")
    runs = {
        "mlgate": by_mlgate,
        "mlgate, from a suite": partial(by_mlgate, policy=SUITE_POLICY),
        "hand-fused query": by_hand,
        "pandera on Polars": by_pandera,
    }
    # In turns, so that a slow spell of the machine falls on all alike.
    rounds = [[seconds(run, path, repeats=1) for run in runs.values()] for _ in range(15)]
    best = dict(zip(runs, np.min(rounds, axis=0), strict=True))
    for name, taken in (best | {"Great Expectations": seconds(by_gx, path, repeats=1)}).items():
        print(f"{name:22}{taken:7.3f} s {taken / best['mlgate']:6.2f}x")


def time_and_peak(path, repeats):
    taken = seconds(by_mlgate, path, repeats=repeats)
    return taken, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 2**20


def alone(label, path, repeats):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print("{:22}{:7.3f} s {:5.2f} GB".format(label, *pool.apply(time_and_peak, (path, repeats))))


def scale(folder):
    for rows in (10**6, 10**7):
        table(rows).write_parquet(path := folder / "rows.parquet")
        alone(f"{rows:,} rows", path, 3)


def csv(folder):
    table(10**6).with_row_index("id").write_csv(path := folder / "rows.csv")
    runs = {
        "polars.read_csv": partial(pl.read_csv, path),
        "11 rules": partial(seconds, by_mlgate, path, ELEVEN_RULES, repeats=1),
        "30 rules, 20 columns": partial(seconds, by_mlgate, path, repeats=1),
    }
    rounds = [[wall_and_cpu(run) for run in runs.values()] for _ in range(int(sys.argv[2]) if sys.argv[2:] else 7)]
    best = np.min(rounds, axis=0)
    for name, taken, ratios in zip(runs, best, best / best[0], strict=True):
        print(f"{name:22}{taken[0]:7.3f} s {ratios[0]:5.2f}x   CPU {taken[1]:5.2f} s {ratios[1]:5.2f}x")


def wall_and_cpu(run):
    wall, cpu = time.perf_counter(), time.process_time()
    run()
    return time.perf_counter() - wall, time.process_time() - cpu


def shapes(folder):
    table(1000).write_csv(path := folder / "rows.csv")
    alone("CSV, 1,000 rows", path, 3)
    pl.DataFrame(np.random.default_rng(0).choice(LEVELS, (200, 10_000))).write_csv(path)
    policy = {"data": [{"check": "duplicate_rows"}, {"check": "unique", "column": "column_0"}]}
    print(f"{'10,000 text columns':22}{seconds(by_mlgate, path, policy, repeats=1):7.3f} s")
    wide = pl.DataFrame(np.random.default_rng(0).normal(size=(10_000, 500)))
    wide[0, 0] = 99
    policy = {"data": [{"check": "range", "columns": wide.columns, "min": -9, "max": 9}]}
    wide.write_csv(path)
    for label, data in {"500 columns": wide, "500 columns, CSV": path}.items():
        print(f"{label:22}{seconds(by_mlgate, data, policy, repeats=1):7.3f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, scale, csv, shapes)}
    with TemporaryDirectory() as scratch:
        parts[sys.argv[1] if sys.argv[1:] else "peers"](Path(scratch))
