"""Boosted corrections to a first guess, cross-fitted so that no row is predicted by a model that saw it."""

from __future__ import annotations

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from mlgate.profiles.coded_rows import FOLDS
from mlgate.stats.codes import Codes
from mlgate.stats.shift import Floats

_MAX_FEATURES = 30
"""Of a wider table, only those that say most about the residuals are worth the time."""

_THOROUGH = dict(learning_rate=0.1, max_leaf_nodes=31, n_iter_no_change=8, max_features=0.5)
_QUICK = dict(learning_rate=0.25, max_leaf_nodes=12, n_iter_no_change=3)


@dataclass(frozen=True)
class Inputs:
    """What a learner sees of some rows."""

    features: Codes
    guides: Floats
    """Further columns, such as the model's score."""
    folds: NDArray[np.intp]

    def take(self, rows: NDArray[Any]) -> Inputs:
        return Inputs(self.features.take(rows), self.guides[rows], self.folds[rows])

    def followed_by(self, other: Inputs) -> Inputs:
        guides, folds = np.concatenate([self.guides, other.guides]), np.concatenate([self.folds, other.folds])
        return Inputs(self.features.followed_by(other.features), guides, folds)


class Correction:
    """Histogram gradient boosting of a first guess's residuals, in units of their variance.

    It stops as soon as held-out rows gain nothing, so a guess that was right stays nearly as it was.
    `quick` suits a model that is fitted anew for each window. Beyond `max_rows`, it fits on a weighted sample.
    """

    def __init__(
        self,
        inputs: Inputs,
        residuals: Floats,
        variances: Floats,
        weights: Floats,
        *,
        quick: bool = False,
        max_rows: int | None = None,
    ) -> None:
        weights = weights / weights.mean()
        if max_rows and len(weights) > max_rows:
            # Most rows of a rare class's problem are sure negatives, which teach little.
            worth = weights * (np.abs(residuals) + variances)
            chances = np.minimum(max_rows * worth / worth.sum(), 1)
            kept = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
            inputs, residuals, variances = inputs.take(kept), residuals[kept], variances[kept]
            weights = weights[kept] / chances[kept]
        self._columns = np.arange(len(inputs.features.names))
        if len(self._columns) > _MAX_FEATURES:
            self._columns = inputs.features.strongest(residuals, weights, _MAX_FEATURES)
        # Given weights, scikit-learn takes seconds to bin a column with many values.
        self._guide_edges = np.quantile(inputs.guides, np.linspace(0.01, 0.99, 99), axis=0).T
        matrix, targets, weights = self._matrix(inputs), residuals / variances, weights * variances
        categorical = np.flatnonzero(~inputs.features.ordered[self._columns])

        self._models = []
        for fold in range(FOLDS):
            held, model = inputs.folds == fold, _booster(categorical, _QUICK if quick else _THOROUGH)
            with one_thread():
                held_out = dict(X_val=matrix[held], y_val=targets[held], sample_weight_val=weights[held])
                self._models.append(model.fit(matrix[~held], targets[~held], weights[~held], **held_out))

    def predict(self, inputs: Inputs, variances: Floats) -> Floats:
        """What to add to the first guess. Each row is predicted by the model that left its fold out."""
        matrix, steps = self._matrix(inputs), np.zeros(len(inputs.folds))
        for fold, model in enumerate(self._models):
            if (held := inputs.folds == fold).any():
                with one_thread():
                    steps[held] = model.predict(matrix[held])
        return steps * variances

    def _matrix(self, inputs: Inputs) -> Floats:
        guides = map(np.searchsorted, self._guide_edges, inputs.guides.T)
        # The constant column lets a table with no usable feature be fitted like any other.
        return np.column_stack([inputs.features.values[:, self._columns], *guides, np.zeros(len(inputs.folds))])


def _booster(categorical: NDArray[np.intp], pace: dict[str, float]) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(
        **pace,
        max_iter=100,
        l2_regularization=5.0,
        categorical_features=categorical if len(categorical) else None,
        early_stopping=True,
        random_state=0,
    )


def one_thread() -> AbstractContextManager[object]:
    """On so few rows threads gain little, and on a busy worker they spend most of their time waiting for each other."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1)
    return limit


@cache
def _thread_pools() -> Any:
    import sklearn.ensemble  # noqa: F401  (only pools that are already loaded can be limited)

    return ThreadpoolController()
