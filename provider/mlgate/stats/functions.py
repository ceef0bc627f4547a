"""A user's own metric: a function that takes what scikit-learn's do."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from mlgate.stats.rows import Array, Outputs, Truth


def call(function: Callable[..., float], truth: Truth, outputs: Outputs, *, on_scores: bool) -> float:
    """Two classes reach it as 0 and 1, and more as their own labels."""
    actual, predicted = truth.values, outputs.predictions
    if len(truth.classes) > 2:
        labels = _as_labels(truth.classes, int(predicted.max()) + 1)
        actual, predicted = labels[actual], labels[predicted]
    weights = {} if truth.weights is None else {"sample_weight": truth.weights}
    return float(function(actual, outputs.require_scores() if on_scores else predicted, **weights))


def flawless(truth: Truth) -> Outputs:
    classes = len(truth.classes)
    return Outputs(truth.values, np.eye(classes)[truth.values] if classes > 2 else truth.values.astype(float))


def _as_labels(classes: tuple[str, ...], size: int) -> Array:
    unseen = range(size - len(classes))
    if all(re.fullmatch(r"-?\d+", name) for name in classes):
        numbers = [int(name) for name in classes]
        return np.array([*numbers, *(max(numbers) + 1 + index for index in unseen)])
    return np.array([*classes, *(f"unseen {index}" for index in unseen)])
