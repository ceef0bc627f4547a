"""Test rows whose labels are kept apart from them, under the rules that monitoring has for missing ones."""

from __future__ import annotations

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import narwhals as nw

from mlgate.errors import CheckError, DataError
from mlgate.models.classes import find_classes
from mlgate.options import spell_duration
from mlgate.phrases import counted
from mlgate.predictions.predictions import only_labelled
from mlgate.predictions.task import Task
from mlgate.predictions.units import Units
from mlgate.profiles.times import with_times
from mlgate.roles import Labels, Roles
from mlgate.tables.table import Table
from mlgate.workflows.labelling import receive_labels, require_joinable

_TIME = "mlgate time"


def with_labels(table: Table, labels: Table, roles: Roles) -> Table:
    """Joined by id. The target is left blank where a label is missing, or not yet mature."""
    require_joinable(roles)
    at_once = roles.model_copy(update={"labels": Labels(missing=roles.labels.missing)})
    arrival = receive_labels(table, labels, at_once, _negative(labels, roles), None, datetime.now(UTC))
    if arrival.obstacle:
        raise DataError(arrival.obstacle.message.replace("this window", "the test data"))

    wait = roles.labels.mature_after
    joined = _only_mature(arrival.table, roles, wait) if wait else arrival.table
    if not (known := only_labelled(joined, roles).row_count):
        raise DataError("No test row is old enough for its label to be mature.")
    if known < joined.row_count:
        have = f"{known:,} of {counted(joined.row_count, 'test row')} have a{' mature' if wait else ''} label."
        joined.note(f"{have} Checks that need labels leave out the others.")
    return joined


def _only_mature(table: Table, roles: Roles, wait: timedelta) -> Table:
    time = Units(table, roles).time
    # A copy, since the models must get the column as it is.
    if time is None or (dated := with_times(table.with_columns(**{_TIME: table.column(time)}), _TIME)) is None:
        raise DataError(f"Labels mature after {spell_duration(wait)}, so the test rows need the policy's `time`.")
    is_mature = dated.numbers(_TIME) <= (datetime.now(UTC) - wait).timestamp()
    mature = {name: nw.when(is_mature).then(dated.column(name)) for name in map(table.require, roles.targets)}
    return replace(table, frame=dated.frame.with_columns(**mature).drop(_TIME))


def _negative(labels: Table, roles: Roles) -> object:
    """The labels may list only the positive rows."""
    if roles.labels.missing != "negative" or not labels.schema:
        return None
    if task := Task.named_by(roles):
        return task.negative
    try:
        target = labels.require(roles.sole_target)
        classes = find_classes([*labels.frequent([target], 3)[target]] or [roles.positive or 1], roles)
    except CheckError as error:
        raise DataError(f"The labels in {labels.source} cannot be used. {error}") from None
    return classes[0] if len(classes) == 2 else None
