"""The label and prediction columns, filled in where the policy says what they must be."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw

from mlgate.errors import CheckError
from mlgate.predictions.task import Task
from mlgate.roles import Roles
from mlgate.stats.rows import class_key
from mlgate.tables.table import Table


def with_predictions(table: Table, roles: Roles, classes: Sequence[Any], threshold: float | None) -> Table:
    """Predictions spelled as the classes are, where the log has only scores, or has 0 and 1 for two words."""
    if roles.kind == "multilabel":
        return _with_flags(table, roles, threshold)
    if len(classes) != 2:
        return _with_likeliest(table, roles, classes) if len(classes) > 2 else table
    name, are_words = table.find(roles.prediction), not class_key(classes[1]).lstrip("-").isdigit()
    if name is None and table.find(roles.score) and threshold is not None:
        positive = table.numbers(roles.score) >= threshold
    elif name is not None and are_words and table.kind(name) != "text":
        positive = table.is_in(name, [1])
    elif name is not None and not are_words and table.kind(name) == "text" and roles.positive is not None:
        positive = table.is_in(name, [roles.positive])
    else:
        return table
    spelled = nw.when(positive).then(nw.lit(classes[1])).otherwise(nw.lit(classes[0]))
    return table.with_columns(**{name or roles.prediction: nw.when(~positive.is_null()).then(spelled)})


def _with_flags(table: Table, roles: Roles, threshold: float | None) -> Table:
    """As 1 and 0, however the labels are spelled."""
    flagged = {}
    for prediction, score in zip(roles.prediction_columns, roles.score_columns, strict=True):
        if (name := table.find(prediction)) and table.kind(name) == "text" and roles.positive is not None:
            flagged[name] = table.is_in(name, [roles.positive])
        elif not name and table.find(score) and threshold is not None:
            flagged[prediction] = table.numbers(score) >= threshold
    return table.with_columns(**{name: each.cast(nw.Int32) for name, each in flagged.items()}) if flagged else table


def _with_likeliest(table: Table, roles: Roles, classes: Sequence[Any]) -> Table:
    names = Task.of(classes).score_columns(roles)
    if table.find(roles.prediction) or not all(map(table.find, names)):
        return table
    highest = "mlgate highest score"
    choices = (
        nw.when(table.numbers(name) == nw.col(highest)).then(nw.lit(each))
        for name, each in zip(names, classes, strict=True)
    )
    table = table.with_columns(**{highest: nw.max_horizontal(*map(table.numbers, names))})
    table = table.with_columns(**{roles.prediction: nw.coalesce(*choices)})
    return replace(table, frame=table.frame.drop(highest))


def with_negatives(table: Table, roles: Roles, negative: object) -> Table:
    """Under `missing: negative`, the negative class for each row that has no label."""
    if roles.labels.missing != "negative" or not isinstance(roles.target, str) or not table.find(roles.target):
        return table
    if negative is None:
        raise CheckError("`missing: negative` needs a reference with two classes, to know which is negative.")
    filled = table.column(roles.target).fill_null(table.value(roles.target, negative))
    return table.with_columns(**{table.require(roles.target): filled})
