"""Anything with scikit-learn's `predict`, and the boosters of LightGBM and XGBoost."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .answers import Answer, interpret
from .base import Predictor
from .parts import (
    as_category,
    as_levels,
    booster_of,
    categories_among,
    later_readers,
    levels_of,
    library_of,
    names_of,
    readers,
    spelled,
)

_PREDICT_THE_LIKELIEST = ("sklearn.linear_model.", "sklearn.ensemble.", "sklearn.tree.", "lightgbm.", "xgboost.")
"""Their labels follow from their probabilities, which saves a second call. Others may have a threshold of their own."""


class Estimator(Predictor):
    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        last_step = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
        self._predicts_the_likeliest = type(last_step).__module__.startswith(_PREDICT_THE_LIKELIEST)
        self._booster = booster_of(estimator)
        classes = getattr(estimator, "classes_", None)
        self.classes = None if classes is None else np.asarray(classes).tolist() or None
        self.gives_margins = hasattr(estimator, "decision_function") and not hasattr(estimator, "predict_proba")

        self.inputs = names_of(estimator)
        width = _width_of(estimator)
        self.goes_by_position = self.inputs is None and width > 0
        parts = list(readers(estimator, self.inputs or range(width)))
        self._levels = _levels_in(parts)
        self.levels = spelled(self._levels)
        self.likely_levels = spelled(_levels_in(each for part, _ in parts for each in later_readers(part)))
        self.forms = {name: "verbatim" for each in parts for name in _text_of_catboost(*each)}
        self._boosters = [(booster_of(part), names) for part, names in parts if booster_of(part) is not None]
        self._categories: dict[Any, Sequence[Any] | None] | None = None

    def predict(self, frame: pd.DataFrame) -> Answer:
        estimator, given = self.estimator, self.as_fitted(frame)
        if hasattr(estimator, "predict_proba"):
            labels = None if self._predicts_the_likeliest else self._labels(given)
            return Answer(labels, np.asarray(estimator.predict_proba(given)), self.classes)
        if self.classes is None:
            if estimator is not self._booster:
                return interpret(estimator.predict(given), frame)
            answer = interpret(getattr(estimator, "inplace_predict", estimator.predict)(given))
            return answer if answer.unnamed is None else answer._replace(classes=[1])
        if library_of(estimator) == "catboost":  # The class that `catboost.train` gives.
            return Answer(None, estimator.predict(given, prediction_type="Probability"), self.classes)
        if not self.gives_margins:
            return Answer(self._labels(given))
        margins = np.asarray(estimator.decision_function(given))
        scores = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
        return Answer(self._labels(given), scores, self.classes)

    def _labels(self, given: Any) -> Any:
        """CatBoost gives those of many classes as a column."""
        labels = self.estimator.predict(given)
        return np.ravel(labels) if np.shape(labels)[1:] == (1,) else labels

    def as_fitted(self, frame: pd.DataFrame) -> Any:
        """The frame in the form that the estimator was fitted on."""
        if self.goes_by_position:
            # CatBoost refuses the floats that an array would make of its whole-number categories.
            return frame.to_numpy(object if self.forms else None)
        if self.inputs is None:
            is_one_text = frame.shape[1] == 1 and not pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0])
            is_vectoriser = is_one_text and hasattr(self.estimator, "get_params")
            return frame.iloc[:, 0].astype(object).fillna("") if is_vectoriser else frame
        if self._categories is None:
            found = (categories_among(booster, frame[list(names)]) for booster, names in self._boosters)
            self._categories = {name: levels for each in found for name, levels in each.items()}
        given = frame.copy(deep=False)
        for name in frame.columns.intersection([*self._levels, *self._categories]):
            values = frame[name]
            is_category = name in self._categories
            fitted = (
                as_category(values, self._categories[name]) if is_category else as_levels(values, self._levels[name])
            )
            if fitted is not values:
                given[name] = fitted
        return given


def _levels_in(parts: Iterable[tuple[Any, Sequence[Any]]]) -> dict[Any, list[Any]]:
    return {name: levels for part, columns in parts if columns for name, levels in levels_of(part, columns).items()}


def _width_of(estimator: Any) -> int:
    """How many columns it was fitted on, or 0 if it does not say."""
    booster = booster_of(estimator)
    if booster is not None:
        return int(booster.num_feature() if hasattr(booster, "num_feature") else booster.num_features())
    if library_of(estimator) == "catboost":
        return len(estimator.feature_names_ or ())
    return int(getattr(estimator, "n_features_in_", 0))


def _text_of_catboost(part: Any, columns: Sequence[Any]) -> list[Any]:
    """It takes categories and texts only as text or whole numbers, and never as missing."""
    if library_of(part) != "catboost" or not columns:
        return []
    return [columns[place] for place in (*part.get_cat_feature_indices(), *part.get_text_feature_indices())]
