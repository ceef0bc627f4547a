"""Which column plays which part, as far as a sample shows."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from mlgate.errors import DataError, UsageError
from mlgate.phrases import listed
from mlgate.predictions.units import read_numbers
from mlgate.profiles.times import with_times
from mlgate.roles import TaskName
from mlgate.tables.table import Table
from mlgate.workflows.starting_policy.data_checks import MAX_LEVELS, holds_times
from mlgate.workflows.starting_policy.spelling import spell

Levels = dict[str, dict[Any, int]]
"""Each column's commonest values, with their counts."""

_ID_NAME = re.compile(r"(?i:^id|[_ -]id|uuid)$|[a-z]I[Dd]$")
_EVENT_NAME = re.compile(
    r"(?i)((event|created?|scored?|predict(ed|ion)|logged|request(ed)?|transaction)[_ -]?)?"
    r"(at|on|ts|ds|dt|day|date|time|datetime|timestamp)"
)
_ROWS_PER_ID = 100
"""What is shared by more rows than this, such as a store's id, is a category."""


def guess_task(table: Table, levels: Levels, targets: Sequence[str]) -> TaskName:
    def are_numbers(name: str) -> bool:
        values = levels[name]
        is_many = len(values) > (MAX_LEVELS if len(targets) == 1 else 2)
        return table.kind(name) in ("int", "float") and (is_many or any(value % 1 for value in values))

    return "regression" if any(map(are_numbers, targets)) else "classification"


def settle_positive(levels: Levels, targets: Sequence[str], task: TaskName, positive: Any) -> Any:
    """As the sample spells it. Refuses targets that cannot be learnt."""
    for name in targets:
        if len(levels.get(name, ())) < 2:
            raise DataError(f"{name} needs at least two different values.")
    classes, named = {label for name in targets for label in levels[name]}, listed(targets)
    is_binary = task == "classification" and len(classes) == 2
    if task == "classification" and len(targets) > 1 and not is_binary:
        raise UsageError(f"Several targets must be numbers, or share the same two classes, which {named} do not.")
    if positive is not None:
        fits = [label for label in classes if str(label).casefold() == str(positive).casefold() or label == positive]
        if not is_binary or not fits:
            raise UsageError(f"The positive class must be one of exactly two values of {named}.")
        return fits[0]
    if is_binary and classes != {0, 1}:
        either = listed(sorted(classes), joiner="or")
        raise UsageError(f"Say with --positive which value of {named} is the positive class: {either}.")
    return None


def guess_id_and_time(table: Table, levels: Levels, group: str | None) -> tuple[list[str], str | None]:
    """`levels` are those of the columns that have no role yet."""
    named = [name for name in levels if _ID_NAME.search(name)]
    keys = [name for name in named if set(levels[name].values()) == {1}]
    ids = keys or [name for name in named if _names_individuals(table, name, levels[name])]
    time = _time_column(table, {name: values for name, values in levels.items() if name not in ids})
    if group and not keys:
        pairs = ([group, name] for name in (time, *named) if name)
        return next((pair for pair in pairs if not table.repeats(pair).shared), []), time
    return ids[:1], time


def _names_individuals(table: Table, name: str, commonest: Collection[Any]) -> bool:
    """Such as customers, each of whom has a few rows."""
    if len(commonest) <= MAX_LEVELS:
        return False
    repeats = table.repeats([name])
    return repeats.rows <= _ROWS_PER_ID * (repeats.rows - repeats.shared + repeats.sets)


def _time_column(table: Table, levels: Levels) -> str | None:
    """Every row has a time of its own happening, which its order or its name tells from a birthday or a due date."""
    ranks = {}
    for name, values in levels.items():
        may_be = table.kind(name) in ("date", "datetime") or (values and holds_times(table, name, values))
        if may_be and (dated := with_times(table, name)):
            seconds = read_numbers(dated, name)
            steps = np.sign(np.diff(seconds))
            is_ordered = steps.any() and abs(steps.sum()) >= 0.9 * np.abs(steps).sum()
            is_named = bool(_EVENT_NAME.fullmatch(name))
            # Numbers that rise may as well be serial numbers.
            if not np.isnan(seconds).any() and (is_named or (is_ordered and table.kind(name) not in ("int", "float"))):
                ranks[name] = bool(is_ordered), is_named, np.count_nonzero(steps)
    return max(ranks, key=ranks.__getitem__, default=None)


def hint_on_time(table: Table) -> Iterator[str]:
    if name := next((name for name in table.schema if table.kind(name) in ("date", "datetime")), None):
        yield f"# time: {spell(name)}  # If this is when a row was scored. Without it, a day's luck counts as proof."
