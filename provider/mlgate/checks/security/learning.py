"""A general learner, for the checks that ask what can be predicted from some columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from mlgate.checks.explanation.probing import trial_on
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.images import ImageColumn, cells_of, holds_images
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    import polars as pl

FOLDS = 3
_MOST_LEVELS = 100
_THUMBNAIL = 8
_TOPICS, _TOPIC_TEXTS, _MOST_WORDS = 64, 10_000, 20_000
_ALWAYS_KEPT, _RELATED, _BINS = 20, 0.01, 10


def training_rows(check: GateCheck, trial: Trial) -> Trial:
    """Those that have a label, and that the check's `where` keeps."""
    if trial.train is None:
        raise CheckError(f"`{check.check}` needs the training data; give it as `train`.")
    training = trial_on(trial, trial.train)
    if not (len(training) and training.scored.has_labels):
        raise CheckError("The training data has no rows, or lacks the policy's `target`.")
    kept = training.scored.labels >= 0 if training.classes else np.isfinite(training.scored.labels)
    training = training.subset(kept & training.matches(check.where) if check.where else kept)
    if not len(training):
        raise CheckError(f"No training row has a label{f' and {check.where}' if check.where else ''}.")
    return training


def at_most(trial: Trial, size: int, rng: np.random.Generator) -> Trial:
    """A plain random sample, in which the classes keep their shares."""
    return trial if len(trial) <= size else trial.subset(np.sort(rng.choice(len(trial), size, replace=False)))


def as_numbers(rows: pl.DataFrame) -> Array:
    """Numbers as they are, categories by how common they are, texts by their topics, and images as thumbnails."""
    matrix = np.column_stack([np.empty((len(rows), 0)), *map(_numbers, rows)])
    matrix[np.isinf(matrix)] = np.nan
    empty = np.isnan(matrix).all(axis=0)
    return matrix[:, ~empty] if empty.any() else matrix


def _numbers(values: pl.Series) -> Array:
    import polars as pl

    from mlgate.explanations.columns import common, is_free_text

    if holds_images(values):
        column = ImageColumn.of(values)
        return np.stack([_thumbnail(column.read(cell)) for cell in cells_of(values)])
    if values.dtype.is_nested():
        return np.stack(cells_of(values)).astype(float)
    if values.dtype != pl.String:
        return values.to_physical().cast(pl.Float64).to_numpy()
    if (spelled := values.cast(pl.Float64, strict=False)).count() > 0.9 * values.count():
        return spelled.to_numpy()
    if is_free_text(values):
        return _topics(values.fill_null(""))
    levels = common(values, _MOST_LEVELS)
    return values.replace_strict(levels, range(len(levels)), default=None, return_dtype=pl.Float64).to_numpy()


def _thumbnail(pixels: Array) -> Array:
    from scipy.ndimage import uniform_filter, zoom

    grey = pixels.mean(axis=0)
    smooth = uniform_filter(grey, np.maximum(np.array(grey.shape) // _THUMBNAIL, 1).tolist())
    return zoom(smooth, (_THUMBNAIL / np.array(grey.shape)).tolist(), order=1).ravel()


def _topics(texts: pl.Series) -> Array:
    """Latent semantic analysis of the commonest words' TF-IDF, with the topics taken from some of the texts."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    chosen = np.random.default_rng(0).permutation(np.flatnonzero(texts.str.contains(r"\w")))[:_TOPIC_TEXTS]
    weights = TfidfTransformer().fit_transform(_word_counts(texts, texts[chosen]))
    some = weights[chosen]
    topics: Array = weights @ randomized_svd(some, min(_TOPICS, *some.shape), random_state=0)[2].T
    return topics


def _word_counts(texts: pl.Series, sample: pl.Series) -> Any:
    """A sparse matrix, by text and by each of the sample's commonest words."""
    import polars as pl
    from scipy import sparse

    def words(some: pl.Series) -> pl.DataFrame:
        found = some.str.to_lowercase().str.extract_all(r"\w+").alias("word")
        return found.to_frame().with_row_index("text").filter(pl.col("word").list.len() > 0).explode("word")

    commonest = words(sample)["word"].value_counts().sort("count", "word", descending=True).head(_MOST_WORDS)
    vocabulary, parts = commonest.with_row_index("code"), []
    for start in range(0, len(texts), _TOPIC_TEXTS):
        batch = texts.slice(start, _TOPIC_TEXTS)
        known = words(batch).join(vocabulary, on="word")
        places = known["text"].to_numpy(), known["code"].to_numpy()
        parts.append(sparse.csr_array((np.ones(len(known), np.float32), places), (len(batch), len(vocabulary))))
    return sparse.vstack(parts, format="csr")


def without_noise(features: Array, labels: Array) -> Array:
    """The columns most related to the labels, and any other that a chi-squared test shows to be related at all.

    A learner's time grows with columns times classes. This assumes that one beyond those matters little in company.
    """
    if features.shape[1] <= _ALWAYS_KEPT:
        return features
    p_values = np.array([_chance_of_no_relation(column, labels) for column in features.T])
    kept = p_values < _RELATED
    kept[np.argsort(p_values, kind="stable")[:_ALWAYS_KEPT]] = True
    return features[:, kept]


def _chance_of_no_relation(column: Array, labels: Array) -> float:
    from scipy.special import chdtrc

    # Infinity sets the missing values apart from the greatest.
    edges = np.append(np.quantile(column[np.isfinite(column)], np.linspace(0, 1, _BINS + 1)[:-1]), np.inf)
    classes = labels.max() + 1
    counts = np.bincount(np.searchsorted(edges, column) * classes + labels, minlength=(len(edges) + 1) * classes)
    counts = counts.reshape(-1, classes)
    counts = counts[np.ix_(counts.any(axis=1), counts.any(axis=0))]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(labels)
    freedom = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
    return float(chdtrc(freedom, ((counts - expected) ** 2 / expected).sum()))


def chances(features: Array, labels: Array, taught: Array, asked: Array) -> Array:
    """Each class's probability for the rows `asked`, by gradient boosting on the rows `taught`."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    probabilities = np.zeros((len(labels), labels.max() + 1))[asked]
    known = features[:, np.isfinite(features[taught]).any(axis=0)]
    if not known.shape[1] or len(np.unique(labels[taught])) < 2:
        return probabilities + np.bincount(labels[taught], minlength=labels.max() + 1) / len(labels[taught])
    # Small trees, as large ones learn wrong labels by heart.
    learner: Any = HistGradientBoostingClassifier(
        max_iter=60, max_depth=4, l2_regularization=1, early_stopping=False, random_state=0
    )
    learner.fit(known[taught], labels[taught])
    probabilities[:, learner.classes_] = learner.predict_proba(known[asked])
    return probabilities


def out_of_fold(features: Array, labels: Array, folds: Array) -> Array:
    """Each row's `chances` from a learner that saw no row of its fold."""
    probabilities = np.zeros((len(labels), labels.max() + 1))
    for fold in np.unique(folds):
        probabilities[folds == fold] = chances(features, labels, folds != fold, folds == fold)
    return probabilities


def draw_folds(trial: Trial, rng: np.random.Generator) -> Array:
    """The rows of a cluster stay together."""
    units = np.arange(len(trial)) if trial.clusters is None else np.unique(trial.clusters, return_inverse=True)[1]
    if units.max() + 1 < FOLDS:
        raise CheckError(
            f"It takes at least {FOLDS} independent rows or clusters to learn from some and test on others."
        )
    folds: Array = rng.permutation(units.max() + 1)[units] % FOLDS
    return folds
