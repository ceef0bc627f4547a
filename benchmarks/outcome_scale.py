"""Time and memory of the three checks on labels, on large, wide and many-class tables.

python -m benchmarks.outcome_scale [SHAPE]...
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import softmax

from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.profile import profile

# The reference's rows, how many times as many the window has, numeric columns and classes.
SHAPES = {
    "small": (5_000, 1, 20, 2),
    "long": (500_000, 20, 20, 2),
    "wide": (30_000, 1, 500, 2),
    "classes": (100_000, 1, 20, 50),
}


def rows(size, columns, classes, seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(columns, size)).astype(np.float32)
    odds = np.random.default_rng(0).normal(size=(classes, 5)) @ features[:5]
    scores, labels = softmax(odds, axis=0), np.argmax(odds + rng.gumbel(size=odds.shape), axis=0)
    outputs = {"score": scores[1]} if classes == 2 else {f"score_{code}": each for code, each in enumerate(scores)}
    numbers = {f"x{index}": values for index, values in enumerate(features)}
    table = pl.DataFrame({**numbers, **outputs, "prediction": odds.argmax(axis=0), "y": labels})
    return table.with_columns(shop=pl.format("shop-{}", pl.Series(rng.zipf(1.2, size) % 100_000)))


def write(folder, size, copies, columns, classes):
    rows(size, columns, classes, 1).write_parquet(folder / "reference.parquet")
    pl.concat([rows(size, columns, classes, 2).lazy()] * copies).sink_parquet(folder / "window.parquet")


def measure(folder, columns):
    checks = [{"check": check, "metric": "roc_auc"} for check in ("performance", "estimated_performance")]
    features = ["shop", *(f"x{index}" for index in range(columns))]
    policy = {"target": "y", "features": features, "monitor": [*checks, {"check": "concept_drift"}]}
    started = time.perf_counter()
    reference = profile(folder / "reference.parquet", policy)
    built = time.perf_counter() - started
    first, later = (monitor(folder / "window.parquet", policy, reference) for _ in range(2))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    statuses = [finding.status for finding in first.findings]
    return (
        f"profile {built:.2f} s, window {first.seconds:.1f} s, again {later.seconds:.1f} s, {peak:.2f} GB, {statuses}"
    )


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    for name in sys.argv[1:] or SHAPES:
        size, copies, columns, classes = SHAPES[name]
        with tempfile.TemporaryDirectory() as folder:
            in_a_new_process(write, Path(folder), *SHAPES[name])
            print(f"{size * copies:,} rows, {columns} columns, {classes} classes:", end=" ")
            print(in_a_new_process(measure, Path(folder), columns), flush=True)
