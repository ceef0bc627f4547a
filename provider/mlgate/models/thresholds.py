"""From a model's scores to its labels, by the policy's `threshold`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlgate.errors import CheckError
from mlgate.models.classes import match_labels
from mlgate.roles import DEFAULT_THRESHOLD, TaggedThreshold, TopShare
from mlgate.stats.rows import Array, Outputs, class_key


@dataclass(frozen=True)
class Labeller:
    rule: float | TaggedThreshold | TopShare
    tags: Mapping[str, str]
    """The model's."""

    def label(
        self,
        scores: Array,
        owners: Sequence[Any] | None,
        own: Array | None,
        classes: tuple[str, ...],
        cut: float | None,
    ) -> Outputs:
        """`owners` are the classes of the scores' columns, and `own` the labels that the model gave itself."""
        likeliest = None
        if scores.ndim == 2:
            codes = match_labels([] if owners is None else list(owners), classes)
            if len(codes) != scores.shape[1]:
                raise CheckError(f"The model gives {scores.shape[1]:,} scores a row, for {len(codes):,} classes.")
            if len(classes) > 2:
                return Outputs(codes[scores.argmax(axis=1)] if own is None else own, _by_class(scores, codes, classes))
            likeliest = np.where(scores[:, -1] > scores[:, 0], codes[-1], codes[0])
            scores = scores[:, codes.argmax()].copy() if 1 in codes else np.zeros(len(scores))
        elif len(classes) > 2:
            if own is not None:
                return Outputs(own)
            raise CheckError(f"The model gives one score a row, but the target has {len(classes):,} classes.")
        elif owners is not None and class_key(owners[0]) == class_key(classes[0]):
            scores = 1 - scores

        if self.rule == DEFAULT_THRESHOLD and own is not None:
            return Outputs(own, scores)
        if self.rule == DEFAULT_THRESHOLD and likeliest is not None:
            return Outputs(likeliest, scores, DEFAULT_THRESHOLD)  # A tie goes the way of the model's own `predict`.
        cut = self.threshold(scores) if cut is None else cut
        return Outputs((scores >= cut).astype(np.intp), scores, cut)

    def threshold(self, scores: Array) -> float:
        rule = self.rule
        if isinstance(rule, TopShare):
            return top_threshold(scores, rule.top)
        if not isinstance(rule, TaggedThreshold):
            return rule
        try:
            if math.isfinite(tagged := float(self.tags[rule.tag])):
                return tagged
        except (KeyError, ValueError):
            pass
        raise CheckError(
            f"The policy takes the threshold from the tag {rule.tag!r}, but the model has no number there."
        )


def _by_class(scores: Array, codes: Array, classes: tuple[str, ...]) -> Array:
    """The columns in the order of the target's classes. One that the model does not know scores 0."""
    if np.array_equal(codes, np.arange(len(classes))):
        return scores
    by_class = np.zeros((len(scores), max(len(classes), codes.max() + 1)))
    by_class[:, codes] = scores
    return by_class


def top_threshold(scores: Array, share: float) -> float:
    """The cut that flags the number of rows nearest to the share. Rows with equal scores stay together."""
    levels, counts = np.unique(scores, return_counts=True)
    cuts = np.concatenate([[np.nextafter(levels[-1], np.inf)], levels[::-1]])
    flagged = np.concatenate([[0], np.cumsum(counts[::-1])])
    return float(cuts[np.abs(flagged - share * len(scores)).argmin()])
