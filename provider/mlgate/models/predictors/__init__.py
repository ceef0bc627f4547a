"""How each kind of model is called.

This package also runs in a model's own interpreter, where mlgate is not installed. So it imports only NumPy, pandas
and, by relative paths, itself, and it suits Python 3.9.
"""

from __future__ import annotations

from typing import Any

from .answers import Answer, interpret
from .base import Function, Predictor
from .estimators import Estimator
from .pyfuncs import Pyfunc
from .refusals import Refusal, reason_for, reason_for_not_loading
from .statistical import StatisticalModel, is_statistical

__all__ = [
    "Answer",
    "Estimator",
    "Function",
    "Predictor",
    "Pyfunc",
    "Refusal",
    "interpret",
    "predictor_for",
    "reason_for",
    "reason_for_not_loading",
]


def predictor_for(model: Any) -> Predictor:
    if hasattr(model, "get_raw_model"):
        is_wrapper = {"sklearn", "lightgbm", "xgboost", "catboost", "statsmodels"} & set(model.metadata.flavors)
        return Pyfunc(model, predictor_for(model.get_raw_model()) if is_wrapper else None)
    if is_statistical(model):
        return StatisticalModel(model)
    return Estimator(model) if hasattr(model, "predict") else Function(model)
