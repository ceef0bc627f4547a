"""What each bin of each feature adds to the model's output, so that a window's counts give its attributions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, ConfigDict

from mlgate.phrases import significant
from mlgate.predictions.predictions import Predictions
from mlgate.profiles.columns.binning import Binning
from mlgate.profiles.columns.distribution import Distribution
from mlgate.stats.rows import Array
from mlgate.tables.bins import MISSING, OTHER, Bins
from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

_MAX_ROWS = 30_000
"""Enough for some hundreds in each bin."""
_MIN_ROWS = 100
"""With fewer, too few are held out to measure the fidelity."""
_MAX_CLASSES = 10
"""Each adds a figure for every bin of every feature to the profile."""
_HELD_OUT = 0.2
_SUREST = 1e-4


class Attributions(BaseModel):
    """An additive stand-in for the model. Such a model's SHAP value for a feature is that feature's own term."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    effects: dict[str, tuple[tuple[float, ...], ...]]
    """By feature, output and bin. Over the reference, each feature's effects average zero."""
    fidelity: float
    """The share of the outputs' variance that it explains, on rows that it was not fitted to."""

    @classmethod
    def of(cls, reference: Predictions, features: Sequence[Distribution]) -> Attributions | None:
        """Ridge regression of the reference's outputs on its bins. None if it has too few outputs that vary."""
        from scipy import sparse
        from sklearn.linear_model import Ridge
        from sklearn.metrics import r2_score

        binned = [each for each in features if each.binning.aspect == "value"]
        sample, roles, task = reference.table, reference.roles, reference.task
        scores = (task.score_columns(roles)[:_MAX_CLASSES], [roles.score]) if task.has_classes else ()
        logged = next((names for names in (*scores, [roles.prediction]) if all(map(sample.find, names))), None)
        if not (binned and logged):
            return None
        rows = sample.sample([*(each.binning.column for each in binned), *logged], _MAX_ROWS).rows.drop_nulls(logged)
        rows = rows.sample(fraction=1, shuffle=True, seed=0)
        outputs = _outputs(rows.select(logged), are_labels=task.has_classes and logged == [roles.prediction])
        if len(rows) < _MIN_ROWS or not np.isfinite(outputs).all() or not np.ptp(outputs, axis=0).any():
            return None

        blocks = [
            sparse.eye_array(len(each.counts), format="csr")[_bin_of(each.binning, sample, rows)] for each in binned
        ]
        matrix, cut = sparse.hstack(blocks, format="csr"), int(_HELD_OUT * len(rows))
        fitted = Ridge().fit(matrix[cut:], outputs[cut:])
        ends = np.cumsum([len(each.counts) for each in binned])
        terms = np.split(np.atleast_2d(fitted.coef_), ends[:-1], axis=1)
        return cls(
            effects={each.binning.column: _centred(own, each) for each, own in zip(binned, terms, strict=True)},
            fidelity=r2_score(outputs[:cut], fitted.predict(matrix[:cut]), multioutput="variance_weighted"),
        )

    def size(self, name: str, counts: Array) -> float:
        """The mean size of a feature's attribution, over rows with these counts."""
        return float(np.abs(self.effects[name]).sum(axis=0) @ counts / counts.sum())

    def mean(self, name: str, counts: Array) -> float | None:
        """Its mean, sign and all, if there is only one output."""
        return float(np.average(self.effects[name][0], weights=counts)) if len(self.effects[name]) == 1 else None

    def distance(self, name: str, before: Array, after: Array) -> float:
        """The Wasserstein distance between its distributions, which no change in its mean or mean size exceeds."""
        gaps = after / after.sum() - before / before.sum()
        return float(
            sum(np.abs(gaps[np.argsort(own)].cumsum()[:-1]) @ np.diff(sorted(own)) for own in self.effects[name])
        )


def _outputs(logged: pl.DataFrame, *, are_labels: bool) -> Array:
    """Probabilities as log-odds, on which most models are closer to additive."""
    import polars as pl

    if are_labels:
        labels = logged.to_series()
        commonest = labels.alias("label").value_counts().sort("count", "label", descending=True)["label"]
        return np.column_stack([(labels == each).to_numpy() for each in commonest[:_MAX_CLASSES]]).astype(float)
    values: Array = logged.cast(pl.Float64, strict=False).to_numpy()
    if not ((values >= 0) & (values <= 1)).all():
        return values
    values = values.clip(_SUREST, 1 - _SUREST)
    return np.asarray(np.log(values / (1 - values)))


def _bin_of(binning: Binning, table: Table, rows: pl.DataFrame) -> Array:
    """Each row's place in the binning's counts."""
    import polars as pl

    values, bins = rows[binning.column], binning.bins
    if isinstance(bins, Bins):
        numbers = values.cast(float, strict=False).to_numpy()
        places = np.searchsorted(bins.edges, numbers)
        if binning.layout == "values":
            places = np.where(places % 2, places // 2, OTHER)
        places = np.where(np.isnan(numbers), OTHER, places)
    else:
        codes = table.level_codes(binning.column, bins)
        places = values.replace_strict(codes, default=OTHER, return_dtype=pl.Int64).to_numpy()
    return np.where(values.is_null().to_numpy(), MISSING, places)


def _centred(terms: Array, distribution: Distribution) -> list[list[float]]:
    """A bin that the reference never filled is taken to tell the model nothing."""
    counts = np.array(distribution.counts)
    centred = np.where(counts > 0, terms - np.average(terms, axis=1, weights=counts)[:, None], 0)
    return [[significant(effect, 5) for effect in own] for own in centred]
