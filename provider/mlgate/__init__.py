"""Validate data, gate model promotion and monitor production, from one policy."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlgate.errors import MlgateError as MlgateError
    from mlgate.judge import Finding as Finding
    from mlgate.policy import Policy as Policy
    from mlgate.policy import load_policy as load_policy
    from mlgate.report import Report as Report
    from mlgate.report import assert_passes as assert_passes

# MLflow, Great Expectations and Evidently send usage data unless told otherwise before they are imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")

# Airflow parses each DAG file every 30 seconds, so a name is imported only when it is used.
_HOMES = {
    "Finding": "mlgate.judge",
    "MlgateError": "mlgate.errors",
    "Policy": "mlgate.policy",
    "Report": "mlgate.report",
    "assert_passes": "mlgate.report",
    "load_policy": "mlgate.policy",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlgate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
