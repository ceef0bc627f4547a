"""A general learner, for the checks that ask what can be predicted from some columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.stats.rows import Array

FOLDS = 3
_MAX_BOOSTED_CLASSES = 12
"""Boosting grows trees for each class. One forest serves them all, and with many classes is as good."""
_MIN_FOREST_ROWS = 2_000
"""Fewer held-out rows would not say what its votes are worth."""
_MIN_COLUMNS_TRIED = 10
"""For each split. With fewer, the splits of a narrow table would be left to chance."""
_MAX_NUMBER = 1e30  # A forest works in single precision.


def draw_folds(trial: Trial, rng: np.random.Generator) -> Array:
    """The rows of a cluster stay together."""
    units = np.arange(len(trial)) if trial.clusters is None else np.unique(trial.clusters, return_inverse=True)[1]
    if units.max() + 1 < FOLDS:
        raise CheckError(
            f"It takes at least {FOLDS} independent rows or clusters to learn from some and test on others."
        )
    folds: Array = rng.permutation(units.max() + 1)[units] % FOLDS
    return folds


def out_of_fold(features: Array, labels: Array, folds: Array) -> Array:
    """Each row's `chances`, from a learner that saw no row of its fold."""
    probabilities = np.zeros((len(labels), labels.max() + 1))
    for held_out in (folds == fold for fold in range(FOLDS)):
        probabilities[held_out] = chances(features, labels, held_out)
    return probabilities


def chances(features: Array, labels: Array, held_out: Array) -> Array:
    """The probability of each class for the rows that are `held_out`, as learnt from the others."""
    usable = ~np.isnan(features[~held_out]).all(axis=0)
    taught, asked, answers = features[~held_out][:, usable], features[held_out][:, usable], labels[~held_out]
    classes, counts = np.unique(answers, return_counts=True)
    probabilities = np.zeros((len(asked), labels.max() + 1))
    if not usable.any() or len(classes) < 2:
        probabilities[:, classes] = counts / len(answers)
    elif len(classes) <= _MAX_BOOSTED_CLASSES or len(asked) < _MIN_FOREST_ROWS:
        probabilities[:, classes] = _by_boosting(taught, answers, asked)
    else:
        probabilities[:, classes] = _by_forest(taught, answers, asked, labels[held_out, None] == classes)
    return probabilities


def _by_boosting(taught: Array, answers: Array, asked: Array) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    # Small trees, as large ones learn wrong labels by heart.
    learner = HistGradientBoostingClassifier(
        max_iter=60, max_depth=4, l2_regularization=1, early_stopping=False, random_state=0
    )
    return learner.fit(taught, answers).predict_proba(asked)


def _by_forest(taught: Array, answers: Array, asked: Array, is_right: Array) -> Any:
    """Extremely randomised trees. Their votes are too timid, so one isotonic curve turns them into probabilities."""
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.isotonic import IsotonicRegression

    tried = max(taught.shape[1] // 2, min(taught.shape[1], _MIN_COLUMNS_TRIED))
    forest = ExtraTreesClassifier(16, min_samples_leaf=10, max_features=tried, random_state=0)
    forest.fit(taught.clip(-_MAX_NUMBER, _MAX_NUMBER), answers)
    votes = forest.predict_proba(asked.clip(-_MAX_NUMBER, _MAX_NUMBER)) ** 2  # Squares favour a clear lead.
    votes /= votes.sum(axis=1, keepdims=True)
    some = slice(None, None, len(votes) // (2 * _MIN_FOREST_ROWS) + 1)
    curve = IsotonicRegression().fit(votes[some].ravel(), is_right[some].ravel())
    return np.interp(votes, curve.X_thresholds_, curve.y_thresholds_)
