"""The label and prediction columns, filled in where the policy says what they must be."""

from __future__ import annotations

from collections.abc import Sequence

import narwhals as nw

from mlgate.errors import CheckError
from mlgate.roles import Roles
from mlgate.tables.table import Table


def with_predictions(table: Table, roles: Roles, classes: Sequence[object], threshold: float | None) -> Table:
    """Where only scores were logged, the classes that the threshold makes of them."""
    if table.find(roles.prediction) or not table.find(roles.score) or len(classes) != 2 or threshold is None:
        return table
    scores = table.numbers(roles.score)
    flagged = nw.when(scores >= threshold).then(nw.lit(classes[1])).otherwise(nw.lit(classes[0]))
    return table.with_columns(**{roles.prediction: nw.when(~scores.is_null()).then(flagged)})


def with_negatives(table: Table, roles: Roles, negative: object) -> Table:
    """Under `missing: negative`, the negative class for each row that has no label."""
    if roles.labels.missing != "negative" or roles.target is None or not table.find(roles.target):
        return table
    if negative is None:
        raise CheckError("`missing: negative` needs a reference with two classes, to know which is negative.")
    filled = table.column(roles.target).fill_null(table.value(roles.target, negative))
    return table.with_columns(**{table.require(roles.target): filled})
