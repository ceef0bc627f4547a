"""A loaded MLflow model."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .answers import Answer, interpret
from .base import Predictor
from .refusals import Refusal

_NUMBERS = {"long": "int64", "integer": "int32", "double": "float64", "float": "float32"}
_FORMS = {"string": "text", **dict.fromkeys([*_NUMBERS, "boolean", "datetime"], "value")}


class Pyfunc(Predictor):
    """A `wrapped` model is called directly, as MLflow's `predict` would give its labels only."""

    def __init__(self, pyfunc: Any, wrapped: Predictor | None) -> None:
        self._pyfunc, self.wrapped = pyfunc, wrapped
        vars(self).update(wrapped.facts() if wrapped else {})
        self._types: dict[str, str] = {}
        self._tensor: Any = None
        schema = pyfunc.metadata.get_input_schema()
        if not schema:
            return
        is_named = schema.has_input_names() and all(isinstance(name, str) for name in schema.input_names())
        if schema.is_tensor_spec() and len(schema.inputs) == 1 and not (is_named and wrapped):
            # Its name, if it has one, is a column's only if the data holds whole tensors.
            self._tensor = None if wrapped else schema.inputs[0]
            self.goes_by_position = self.inputs is None
            self.optional_inputs = schema.input_names() if is_named else ()
            self.inputs = self.optional_inputs or self.inputs
        elif is_named:
            self._types = {column.name: getattr(column.type, "name", "") for column in schema.inputs}
            self.optional_inputs = schema.optional_input_names()
            self._name_inputs()
        else:
            self.goes_by_position = self.inputs is None

    def _name_inputs(self) -> None:
        """A wrapped model keeps its own order. Only one that recorded no names goes by the signature's."""
        names = list(self._types)
        # The wrapped model knows a column by its position, by its name, or by LightGBM's spelling of that.
        spellings: dict[Any, str] = dict(enumerate(names))
        spellings |= {name.replace(" ", "_"): name for name in names} | {name: name for name in names}
        self.inputs = [spellings.get(name, name) for name in self.inputs or ()] or names
        self.levels = {spellings.get(name, name): levels for name, levels in self.levels.items()}
        forms = {spellings.get(name, name): form for name, form in self.forms.items()}
        self.forms = {**{name: _FORMS[kind] for name, kind in self._types.items() if kind in _FORMS}, **forms}
        self.goes_by_position = False

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame in the signature's types, and under the wrapped model's names."""
        typed = frame.copy(deep=False)
        for name in frame.columns.intersection(list(self._types)):
            values = frame[name]
            fitted = _as_type(values if self.wrapped else _as_served(values), self._types[name])
            if fitted is not values:
                typed[name] = fitted
        own = self.wrapped.inputs if self.wrapped else None
        return typed.rename(columns=dict(zip(self.inputs or (), own))) if own else typed  # noqa: B905

    def predict(self, frame: pd.DataFrame) -> Answer:
        frame = self.typed(frame)
        if self.wrapped:
            return self.wrapped.predict(frame)
        if self._tensor is not None:
            return interpret(self._pyfunc.predict(self._as_tensor(frame)))
        given = frame.copy(deep=False)
        if any(
            self._types.get(name) in ("long", "integer") and frame[name].dtype.kind == "f" for name in frame.columns
        ):
            # The signature would refuse an int column with a missing value, which is for the model to deal with.
            defaults = {each.name: each.default for each in self._pyfunc.metadata.get_params_schema() or ()}
            options = {"params": defaults} if defaults else {}
            return interpret(self._pyfunc._model_impl.predict(given, **options), frame)
        return interpret(self._pyfunc.predict(given), frame)

    def _as_tensor(self, frame: pd.DataFrame) -> Any:
        """From a column for each number, or from one column of lists or arrays."""
        spec = self._tensor
        cells = np.array(frame.iloc[:, 0].tolist()) if frame.shape[1] == 1 else frame.to_numpy()
        shape = cells.shape if -1 in spec.shape[1:] else (len(frame), *spec.shape[1:])
        if cells.size != np.prod(shape):
            raise Refusal(f"it takes {np.prod(shape[1:]):,} numbers a row; name its inputs in the policy's `features`")
        tensor = cells.astype(spec.type).reshape(shape)
        return {spec.name: tensor} if spec.name else tensor


def _as_served(values: pd.Series[Any]) -> pd.Series[Any]:
    """MLflow refuses categories, some nullable types and times with a zone."""
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return pd.Series(np.asarray(values), values.index, name=values.name)
    if isinstance(dtype, pd.DatetimeTZDtype):
        naive: pd.Series[Any] = values.dt.tz_localize(None)
        if not naive.equals(values.dt.tz_convert(None)):
            raise Refusal(f"MLflow takes no time zones; give {values.name} without one, on the clock of training")
        return naive
    if isinstance(dtype, np.dtype) or dtype.kind not in "biuf":
        return values
    gappy = np.dtype(float if dtype.kind != "b" else object)
    return values.astype(gappy if values.hasnans else np.dtype(getattr(dtype, "numpy_dtype", gappy)))


def _as_type(values: pd.Series[Any], kind: str) -> pd.Series[Any]:
    """The column as a signature's type, where it is of another kind and that loses nothing."""
    is_category = isinstance(values.dtype, pd.CategoricalDtype)
    if is_category or (kind == "string" and pd.api.types.infer_dtype(values) in ("string", "empty")):
        return values
    if kind == "string":
        # pandas holds ints with a missing value as floats, whose spelling is another.
        were_ints = values.dtype.kind == "f" and values.hasnans
        text = values.astype(str).str.removesuffix(".0") if were_ints else values.astype(str)
        return values if values.dtype == object and _is_mixed(values) else text.astype(object).where(values.notna())
    if kind == "boolean" and values.dtype.kind != "b" and values.isin([0, 1]).all():
        return values.astype(bool)
    numeric = _NUMBERS.get(kind)
    if numeric is None or (values.dtype.kind in "iuf" and not isinstance(values.dtype, np.dtype)):
        return values
    if not pd.api.types.is_numeric_dtype(values):
        text = values.astype(object)
        values = pd.to_numeric(text.where(text.astype(str).str.strip() != ""))
    if numeric.startswith("int") and not ((values % 1 == 0) & (values.abs() <= np.iinfo(numeric).max)).all():
        numeric = "float64"
    return values if values.dtype == numeric else values.astype(np.dtype(numeric))


def _is_mixed(values: pd.Series[Any]) -> bool:
    """MLflow lets any objects pass for text."""
    return pd.api.types.infer_dtype(values).startswith("mixed")
