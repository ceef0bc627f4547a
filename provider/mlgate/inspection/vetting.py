"""Whether a case is fit to be saved. Every later candidate is tested on it, so a bad one would stop them all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from mlgate.checks.behaviour import Examples
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError, MlgateError
from mlgate.judge import Finding
from mlgate.policy import Policy
from mlgate.tables.sources import open_table
from mlgate.workflows.validation.validate import validate

_ORDINARY_ROWS = 1_000


class Twin(NamedTuple):
    """A known case with the same inputs."""

    place: str
    answer: Any
    position: int | None
    """In the file that cases are saved to, if that is where it is."""


def twins(row: pl.DataFrame, trial: Trial, policy: Policy, file: Path) -> Iterator[Twin]:
    """In any of the policy's `examples`, read as the gate reads them."""
    wanted = _trimmed(row.select(trial.inputs).row(0))
    for check in (each for each in policy.gate if isinstance(each, Examples)):
        # A file that is missing or empty has none, and one that is broken is told of by the gate.
        with suppress(CheckError, MlgateError):
            table = open_table(check.file, policy.read) if check.file and check.file.exists() else None
            readable = check if table else check.model_copy(update={"file": None})
            cases, rows = readable.known(replace(trial, tables={check.file: table} if check.file and table else {}))
            first = len(cases) - (table.row_count if table and check.file == file else 0)
            for at, inputs in enumerate(rows.select(trial.inputs).iter_rows()):
                if _trimmed(inputs) == wanted:
                    yield Twin(cases[at][0], rows.row(at)[-1], at - first if at >= first else None)


def broken_rule(row: pl.DataFrame, others: pl.DataFrame, policy: Policy) -> Finding | None:
    """A blocking rule of `data:` that the row breaks by itself, and that does not tolerate it among ordinary rows."""
    checks = tuple(check for check in policy.data if check.severity == "block" and not check.needs().tables)
    if not checks:
        return None
    rules = policy.model_copy(update={"data": checks})
    alone = [each for each in validate(row, rules).findings if each.is_problem and each.details.get("broken_rows")]
    among = validate(pl.concat([row, others.head(_ORDINARY_ROWS)]), rules).findings if alone else ()
    refusing = {(each.identity, each.subject) for each in among if each.is_problem}
    return next((each for each in alone if (each.identity, each.subject) in refusing), None)


def _trimmed(cells: tuple[Any, ...]) -> list[Any]:
    return [(cell.strip() or None) if isinstance(cell, str) else None if cell != cell else cell for cell in cells]
