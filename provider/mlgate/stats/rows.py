"""What a metric is computed from: the truth about some rows, and one model's outputs for them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mlgate.errors import CheckError
from mlgate.identifiers import pseudonym
from mlgate.phrases import unknown
from mlgate.roles import TaskKind

Array = NDArray[Any]


def class_name(label: object) -> str:
    """The one spelling of a label, so that 1, 1.0 and "1" are the same class, as are True and "true"."""
    text = str(label).strip()
    if text.lower() in ("true", "false"):
        return text.lower()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def class_key(label: object) -> str:
    """What labels are matched by: their name, with true and false standing for 1 and 0.

    A profile knows a class that is someone's address only by its pseudonym.
    """
    name: str = pseudonym(class_name(label))
    return {"true": "1", "false": "0"}.get(name, name)


def class_code(label: object, classes: tuple[str, ...]) -> int:
    keys = [class_key(name) for name in classes]
    if class_key(label) not in keys:
        raise CheckError(unknown("class", label, classes))
    return keys.index(class_key(label))


class Past(Protocol):
    def scales(self, season: int) -> Array:
        """By series, the usual change over so many steps."""


@dataclass(frozen=True, eq=False)
class Truth:
    """The right answer for each row."""

    values: Array
    """Indexes into `classes`, or else the values themselves. Several targets have a column each."""
    classes: tuple[str, ...] = ()
    """Of two classes, the positive one is second."""
    weights: Array | None = None
    clusters: Array | None = None
    """Small whole numbers. Rows that share one are a single unit in intervals."""
    counts: Array | None = None
    """Where rows were tallied: how many alike and independent ones each entry stands for. `weights` is their total."""
    task: TaskKind = "classification"
    blocks: Array | None = None
    """Small whole numbers, for each row's block of time. Rows that share one are a single unit too."""
    cluster_name: str = "cluster"
    block_name: str = "day"
    """What messages call one of each."""
    served_by_new: Array | None = None
    """In a canary each row has the output of one model only: the new one's where this is true."""
    groups: Array | None = None
    """Small whole numbers, for each row's series or query."""
    series_are_given: bool = False
    """The question is about these very series, so how they differ is no sampling error."""
    parts: tuple[Any, ...] = ()
    """The targets' names, or the levels of a forecast's quantiles."""
    history: Past | None = None
    counts_in_skew: Array | None = None
    """Tallied rows of unequal weights count for fewer in a third moment than `counts`, their worth in a variance."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array | slice) -> Truth:
        by_row = ("values", "weights", "clusters", "counts", "counts_in_skew", "blocks", "served_by_new", "groups")
        selected: dict[str, Any] = {name: _select(getattr(self, name), rows) for name in by_row}
        return replace(self, **selected)

    @cached_property
    def row_weights(self) -> Array:
        """The weights, which are all 1 if there are none."""
        return np.broadcast_to(1.0, len(self)) if self.weights is None else self.weights

    @cached_property
    def shares(self) -> Array:
        """How much each row counts in a metric. A ranking's queries count alike, however long their lists."""
        if self.task != "ranking" or self.groups is None:
            return self.row_weights
        return np.asarray(self.row_weights / np.bincount(self.groups)[self.groups])

    @cached_property
    def units(self) -> int:
        """How many independent units the rows make up."""
        if self.clusters is None:
            return rows_with(self.row_weights, self.counts)
        return rows_with(np.bincount(self.clusters, self.weights), None)

    @property
    def rows(self) -> int:
        return len(self) if self.counts is None else round(float(self.counts.sum()))

    def of_each(self, new: Outputs, old: Outputs) -> tuple[tuple[Truth, Outputs], tuple[Truth, Outputs]]:
        """Each model's rows, with its outputs for them."""
        if (served := self.served_by_new) is None:
            return (self, new), (self, old)
        return (self[served], new[served]), (self[~served], old[~served])

    @cached_property
    def beyond_commonest(self) -> int:
        """How many rows are not of the commonest class."""
        return self.rows - int(np.bincount(self.values, self.counts).max(initial=0))

    def code(self, label: object) -> int:
        """The index of a class that a policy names."""
        return class_code(label, self.classes)


@dataclass(frozen=True, eq=False)
class Outputs:
    """What one model says about each row."""

    predictions: Array
    """Coded like `Truth.values`. A class that the truth does not have gets an index past its last."""
    scores: Array | None = None
    """For two classes the positive one's score, and else a column for each class, target or quantile."""
    threshold: float | None = None
    """The score from which a row was labelled positive, unless the model gave labels of its own."""
    are_margins: bool = False
    """The scores rank rows, but were never meant as probabilities."""
    human: Array | None = None
    """Where the predictions are a judge's grades: people's, and NaN for the rows that nobody graded."""

    def __len__(self) -> int:
        return len(self.predictions)

    def __getitem__(self, rows: Array | slice) -> Outputs:
        return replace(
            self, predictions=self.predictions[rows], scores=_select(self.scores, rows), human=_select(self.human, rows)
        )

    @property
    def columns(self) -> tuple[list[Any], list[Any]]:
        """The predictions and the scores, each as one array or several."""
        predictions, scores = (
            [] if each is None else list(np.atleast_2d(each.T)) for each in (self.predictions, self.scores)
        )
        return predictions, scores

    def require_scores(self) -> Array:
        if self.scores is None:
            raise CheckError("The model gives labels only, and this needs scores.")
        return self.scores

    def require_quantiles(self) -> Array:
        if self.scores is None:
            raise CheckError("The model gives one value a row, and this needs its quantiles.")
        return self.scores.reshape(len(self), -1)

    def require_probabilities(self) -> Array:
        scores = self.require_scores()
        if self.are_margins or (scores.size and (scores.min() < 0 or scores.max() > 1)):
            raise CheckError("The model's scores are not probabilities from 0 to 1.")
        return scores

    def scores_of(self, code: int) -> Array:
        """Scores that rise with the chance of one class."""
        scores = self.require_scores()
        if scores.ndim == 2:
            return scores[:, code]
        return scores if code == 1 else 1 - scores


def rows_with(weights: Array, counts: Array | None) -> int:
    """How many rows have any weight, where each entry stands for `counts` of them."""
    return int(np.count_nonzero(weights)) if counts is None else round(float(counts[weights != 0].sum()))


def _select(values: Array | None, rows: Array | slice) -> Array | None:
    return None if values is None else values[rows]
