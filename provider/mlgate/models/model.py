"""A model that is ready to be scored, whatever it came as."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlgate.errors import MlgateError, UsageError
from mlgate.models.scored import Scored

if TYPE_CHECKING:
    from mlgate.models.predictors import Predictor

Python = str | os.PathLike[str]


@dataclass(frozen=True)
class Unloadable:
    """In place of a model whose files are there, but which this environment cannot load."""

    reason: str


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    source: Predictor | Scored | Unloadable
    version: int | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    mismatched_requirements: tuple[str, ...] = ()


def adapt(model: Any) -> Model:
    """An estimator, a loaded MLflow model, a function or `Scored` as a Model. A Model is returned as it is."""
    if isinstance(model, Model):
        return model
    if isinstance(model, Scored):
        return Model(f"columns {', '.join(model.columns)}" if model.columns else "logged outputs", model, model.version)
    if isinstance(model, type) or not (callable(model) or hasattr(model, "predict")):
        kinds = "an MLflow URI, a fitted estimator, a function or Scored(...)"
        raise UsageError(f"A model is {kinds}, not a {type(model).__name__}.")
    from mlgate.models.predictors import predictor_for

    name = getattr(model, "__name__", type(model).__name__)
    try:
        return Model(name, predictor_for(model))
    except Exception as error:
        return Model(name, Unloadable(explain(error)))


def load(folder: Path, name: str, python: Python | None = None) -> Model:
    """The MLflow model in a folder, loaded here or in another interpreter. Loading a model can run its code."""
    from mlgate.models.guest import explain_loading, mismatched_requirements
    from mlgate.models.interpreter import ModelFailure, OtherInterpreter
    from mlgate.models.predictors import predictor_for

    if not (folder / "MLmodel").is_file():
        raise UsageError(f"{name} is not an MLflow model: it has no MLmodel file.")
    other = OtherInterpreter(python, folder) if python else None
    mismatches = other.mismatched_requirements if other else mismatched_requirements(folder)
    source: Predictor | Unloadable
    try:
        source = other.load() if other else predictor_for(_load_pyfunc(folder))
    except MlgateError:
        raise
    except Exception as error:
        advice = "" if python else "; `model_python` can name an interpreter that has its libraries"
        reason = str(error) if isinstance(error, ModelFailure) else explain_loading(error)
        source = Unloadable(reason + (advice if mismatches or isinstance(error, ImportError) else ""))
    return Model(name, source, mismatched_requirements=tuple(mismatches))


def _load_pyfunc(folder: Path) -> Any:
    import mlflow.pyfunc

    return mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)


def explain(error: Exception) -> str:
    from mlgate.models import guest
    from mlgate.models.interpreter import ModelFailure

    return str(error) if isinstance(error, ModelFailure) else guest.explain(error)
