"""How each kind of model is called.

This file also runs in a model's own interpreter, so it imports only NumPy and pandas, and suits Python 3.9.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

_LABEL_COLUMNS = ("prediction", "predictions", "label", "labels")
_SCORE_COLUMNS = ("score", "scores", "probability", "probabilities", "proba")
_PREDICT_THE_LIKELIEST = ("sklearn.linear_model.", "sklearn.ensemble.", "sklearn.tree.", "lightgbm.", "xgboost.")
"""Their labels follow from their probabilities, which saves a second call. Others may have a threshold of their own."""


class Answer(NamedTuple):
    """What a model returned, before it is matched to the target's classes."""

    predictions: Any = None
    """Labels, or a regression's values."""
    scores: Any = None
    """One for each row, which is the positive class's, or a column for each class."""
    classes: Sequence[Any] | None = None
    """Whose scores the columns are. By default the target's classes, sorted; or for a single one, the positive."""
    unnamed: Any = None
    """One output for each row, whose meaning follows from its type and the task. As a score, `scores` replaces it."""
    scores_own_label: bool = False
    """Each score is the probability of that row's label, as a Transformers pipeline gives it."""


class Predictor(Protocol):
    """All that a new kind of model must provide."""

    inputs: Sequence[str] | None
    """The columns that it asks for, if it says."""
    classes: Sequence[Any] | None
    gives_margins: bool
    """Its scores are on a scale of its own, as a support vector machine's are."""

    def predict(self, frame: pd.DataFrame) -> Answer: ...


def predictor_for(model: Any) -> Predictor:
    if hasattr(model, "get_raw_model"):
        return Pyfunc(model)
    return Estimator(model) if hasattr(model, "predict") else Function(model)


class Function:
    """A function from a frame of features to outputs."""

    inputs: Sequence[str] | None = None
    classes: Sequence[Any] | None = None
    gives_margins = False

    def __init__(self, function: Any) -> None:
        self._function = function

    def predict(self, frame: pd.DataFrame) -> Answer:
        return interpret(self._function(frame))


class Estimator:
    """Anything with scikit-learn's `predict`, and the boosters of LightGBM and XGBoost."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        last_step = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
        self._predicts_the_likeliest = type(last_step).__module__.startswith(_PREDICT_THE_LIKELIEST)
        self._booster = _booster_of(estimator)
        classes = getattr(estimator, "classes_", None)
        self.classes: Sequence[Any] | None = None if classes is None else np.asarray(classes).tolist()
        self.inputs = self._find_inputs()
        self.gives_margins = hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")
        self._categorical = _categorical_positions(self._booster)

    def _find_inputs(self) -> Sequence[str] | None:
        if hasattr(self._booster, "feature_name"):
            names = self._booster.feature_name()
            return None if names[0] == "Column_0" else list(names)
        names = getattr(self.estimator, "feature_names_in_", getattr(self._booster, "feature_names", None))
        return None if names is None else [str(name) for name in names]

    def predict(self, frame: pd.DataFrame) -> Answer:
        estimator, given = self.estimator, self.as_fitted(frame)
        if hasattr(estimator, "predict_proba"):
            labels = None if self._predicts_the_likeliest else estimator.predict(given)
            return Answer(labels, np.asarray(estimator.predict_proba(given)), self.classes)
        if self.classes is None:
            if estimator is not self._booster:
                return interpret(estimator.predict(given))
            answer = interpret(getattr(estimator, "inplace_predict", estimator.predict)(given))
            return answer if answer.unnamed is None else answer._replace(classes=[1])
        if not self.gives_margins:
            return Answer(estimator.predict(given))
        margins = np.asarray(estimator.decision_function(given))
        scores = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        return Answer(estimator.predict(given), scores, self.classes)

    def as_fitted(self, frame: pd.DataFrame) -> Any:
        """The frame in the form that the estimator was fitted on."""
        if self._booster is not None and self.inputs:
            return frame.astype({frame.columns[position]: "category" for position in self._categorical})
        if self.inputs is None and (self._booster is not None or hasattr(self.estimator, "n_features_in_")):
            return frame.to_numpy()
        if self.inputs is None and frame.shape[1] == 1 and not pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0]):
            return frame.iloc[:, 0].astype(object).fillna("")  # A text vectoriser takes a sequence of texts.
        return frame


def _booster_of(estimator: Any) -> Any:
    if type(estimator).__module__.split(".")[0] not in ("lightgbm", "xgboost"):
        return None
    return estimator.get_booster() if hasattr(estimator, "get_booster") else getattr(estimator, "booster_", estimator)


def _categorical_positions(booster: Any) -> list[int]:
    """Which inputs were pandas categories in training. Files and signatures forget that."""
    if getattr(booster, "pandas_categorical", None):
        return list(booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ())
    return [position for position, kind in enumerate(getattr(booster, "feature_types", None) or ()) if kind == "c"]


class Pyfunc:
    """A loaded MLflow model. A wrapped estimator is called directly, as `predict` would give its labels only."""

    def __init__(self, pyfunc: Any) -> None:
        self._pyfunc = pyfunc
        wraps_estimator = {"sklearn", "lightgbm", "xgboost", "catboost"} & set(pyfunc.metadata.flavors)
        self.estimator = Estimator(pyfunc.get_raw_model()) if wraps_estimator else None
        self.classes = self.estimator.classes if self.estimator else None
        self.inputs = self.estimator.inputs if self.estimator else None
        self.gives_margins = bool(self.estimator and self.estimator.gives_margins)

        schema = pyfunc.metadata.get_input_schema()
        takes_array = schema and schema.is_tensor_spec() and not schema.has_input_names()
        self._array_type = schema.numpy_types()[0] if takes_array else None
        self.optional_inputs: Sequence[str] = schema.optional_input_names() if schema else ()
        self._types: dict[str, str] = {}
        if schema and schema.has_input_names() and all(isinstance(name, str) for name in schema.input_names()):
            self._types = {column.name: getattr(column.type, "name", "") for column in schema.inputs}
            is_same_columns = self.inputs and set(self.inputs) <= set(self._types)
            self.inputs = self.inputs if is_same_columns else list(self._types)

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame in the signature's types."""
        return pd.DataFrame({name: _as_type(frame[name], self._types.get(name)) for name in frame.columns})

    def predict(self, frame: pd.DataFrame) -> Answer:
        frame = self.typed(frame)
        if self.estimator:
            return self.estimator.predict(frame)
        if self._array_type is not None and frame.shape[1] > 1:
            frame = frame.astype(self._array_type)  # MLflow casts a single column by itself, but not several.
        if any(
            self._types.get(name) in ("long", "integer") and frame[name].dtype.kind == "f" for name in frame.columns
        ):
            # The signature would refuse an int column with a missing value, which is for the model to deal with.
            defaults = {each.name: each.default for each in self._pyfunc.metadata.get_params_schema() or ()}
            return interpret(self._pyfunc._model_impl.predict(frame, **({"params": defaults} if defaults else {})))
        return interpret(self._pyfunc.predict(frame))


def _as_type(values: pd.Series[Any], kind: str | None) -> pd.Series[Any]:
    """The column as a signature's type, where that loses nothing."""
    if kind == "string":
        # pandas holds ints with a missing value as floats, whose spelling is another.
        were_ints = values.dtype.kind == "f" and values.hasnans
        text = values.astype(str).str.removesuffix(".0") if were_ints else values.astype(str)
        return text.astype(object).where(values.notna(), np.nan)
    if kind == "boolean" and values.isin([0, 1]).all():
        return values.astype(bool)
    numeric = {"long": "int64", "integer": "int32", "double": "float64", "float": "float32"}.get(kind or "")
    if numeric is None:
        return values
    if not pd.api.types.is_numeric_dtype(values):
        text = values.astype(object)
        values = pd.to_numeric(text.where(text.astype(str).str.strip() != ""))
    if numeric.startswith("int") and not ((values % 1 == 0) & (values.abs() <= np.iinfo(numeric).max)).all():
        numeric = "float64"
    return values.astype(np.dtype(numeric))


def interpret(returned: Any) -> Answer:
    """Make sense of a list, an array, or a frame with named outputs or a column for each class."""
    if isinstance(returned, Mapping):
        return _interpret_columns(dict(returned))
    if isinstance(returned, list) and returned and isinstance(returned[0], Mapping):
        returned = pd.DataFrame(returned)
    if hasattr(returned, "columns"):
        return _interpret_columns({name: returned[name] for name in returned.columns})
    values = np.asarray(returned)
    if values.ndim == 2 and values.shape[1] > 1:
        return Answer(scores=values)
    return Answer(unnamed=values[:, 0] if values.ndim == 2 else values)


def _interpret_columns(columns: dict[Any, Any]) -> Answer:
    if len(columns) == 1:
        return interpret(np.asarray(next(iter(columns.values()))))
    labels, scores = (
        next((np.asarray(columns[name]) for name in names if name in columns), None)
        for names in (_LABEL_COLUMNS, _SCORE_COLUMNS)
    )
    if labels is not None or scores is not None:
        # Of two classes, the likeliest never has under a half.
        is_of_label = set(columns) == {"label", "score"} and bool(np.all(np.asarray(scores, float) >= 0.5))
        return Answer(labels, scores, scores_own_label=is_of_label)
    return Answer(scores=np.column_stack(list(columns.values())), classes=list(columns))
