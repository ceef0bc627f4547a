"""The kinds of model: what each puts out, how it is measured, and what it must beat."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from mlgate.errors import CheckError
from mlgate.roles import Roles, TaskName
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth, class_code, class_key, class_name

DEFAULT_THRESHOLD = 0.5

Constant = Literal["most_frequent", "mean", "median"]
Purpose = Literal["skill", "loss", "summary"]
"""`skill` moves when a rare class is got wrong, `loss` is a mean over rows, and `summary` is the best known."""


@dataclass(frozen=True)
class Task(ABC):
    spelled: tuple[Any, ...] = ()
    """The classes, as the data spells them. Of two, the positive one is second."""

    name: ClassVar[TaskName]
    has_classes: ClassVar[bool]
    """Labels and predictions are indexes into `classes`."""
    output: ClassVar[Literal["score", "prediction"]]
    """What messages call the model's `numbers`."""
    _metrics: ClassVar[Mapping[Purpose, tuple[str, str]]]
    """Without scores, and with them."""

    @staticmethod
    def of(classes: Iterable[Any]) -> Task:
        """The task that a stored list of classes stands for."""
        spelled = tuple(classes)
        return {0: Regression, 2: Binary}.get(len(spelled), Classification)(spelled)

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
        return Truth(labels, self.classes, weights, clusters, task=self.name)

    def metric_for(self, purpose: Purpose, *, has_scores: bool) -> Metric:
        """Where the policy names none."""
        return Metric(name=self._metrics[purpose][has_scores])

    def score_columns(self, roles: Roles) -> list[str]:
        """Where production logs the scores: for many classes in `score_cat`, `score_dog` and so on."""
        return [f"{roles.score}_{name}" for name in self.classes]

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
    name = "regression"
    has_classes = False
    output = "prediction"
    _metrics: ClassVar = {"skill": ("r2", "r2"), "loss": ("mae", "mae"), "summary": ("mae", "mae")}

    def is_known(self, labels: Array) -> Array:
        return np.asarray(np.isfinite(labels))

    def numbers(self, outputs: Outputs) -> Array:
        return outputs.predictions

    def best_constant(self, metric: Metric) -> Constant:
        return "median" if metric.name in ("mae", "mape", "wape") else "mean"

    def baseline(self, kind: Constant, truth: Truth) -> Outputs:
        if kind == "mean":
            return Outputs(np.full(len(truth), np.average(truth.values, weights=truth.weights)))
        if kind == "median":
            method: Literal["linear", "inverted_cdf"] = "linear" if truth.weights is None else "inverted_cdf"
            return Outputs(np.full(len(truth), np.quantile(truth.values, 0.5, weights=truth.weights, method=method)))
        return super().baseline(kind, truth)


class Classification(Task):
    """Each class has a score, and the likeliest is predicted."""

    name = "classification"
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
