"""The target's classes, and labels as indexes into them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mlgate.errors import CheckError, PolicyError
from mlgate.phrases import listed
from mlgate.roles import Roles
from mlgate.stats.rows import Array, class_key, class_name

if TYPE_CHECKING:
    import polars as pl

MAX_CLASSES = 1_000
"""A target with more is most likely a number or an id."""
_MAX_SHOWN = 20
ABSENT = "(other)"
"""The negative class, where every row is positive and nothing says what the other is called."""


def find_classes(labels: Iterable[Any], roles: Roles, known: Iterable[Sequence[Any]] = ()) -> tuple[str, ...]:
    """The names of the classes, sorted, but of two with the positive second.

    `known` is the classes of each model that declares them. They fill in any that these rows happen to lack.
    """
    names = _by_key(labels)
    for declared in map(_by_key, known):
        if names.keys() < declared.keys():
            names = declared | names
    if len(names) > MAX_CLASSES:
        raise PolicyError(f"{roles.target} has over {MAX_CLASSES:,} classes. For numbers, set `task: regression`.")
    if len(names) == 1 and names.keys() < {"0", "1"}:
        names = _by_key([False, True] if set(names.values()) < {"false", "true"} else [0, 1])

    if roles.positive is None and names.keys() != {"0", "1"}:
        if len(names) <= 2:
            raise PolicyError(
                f"The policy needs `positive` to say which class of {roles.target} it is: {_show(names)}."
            )
        return tuple(in_order(names.values()))
    positive = "1" if roles.positive is None else class_key(roles.positive)
    if len(names) == 1:
        names = names | ({ABSENT: ABSENT} if positive in names else _by_key([roles.positive]))
    if len(names) > 2:
        raise CheckError(f"`positive` is for two classes, but {roles.target} has {_show(names)}.")
    if positive not in names:
        raise CheckError(f"`positive` is {class_name(roles.positive)!r}, but {roles.target} has {_show(names)}.")
    return tuple(names[key] for key in sorted(names, key=lambda key: key == positive))


def in_order(names: Iterable[str]) -> list[str]:
    """As scikit-learn orders the columns of its probabilities."""
    names = list(names)
    return sorted(names, key=float) if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in names) else sorted(names)


def match_labels(labels: Sequence[Any], classes: tuple[str, ...]) -> Array:
    """The index of each of a model's distinct labels. Among many classes, a rare unknown one gets a new index."""
    index = {class_key(name): code for code, name in enumerate(classes)}
    keys = [class_key(label) for label in labels]
    strangers = [key for key in dict.fromkeys(keys) if key not in index]
    if len(classes) == 2 and len(strangers) == 1 and ABSENT in index:
        index[strangers[0]] = 0
    elif strangers and set(keys) <= {"0", "1"} and _can_be_coded(classes):
        index = {"0": 0, "1": 1}
    elif len(classes) > 2 and _are_rare_classes(strangers, index.keys() - set(keys), len(set(keys))):
        index |= {key: code for code, key in enumerate(strangers, len(classes))}
    elif strangers:
        theirs, ours = _show(_by_key(labels)), _show(_by_key(classes))
        raise CheckError(f"The model's labels are {theirs}, but the target's are {ours}.")
    return np.array([index[key] for key in keys], dtype=np.intp)


def _can_be_coded(classes: tuple[str, ...]) -> bool:
    """Whether 1 is the positive class both by `y == positive` and by a label encoder, as XGBoost needs one of them."""
    are_words = not any(re.fullmatch(r"-?\d+", class_key(name)) for name in classes)
    return len(classes) == 2 and are_words and classes[0] < classes[1]


def _are_rare_classes(strangers: list[str], unpredicted: set[str], predicted: int) -> bool:
    """Not if the model's labels are mostly unknown, a respelling of the target's, or shifted to start from 0."""

    def bare(name: str) -> str:
        return re.sub(r"[\W_]", "", name).casefold()

    respelled = set(map(bare, strangers)) & set(map(bare, unpredicted))
    shifted = "0" in strangers and bool(unpredicted)
    return 2 * len(strangers) <= predicted and not respelled and not shifted


def code_labels(labels: pl.Series, classes: tuple[str, ...]) -> Array:
    """Each row's index into the classes. None may be missing."""
    distinct = labels.unique()
    codes = match_labels(distinct.to_list(), classes)
    if len(distinct) == 2:  # One comparison is several times quicker than a look-up.
        return codes.take((labels != distinct.head(1)).to_numpy())
    return labels.replace_strict(distinct, codes.tolist()).to_numpy().astype(np.intp, copy=False)


def flags(labels: pl.Series, positive: object, name: str) -> Array:
    """For one of several targets: 1 for the positive class, 0 for the other, and NaN where it is missing."""
    distinct = labels.drop_nulls().unique()
    keys = list(map(class_key, distinct))
    wanted = "1" if positive is None else class_key(positive)
    is_coded = set(keys) <= {"0", "1"} and wanted != "0"
    if not is_coded and (positive is None or len(set(keys) - {wanted}) > 1):
        raise CheckError(
            f"{name} has {_show(_by_key(distinct))}. Each of several targets is 0 or 1, or else one of two classes, of "
            "which the policy names the `positive`."
        )
    is_positive = labels.is_in(distinct.filter([key == ("1" if is_coded else wanted) for key in keys]).implode())
    return is_positive.cast(float).to_numpy()


def _by_key(labels: Iterable[Any]) -> dict[str, str]:
    return {class_key(label): class_name(label) for label in labels}


def _show(names: dict[str, str]) -> str:
    # So many values are no classes, and may be ids or free text.
    if len(names) > _MAX_SHOWN:
        return f"{len(names):,} different values"
    return listed(repr(name) for name in in_order(names.values()))
