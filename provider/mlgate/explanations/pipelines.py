"""Looking inside a scikit-learn pipeline, whose last step sees other columns than the user does."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from mlgate.explanations.probe import Probe
from mlgate.stats.rows import Array


def last_step(probe: Probe) -> Any:
    return _steps(probe.estimator)[-1]


def encoded(probe: Probe, rows: pl.DataFrame) -> Any:
    """The rows as the last step gets them."""
    given = probe.as_fitted(rows)
    for step in _steps(probe.estimator)[:-1]:
        given = step.transform(given)
    return given


def as_sparse(matrix: Any) -> Any:
    return sparse.csr_array(matrix if sparse.issparse(matrix) else np.asarray(matrix, float), dtype=float)


def owners(probe: Probe, rows: pl.DataFrame) -> Array | None:
    """For each input, which encoded columns move with it on these rows. None if any moves with two, as after PCA."""
    if len(_steps(probe.estimator)) == 1:
        return np.eye(len(probe.inputs))

    def comparable(frame: pl.DataFrame) -> Any:
        matrix = as_sparse(encoded(probe, frame))
        matrix.data = np.nan_to_num(matrix.data, nan=np.pi)
        return matrix

    plain, rotation = comparable(rows), np.roll(np.arange(len(rows)), 1)
    rotated = (comparable(rows.with_columns(rows[name].gather(rotation))) for name in probe.inputs)
    moves = np.array([abs(each - plain).sum(axis=0) > 0 for each in rotated])
    return moves.astype(float) if moves.sum(axis=0).max() <= 1 else None


def _steps(estimator: Any) -> list[Any]:
    estimator = getattr(estimator, "best_estimator_", estimator)
    if not hasattr(estimator, "steps"):
        return [estimator]
    # A sampler acts only in training.
    steps = [step for _, step in estimator.steps[:-1] if hasattr(step, "transform")]
    return [*steps, *_steps(estimator.steps[-1][1])]
