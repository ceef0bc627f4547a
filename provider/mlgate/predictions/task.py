"""The kinds of model: what each puts out, how it is measured, and what it must beat."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from mlgate.errors import CheckError
from mlgate.roles import DEFAULT_THRESHOLD, Roles, TaskKind, TaskName
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth, class_code, class_key, class_name

Constant = Literal["most_frequent", "mean", "median", "random"]
Purpose = Literal["skill", "loss", "summary"]
"""`skill` moves when a rare class is got wrong, `loss` is a mean over rows, and `summary` is the best known."""


@dataclass(frozen=True)
class Task(ABC):
    spelled: tuple[Any, ...] = ()
    """The classes, as the data spells them. Of two, the positive one is second."""
    parts: tuple[Any, ...] = ()
    """The targets' names, or the levels of a forecast's quantiles."""

    name: ClassVar[TaskName]
    kind: ClassVar[TaskKind]
    has_classes: ClassVar[bool]
    """Labels and predictions are indexes into `classes`."""
    output: ClassVar[Literal["score", "prediction"]]
    """What messages call the model's `numbers`."""
    _metrics: ClassVar[Mapping[Purpose, tuple[str, str]]]
    """Without scores, and with them."""

    @staticmethod
    def of(classes: Iterable[Any] = (), kind: TaskKind | None = None, parts: Iterable[Any] = ()) -> Task:
        """The task that these stand for. What was stored with no `kind` is known by its classes."""
        if spelled := tuple(classes):
            return (Binary if len(spelled) == 2 else Classification)(spelled)
        kinds = {task.kind: task for task in (Forecast, Ranking, Graded, MultiOutput, MultiLabel)}
        return kinds.get(kind or "regression", Regression)(parts=tuple(parts))

    @staticmethod
    def named_by(roles: Roles) -> Task | None:
        """None where the classes must first be found in the rows."""
        return None if roles.kind == "classification" else Task.of((), roles.kind, roles.parts)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(map(class_name, self.spelled))

    def spelled_like(self, values: Iterable[Any]) -> Task:
        """With the classes as these values have them, if they are all of one type."""
        known = {class_key(value): value for value in values}
        spelled = tuple(known.get(class_key(name), name) for name in self.classes)
        return replace(self, spelled=spelled) if len(set(map(type, spelled))) == 1 else self

    @property
    def negative(self) -> object:
        """The class that a row with no label has, under `missing: negative`."""
        return None

    def code(self, label: object) -> int:
        """The index of a class that a policy names."""
        return class_code(label, self.classes)

    def require(self, name: TaskName, wanted_by: str) -> None:
        if name != self.name:
            raise CheckError(f"{wanted_by} needs a policy with `task: {name}`.")

    def truth(self, labels: Array, weights: Array | None = None, clusters: Array | None = None) -> Truth:
        return Truth(labels, self.classes, weights, clusters, task=self.kind, parts=self.parts)

    def metric_for(self, purpose: Purpose, *, has_scores: bool) -> Metric:
        """Where the policy names none."""
        return Metric(name=self._metrics[purpose][has_scores])

    def score_columns(self, roles: Roles) -> list[str]:
        """Where production logs the scores: for many classes in `score_cat`, `score_dog` and so on."""
        return [f"{roles.score}_{name}" for name in self.classes] or list(roles.score_columns)

    def finest(self, outputs: Outputs) -> Literal["score", "prediction", "label"]:
        """What messages call the finest thing that these outputs hold."""
        return "label" if self.has_classes and outputs.scores is None else self.output

    @abstractmethod
    def is_known(self, labels: Array) -> Array:
        """Which of these labels, or predictions, are not missing."""

    @abstractmethod
    def numbers(self, outputs: Outputs) -> Array:
        """The finest thing that the model says about each row."""

    @abstractmethod
    def best_constant(self, metric: Metric) -> Constant:
        """The baseline that is hardest to beat on this metric."""

    def baseline(self, kind: Constant, truth: Truth) -> Outputs:
        """A model that says the same about every row."""
        raise CheckError(f"The baseline `{kind}` is not for {self.name}.")


class Regression(Task):
    name: ClassVar[TaskName] = "regression"
    kind: ClassVar[TaskKind] = "regression"
    has_classes = False
    output: ClassVar[Literal["score", "prediction"]] = "prediction"
    _metrics: ClassVar = {"skill": ("r2", "r2"), "loss": ("mae", "mae"), "summary": ("mae", "mae")}

    def is_known(self, labels: Array) -> Array:
        return np.asarray(np.isfinite(labels) if labels.ndim == 1 else np.isfinite(labels).all(axis=1))

    def numbers(self, outputs: Outputs) -> Array:
        return outputs.predictions

    def best_constant(self, metric: Metric) -> Constant:
        return "median" if metric.name in ("mae", "mape", "wape", "mase", "pinball", "coverage") else "mean"

    def baseline(self, kind: Constant, truth: Truth) -> Outputs:
        if kind == "mean":
            return Outputs(_for_each_row(np.average(truth.values, axis=0, weights=truth.weights), truth))
        return Outputs(_quantile(truth, 0.5)) if kind == "median" else super().baseline(kind, truth)


class Forecast(Regression):
    """Its scores are its quantiles, and its prediction is the middle one."""

    kind = "forecast"
    _metrics: ClassVar = dict.fromkeys(("skill", "loss", "summary"), ("mae", "pinball"))

    def baseline(self, kind: Constant, truth: Truth) -> Outputs:
        point = super().baseline(kind, truth)
        return replace(point, scores=_quantile(truth, self.parts)) if kind == "median" else point


class Ranking(Regression):
    """Its prediction is a score, which means something only beside those of the same query."""

    name = kind = "ranking"
    output = "score"
    _metrics: ClassVar = dict.fromkeys(("skill", "loss", "summary"), ("ndcg", "ndcg"))

    @property
    def negative(self) -> object:
        return 0

    def best_constant(self, metric: Metric) -> Constant:
        return "random"

    def baseline(self, kind: Constant, truth: Truth) -> Outputs:
        """Where all items tie, each order is as likely."""
        return Outputs(np.zeros(len(truth))) if kind == "random" else Task.baseline(self, kind, truth)


class Graded(Regression):
    """Its prediction is the grade that a judge or a person gave to the model's answer. There are no labels."""

    name = kind = "graded"
    output = "score"
    _metrics: ClassVar = dict.fromkeys(("skill", "loss", "summary"), ("mean_grade", "mean_grade"))

    def baseline(self, kind: Constant, truth: Truth) -> Outputs:
        return Task.baseline(self, kind, truth)


class MultiOutput(Regression):
    """Labels and predictions have a column for each target."""

    kind: ClassVar[TaskKind] = "multioutput"


class MultiLabel(MultiOutput):
    """So do the scores. Labels and predictions are 1 or 0."""

    name = "classification"
    kind = "multilabel"
    output = "score"
    _metrics: ClassVar = {
        "skill": ("balanced_accuracy", "roc_auc"),
        "loss": ("accuracy", "brier"),
        "summary": ("f1", "roc_auc"),
    }

    def numbers(self, outputs: Outputs) -> Array:
        return outputs.predictions if outputs.scores is None else outputs.scores

    def decide(self, scores: Array, threshold: float = DEFAULT_THRESHOLD) -> Array:
        return (scores >= threshold).astype(float)

    def best_constant(self, metric: Metric) -> Constant:
        return "most_frequent"

    def baseline(self, kind: Constant, truth: Truth) -> Outputs:
        if kind != "most_frequent":
            return Task.baseline(self, kind, truth)
        shares = super().baseline("mean", truth).predictions
        return Outputs(self.decide(shares), shares)


class Classification(Task):
    """Each class has a score, and the likeliest is predicted."""

    name = kind = "classification"
    has_classes = True
    output = "score"
    _metrics: ClassVar = {
        "skill": ("balanced_accuracy", "roc_auc"),
        "loss": ("accuracy", "brier"),
        "summary": ("accuracy", "roc_auc"),
    }

    def is_known(self, labels: Array) -> Array:
        return labels >= 0

    def numbers(self, outputs: Outputs) -> Array:
        return outputs.require_scores()

    def decide(self, scores: Array, threshold: float = DEFAULT_THRESHOLD) -> Array:
        """The labels that these scores stand for."""
        return np.asarray(scores.argmax(axis=1))

    def best_constant(self, metric: Metric) -> Constant:
        return "most_frequent"

    def baseline(self, kind: Constant, truth: Truth) -> Outputs:
        if kind != "most_frequent":
            return super().baseline(kind, truth)
        shares = np.bincount(truth.values, truth.row_weights, len(truth.classes)) / truth.row_weights.sum()
        scores = np.broadcast_to(shares, (len(truth), len(shares)))
        return Outputs(np.full(len(truth), shares.argmax()), scores[:, 1] if len(shares) == 2 else scores)


class Binary(Classification):
    """Only the positive class has a score, and it is predicted from a threshold on."""

    @property
    def negative(self) -> object:
        return self.spelled[0]

    def score_columns(self, roles: Roles) -> list[str]:
        return [roles.score]

    def decide(self, scores: Array, threshold: float = DEFAULT_THRESHOLD) -> Array:
        return (scores >= threshold).astype(np.intp)


def _quantile(truth: Truth, levels: Any) -> Array:
    method: Literal["linear", "inverted_cdf"] = "linear" if truth.weights is None else "inverted_cdf"
    return _for_each_row(np.quantile(truth.values, levels, axis=0, weights=truth.weights, method=method), truth)


def _for_each_row(constant: Any, truth: Truth) -> Array:
    return np.broadcast_to(constant, (len(truth), *np.shape(constant)))
