"""What a model returned, in the order of the rows that it was given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .refusals import Refusal

_LABEL_COLUMNS = ("prediction", "predictions", "label", "labels", "yhat")
_SCORE_COLUMNS = ("score", "scores", "probability", "probabilities", "proba")


class Answer(NamedTuple):
    """What a model returned, before it is matched to the target's classes."""

    predictions: Any = None
    """Labels, or a regression's values."""
    scores: Any = None
    """One for each row, which is the positive class's, or a column for each class."""
    classes: Sequence[Any] | None = None
    """Whose scores the columns are. By default the target's classes, sorted; or for a single one, the positive."""
    unnamed: Any = None
    """One output for each row, whose meaning follows from its type and the task. As a score, `scores` replaces it."""
    scores_own_label: bool = False
    """Each score is the probability of that row's label, as a Transformers pipeline gives it."""
    columns: Mapping[Any, Any] | None = None
    """All of its outputs by name, if it has several, for a policy that says which is meant."""


def interpret(returned: Any, given: pd.DataFrame | None = None) -> Answer:
    """Make sense of a list, an array, or a frame with named outputs or a column for each class."""
    if isinstance(returned, Mapping):
        return _interpret_columns({name: _in_order(values, given) for name, values in returned.items()})
    if isinstance(returned, list) and returned and isinstance(returned[0], Mapping):
        returned = pd.DataFrame(returned)
    returned = _in_order(returned, given)
    if hasattr(returned, "columns"):
        return _interpret_columns({name: returned[name] for name in returned.columns})
    values = np.asarray(returned)
    if values.ndim == 2 and values.shape[1] > 1:
        return Answer(scores=values)
    return Answer(unnamed=values[:, 0] if values.ndim == 2 else values)


def _in_order(returned: Any, given: pd.DataFrame | None) -> Any:
    """A model may sort its rows. Each goes back to its place by its label, or by the inputs that come back with it."""
    if given is None or not isinstance(returned, (pd.Series, pd.DataFrame)) or len(returned) != len(given):
        return returned
    index, echoed = returned.index, {}
    if isinstance(returned, pd.DataFrame):
        shared = [name for name in returned.columns if name in given.columns and name not in _SCORE_COLUMNS]
        echoed = {name: returned[name] for name in shared if _same_values(returned[name], given[name])}
        returned = returned.drop(columns=list(echoed)) if len(echoed) < returned.shape[1] else returned
    levels = {name: pd.Series(index.get_level_values(name)) for name in given.columns if name in index.names}
    keys = {name: values for name, values in levels.items() if _same_values(values, given[name])}
    if not keys and not index.equals(given.index) and index.is_unique and index.isin(given.index).all():
        return returned.reindex(given.index)
    keys.update(echoed)
    if not keys:
        return returned
    theirs, ours = zip(*(_codes(values, given[name]) for name, values in keys.items()))  # noqa: B905
    if np.array_equal(theirs, ours):
        return returned
    repeats = pd.DataFrame(np.transpose(ours)).duplicated().sum()
    if repeats and repeats > given.duplicated().sum():
        raise Refusal(
            f"it returns them in another order, and rows with the same {', '.join(map(str, keys))} cannot be told "
            "apart; have it keep the index of the frame that it is given"
        )
    places = np.empty(len(given), np.intp)
    places[np.lexsort(ours)] = np.lexsort(theirs)
    return returned.iloc[places]


def _codes(returned: pd.Series[Any], given: pd.Series[Any]) -> tuple[Any, Any]:
    """Numbers that are equal where the values are. A time may have been given as text."""
    if returned.dtype.kind == "M" and given.dtype.kind != "M":
        given = pd.to_datetime(given)
    codes = pd.factorize(pd.concat([returned, given], ignore_index=True))[0]
    return codes[: len(returned)], codes[len(returned) :]


def _same_values(returned: pd.Series[Any], given: pd.Series[Any]) -> bool:
    try:
        theirs, ours = _codes(returned, given)
    except (TypeError, ValueError):  # Lists cannot be compared so, nor text that is no time.
        return False
    return bool(np.array_equal(np.sort(theirs), np.sort(ours)))


def _interpret_columns(named: dict[Any, Any]) -> Answer:
    columns = {name: np.asarray(values) for name, values in named.items()}
    if len(columns) == 1:
        return interpret(next(iter(columns.values())))
    labels, scores = (
        next((columns[name] for name in names if name in columns), None) for names in (_LABEL_COLUMNS, _SCORE_COLUMNS)
    )
    if labels is not None or scores is not None:
        # Of two classes, the likeliest never has under a half.
        is_of_label = set(columns) == {"label", "score"} and bool(np.all(np.asarray(scores, float) >= 0.5))
        return Answer(labels, scores, scores_own_label=is_of_label, columns=columns)
    parts = [values if values.dtype.kind in "biuf" else values.astype(object) for values in columns.values()]
    return Answer(scores=np.column_stack(parts), classes=list(columns), columns=columns)
