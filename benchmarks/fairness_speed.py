"""The time of `fairness` beside Fairlearn's bootstrap, and of `slices` beside reading the file.

python -m benchmarks.fairness_speed [fairlearn] [slices] [shapes]

Each time is that of a whole `gate` call, from the file to the report, and the best of three.
"""

import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl

from mlgate.models import Scored
from mlgate.workflows.gate.gate import gate
from tests.checks.fairness.people import by_subject, customers, selected

RESAMPLES, RESAMPLES_RUN = 1000, 10
SLICES = {"check": "slices", "metric": "accuracy", "max_drop": 0.05}


def best_time(run):
    return min(timeit.repeat(run, number=1, repeat=3))


def fairlearn(folder, rng):
    import pandas as pd
    from fairlearn import metrics

    path, names = folder / "rows.parquet", ("selection_rate", "true_positive_rate", "false_positive_rate")
    selected(rng, [20_000] * 5, [0.3, 0.29, 0.28, 0.27, 0.2]).write_parquet(path)
    policy = {"target": "y", "gate": [{"check": "fairness", "by": "group", "metric": m, "max_gap": 0.1} for m in names]}
    ours = best_time(lambda: gate(Scored(), policy, path))

    def frame(**bootstrap):
        rows, functions = pd.read_parquet(path), {name: getattr(metrics, name) for name in names}
        return metrics.MetricFrame(
            metrics=functions, y_true=rows.y, y_pred=rows.prediction, sensitive_features=rows.group, **bootstrap
        )

    figures = [finding.details["in_group"] for finding in gate(Scored(), policy, path).findings]
    assert np.allclose(figures, frame().by_group.to_numpy().T.ravel())
    once = timeit.timeit(frame, number=1)
    some = timeit.timeit(lambda: frame(n_boot=RESAMPLES_RUN, ci_quantiles=[0.025, 0.975], random_state=0), number=1)
    theirs = once + (some - once) * RESAMPLES / RESAMPLES_RUN
    print(f"100,000 rows, 5 groups, 3 metrics: mlgate {ours:.3f} s")
    print(f"Fairlearn {theirs:.0f} s (scaled from {RESAMPLES_RUN} resamples): mlgate is {theirs / ours:,.0f}x as fast")


def beside_reading(title, path, rows, entry, model=None, **policy):
    kind = path.suffix[1:]
    getattr(rows, f"write_{kind}")(path)
    policy = {"target": "y", "gate": [entry], **policy}
    read = best_time(lambda: getattr(pl, f"read_{kind}")(path))
    ours = best_time(lambda: gate(model or Scored(), policy, path))
    report = gate(model or Scored(), policy, path)
    assert "error" not in {finding.status for finding in report.findings}, report.reason
    print(f"{title}: {ours:.2f} s, {ours / read:.1f}x reading ({read:.3f} s); {next(iter(by_subject(report)))}")


def slices(folder, rng):
    for planted in (0.2, 0):
        rows = customers(rng, 1_000_000, planted=planted, numbers=15, texts=5)
        beside_reading(f"1,000,000 rows by 20, {planted} planted", folder / "rows.parquet", rows, SLICES)


def shapes(folder, rng):
    path, fairness = folder / "rows.parquet", {"check": "fairness", "by": ["c0", "c1"]}
    rows, small = (customers(rng, size, planted=0.2) for size in (1_000_000, 100_000))
    many = pl.Series(rng.zipf(1.1, len(rows)) % 100_000).cast(pl.String)
    classes = {name: rng.integers(50, size=len(rows)) for name in ("y", "prediction")}
    texts = small.head(10_000).with_columns(text=pl.lit("He said that this great film isn't set in Paris. " * 20))
    synonyms = {"check": "invariance", "change": {"kind": "synonyms", "column": "text"}}

    beside_reading("slices, 500 rows", path, customers(rng, 500), SLICES)
    beside_reading("slices, 50,000 by 500", path, customers(rng, 50_000, planted=0.2, numbers=450, texts=50), SLICES)
    beside_reading("slices, 100,000 categories", path, rows.with_columns(c1=many, c2=many.shuffle(0)), SLICES)
    beside_reading("slices, ROC AUC", path, rows.with_columns(score="x1"), SLICES | {"metric": "roc_auc"})
    beside_reading("slices, CSV of 100,000", folder / "rows.csv", small, SLICES)
    beside_reading("fairness, 1,000,000 rows, 35 groups", path, rows, fairness)
    beside_reading("fairness, 50 classes", path, rows.with_columns(**classes), fairness)
    beside_reading("fairness, 100,000 clusters", path, rows.with_columns(person=many), fairness, cluster="person")
    beside_reading("synonyms, 10,000 texts of 200 words", path, texts, synonyms, lambda rows: rows.x0 > 0)


if __name__ == "__main__":
    tasks = {"fairlearn": fairlearn, "slices": slices, "shapes": shapes}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or tasks:
            tasks[name](Path(folder), np.random.default_rng(0))
