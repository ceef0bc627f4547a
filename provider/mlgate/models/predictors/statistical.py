"""The results of fitting a statsmodels model."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from .answers import Answer, interpret
from .base import Predictor
from .parts import as_category, is_plain, spelled

_CONSTANT = "const"
_ONE_COLUMN = re.compile(r"""(?:C\()?(?:Q\(["'](.*?)["']\)|(\w+))(?:[,)].*)?""")
"""A formula's factor that is a column as it comes: `town`, `C(town, Sum)` or `Q("home town")`."""


def is_statistical(model: Any) -> bool:
    is_from_statsmodels = type(model).__module__.startswith("statsmodels.")
    return is_from_statsmodels and bool(getattr(getattr(model, "model", None), "exog_names", None))


class StatisticalModel(Predictor):
    """Without a formula, statsmodels reads a frame by position, and expects the constant that the user added."""

    def __init__(self, results: Any) -> None:
        self._results, model = results, results.model
        self._terms: list[str] | None = None
        self._levels = _levels_of(model.data)
        self.levels = spelled(self._levels)
        if getattr(model, "formula", None):
            terms = str(model.formula).partition("~")[2]
            fitted = map(str, getattr(getattr(model.data, "frame", None), "columns", ()))
            self.inputs = [name for name in fitted if re.search(rf"(?<!\w){re.escape(name)}(?![\w(])", terms)] or None
        else:
            exog, extra = getattr(model.data, "orig_exog", None), getattr(model, "k_extra", 0)
            self._terms = list(map(str, getattr(exog, "columns", model.exog_names[: len(model.exog_names) - extra])))
            self.goes_by_position = type(model.data).__name__ != "PandasData"
            self.inputs = None if self.goes_by_position else [name for name in self._terms if name != _CONSTANT]
        if hasattr(model, "_ynames_map"):
            self.classes = [re.sub(r"^.*?\[(.*)\]$", r"\1", str(name)) for name in model._ynames_map.values()]
        elif hasattr(model, "k_levels"):
            self.classes = np.asarray(model.labels).tolist()

    def predict(self, frame: pd.DataFrame) -> Answer:
        given = frame.copy(deep=False)
        for name in frame.columns.intersection(list(self._levels)):
            if not is_plain(self._levels[name][0]):  # A text file can only spell intervals.
                given[name] = as_category(frame[name], self._levels[name])
        if self._terms is not None and _CONSTANT in self._terms and frame.shape[1] < len(self._terms):
            given.insert(self._terms.index(_CONSTANT), _CONSTANT, 1.0)
        outputs = self._results.predict(given if self._terms is None else given.astype(float))
        if self.classes:
            return Answer(scores=np.asarray(outputs), classes=self.classes)
        return interpret(outputs, frame)._replace(classes=[1])


def _levels_of(data: Any) -> dict[str, list[Any]]:
    """Those that a formula found in its categories. Before 0.15, statsmodels called its record `design_info`."""
    factors = getattr(getattr(data, "model_spec", getattr(data, "design_info", None)), "factor_infos", {})
    named = ((_ONE_COLUMN.fullmatch(factor.name()), facts.categories) for factor, facts in factors.items())
    return {found[1] or found[2]: list(levels) for found, levels in named if found and levels}
