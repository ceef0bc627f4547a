"""What every kind of model says about itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .answers import Answer, interpret

if TYPE_CHECKING:
    import pandas as pd


class Predictor:
    """A new kind of model provides `predict`, and whichever of these facts it knows."""

    inputs: Sequence[str] | None = None
    """The columns that it asks for, if it says."""
    optional_inputs: Sequence[str] = ()
    goes_by_position: bool = False
    """It takes its inputs in an order that it did not record."""
    forms: Mapping[Any, Any] = {}
    """The `Form` that it takes each input in, by name or position."""
    levels: Mapping[Any, Sequence[Any]] = {}
    """The values that it knows for each input that is a category."""
    likely_levels: Mapping[Any, Sequence[Any]] = {}
    """The same, of inputs that it may change before it looks them up."""
    classes: Sequence[Any] | None = None
    gives_margins: bool = False
    """Its scores are on a scale of its own, as a support vector machine's are."""

    def predict(self, frame: pd.DataFrame) -> Answer:
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in Predictor.__annotations__}


class Function(Predictor):
    """A function from a frame of features to outputs."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def predict(self, frame: pd.DataFrame) -> Answer:
        return interpret(self._function(frame.copy(deep=False)), frame)
