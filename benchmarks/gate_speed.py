"""The gate on stored predictions beside SciPy's paired bootstrap, and on inputs of other shapes."""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from scipy.stats import bootstrap
from sklearn.metrics import f1_score, roc_auc_score

import mlgate
from mlgate import Scored

RESAMPLES, TIMED_RESAMPLES = 1000, 50
CHECKS = [{"check": "beats_champion", "metric": name} for name in ("f1", "roc_auc")]
NEW, OLD = Scored(score="new"), Scored(score="old")
rng = np.random.default_rng(0)


def predictions(rows):
    y = (rng.random(rows) < 0.3).astype(int)
    signal = rng.normal(2.0 * y - 1.4, 1)
    return pl.DataFrame({"y": y, "new": expit(rng.normal(signal, 0.5)), "old": expit(rng.normal(signal, 0.6))})


def fastest(run, repeats=3):
    timings = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = run()
        timings.append(time.perf_counter() - started)
    return min(timings), result


def gate(path, candidate=NEW, champion=OLD, **policy):
    report = mlgate.gate(candidate, {"target": "y", "gate": CHECKS, **policy}, data=path, champion=champion)
    assert all(finding.interval for finding in report.findings), report.reason
    return report


def beside_scipy(folder):
    rows = predictions(100_000)
    rows.write_parquet(path := folder / "predictions.parquet")
    ours, report = fastest(lambda: gate(path), repeats=5)
    gains = [
        lambda y, new, old: f1_score(y, new >= 0.5) - f1_score(y, old >= 0.5),
        lambda y, new, old: roc_auc_score(y, new) - roc_auc_score(y, old),
    ]
    columns, theirs = [column.to_numpy() for column in rows], 0
    options = dict(paired=True, vectorized=False, n_resamples=TIMED_RESAMPLES, method="percentile", rng=rng)
    for finding, gain in zip(report.findings, gains, strict=True):
        seconds, result = fastest(lambda gain=gain: bootstrap(columns, gain, **options), repeats=1)
        theirs += seconds * RESAMPLES / TIMED_RESAMPLES
        reach, their_reach = finding.interval[1] - finding.value, 1.96 * result.standard_error
        assert np.isclose(finding.value, gain(*columns))
        assert np.isclose(reach, their_reach, rtol=0.35)
        print(f"{finding.subject}: gain {finding.value:.5f}, give or take {reach:.5f} (SciPy: {their_reach:.5f})")
    print(f"mlgate {ours:.3f} s, SciPy {theirs:.1f} s (scaled from {TIMED_RESAMPLES} resamples): {theirs / ours:,.0f}x")


def other_shapes(folder):
    large, medium = predictions(1_000_000), predictions(100_000)
    index = pl.int_range(pl.len())
    chances = rng.dirichlet(np.ones(50), 100_000)
    classes = pl.DataFrame(chances, schema=[f"p{code}" for code in range(50)]).with_columns(y=index % 50)
    forwards, backwards = (Scored(score=dict(enumerate(classes.columns[:50][::step]))) for step in (1, -1))
    shapes = {
        "1,000 rows.parquet": (predictions(1000), {}),
        "1 million rows.parquet": (large, {}),
        "1 million rows.csv": (large, {}),
        "1 million text ids.parquet": (large.with_columns(id=pl.format("customer-{}", index)), {"id": "id"}),
        "1 million rows in 100,000 clusters.parquet": (large.with_columns(day=index % 100_000), {"cluster": "day"}),
        "100,000 rows by 500 columns.parquet": (medium.hstack(pl.DataFrame(rng.random((100_000, 500)))), {}),
        "100,000 long texts.parquet": (medium.with_columns(text=pl.format("{}" + " word" * 400, index)), {}),
        "100,000 rows of 50 classes.parquet": (classes, {"candidate": forwards, "champion": backwards}),
    }
    for name, (rows, options) in shapes.items():
        path, is_csv = folder / name, name.endswith("csv")
        (rows.write_csv if is_csv else rows.write_parquet)(path)
        reading, _ = fastest(lambda path=path, is_csv=is_csv: (pl.read_csv if is_csv else pl.read_parquet)(path), 2)
        seconds, _ = fastest(lambda path=path, options=options: gate(path, **options), 2)
        print(f"{name:45}{seconds:7.3f} s  (reading it: {reading:.3f} s)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        beside_scipy(Path(temporary))
        other_shapes(Path(temporary))
