"""What `fairness` can compare between groups."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import narwhals as nw
import numpy as np

from mlgate.roles import TaskName
from mlgate.stats.rows import Array

Best = Literal["highest", "lowest", "nearest zero"]
Condition = Callable[[Array, Array], Array]
"""Takes, for each cell, whether it has the class and whether the model gave it that class."""


def _all(has: Array, given: Array) -> Array:
    return np.ones(len(given), bool)


@dataclass(frozen=True, kw_only=True)
class Measure:
    """Among some rows, the share that are `hits`, or the mean of a `value`."""

    title: str
    best: Best
    """Which group is served best, if the policy names no favourable outcome."""
    among: Condition = _all
    hits: Condition | None = None
    value: Callable[[nw.Expr, Any], nw.Expr] | None = None
    """Takes the model's score or predicted value, and the label."""
    rises_with_output: bool | None = None
    """Whether it rises as the model gives the class more often, or higher values. None if it need not move."""
    root: bool = False
    """The figure is the square root of the mean."""
    per_class: bool = False
    task: TaskName = "classification"
    needs_labels: bool = True


def _rate(title: str, best: Best, among: Condition, hits: Condition, rises: bool | None, **more: Any) -> Measure:
    return Measure(title=title, best=best, among=among, hits=hits, rises_with_output=rises, per_class=True, **more)


def _regression(title: str, best: Best, value: Callable[[nw.Expr, Any], nw.Expr], **more: Any) -> Measure:
    return Measure(title=title, best=best, value=value, task="regression", **more)


def _error(output: nw.Expr, label: nw.Expr) -> nw.Expr:
    return output - label


SELECTION = _rate("selection rate", "highest", _all, lambda has, given: given, True, needs_labels=False)
ACCURACY = Measure(title="accuracy", best="highest", hits=lambda has, given: has == given)
_TPR = _rate("true positive rate", "highest", lambda has, given: has, lambda has, given: given, True)
_FPR = _rate("false positive rate", "lowest", lambda has, given: ~has, lambda has, given: given, True)
_FNR = _rate("false negative rate", "lowest", lambda has, given: has, lambda has, given: ~given, False)

# Scores that are too high at one end and too low at the other would cancel in a single mean.
_CALIBRATION = (
    Measure(title="score bias in flagged rows", best="nearest zero", value=_error, among=lambda has, given: given),
    Measure(title="score bias in unflagged rows", best="nearest zero", value=_error, among=lambda has, given: ~given),
)

MEASURES: dict[str, tuple[Measure, ...]] = {
    "selection_rate": (SELECTION,),
    "true_positive_rate": (_TPR,),
    "recall": (_TPR,),
    "false_positive_rate": (_FPR,),
    "false_negative_rate": (_FNR,),
    "equalised_odds": (_TPR, _FPR),
    "equalized_odds": (_TPR, _FPR),
    "precision": (_rate("precision", "highest", lambda has, given: given, lambda has, given: has, None),),
    "accuracy": (ACCURACY,),
    "calibration": _CALIBRATION,
    "mae": (_regression("MAE", "lowest", lambda output, label: (output - label).abs()),),
    "rmse": (_regression("RMSE", "lowest", lambda output, label: (output - label) ** 2, root=True),),
    "mean_error": (_regression("mean error", "nearest zero", _error),),
    "mean_prediction": (
        _regression("mean prediction", "highest", lambda output, _: output, rises_with_output=True, needs_labels=False),
    ),
}
"""By the policy's `metric`. Where there are several, a group's finding is about the one on which it does worst."""
