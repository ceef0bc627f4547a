"""What `importance` costs as the rows grow, and how often `seed_stability` is right.

python -m benchmarks.explanations [cost | seeds] [--trials N]
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.tree import DecisionTreeClassifier

import mlgate
from mlgate.checks import Importance
from tests.checks.explanation.simulated import STRESS, findings, twins

FEATURES = [f"x{index}" for index in range(20)]


class TimedImportance(Importance):
    """Gives its own time, which leaves out what any gate spends on reading and fingerprinting the rows."""

    def measure(self, trial):
        started = time.process_time()
        found = next(super().measure(trial))
        yield replace(found, details={"seconds": time.process_time() - started})


def table(rows):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, len(FEATURES)))
    label = values[:, 0] - values[:, 1] + rng.logistic(size=rows) > 0
    ids = pl.format("customer-{}", pl.int_range(rows))
    return pl.DataFrame(values, FEATURES).with_columns(label=label.astype(int), id=ids)


def gated(model, rows):
    """The seconds of the check, and of the whole gate."""
    policy = {"target": "label", "id": "id", "gate": [TimedImportance(max_share=0.7)]}
    started = time.process_time()
    (finding,) = mlgate.gate(model, policy, rows).findings
    assert finding.subject in ("x0", "x1")
    return finding.details["seconds"], time.process_time() - started


def cost():
    """In processor time, on rows that are already in memory."""
    large = table(1_000_000)
    small = large.head(10_000)
    features, labels = small.select(FEATURES).to_pandas(), small["label"].to_numpy()
    for estimator in (LogisticRegression(), HistGradientBoostingClassifier(max_iter=50)):
        model = estimator.fit(features, labels)
        few, many = (np.min([gated(model, rows) for _ in range(3)], axis=0) for rows in (small, large))
        started = time.process_time()
        permutation_importance(model, features, labels, scoring="roc_auc", n_repeats=3)
        print(f"{type(model).__name__} (scikit-learn takes {time.process_time() - started:.2f} s on 10,000 rows)")
        for part, less, more in zip(("the check", "the whole gate"), few, many, strict=True):
            print(f"  {part}: {less:.2f} s on 10,000 rows, {more:.2f} s on 1,000,000, ratio {more / less:.2f}")


def seeds(trials):
    learners = {
        "tree": (DecisionTreeClassifier(max_depth=5), (True, False)),
        "forest": (RandomForestClassifier(10, max_depth=6), (True, False)),
        "SGD, L1": (SGDClassifier(penalty="l1", loss="log_loss"), (False,)),
    }
    entry = {"check": "seed_stability", "metric": "accuracy", "stress": STRESS}
    for name, (estimator, pipelines) in learners.items():
        for interchangeable in pipelines:
            flagged = 0
            for trial in range(trials):
                train, test = (twins(1000, 2 * trial + part, interchangeable=interchangeable) for part in (0, 1))
                model = estimator.fit(train.drop(columns="label"), train.label)
                flagged += findings(model, entry, test, train=train)[0].status != "pass"
            print(
                f"{name}, {'interchangeable' if interchangeable else 'well specified'}: flagged {flagged} of {trials}"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["cost", "seeds"])
    parser.add_argument("--trials", type=int, default=10)
    given = parser.parse_args()
    if given.part != "seeds":
        cost()
    if given.part != "cost":
        seeds(given.trials)
