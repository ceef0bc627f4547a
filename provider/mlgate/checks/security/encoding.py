"""Any column as numbers that a learner can take, and which of many such columns are worth its time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from scipy.ndimage import uniform_filter, zoom
from scipy.special import chdtrc
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.extmath import randomized_svd

from mlgate.errors import CheckError
from mlgate.explanations.columns import common, is_free_text, words_in
from mlgate.images import ImageColumn, cells_of, holds_images
from mlgate.stats.rows import Array
from mlgate.tables.series import holds_text

_MAX_LEVELS = 100
_THUMBNAIL_SIDE = 8
_TOPICS, _TOPIC_TEXTS, _MAX_WORDS = 64, 5_000, 20_000
_ALWAYS_KEPT, _RELATED_BELOW = 20, 0.01
_BINS, _ROWS_FOR_EDGES = 10, 2_000


def as_columns(rows: pl.DataFrame) -> list[Array]:
    """With NaN for what is missing or infinite, and without the columns that hold nothing else."""
    columns = (_without_infinity(column) for values in rows for column in _numbers(values))
    return [column for column in columns if not np.isnan(column).all()]


def most_related(columns: Sequence[Array], targets: Sequence[Array], among: Array | slice = slice(None)) -> Array:
    """A matrix of the columns most related to each target's codes, and any that a chi-squared test shows to be at all.

    A learner's time grows with its columns. This assumes that the rest matter little, even in company. It judges by
    the rows `among`.
    """
    kept, judged = np.full(len(columns), len(columns) <= _ALWAYS_KEPT), [codes[among] for codes in targets]
    if not kept.all():
        for p_values in np.array([_chances_of_no_relation(deciles_of(column)[among], judged) for column in columns]).T:
            kept |= p_values < _RELATED_BELOW
            kept[np.argsort(p_values, kind="stable")[:_ALWAYS_KEPT]] = True
    return np.column_stack([np.empty((len(targets[0]), 0)), *compress(columns, kept)])


def deciles_of(column: Array) -> Array:
    """Codes for about ten ranges of equal size. The least value and the missing ones each have a code of their own."""
    known = column[~np.isnan(column)]
    edges = np.quantile(known[:: len(known) // _ROWS_FOR_EDGES + 1], np.linspace(0, 1, _BINS + 1)[:-1])
    # With so few edges, comparing with each is several times as quick as a search.
    bins: Array = sum((column > edge for edge in edges), np.isnan(column) * np.uint8(_BINS + 1))
    return bins.astype(np.intp)


def _chances_of_no_relation(bins: Array, targets: Sequence[Array]) -> list[float]:
    chances = []
    for codes in targets:
        width = codes.max() + 1
        counts = np.bincount(bins * width + codes, minlength=(_BINS + 2) * width).reshape(-1, width)
        counts = counts[np.ix_(counts.any(axis=1), counts.any(axis=0))]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(codes)
        freedom = max((counts.shape[0] - 1) * (counts.shape[1] - 1), 1)
        chances.append(float(chdtrc(freedom, ((counts - expected) ** 2 / expected).sum())))
    return chances


def _without_infinity(column: Array) -> Array:
    return np.where(np.isinf(column), np.nan, column) if np.isinf(column).any() else np.ascontiguousarray(column)


def _numbers(values: pl.Series) -> Iterator[Array]:
    """Numbers as they are, the commonest categories as codes, texts by their topics, and images as thumbnails."""
    if holds_images(values):
        yield from _thumbnails(values).T
    elif isinstance(values.dtype, pl.Struct):
        yield from (column for field in values.struct.unnest() for column in _numbers(field))
    elif isinstance(values.dtype, pl.List | pl.Array):
        yield from _elements(values.cast(pl.List(values.dtype.inner)))
    elif not holds_text(values):
        yield values.to_physical().cast(pl.Float64).to_numpy()
    else:
        yield from _from_text(values.cast(pl.String))


def _elements(lists: pl.Series) -> Iterator[Array]:
    """An embedding by its places, as far as most rows have them. A list of texts, such as tags, as one text."""
    if lists.dtype == pl.List(pl.String):
        yield from _from_text(lists.list.join(" "))
    else:
        for place in range(int(np.median(lists.list.len().fill_null(0)))):
            yield from _numbers(lists.list.get(place, null_on_oob=True))


def _from_text(values: pl.Series) -> Iterator[Array]:
    if (spelled := values.cast(pl.Float64, strict=False)).count() > 0.9 * values.count():
        yield spelled.to_numpy()
    elif is_free_text(values):
        yield from _topics(values.fill_null("")).T
    else:
        # In order of frequency, values that were planted equally often would be neighbours, and explain each other.
        levels = common(values, _MAX_LEVELS)
        codes = np.random.default_rng(0).permutation(len(levels)).tolist()
        yield values.replace_strict(levels, codes, default=None, return_dtype=pl.Float64).to_numpy()


def _thumbnails(values: pl.Series) -> Array:
    try:
        column = ImageColumn.of(values)
        return np.stack([_thumbnail(column.read(cell)) for cell in cells_of(values)])
    except CheckError as error:
        raise CheckError(f"{values.name} looks like a column of images. {error}") from None


def _thumbnail(pixels: Array) -> Array:
    grey = pixels.mean(axis=0)
    smooth = uniform_filter(grey, np.maximum(np.array(grey.shape) // _THUMBNAIL_SIDE, 1).tolist())
    return zoom(smooth, (_THUMBNAIL_SIDE / np.array(grey.shape)).tolist(), order=1).ravel()


def _topics(texts: pl.Series) -> Array:
    """Latent semantic analysis of the commonest words' TF-IDF. Words and topics come from some of the texts."""
    some = texts[np.random.default_rng(0).permutation(np.flatnonzero(texts.str.contains(r"\w")))[:_TOPIC_TEXTS]]
    commonest = words_in(some)["word"].value_counts().sort("count", "word", descending=True)["word"].head(_MAX_WORDS)
    vocabulary = commonest.to_frame().with_row_index("code")

    def counts(batch: pl.Series) -> Any:
        known = words_in(batch).join(vocabulary, on="word")
        places = known["row"].to_numpy(), known["code"].to_numpy()
        return sparse.csr_array((np.ones(len(known), np.float32), places), (len(batch), len(vocabulary)))

    weigh = TfidfTransformer()
    weights = weigh.fit_transform(counts(some))
    topics = randomized_svd(weights, min(_TOPICS, *weights.shape), random_state=0)[2].T
    batches = (texts.slice(start, _TOPIC_TEXTS) for start in range(0, len(texts), _TOPIC_TEXTS))
    return np.vstack([weigh.transform(counts(batch)) @ topics for batch in batches])
