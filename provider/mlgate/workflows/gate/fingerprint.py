"""What a test set is known by, so that the candidates tried on it can be counted."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

import numpy as np
import polars as pl

from mlgate.checks.row_hashes import content_hash, stable_hashes
from mlgate.checks.scored_rows import ScoredRows
from mlgate.errors import CheckError, DataError
from mlgate.models.classes import MAX_CLASSES
from mlgate.predictions.predictions import only_labelled
from mlgate.registry.sketch import BUCKET_BITS, KEY_BITS, LABEL_BITS, Sketch
from mlgate.stats.rows import Array, class_key
from mlgate.tables.series import is_present
from mlgate.tables.table import Table

_FIRST_ROWS = 1_000
_MOSTLY_DISTINCT = 0.8
"""Columns with more repeats than this allows would match in fresh rows too."""


def fingerprint(scored: ScoredRows) -> str:
    """It covers the target, and the id or else the features. No model's outputs play a part, as those come and go."""
    table, roles = scored.table, scored.roles
    target = list(map(table.require, roles.targets)) if scored.has_labels else []
    if roles.id:
        try:
            return content_hash(table, [*map(table.require, roles.ids), *target])
        except CheckError as error:
            raise DataError(f"The test data lacks the policy's `id`. {error}") from None
    features = _features(scored, target)
    if not features and roles.task == "classification":
        table.note(
            "With no `id`, this test data is known only by the counts of its labels, so other rows with the same "
            "counts would continue its count of attempts."
        )
    return content_hash(table, [*features, *target] or list(table.schema))


def sketch(scored: ScoredRows) -> Sketch | None:
    """Of the labelled rows, by the fewest columns that tell them apart. None if no columns do."""
    table, roles = scored.table, scored.roles
    if not (scored.has_labels or roles.task == "graded"):
        return None
    target, table = list(map(table.require, roles.targets)), only_labelled(table, roles)
    for columns in filter(None, _identifying(scored, target)) if table.row_count else ():
        keys = np.concatenate(list(stable_hashes(table, columns)))
        distinct, first = np.unique(keys, return_index=True)
        if len(distinct) >= _MOSTLY_DISTINCT * len(keys):
            labels = np.concatenate(list(stable_hashes(table, target))) if target else np.zeros_like(keys)
            return _sketch(distinct, labels[first])
    return None


def _identifying(scored: ScoredRows, target: list[str]) -> Iterator[list[str]]:
    table, roles = scored.table, scored.roles
    named = list(dict.fromkeys(filter(None, map(table.find, filter(None, (*roles.ids, roles.time))))))
    if roles.id:
        yield named
    if columns := [*named, *_features(scored, target)]:
        yield columns
    yield [*columns, *target]


def _sketch(keys: Array, labels: Array) -> Sketch:
    """`keys` are distinct and in order, so each bucket's first is its least."""
    buckets, least = np.unique((keys >> np.uint64(64 - BUCKET_BITS)).astype(np.uint8), return_index=True)
    marks = [0] * 2**BUCKET_BITS
    for bucket, key, label in zip(buckets.tolist(), keys[least].tolist(), labels[least].tolist(), strict=True):
        of_both = hashlib.sha256(f"{key} {label}".encode()).digest()[0]
        marks[bucket] = (key % 2**KEY_BITS) << LABEL_BITS | of_both % 2**LABEL_BITS
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return Sketch.of(marks, len(keys), float(shares @ shares))


def _features(scored: ScoredRows, target: list[str]) -> list[str]:
    named = list(filter(None, map(scored.table.find, scored.roles.features or ())))
    return named or _other_than_outputs(scored, target)


def _other_than_outputs(scored: ScoredRows, target: list[str]) -> list[str]:
    """The columns that no model can have written. Nothing says which an earlier candidate did, so values must."""
    table, roles = scored.table, scored.roles
    logged = filter(None, (*roles.prediction_columns, *roles.score_columns, roles.score, roles.scored_by))
    known = {*target, *map(table.find, logged)}
    names = [name for name in table.schema if name not in known]
    is_number = {name: table.kind(name) in ("int", "float") for name in names}
    alike: list[str] = []
    if roles.task == "classification":
        labels = table.frequent(target, MAX_CLASSES)[target[0]] if target else ()
        alike = _like_outputs(table, names, {"0", "1", *map(class_key, labels)})
    # A regression's outputs can be any numbers, and so can scores that are not probabilities.
    any_numbers = roles.task != "classification" or any(
        is_number.get(name) for name in scored.outputs_read - set(alike)
    )
    outputs = {*alike, *scored.outputs_read}
    return [name for name in names if name not in outputs and not (any_numbers and is_number[name])]


def _like_outputs(table: Table, names: list[str], labels: set[str]) -> list[str]:
    """Those that hold only probabilities, or only labels. The first rows rule out most, which spares a scan of them."""
    first = table.engine.collect(table.frame.head(_FIRST_ROWS))
    alike = [name for name in names if _could_be_outputs(first[name], labels)]
    for rows in table.engine.batches(table.frame.select(alike)) if alike else ():
        alike = [name for name in alike if _could_be_outputs(rows[name], labels)]
    return alike


def _could_be_outputs(values: pl.Series, labels: set[str]) -> bool:
    if values.dtype.is_numeric():
        numbers = values.cast(pl.Float64).to_numpy()
        if not ((numbers < 0) | (numbers > 1)).any():
            return True
    if values.dtype.is_nested():
        return False
    return all(class_key(label) in labels for label in values.filter(is_present(values)).unique())
