from datetime import UTC, datetime

import polars as pl

from mlgate.workflows.monitoring.monitor import monitor
from tests.checks.case import SECRET, Case, size
from tests.checks.monitoring.traffic import policy, traffic

NOW = datetime(2026, 6, 1, tzinfo=UTC)


def _private(rows):
    return rows.with_columns(id=pl.format(SECRET + "-{}", "id"), note=pl.format("ring " + SECRET + " on {}", "id"))


def _run(entry, scenario):
    window = traffic(size(scenario, 300), seed=2, shift=2.0 * (scenario == "fail"))
    if scenario == "fail":
        window = window.with_columns(noise=pl.col("age"), plan=pl.lit(SECRET))
    since = datetime(2025 if scenario == "fail" else 2026, 5, 1, tzinfo=UTC)
    return monitor(_private(window), policy(entry), _private(traffic(600, seed=1)), champion_since=since, now=NOW)


def _count(entry, scenario):
    history = []
    for day, rows in enumerate([300, 300, 300, 100 if scenario == "fail" else 300]):
        window = _private(traffic(size(scenario, rows), seed=day))
        history.append(monitor(window, policy(entry, time=None), history=history, now=NOW))
    return history[-1]


CASES = [Case("monitor", {"check": "volume"}, _count)] + [
    Case("monitor", entry, _run)
    for entry in (
        {"check": "feature_drift"},
        {"check": "prediction_drift"},
        {"check": "label_drift"},
        {"check": "correlation_drift"},
        {"check": "champion_age", "max": "90d"},
        {"check": "evidently", "metric": "MeanValue", "options": {"column": "usage"}, "max": 1},
    )
]
