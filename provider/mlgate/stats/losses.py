"""Each row's loss, and the regression metrics that are functions of mean losses."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from mlgate.errors import CheckError
from mlgate.phrases import counted
from mlgate.stats.intervals import Linearised, weighted_mean
from mlgate.stats.rows import Array, Outputs, Truth, rows_with

OUTCOMES = {"true_negative": (0, 0), "false_positive": (0, 1), "false_negative": (1, 0), "true_positive": (1, 1)}

Costs = Mapping[str, float] | Mapping[str, Mapping[str, float]]


def mistakes(truth: Truth, outputs: Outputs) -> Array:
    return np.not_equal(truth.values, outputs.predictions).astype(float)


def log_losses(truth: Truth, outputs: Outputs) -> Array:
    scores = outputs.require_probabilities()
    if scores.ndim == 1:
        chance_of_truth = np.where(truth.values == 1, scores, 1 - scores)
    else:
        chance_of_truth = scores[np.arange(len(truth)), truth.values]
    losses: Array = -np.log(np.maximum(chance_of_truth, np.finfo(float).eps))
    return losses


def brier_losses(truth: Truth, outputs: Outputs) -> Array:
    scores = outputs.require_probabilities()
    if scores.ndim == 1:
        return np.asarray(np.square(scores - (truth.values == 1)))
    losses: Array = np.einsum("ij,ij->i", scores, scores) - 2 * scores[np.arange(len(truth)), truth.values] + 1
    return losses


def costs_of(truth: Truth, outputs: Outputs, costs: Costs) -> Array:
    """`costs` is by outcome for two classes, or by true and then predicted class. What is not listed costs 0."""
    predictions = outputs.predictions.astype(np.intp, copy=False)
    if predictions.max() >= len(truth.classes):
        raise CheckError("The model predicts a class that the rows do not have, so its cost is not known.")
    matrix = np.zeros((len(truth.classes), len(truth.classes)))
    for key, cost in costs.items():
        if isinstance(cost, Mapping):
            matrix[truth.code(key), [truth.code(predicted) for predicted in cost]] = list(cost.values())
        elif len(truth.classes) == 2:
            matrix[OUTCOMES[key]] = cost
        else:
            raise CheckError("With more than two classes, `costs` must be by true class and then predicted class.")
    return matrix[truth.values, predictions]


def absolute_errors(truth: Truth, outputs: Outputs) -> Array:
    errors: Array = np.abs(outputs.predictions - truth.values)
    return errors


def squared_errors(truth: Truth, outputs: Outputs) -> Array:
    errors: Array = np.square(outputs.predictions - truth.values)
    return errors


def relative_errors(truth: Truth, outputs: Outputs) -> Array:
    if zeros := rows_with(truth.values == 0, truth.counts):
        raise CheckError(f"MAPE is not defined where the target is 0, as it is in {counted(zeros, 'row')}; use wape.")
    errors: Array = absolute_errors(truth, outputs) / np.abs(truth.values)
    return errors


def ratio_of_means(numerators: Array, denominators: Array, weights: Array, counts: Array | None = None) -> Linearised:
    top, bottom = weighted_mean(numerators, weights, counts), weighted_mean(denominators, weights)
    if bottom.value == 0:
        return Linearised(math.nan, top.influence, 0)
    ratio = top.value / bottom.value
    return Linearised(ratio, (top.influence - ratio * bottom.influence) / bottom.value, top.support)


def rmse(truth: Truth, outputs: Outputs) -> Linearised:
    mean = weighted_mean(squared_errors(truth, outputs), truth.row_weights, truth.counts)
    root = math.sqrt(mean.value)
    return Linearised(root, mean.influence / (2 * root or 1), mean.support)


def wape(truth: Truth, outputs: Outputs) -> Linearised:
    return ratio_of_means(absolute_errors(truth, outputs), np.abs(truth.values), truth.row_weights, truth.counts)


def r2(truth: Truth, outputs: Outputs) -> Linearised:
    if np.ptp(truth.values) == 0:
        raise CheckError("R2 is not defined where the target has only one value.")
    spread = np.square(truth.values - np.average(truth.values, weights=truth.weights))
    unexplained = ratio_of_means(squared_errors(truth, outputs), spread, truth.row_weights, truth.counts)
    return Linearised(1 - unexplained.value, -unexplained.influence, unexplained.support)
