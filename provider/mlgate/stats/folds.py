"""Ways to split rows for cross-validation, and what the folds' figures add up to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from mlgate.stats.intervals import student_quantile
from mlgate.stats.rows import Array

Method = Literal["stratified", "grouped", "time", "leave_one_out", "bootstrap"]


class Fold(NamedTuple):
    train: Array
    test: Array


def split(method: Method, folds: int, units: Array, classes: Array | None, seed: int) -> list[Fold]:
    """`units` numbers the rows from 0, and rows that share a number stay together. For `time`, they are in order."""
    from sklearn import model_selection

    count = int(units.max()) + 1
    if method == "stratified" and classes is not None:
        stratified = model_selection.StratifiedKFold(folds, shuffle=True, random_state=seed)
        return [Fold(*fold) for fold in stratified.split(units, classes)]
    if method == "bootstrap":
        draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), size=folds)
        return [
            Fold(np.repeat(np.arange(len(units)), times[units]), np.flatnonzero(times[units] == 0)) for times in draws
        ]
    if method == "time":
        splitter = model_selection.TimeSeriesSplit(folds)
    elif method == "leave_one_out":
        splitter = model_selection.LeaveOneOut()
    else:
        splitter = model_selection.KFold(folds, shuffle=True, random_state=seed)
    sides = splitter.split(np.arange(count))
    return [Fold(*(np.flatnonzero(np.isin(units, side)) for side in fold)) for fold in sides]


def reach_of_mean(values: Sequence[float], folds: Sequence[Fold], confidence: float) -> float:
    """How far the interval of the folds' mean reaches, by Nadeau and Bengio's corrected t.

    Folds share training rows, so their figures are taken to be correlated by the share of rows that each one tests.
    """
    tested = sum(len(fold.test) for fold in folds) / sum(len(np.unique(fold.train)) for fold in folds)
    variance = float(np.var(values, ddof=1)) * (1 / len(values) + tested)
    return student_quantile(confidence, len(values) - 1) * math.sqrt(variance)
