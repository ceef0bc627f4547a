"""A model's labels and scores, one for each row, before they are coded like the target."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import polars as pl

from mlgate.errors import CheckError
from mlgate.models.classes import code_labels
from mlgate.models.predictors import Answer, Predictor, reason_for
from mlgate.models.scored import Scored
from mlgate.phrases import counted
from mlgate.roles import Roles
from mlgate.stats.rows import Array
from mlgate.tables.series import as_plain_text

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)


class RawOutputs(NamedTuple):
    labels: pl.Series | None
    """For regression, the values."""
    scores: Array | None = None
    owners: Sequence[Any] | None = None
    """The classes that the scores' columns belong to."""


class SeveralOutputs(NamedTuple):
    """Each has a column for each of the policy's `parts`, but for a forecast that is only a point."""

    labels: Array | None
    scores: Array | None = None


Part = TypeVar("Part", RawOutputs, SeveralOutputs)


def joined(parts: Iterable[Part]) -> Part:
    """The outputs for several batches, end to end."""
    first, *others = held = list(parts)
    if len({(part.labels is None, part.scores is None) for part in held}) > 1:
        raise CheckError("The model gives labels for some batches of rows and scores for others.")
    if not others:
        return first
    labels, scores = _end_to_end([part.labels for part in held]), _end_to_end([part.scores for part in held])
    return first._replace(labels=labels, scores=scores)


def _end_to_end(pieces: list[Any]) -> Any:
    return None if pieces[0] is None else (pl.concat if isinstance(pieces[0], pl.Series) else np.concatenate)(pieces)


def as_numbers(values: pl.Series) -> Array:
    """With NaN for what is no number."""
    return values.cast(pl.Float64, strict=False).to_numpy()


def from_columns(scored: Scored, rows: Mapping[str, pl.Series], has_classes: bool) -> RawOutputs:
    if isinstance(scored.prediction, Mapping):
        raise CheckError("The stored outputs have several predictions a row, but the policy has one target.")
    labels = as_labels(rows[scored.prediction]) if scored.prediction else None
    if isinstance(scored.score, Mapping):
        return RawOutputs(
            labels, np.column_stack([as_numbers(rows[name]) for name in scored.score.values()]), list(scored.score)
        )
    if scored.score and labels is None and not has_classes:
        return RawOutputs(rows[scored.score])
    return RawOutputs(labels, as_numbers(rows[scored.score]) if scored.score else None)


def ask(predictor: Predictor, rows: pd.DataFrame, advice: str) -> Answer:
    """`advice` is for when the model raises."""
    try:
        return predictor.predict(rows)
    except CheckError:
        raise
    except Exception as error:
        log.error("The model raised %s:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        reason = reason_for(error)
        advice = advice if reason.startswith("it raised") else ""
        raise CheckError(f"The model cannot score these rows: {reason}.{advice}") from None


def from_answer(answer: Answer, rows: int, classes: tuple[str, ...], roles: Roles) -> RawOutputs:
    named = answer.columns or {}
    if not answer.scores_own_label and (roles.prediction in named or roles.score in named):
        others = Answer() if answer.classes else answer
        answer = Answer(named.get(roles.prediction, others.predictions), named.get(roles.score, others.scores))
    labels, scores = answer.predictions, answer.scores
    if answer.unnamed is not None:
        values = as_labels(one_for_each(answer.unnamed, rows))
        is_score = classes and values.dtype.is_float() and (len(classes) == 2 or (values % 1 != 0).any())
        labels, scores = (None, values.to_numpy() if scores is None else scores) if is_score else (values, None)
    labels = None if labels is None else as_labels(one_for_each(labels, rows))
    scores = None if scores is None else one_for_each(scores, rows, max_dimensions=2)
    if answer.scores_own_label and len(classes) == 2 and labels is not None and not labels.has_nulls():
        scores = np.where(code_labels(labels, classes) == 1, answer.scores, 1 - answer.scores)
    return RawOutputs(labels, scores, answer.classes)


def one_for_each(values: Any, rows: int, max_dimensions: int = 1) -> Array:
    array = np.asarray(values)
    if array.ndim == 0 and array.item() is None:
        raise CheckError("The model returned nothing.")
    if array.ndim == 0 or len(array) != rows:
        raise CheckError(
            f"The model returned {counted(len(np.atleast_1d(array)), 'output')} for {counted(rows, 'row')}."
        )
    if array.ndim > max_dimensions:
        raise CheckError(f"The model returned outputs of shape {array.shape}, where one for each row is needed.")
    return array


def as_labels(values: Array | pl.Series) -> pl.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind == "O":
        import pandas as pd

        values = pl.Series(np.where(pd.isna(values), None, values).tolist(), strict=False)  # type: ignore[call-overload]
    labels = pl.Series(values)
    return labels.fill_nan(None) if labels.dtype.is_float() else as_plain_text(labels)


def finite(values: Array, what: str) -> Array:
    try:
        numbers = values.astype(float, copy=False)
    except (TypeError, ValueError):
        raise CheckError(f"The model's {what}s are not numbers.") from None
    if not np.isfinite(numbers).all():
        broken = int(np.count_nonzero(~np.isfinite(numbers).reshape(len(numbers), -1).all(axis=1)))
        raise CheckError(f"The model's {what} is missing, infinite or not a number in {counted(broken, 'row')}.")
    return numbers
