"""A model that is ready to be scored, whatever it came as."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlgate.errors import MlgateError, UsageError
from mlgate.extras import MissingExtraError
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
    files: Path | None = None


def adapt(model: Any) -> Model:
    """An estimator, a network, a loaded MLflow model, a function or `Scored` as a Model. A Model stays as it is."""
    if isinstance(model, Model):
        return model
    if isinstance(model, Scored):
        return Model(f"columns {', '.join(model.columns)}" if model.columns else "logged outputs", model, model.version)
    from mlgate.models.networks import is_network
    from mlgate.models.predictors import reason_for

    if isinstance(model, type) or not (callable(model) or hasattr(model, "predict") or is_network(model)):
        kinds = "an MLflow URI, a fitted estimator, a network, a function or Scored(...)"
        raise UsageError(f"A model is {kinds}, not {type(model).__name__}.")
    name = getattr(model, "__name__", type(model).__name__)
    try:
        return Model(name, _predictor(model))
    except MissingExtraError as error:
        return Model(name, Unloadable(str(error)))
    except Exception as error:
        return Model(name, Unloadable(reason_for(error)))


def load(folder: Path, name: str, python: Python | None = None) -> Model:
    """An ONNX file, or the MLflow model in a folder, loaded here or in another interpreter. That can run its code."""
    from mlgate.models.interpreter import OtherInterpreter
    from mlgate.models.pipe_server import mismatched_requirements
    from mlgate.models.predictors import reason_for_not_loading

    if folder.suffix.lower() == ".onnx" and folder.is_file():
        return replace(adapt(folder), name=name, files=folder)
    if not (folder / "MLmodel").is_file():
        raise UsageError(f"{name} is not an MLflow model: it has no MLmodel file.")
    other = OtherInterpreter(python, folder) if python else None
    mismatches = other.mismatched_requirements if other else mismatched_requirements(folder)
    source: Predictor | Unloadable
    try:
        source = other.load() if other else _predictor(_load_pyfunc(folder))
    except MlgateError:
        raise
    except Exception as error:
        advice = "" if python else "; `model_python` can name an interpreter that has its libraries"
        source = Unloadable(
            reason_for_not_loading(error) + (advice if mismatches or isinstance(error, ImportError) else "")
        )
    return Model(name, source, mismatched_requirements=tuple(mismatches), files=folder)


def _predictor(model: Any) -> Predictor:
    from mlgate.models.networks import network_in
    from mlgate.models.predictors import predictor_for

    return network_in(model) or predictor_for(model)


def _load_pyfunc(folder: Path) -> Any:
    import mlflow.pyfunc

    return mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)
