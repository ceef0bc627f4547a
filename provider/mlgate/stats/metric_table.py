"""Every built-in metric: what it is called, which way is better, what it reads and how it is computed."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from mlgate.roles import OF_CLASSES, OF_VALUES, TaskKind
from mlgate.stats import confusion, forecasts, grades, lists, losses, ranking
from mlgate.stats.intervals import Linearised, weighted_mean
from mlgate.stats.rows import Array, Outputs, Truth

Reads = Literal["labels", "scores", "values", "quantiles", "order", "grades"]
"""The first two are a classifier's, `values` are a regression's predictions, and `order` is a ranking's."""
Grain = Literal[Reads, "ranks", "errors"]
"""What rows must have in common to be counted together. `ranks` is less than scores, and `errors` less than values."""


@dataclass(frozen=True)
class Definition:
    title: str
    reads: Reads
    higher_is_better: bool
    bounds: tuple[float, float]
    figure: Callable[..., Linearised] | None = None
    """Takes the truth, the outputs and the options. Left out where the metric is the mean loss."""
    loss: Callable[..., Array] | None = None
    """Each row's loss, where the metric is a function of their mean alone."""
    per_class: bool = False
    """It takes `class` or `average`, which reach `figure` as `over`."""
    option: str | None = None
    """The option that it requires."""
    optional: str | None = None
    """One that it may be given."""
    tasks: frozenset[TaskKind] = OF_CLASSES | {"multilabel"}


def _accuracy(truth: Truth, outputs: Outputs) -> Linearised:
    return weighted_mean(truth.values == outputs.predictions, truth.row_weights, truth.counts)


def _f_beta(truth: Truth, outputs: Outputs, over: Any, beta: float) -> Linearised:
    return confusion.f_score(truth, outputs, beta**2 / (1 + beta**2), over)


def _recall_at_fpr(truth: Truth, outputs: Outputs, over: Any, fpr: float) -> Linearised:
    return ranking.one_against_rest(partial(ranking.recall_at_fpr, fpr=fpr), truth, outputs, over)


_recall = partial(confusion.f_score, recall_weight=1)
_share = partial(Definition, higher_is_better=True, bounds=(0, 1))
_class_share = partial(_share, per_class=True)
_error = partial(Definition, higher_is_better=False, bounds=(0, math.inf))
_value_error = partial(_error, reads="values", tasks=OF_VALUES | {"multioutput"})
_of_quantiles = partial(Definition, reads="quantiles", tasks=frozenset({"forecast"}))
_of_grades = partial(
    Definition, reads="grades", higher_is_better=True, bounds=(-math.inf, math.inf), tasks=frozenset({"graded"})
)


def _of_lists(title: str, figure: Callable[[lists.Lists], Array]) -> Definition:
    return _share(
        title, "order", figure=partial(lists.over_queries, figure), optional="k", tasks=frozenset({"ranking"})
    )


METRICS: dict[str, Definition] = {
    "accuracy": _share("accuracy", "labels", figure=_accuracy, loss=losses.mistakes),
    "balanced_accuracy": _share("balanced accuracy", "labels", figure=partial(_recall, over="actual")),
    "precision": _class_share("precision", "labels", figure=partial(confusion.f_score, recall_weight=0)),
    "recall": _class_share("recall", "labels", figure=_recall),
    "f1": _class_share("F1", "labels", figure=partial(_f_beta, beta=1)),
    "fbeta": _class_share("F-beta", "labels", figure=_f_beta, option="beta"),
    "mcc": Definition("MCC", "labels", True, (-1, 1), figure=confusion.matthews),
    "cost": Definition("mean cost", "labels", False, (-math.inf, math.inf), loss=losses.costs_of, option="costs"),
    "roc_auc": _class_share("ROC AUC", "scores", figure=partial(ranking.one_against_rest, ranking.roc_auc)),
    "average_precision": _class_share(
        "average precision", "scores", figure=partial(ranking.one_against_rest, ranking.average_precision)
    ),
    "recall_at_fpr": _class_share("recall", "scores", figure=_recall_at_fpr, option="fpr"),
    "log_loss": _error("log loss", "scores", loss=losses.log_losses),
    "brier": _error("Brier score", "scores", loss=losses.brier_losses),
    "mae": _value_error("MAE", loss=losses.absolute_errors),
    "rmse": _value_error("RMSE", figure=losses.rmse, loss=losses.squared_errors),
    "mape": _value_error("MAPE", loss=losses.relative_errors),
    "wape": _value_error("WAPE", figure=losses.wape),
    "r2": _value_error("R2", higher_is_better=True, bounds=(-math.inf, 1), figure=losses.r2),
    "mase": _value_error("MASE", figure=forecasts.mase, optional="season", tasks=OF_VALUES),
    "pinball": _of_quantiles(
        "pinball loss", higher_is_better=False, bounds=(0, math.inf), loss=forecasts.pinball_losses, optional="quantile"
    ),
    "coverage": _of_quantiles(
        "coverage", higher_is_better=True, bounds=(0, 1), figure=forecasts.coverage, option="between"
    ),
    "ndcg": _of_lists("NDCG", lists.ndcg),
    "mrr": _of_lists("MRR", lists.reciprocal_rank),
    "map": _of_lists("MAP", lists.average_precision),
    "mean_grade": _of_grades("mean grade", figure=grades.corrected_mean),
    "mean_judge_grade": _of_grades("uncorrected mean grade", figure=grades.judges_mean),
}
RECALL_AT_K = _of_lists("recall", lists.recall)
"""What `recall` is once it has a `k`."""
