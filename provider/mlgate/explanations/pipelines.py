"""Looking inside a scikit-learn pipeline, whose last step sees other columns than the user does."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from mlgate.explanations.probe import Probe
from mlgate.stats.rows import Array

_INPUTS_AT_ONCE = 20
"""A call to a pipeline costs more than a few hundred rows do."""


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


def owners(probe: Probe, rows: pl.DataFrame) -> Array | None:
    """For each input, which encoded columns move with it on these rows. None if any moves with two, as after PCA."""
    if len(_steps(probe.estimator)) == 1:
        return np.eye(len(probe.inputs))

    def comparable(frame: pl.DataFrame) -> Any:
        matrix = as_sparse(encoded(probe, frame))
        matrix.data = np.nan_to_num(matrix.data, nan=np.pi)
        return matrix

    plain, rotation, count = comparable(rows), np.roll(np.arange(len(rows)), 1), len(rows)
    moves = []
    for start in range(0, len(probe.inputs), _INPUTS_AT_ONCE):
        names = probe.inputs[start : start + _INPUTS_AT_ONCE]
        rotated = comparable(pl.concat(rows.with_columns(rows[name].gather(rotation)) for name in names))
        moves += [abs(rotated[at : at + count] - plain).sum(axis=0) > 0 for at in range(0, rotated.shape[0], count)]
    return np.array(moves, float) if np.sum(moves, axis=0).max() <= 1 else None


def _steps(estimator: Any) -> list[Any]:
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not hasattr(estimator, "steps"):
        return [estimator]
    # A sampler acts only in training.
    steps = [step for _, step in estimator.steps[:-1] if hasattr(step, "transform")]
    return [*steps, *_steps(estimator.steps[-1][1])]
