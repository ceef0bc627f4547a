"""Looking inside a scikit-learn pipeline, whose last step sees other columns than the user does."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from mlgate.explanations.probe import Probe


def last_step(probe: Probe) -> Any:
    """None if the model has no estimator."""
    return _steps(probe.estimator)[-1]


def encoded(probe: Probe, rows: pl.DataFrame) -> Any:
    """The rows as the last step gets them."""
    given = probe.as_fitted(rows)
    for step in _steps(probe.estimator)[:-1]:
        given = step.transform(given)
    return given


def as_sparse(matrix: Any) -> Any:
    numbers: Any = matrix if sparse.issparse(matrix) else np.asarray(matrix, float)
    return sparse.csr_array(numbers, dtype=np.float64)


def owners(probe: Probe, rows: pl.DataFrame) -> Any:
    """A sparse matrix of which encoded columns move with each input. None if any moves with two, as after PCA.

    For each binary digit of the inputs' positions, those with a 0 are mixed up, and then those with a 1. The halves
    that an encoded column moves with spell its owner's position, so 500 inputs take 18 tries.
    """
    inputs = np.array(probe.inputs)
    if len(_steps(probe.estimator)) == 1:
        return sparse.eye_array(len(inputs), format="csr")

    def comparable(frame: pl.DataFrame) -> Any:
        matrix = as_sparse(encoded(probe, frame))
        matrix.data = np.nan_to_num(matrix.data, nan=np.pi)
        return matrix

    plain, others = comparable(rows), rows[np.roll(np.arange(len(rows)), 1)]

    def moving_with(half: Any) -> Any:
        return abs(comparable(rows.with_columns(others[name] for name in inputs[half])) - plain).sum(axis=0) > 0

    digits = 2 ** np.arange(max(len(inputs) - 1, 1).bit_length())
    has_digit = (np.arange(len(inputs)) & digits[:, None]) > 0
    zeros, ones = (np.array([moving_with(half) for half in halves]) for halves in (~has_digit, has_digit))
    if (zeros & ones).any():
        return None
    owned = np.flatnonzero((zeros | ones).all(axis=0))
    return sparse.csr_array((np.ones(len(owned)), (digits @ ones[:, owned], owned)), (len(inputs), plain.shape[1]))


def _steps(estimator: Any) -> list[Any]:
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not hasattr(estimator, "steps"):
        return [estimator]
    # A sampler acts only in training.
    steps = [step for _, step in estimator.steps[:-1] if hasattr(step, "transform")]
    return [*steps, *_steps(estimator.steps[-1][1])]
