"""What the checks on performance say about real histories: census, electricity and bike sharing.

MLGATE_TEST_DATA=FOLDER python -m benchmarks.estimated_performance [census | electricity | bike]...
"""

import os
import sys
from pathlib import Path

import numpy as np

from mlgate.workflows.monitoring.monitor import replay
from tests.checks.monitoring import real_histories


def census(folder):
    reference, production, roles = real_histories.census(folder)
    metrics = ["roc_auc", "accuracy", "f1"]
    checks = [
        {"check": check, "metric": each} for check in ("estimated_performance", "performance") for each in metrics
    ]
    policy = roles | {"monitor": [*checks, {"check": "concept_drift"}]}
    reports = list(replay(production.head(41 * 5_000), policy, reference, every=5_000))
    values = np.array([[finding.value for finding in report.findings[:6]] for report in reports])
    for metric, error in zip(metrics, np.abs(values[:, :3] - values[:, 3:]).mean(axis=0), strict=True):
        print(f"Mean error of the estimate, {metric}: {error:.4f}")
    for index, report in enumerate(reports):
        for finding in report.findings:
            if finding.status != "pass":
                print(f"{index} {finding.check} {finding.status}: {finding.message}")


def show(history, metric, every):
    reference, production, roles = history
    checks = [{"check": check, "metric": metric} for check in ("estimated_performance", "performance")]
    policy = roles | {"monitor": [*checks, {"check": "concept_drift"}]}
    for report in replay(production, policy, reference, every=every):
        for finding in report.findings:
            print(f"{report.window.key} {finding.check} {finding.status}: {finding.message}")


HISTORIES = {
    "census": census,
    "electricity": lambda folder: show(real_histories.electricity(folder), "accuracy", 60 * 48),
    "bike": lambda folder: show(real_histories.bike(folder), "mae", 60 * 24),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or HISTORIES:
        print(f"--- {name}")
        HISTORIES[name](Path(os.environ["MLGATE_TEST_DATA"]))
