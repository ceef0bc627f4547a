"""SHAP values in the user's own columns: exact for linear models and trees, and by KernelSHAP for the rest."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from mlgate.explanations import pipelines
from mlgate.explanations.probe import Probe
from mlgate.explanations.results import Scale, ShapMethod
from mlgate.explanations.seeding import seeded
from mlgate.extras import import_extra
from mlgate.models.classes import match_labels
from mlgate.progress import tracked
from mlgate.stats.rows import Array

log = logging.getLogger(__name__)

_BACKGROUND_ROWS, _KERNEL_BACKGROUND_ROWS = 100, 50
_RANKED_ROWS = 2_000
_SPARE_COALITIONS = 200


@dataclass(frozen=True, eq=False)
class ShapValues:
    values: Array
    """By row, input and column of `Probe.numbers`."""
    base: Array
    """The mean output of the background rows."""
    method: ShapMethod
    scale: Scale


def exact(probe: Probe, rows: pl.DataFrame, sample: pl.DataFrame) -> ShapValues | None:
    """LinearSHAP or TreeSHAP on the last step, summed by input. None unless they add up to the model's own outputs."""
    if probe.estimator is None:
        return None
    outputs, both = probe.numbers(rows), pl.concat([rows, _background(probe, sample, _BACKGROUND_ROWS)])
    for explain in (_linear, _tree, _tree_by_its_own_counts):
        try:
            with _quietly():
                found = explain(probe, both, len(rows))
                if found and (matched := _matched(probe, *found, outputs)):
                    return matched
        except Exception as error:
            # SHAP has no one way of saying that it does not know a model.
            log.debug("%s does not suit the model: %s", explain.__name__, type(error).__name__)
    return None


def by_kernel(probe: Probe, rows: pl.DataFrame, sample: pl.DataFrame) -> ShapValues:
    """KernelSHAP, which takes features to be independent. With up to seven inputs it tries every coalition."""
    background = _background(probe, sample, _KERNEL_BACKGROUND_ROWS)
    pool = pl.concat([background, rows]).select(probe.inputs)

    # SHAP mixes row numbers in place of values, so that every column keeps its type.
    def numbers(sources: Array) -> Array:
        return probe.numbers(pl.DataFrame([column.gather(sources[:, j].astype(int)) for j, column in enumerate(pool)]))

    sources = np.tile(np.arange(len(pool), dtype=float)[:, None], pool.width)
    values, base = kernel_shap(numbers, sources[len(background) :], sources[: len(background)])
    return ShapValues(values, base, "kernel", _own_scale(probe, rows))


def kernel_cells(inputs: int) -> int:
    """How many cells the model is given to explain one row."""
    return _KERNEL_BACKGROUND_ROWS * min(2**inputs, 2 * inputs + _SPARE_COALITIONS) * inputs


def kernel_shap(function: Callable[[Array], Array], rows: Array, background: Array) -> tuple[Array, Array]:
    """The values by row, feature and output, and the base of each output."""
    shap, width = import_extra("shap", "explain"), rows.shape[1]
    with _quietly():
        explainer = shap.KernelExplainer(function, background)
        values = [
            explainer.shap_values(row, nsamples=2 * width + _SPARE_COALITIONS, l1_reg=False, silent=True)
            for row in tracked(list(rows), "Explaining rows")
        ]
    return np.reshape(values, (len(rows), width, -1)), np.atleast_1d(explainer.expected_value)


def _background(probe: Probe, sample: pl.DataFrame, size: int) -> pl.DataFrame:
    """Rows spread evenly over the model's outputs. So few at random would put the base far from the true mean."""
    rows = sample.head(_RANKED_ROWS)
    if len(rows) <= size:
        return rows
    numbers = probe.numbers(rows)
    ranked = np.lexsort((numbers.max(axis=1), numbers.argmax(axis=1)))
    chosen: Array = ranked[((np.arange(size) + 0.5) * len(rows) / size).astype(int)]
    return rows[chosen]


_Found = tuple[ShapMethod, Array, Array] | None
"""The values by row, input and the estimator's own outputs, and their base."""


def _linear(probe: Probe, both: pl.DataFrame, count: int) -> _Found:
    model = pipelines.last_step(probe)
    if not hasattr(model, "coef_") or (owners := pipelines.owners(probe, both)) is None:
        return None
    matrix = pipelines.as_sparse(pipelines.encoded(probe, both))
    weights, mean = np.atleast_2d(model.coef_), matrix[count:].mean(axis=0)
    # Each term less its mean, which needs no dense copy of a wide encoding such as TF-IDF.
    by_output = [(matrix[:count] * each @ owners.T).toarray() - owners @ (each * mean) for each in weights]
    return "linear", np.stack(by_output, axis=-1), weights @ mean + model.intercept_


def _tree(probe: Probe, both: pl.DataFrame, count: int) -> _Found:
    shap, model = import_extra("shap", "explain"), pipelines.last_step(probe)
    shap.TreeExplainer(model)  # It refuses what is no tree, before the work below.
    if (owners := pipelines.owners(probe, both)) is None:
        return None
    # SHAP rounds thresholds to single precision, which would move a value that lies on one to its other side.
    matrix = pipelines.as_sparse(pipelines.encoded(probe, both)).astype(np.float32).toarray()
    explainer = shap.TreeExplainer(model, matrix[count:], feature_perturbation="interventional")
    return _from_trees(explainer, matrix[:count], owners)


def _tree_by_its_own_counts(probe: Probe, both: pl.DataFrame, count: int) -> _Found:
    """For trees that split on categories, the training rows in each node stand in for the background."""
    shap, model = import_extra("shap", "explain"), pipelines.last_step(probe)
    explainer = shap.TreeExplainer(model, feature_perturbation="tree_path_dependent")
    if (owners := pipelines.owners(probe, both)) is None:
        return None
    return _from_trees(explainer, pipelines.encoded(probe, both.head(count)), owners)


def _from_trees(explainer: Any, rows: Any, owners: Any) -> _Found:
    values = np.atleast_3d(explainer.shap_values(rows, check_additivity=False))
    return "tree", np.stack([owners @ each for each in values]), np.atleast_1d(explainer.expected_value)


def _matched(probe: Probe, method: ShapMethod, values: Array, base: Array, outputs: Array) -> ShapValues | None:
    """With the estimator's outputs in the order of the classes, on the scale where they give the model's."""
    if probe.task.has_classes:
        codes = match_labels(probe.scorer.declared_classes or probe.classes, probe.classes)
        order = np.argsort(codes)[: len(probe.classes)]
        if values.shape[2] == 1:
            values, base = np.concatenate([-values, values], axis=2), np.concatenate([-base, base])
        order = order[1:] if len(order) == 2 else order
        values, base = values[:, :, order], base[order]
    totals, size = values.sum(axis=1) + base, np.abs(outputs).max() or 1
    readings: dict[Scale, Array] = {probe.task.output: totals}
    if probe.task.has_classes:
        readings["log-odds"] = expit(totals) if totals.shape[1] == 1 else softmax(totals, axis=1)
    for scale, reading in readings.items():
        if np.allclose(reading, outputs, rtol=0, atol=1e-5 * size):
            return ShapValues(values, base, method, scale)
    return None


def _own_scale(probe: Probe, rows: pl.DataFrame) -> Scale:
    return probe.task.finest(probe.outputs(rows.head(1)))


@contextmanager
def _quietly() -> Iterator[None]:
    """SHAP draws from NumPy's global generator, warns freely, and logs at INFO the values that it works on."""
    logger = logging.getLogger("shap")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with seeded(0), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
