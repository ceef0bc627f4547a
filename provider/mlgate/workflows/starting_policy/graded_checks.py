"""The gate's and monitoring's checks for a model or a prompt whose answers are graded."""

from __future__ import annotations

from collections.abc import Iterator

from mlgate.errors import CheckError, DataError, UsageError
from mlgate.phrases import significant
from mlgate.roles import Roles
from mlgate.tables.table import Table
from mlgate.workflows.starting_policy.spelling import entry


def graded_gate_checks(table: Table, roles: Roles, *, retraining: bool) -> Iterator[str]:
    mean, spread = _usual_grade(table, roles)
    if not roles.human:
        yield "  # A judge can favour one model. Have people grade 200 random rows too, and set `human`."
    elif isinstance(roles.human, str):
        yield "  # To compare two models, name a column for each, as in `human: {new: new_human, old: old_human}`."
    yield entry("valid_output")
    yield entry("metric", metric="mean_grade", min=significant(mean - spread, 2))
    margin = {"by": -significant(spread / 10, 1), "require": "estimate"} if retraining else {}
    yield entry("beats_champion", metric="mean_grade", **margin)


def graded_monitor_checks(roles: Roles) -> Iterator[str]:
    yield entry("volume", severity="warn")
    yield entry("feature_drift", severity="warn")
    yield entry("prediction_drift", severity="warn")
    if roles.human:
        yield "  # `mean_grade` also sees what the judge misses, but needs 10 human grades or more in each window."
    yield entry("performance", metric="mean_judge_grade" if roles.human else "mean_grade", max_drop="5%")


def _usual_grade(table: Table, roles: Roles) -> tuple[float, float]:
    """The mean and the standard deviation, of people's grades if there are any."""
    try:
        name, *_ = map(table.require, [*roles.human_columns.values(), *roles.human_columns] or [roles.prediction])
        grades = table.numbers(name)
    except CheckError as error:
        raise UsageError(f"{error} Name the columns of grades with --score and --human.") from None
    mean, spread = table.aggregate({"mean": grades.mean(), "spread": grades.std()}).values()
    if not spread:
        raise DataError(f"{name} needs at least two different grades, as numbers.")
    return mean, spread
