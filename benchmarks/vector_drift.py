"""How often `feature_drift` names a column of real sentence embeddings, and what a window of them costs.

MLGATE_TEST_DATA=FOLDER python -m benchmarks.vector_drift [TRIALS]
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import mlgate
from tests.checks.monitoring.reviews import POLICY, embedded, watched


def decisions(products, films, trials):
    for reference, window in ((500, 500), (700, 300), (800, 100)):
        found = [watched(products, films, seed, reference, window) for seed in range(trials)]
        quiet, mixed = (sum(each.status == "fail" for each in findings) for findings in zip(*found, strict=True))
        print(f"reference {reference}, window {window}: products named in {quiet}, films in {mixed}, of {trials}")


def speed(products, rows=200_000):
    profile = mlgate.profile(pl.DataFrame({"review": products}), POLICY)
    noise = np.random.default_rng(0).standard_normal((rows, products.shape[1]), np.float32)
    with TemporaryDirectory() as folder:
        pl.DataFrame({"review": noise}).write_parquet(path := Path(folder) / "window.parquet", row_group_size=10_000)
        for name, job in {"read": pl.read_parquet, "monitor": lambda at: mlgate.monitor(at, POLICY, profile)}.items():
            started = time.process_time()
            job(path)
            print(f"{name} {rows:,} vectors: {time.process_time() - started:.2f} s of CPU")


if __name__ == "__main__":
    products, films = embedded(Path(os.environ["MLGATE_TEST_DATA"]))
    decisions(products, films, *map(int, sys.argv[1:] or [200]))
    speed(products)
