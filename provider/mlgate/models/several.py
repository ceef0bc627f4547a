"""The outputs of a model that gives several numbers a row: one for each target, or for each quantile."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from mlgate.errors import CheckError, UsageError
from mlgate.models.classes import flags
from mlgate.models.predictors import Answer
from mlgate.models.raw_outputs import SeveralOutputs, as_labels, as_numbers, one_for_each
from mlgate.models.scored import Scored
from mlgate.phrases import counted, listed
from mlgate.roles import Roles
from mlgate.stats.rows import Array, class_key


def by_part(scored: Scored, roles: Roles, has: Callable[[str], object]) -> Scored:
    """With a column named for each part. `has` says whether the table has a column."""
    if roles.quantiles:
        given = scored.score or scored.prediction or roles.quantiles
        quantiles = _spelled_out(given, roles)
        is_point = isinstance(given, str) and not any(map(has, quantiles.values()))
        return Scored(prediction=given) if is_point else Scored(prediction=quantiles[roles.middle], score=quantiles)
    if roles.kind == "multioutput":
        return Scored(prediction=_spelled_out(scored.prediction or scored.score or roles.prediction, roles))
    prediction, score = scored.prediction, scored.score
    if not scored.columns:
        score = roles.score if any(map(has, roles.score_columns)) else None
        prediction = roles.prediction if any(map(has, roles.prediction_columns)) or not score else None
    return Scored(prediction=prediction and _spelled_out(prediction, roles), score=score and _spelled_out(score, roles))


def _spelled_out(given: str | Mapping[Any, str], roles: Roles) -> dict[Any, str]:
    """One name is the start of them all: `new` for `new_p10` and `new_p90`, or for `new_a` and `new_b`."""
    if isinstance(given, str):
        return {part: f"{given}_{roles.quantiles.get(part, part)}" for part in roles.parts}
    named = {str(part): name for part, name in given.items()}
    if lacking := [str(part) for part in roles.parts if str(part) not in named]:
        raise UsageError(f"The stored outputs name no column for {listed(lacking)}.")
    return {part: named[str(part)] for part in roles.parts}


def from_columns(scored: Scored, rows: Mapping[str, pl.Series], roles: Roles) -> SeveralOutputs:
    """Of what `by_part` gave."""
    scores = (
        _stacked(as_numbers(rows[name]) for name in scored.score.values())
        if isinstance(scored.score, Mapping)
        else None
    )
    if isinstance(scored.prediction, Mapping):
        return SeveralOutputs(_stacked(_coded(rows[name], roles) for name in scored.prediction.values()), scores)
    return SeveralOutputs(as_numbers(rows[scored.prediction]) if scored.prediction else None, scores)


def from_answer(answer: Answer, rows: int, roles: Roles) -> SeveralOutputs:
    """Named outputs go by name. Others are in the order of the policy's targets, or of rising quantiles."""
    if answer.columns and not all(isinstance(name, int) for name in answer.columns):
        return _from_names(answer.columns, rows, roles)
    if roles.quantiles and answer.unnamed is not None:
        return SeveralOutputs(as_numbers(pl.Series(one_for_each(answer.unnamed, rows))))
    given = _of_each_target(answer, roles) if np.ndim(answer.scores) == 3 else (answer.predictions, answer.scores)
    labels, scores = (None if each is None else _table(each, rows, roles) for each in given)
    if labels is None and scores is None:
        raise CheckError(f"The model gives one output a row, but the policy has {_parts(roles)}.")
    return _as_outputs(labels, scores, roles)


def _from_names(named: Mapping[Any, Any], rows: int, roles: Roles) -> SeveralOutputs:
    columns = {str(name): values for name, values in named.items()}

    def under(*spellings: Sequence[Any]) -> Array | None:
        whole = (names for names in spellings if names and all(str(name) in columns for name in names))
        return next((np.column_stack([one_for_each(columns[str(n)], rows) for n in names]) for names in whole), None)

    labels = None if roles.quantiles else under(roles.prediction_columns)
    scores = under(roles.score_columns, roles.parts)
    if labels is None and scores is None:
        wanted = listed(roles.quantiles.values() or roles.parts)
        raise CheckError(f"The model's outputs are {listed(columns, most=8)}, but the policy needs {wanted}.")
    return _as_outputs(labels, scores, roles)


def _as_outputs(labels: Array | None, scores: Array | None, roles: Roles) -> SeveralOutputs:
    """Only a multi-label model has both. Its outputs are labels unless they are floats."""
    given = np.asarray(scores if labels is None else labels)
    if roles.quantiles:
        return SeveralOutputs(given[:, roles.parts.index(roles.middle)], given)
    if roles.kind == "multilabel" and labels is None and given.dtype.kind == "f":
        return SeveralOutputs(None, given)
    return SeveralOutputs(
        _stacked(_coded(as_labels(each), roles) for each in given.T), None if labels is None else scores
    )


def _of_each_target(answer: Answer, roles: Roles) -> tuple[Array, Array]:
    """scikit-learn gives each target's probabilities apart. A tie goes the way of its own `predict`."""
    if np.shape(answer.scores)[2] != 2:
        raise CheckError("A model of several targets must give each of them two classes, or else a number.")
    wanted = class_key(1 if roles.positive is None else roles.positive)
    positives = [int(class_key(first) != wanted) for first, _ in answer.classes or [(0, 1)] * len(answer.scores)]
    labels = positives == answer.scores.argmax(axis=2).T if answer.predictions is None else answer.predictions
    return labels, _stacked(each[:, place] for each, place in zip(answer.scores, positives, strict=True))


def _table(values: Any, rows: int, roles: Roles) -> Array:
    table = one_for_each(values, rows, max_dimensions=2).reshape(rows, -1)
    if table.shape[1] != len(roles.parts):
        raise CheckError(
            f"The model gives {counted(table.shape[1], 'output')} a row, but the policy has {_parts(roles)}."
        )
    return table


def _parts(roles: Roles) -> str:
    return counted(len(roles.parts), "quantile" if roles.quantiles else "target")


def _coded(values: pl.Series, roles: Roles) -> Array:
    return flags(values, roles.positive, "The model's output") if roles.kind == "multilabel" else as_numbers(values)


def _stacked(columns: Iterable[Array]) -> Array:
    """Each column lies in one piece, since metrics read them one at a time."""
    return np.array(list(columns)).T
