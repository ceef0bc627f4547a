"""Validate data, gate model promotion and monitor production, from one policy."""

import os
from typing import TYPE_CHECKING

from mlgate.lazy import lazy_names

if TYPE_CHECKING:
    from mlgate.errors import MlgateError as MlgateError
    from mlgate.images import read_image as read_image
    from mlgate.judge import Finding as Finding
    from mlgate.models import Scored as Scored
    from mlgate.models.networks import Network as Network
    from mlgate.policy import Policy as Policy
    from mlgate.policy import load_policy as load_policy
    from mlgate.profiles import Profile as Profile
    from mlgate.report import Report as Report
    from mlgate.report import assert_passes as assert_passes
    from mlgate.workflows.explain import explain as explain
    from mlgate.workflows.gate.gate import gate as gate
    from mlgate.workflows.monitoring.backtest import backtest as backtest
    from mlgate.workflows.monitoring.drill_down import drill_down as drill_down
    from mlgate.workflows.monitoring.monitor import monitor as monitor
    from mlgate.workflows.monitoring.monitor import replay as replay
    from mlgate.workflows.profile import profile as profile
    from mlgate.workflows.rollout.rollout import rollout as rollout
    from mlgate.workflows.validation.validate import validate as validate

# MLflow, Great Expectations, Evidently and ONNX Runtime send usage data unless told otherwise before they are imported.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Otherwise each stored report that is read draws a progress bar in the log.
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "errors": ["MlgateError"],
        "images": ["read_image"],
        "judge": ["Finding"],
        "models": ["Scored"],
        "models.networks": ["Network"],
        "policy": ["Policy", "load_policy"],
        "profiles": ["Profile"],
        "report": ["Report", "assert_passes"],
        "workflows.explain": ["explain"],
        "workflows.monitoring.backtest": ["backtest"],
        "workflows.monitoring.drill_down": ["drill_down"],
        "workflows.gate.gate": ["gate"],
        "workflows.monitoring.monitor": ["monitor", "replay"],
        "workflows.rollout.rollout": ["rollout"],
        "workflows.profile": ["profile"],
        "workflows.validation.validate": ["validate"],
    },
)
