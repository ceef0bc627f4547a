"""How often `fairness` and `slices` decide rightly, by simulation through the public functions.

python -m benchmarks.fairness_decisions [gate] [many] [slices] [monitor]
"""

import sys
from collections import Counter, deque

import numpy as np
import polars as pl

from mlgate.models import Scored
from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.profile import profile
from tests.checks.fairness.people import customers, gated, selected

FAIRNESS = {"check": "fairness", "by": "group"}
SLICES = {"check": "slices", "metric": "accuracy", "max_drop": 0.05}


def show(title, outcomes):
    counts = Counter(outcomes)
    shares = ", ".join(f"{outcome} {count / counts.total():.1%}" for outcome, count in counts.most_common())
    print(f"{title} ({counts.total():,} runs): {shares}", flush=True)


def gate(rng):
    for sizes, rates in (([1000, 200, 30], [0.3] * 3), ([1000, 1000], [0.3, 0.18]), ([1000, 1000], [0.3, 0.24])):
        runs = (gated(selected(rng, sizes, rates), FAIRNESS).verdict for _ in range(600))
        show(f"Groups of {sizes} with rates {rates}", runs)


def many(rng):
    for groups in (6, 10):
        for first in (0.2, 0.12, 0.1):
            runs = (gated(selected(rng, [300] * groups, [first] + [0.2] * (groups - 1)), FAIRNESS) for _ in range(300))
            show(f"{groups} groups of 300 with a rate of 0.2, the first {first}", (run.verdict for run in runs))


def slices(rng):
    def rows(planted=0.0):
        return customers(rng, 20_000, planted=planted, numbers=15, texts=5)

    def top(report):
        return " & ".join(report.findings[0].details.get("where", ["nothing"]))

    def with_champion():
        first, second = rows(), rng.random(20_000) < 0.85
        return first.with_columns(old=pl.when(pl.Series(second)).then("y").otherwise(1 - pl.col("y")))

    show("Top finding, with x0 & c0 planted", (top(gated(rows(0.2), SLICES)) for _ in range(100)))
    show("Nothing planted", (gated(rows(), SLICES).verdict for _ in range(200)))
    entry, champion = SLICES | {"against": "champion"}, Scored(prediction="old")
    show("Against an equal champion", (gated(with_champion(), entry, champion).verdict for _ in range(60)))


def monitored(rng):
    policy, sizes = {"target": "y", "monitor": [FAIRNESS]}, [350, 130, 20]
    reference = profile(selected(rng, [1000, 1000], [0.3, 0.3]), policy)

    def first_alert(rates, windows):
        history = deque(maxlen=15)
        for number in range(1, windows + 1):
            history.append(monitor(selected(rng, sizes, rates), policy, reference, history=history))
            if history[-1].verdict == "fail":
                return number
        return "none"

    show("First alert in a year, fair", (first_alert([0.3] * 3, 365) for _ in range(4)))
    show("First alert in a year, right on the limit", (first_alert([0.3, 0.24, 0.3], 365) for _ in range(4)))
    show("First alert, rates 0.30 and 0.15", (first_alert([0.3, 0.15, 0.3], 30) for _ in range(30)))


if __name__ == "__main__":
    tasks = {"gate": gate, "many": many, "slices": slices, "monitor": monitored}
    for name in sys.argv[1:] or tasks:
        tasks[name](np.random.default_rng(0))
