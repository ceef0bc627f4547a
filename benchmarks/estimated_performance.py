"""How close the estimate without labels comes, beside plain calibration and beside assuming no change.

pip download --no-deps nannyml==0.13.1
MLGATE_TEST_DATA=FOLDER NANNYML_WHEEL=FILE python -m benchmarks.estimated_performance [car_loan | census | STREAM]...

The car loan data is NannyML's own, and synthetic. It is read from their wheel. On the streams `concept_drift` runs
too, so the estimate hears of a change of concept one window later.
"""

import os
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import mlgate
from benchmarks.real_alerts import REFERENCE, Deployment
from benchmarks.streams import load
from tests.checks.monitoring import real_histories

WINDOW = 5_000
TRUE_VALUE = {
    "roc_auc": lambda rows: metrics.roc_auc_score(rows["y"], rows["score"]) if rows["y"].nunique() > 1 else np.nan,
    "brier": lambda rows: ((rows["y"] - rows["score"]) ** 2).mean(),
    "rmse": lambda rows: metrics.root_mean_squared_error(rows["y"], rows["prediction"]),
}


def car_loan():
    with ZipFile(os.environ["NANNYML_WHEEL"]) as wheel:
        reference, production, labels = (
            pd.read_csv(wheel.open(f"nannyml/datasets/data/synthetic_car_loan_{part}.csv"))
            for part in ("reference", "analysis", "analysis_target")
        )
    names = {"repaid": "y", "y_pred": "prediction", "y_pred_proba": "score"}
    sides = (rows.rename(columns=names) for rows in (reference, production.merge(labels, on="id")))
    return in_even_windows(*sides, {"id": "id", "time": "timestamp"})


def census():
    *sides, roles = real_histories.census(Path(os.environ["MLGATE_TEST_DATA"]))
    names = {roles["target"]: "y", roles["score"]: "score"}
    return in_even_windows(*(rows.rename(names).to_pandas() for rows in sides), {"features": roles["features"]})


def in_even_windows(reference, production, roles):
    windows = [production[start : start + WINDOW] for start in range(0, len(production) - WINDOW + 1, WINDOW)]
    return reference, windows, roles, WINDOW


def stream(name):
    deployment = Deployment(*load(name))
    roles = {key: value for key, value in deployment.policy.items() if key in ("task", "time")}
    reference = deployment.rows[deployment.day < REFERENCE]
    return reference, list(deployment.windows.values()), roles, f"{deployment.length}d"


def by_calibration(reference, windows, metric):
    """Each row counts as a positive and as a negative, by its isotonically calibrated score."""
    calibration = IsotonicRegression(out_of_bounds="clip").fit(reference["score"], reference["y"])
    measure = metrics.roc_auc_score if metric == "roc_auc" else metrics.brier_score_loss
    for rows in windows:
        chances, labels = calibration.predict(rows["score"]), np.repeat([1, 0], len(rows))
        weights = np.concatenate([chances, 1 - chances]) + 1e-9
        yield measure(labels, np.tile(rows["score"], 2), sample_weight=weights)


def show(name, reference, windows, roles, every):
    names = ["roc_auc", "brier"] if "score" in reference else ["rmse"]
    checks, rows = [{"check": "estimated_performance", "metric": each} for each in names], pd.concat(windows)
    if isinstance(every, str):
        checks.append({"check": "concept_drift"})
    else:
        rows = rows.drop(columns="y")
    reports = mlgate.replay(rows, roles | {"target": "y", "monitor": checks}, reference, every=every)
    by_metric = zip(*(report.findings[: len(names)] for report in reports if report.data.rows), strict=True)
    for metric, findings in zip(names, by_metric, strict=True):
        realised = np.array([TRUE_VALUE[metric](rows) for rows in windows])
        estimates = np.array([finding.value for finding in findings], float)
        guesses = {"mlgate": estimates, "no change": TRUE_VALUE[metric](reference)}
        if "score" in reference:
            guesses["calibration"] = np.array(list(by_calibration(reference, windows, metric)))
        known = np.isfinite(sum(guesses.values(), realised))
        errors = ", ".join(f"{way} {np.abs(guess - realised)[known].mean():.5f}" for way, guess in guesses.items())
        answers = [
            finding.interval[0] <= value <= finding.interval[1]
            for finding, value in zip(findings, realised, strict=True)
            if finding.status in ("pass", "fail") and np.isfinite(value)
        ]
        held = f"answers in {len(answers)} of {len(findings)} windows, and its interval holds in {sum(answers)}"
        print(f"{name}, {metric}: mean error of {errors}; {held}", flush=True)


if __name__ == "__main__":
    tables = {"car_loan": car_loan, "census": census}
    for name in sys.argv[1:] or [*tables, "flights", "bike", "electricity", "air"]:
        show(name, *(tables[name]() if name in tables else stream(name)))
