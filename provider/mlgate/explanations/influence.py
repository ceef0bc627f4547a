"""Which training rows a prediction owes most to."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from mlgate.explanations import pipelines
from mlgate.explanations.probe import Probe
from mlgate.explanations.terms import as_matrix, terms_of
from mlgate.stats.rows import Array

_FOREST_ROWS = 10_000


def influences(probe: Probe, rows: pl.DataFrame, training: pl.DataFrame, labels: Array, shown: Array) -> Array:
    """For each of `rows`, how each training row pulls its output up or down. Only their relative sizes mean anything.

    `labels` are coded like predictions, and `shown` says which column of `Probe.numbers` each row is asked about.
    """
    model = pipelines.last_step(probe)
    if len(probe.classes) <= 2 and type(model) in (LinearRegression, LogisticRegression, Ridge):
        return _by_influence_function(probe, model, rows, training, labels)
    targets = labels[:, None] == shown if len(probe.classes) > 2 else labels[:, None]
    return np.asarray(_shared_leaves(probe, rows, training) * (targets - targets.mean(axis=0)).T)


def _by_influence_function(
    probe: Probe, model: Any, rows: pl.DataFrame, training: pl.DataFrame, labels: Array
) -> Array:
    """Koh and Liang: to first order, what the output would lose if the row were left out. Assumes an L2 penalty."""

    def design(frame: pl.DataFrame) -> Any:
        matrix = pipelines.as_sparse(pipelines.encoded(probe, frame))
        return sparse.hstack([matrix, pipelines.as_sparse(np.ones((len(frame), 1)))], format="csr")

    taught, fitted = design(training), probe.numbers(training)[:, 0]
    curvature = fitted * (1 - fitted) if probe.task.has_classes else np.ones(len(fitted))
    penalty = np.full(taught.shape[1], 1 / model.C if probe.task.has_classes else getattr(model, "alpha", 0.0))
    penalty[-1] = 0
    # Columns differ in size by orders of magnitude, so each is scaled by its own curvature.
    diagonal = taught.power(2).T @ curvature + penalty + 1e-12
    hessian = LinearOperator(
        (len(diagonal),) * 2,
        lambda vector: taught.T @ (curvature * (taught @ vector)) + (penalty + 1e-10 * diagonal) * vector,
        dtype=float,
    )
    scaling = sparse.diags_array(1 / diagonal)
    solved = (cg(hessian, row, M=scaling, rtol=1e-8, maxiter=1_000)[0] for row in design(rows).toarray())
    return np.array([(labels - fitted) * (taught @ each) for each in solved])


def _shared_leaves(probe: Probe, rows: pl.DataFrame, training: pl.DataFrame) -> Array:
    """A forest's prediction is a mean of training rows, weighted by the leaves that they share with the row.

    For any other model, a forest that imitates it says which rows it treats alike.
    """
    forest = pipelines.last_step(probe)
    if type(forest).__name__.startswith(("RandomForest", "ExtraTree", "DecisionTree")):
        asked, taught = (forest.apply(pipelines.encoded(probe, each)) for each in (rows, training))
    else:
        some = training.sample(min(len(training), _FOREST_ROWS), seed=0)
        terms = terms_of(some.select(probe.inputs))
        forest = ExtraTreesRegressor(50, min_samples_leaf=3, max_features=0.5, random_state=0)
        forest.fit(as_matrix(terms, some), probe.numbers(some).squeeze())
        asked = forest.apply(as_matrix(terms, rows))
        taught = np.vstack([forest.apply(as_matrix(terms, part)) for part in training.iter_slices(_FOREST_ROWS)])
    shared = (taught.reshape(len(training), -1) == leaves for leaves in asked)
    return np.array([(each / np.maximum(each.sum(axis=0), 1)).mean(axis=1) for each in shared])
