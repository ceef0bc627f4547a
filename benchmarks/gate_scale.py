"""The gate on test data that is too large to hold: time and peak memory, as rows and columns grow.

Run `python -m benchmarks.gate_scale parquet|text|postgres [ROWS]`. Each gate runs in a new process.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression

import mlgate
from benchmarks.engines import alone, timed
from tests.engines.hosts import PostgresHost
from tests.servers import postgres

PART, ROW_GROUP = 250_000, 50_000
CHECKS = [
    {"check": "metric", "metric": "f1", "min": 0.6},
    {"check": "beats_champion", "metric": "roc_auc"},
    {"check": "fairness", "by": "region"},
    {"check": "slices", "metric": "accuracy", "against": "champion", "max_drop": 0.05},
    {"check": "invariance", "change": {"kind": "noise", "column": "x3"}, "max_share": 0.01},
]


def table(rows, columns, start=0):
    """The label follows x0, x1 and, a little, x2."""
    rng = np.random.default_rng(start)
    features = pl.DataFrame({f"x{index}": rng.normal(size=rows) for index in range(columns)})
    return features.with_columns(
        id=pl.format("customer-{}", pl.int_range(start, start + rows)),
        region=pl.Series(["north", "south", "east", "west"]).gather(rng.integers(4, size=rows)),
        y=pl.col("x0") - pl.col("x1") + 0.5 * pl.col("x2") + rng.logistic(size=rows) > 0,
    )


def linear_models(columns):
    """The champion has never seen x2."""
    train = table(20_000, columns, start=10**9).drop("id", "region").to_pandas()
    return [LogisticRegression().fit(train.drop(columns=unseen), train.y) for unseen in (["y"], ["y", "x2"])]


def reads_text(rows):
    return 1 / (1 + np.exp(rows.x1 - rows.x0 - 0.5 * rows.x2 - rows.note.str.len() / 1e6))


def ignores_text(rows):
    return 1 / (1 + np.exp(rows.x1 - rows.x0))


def gated(data, candidate, champion, roles, checks=CHECKS):
    report = mlgate.gate(candidate, {"target": "y", "gate": checks, **roles}, data, champion)
    assert report.verdict == "pass", report.reason
    return f"pass on {report.data.rows:,} rows in {report.seconds:.1f} s"


def write_parts(folder, rows, columns, **added):
    folder.mkdir()
    for start in range(0, rows, PART):
        part = table(min(PART, rows - start), columns, start).with_columns(**added)
        part.write_parquet(folder / f"{start}.parquet", compression="lz4", row_group_size=ROW_GROUP)
    return folder


def in_parquet(folder, rows=20_000_000):
    """A quarter of the rows with four times the features shows what memory follows."""
    for size, columns in ((rows // 4, 20), (rows // 4, 80), (rows, 20)):
        data = write_parts(folder / f"{size} by {columns}", size, columns)
        timed(
            f"{columns} features, {size * columns * 8 / 1e9:.1f} GB",
            alone,
            gated,
            data,
            *linear_models(columns),
            {"id": "id"},
        )
    timed("the same with no `id`", alone, gated, data, *linear_models(columns), {})


def with_text(folder, rows=4_000_000):
    typos = {"check": "invariance", "change": {"kind": "typos", "column": "note"}, "max_share": 0.01}
    arguments = reads_text, ignores_text, {"id": "id"}, [*CHECKS[:4], typos]
    for size in (rows // 4, rows):
        data = write_parts(folder / str(size), size, 4, note=pl.format("{}" + " word" * 400, "id"))
        timed(f"text, {size * 2000 / 1e9:.1f} GB", alone, gated, data, *arguments)


def in_postgres(folder, rows=3_000_000):
    with postgres(folder) as url:
        data = PostgresHost(url).put(table(rows, 20))
        timed(f"20 features, {rows * 160 / 1e9:.1f} GB", alone, gated, data, *linear_models(20), {"id": "id"})


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        run = {"parquet": in_parquet, "text": with_text, "postgres": in_postgres}[sys.argv[1]]
        run(Path(temporary), *map(int, sys.argv[2:]))
