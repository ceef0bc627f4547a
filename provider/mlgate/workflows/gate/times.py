"""What the times of the test rows say against a result, even where the policy does not ask."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Finding, judge
from mlgate.measurements import Rule
from mlgate.phrases import percent
from mlgate.predictions.units import Units
from mlgate.profiles.times import with_times
from mlgate.roles import Roles
from mlgate.tables.table import Table, count_of
from mlgate.tables.times import posix_unit
from mlgate.tables.values import ISO_TIME

if TYPE_CHECKING:
    import polars as pl

_FIRST_ROWS = 100
_MAX_COLUMNS = 8
_LATER_BY_CHANCE = 10
"""In a random split, the share of training rows after the last of n test rows is all but never over this / n."""


def time_columns(table: Table, roles: Roles) -> tuple[str, ...]:
    """The policy's `time` or, if the table has none, the columns whose first rows look like times."""
    if named := Units(table, roles).time:
        return (named,)
    others = set(
        map(table.find, filter(None, (*(roles.ids if len(roles.ids) == 1 else ()), *roles.targets, roles.weight)))
    )
    names = [name for name in table.schema if name not in others]
    typed = [name for name in names if table.kind(name) in ("date", "datetime")]
    untyped = [name for name in names if table.kind(name) in ("text", "int", "float")]
    first = table.engine.collect(table.frame.select(untyped).head(_FIRST_ROWS)) if untyped else ()
    return (*typed, *(column.name for column in first if _look_like_times(column.drop_nulls())))[:_MAX_COLUMNS]


def _look_like_times(values: pl.Series) -> bool:
    if values.is_empty():
        return False
    if values.dtype.is_numeric():
        return posix_unit(min(values), max(values)) is not None
    return all(re.match(ISO_TIME, str(value)) for value in values)


def unless_blocks_overturn(
    check: GateCheck, trial: Trial, columns: Sequence[str], run: Callable[[GateCheck, Trial], Sequence[Finding]]
) -> Sequence[Finding]:
    """A check's findings. Where the policy names no time, a Claim must also stand on the blocks of each such column."""
    findings = list(run(check, trial))
    for name in columns if not (check.needs().train or trial.units.time) else ():
        proven = {each.subject: at for at, each in enumerate(findings) if (each.kind, each.status) == ("claim", "pass")}
        if not proven:
            break
        units = Units(trial.scored.table, trial.roles.model_copy(update={"time": name}))
        for found in run(check, replace(trial, other_units=units, counterexamples=[])):
            if found.status == "inconclusive" and found.subject in proven:
                why = f"Row by row it would pass, but rows that are close in {name} may err together."
                message = f"{found.message} {why} Set `time: {name}` in the policy, and test on a longer span."
                findings[proven[found.subject]] = found.model_copy(update={"message": message})
    return findings


def notes_on_time(trial: Trial) -> Iterator[str]:
    with suppress(CheckError):
        if (name := trial.roles.time) and trial.units.blocks is None:
            lack = f"all have the same {name}, or none" if trial.units.time else f"lack {name}"
            yield f"The test rows {lack}, so no interval allows for the luck of a day."


def stale_test_rows(trial: Trial, columns: Sequence[str]) -> Iterator[Finding]:
    """A warning if the model has learnt from later rows than it is tested on, as when the test file never changes."""
    for name in columns:
        if trial.train and (later := _share_later(trial.train, trial.table, name)):
            message = (
                f"The test rows are older than {percent(later)} of the training rows, by {name}, so they cannot show "
                "what the model has learnt since. Gate on the latest rows."
            )
            yield judge(Rule(name, message, holds=False, value=later), check="stale_test_rows", severity="warn")
            return


def _share_later(train: Table, test: Table, name: str) -> float:
    """Of the training rows, those after the last test row. 0 if a random split could leave as many."""
    with suppress(CheckError):
        trained, tested = with_times(train, name), with_times(test, name)
        if trained and tested and (last := tested.aggregate({0: tested.numbers(name).max()})[0]) is not None:
            later = trained.aggregate({0: count_of(trained.numbers(name) > last)})[0] / max(trained.row_count, 1)
            return float(later) if later > min(_LATER_BY_CHANCE / tested.row_count, 0.5) else 0
    return 0
