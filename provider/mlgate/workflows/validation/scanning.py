"""Run data checks with all their aggregates in one query."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw

from mlgate.checks.batch import Batch, DataCheck
from mlgate.errors import CheckError, MlgateError
from mlgate.measurements import Measurement
from mlgate.tables.splitting import EachValue, split
from mlgate.tables.table import Table, aggregate_together


@dataclass(eq=False)
class Part:
    """One piece of a check on its way through the scan."""

    check: DataCheck
    batch: Batch
    aggregates: Mapping[str, nw.Expr] = field(default_factory=dict)
    failure: Exception | None = None
    """Kept until the check's turn comes, so that it becomes that check's finding."""
    measured: list[Measurement] = field(default_factory=list)
    value: EachValue | None = None

    def measure(self) -> Iterator[Measurement]:
        try:
            if self.failure:
                raise self.failure
            self.measured = list(self.check.measure(self.batch))
        except CheckError as error:
            self.measured = [self.check.errored(str(error))]
        yield from self.measured


def narrowed(batch: Batch, check: DataCheck) -> Batch:
    """The rows that the check's `where` keeps."""
    return batch if check.where is None else replace(batch, table=batch.table.filter(check.where.matches(batch.table)))


def plan(checks: Iterable[DataCheck], whole: Batch) -> list[list[Part]]:
    """Each check's parts, with what they want counted."""
    views: dict[tuple[str, str | None], Mapping[EachValue | None, Batch]] = {}
    planned = []
    for check in checks:
        try:
            rows = repr(check.where), check.each
            if rows not in views:
                views[rows] = _by_value(narrowed(whole, check), check.each)
            parts = [
                replace(_plan_part(part, batch), value=value)
                for value, batch in views[rows].items()
                for part in check.parts(batch)
            ]
            planned.append(parts or [Part(check, whole, failure=CheckError("The check measured nothing."))])
        except Exception as error:
            planned.append([Part(check, whole, failure=error)])
    return planned


def _by_value(batch: Batch, each: str | None) -> Mapping[EachValue | None, Batch]:
    tables = split(batch.table, each) if each else {}
    return {value: replace(batch, table=table) for value, table in tables.items()} or {None: batch}


def _plan_part(check: DataCheck, batch: Batch) -> Part:
    try:
        viewed = replace(batch, table=check.view(batch))
        return Part(check, viewed, check.aggregates(viewed))
    except Exception as error:
        return Part(check, batch, failure=error)


def scan(parts: list[Part], whole: Table) -> int:
    """Give each part its totals, and return the number of rows."""
    try:
        return _scan_together(parts, whole)
    except MlgateError:
        raise
    except Exception as error:
        if len(parts) == 1:
            parts[0].failure = error
            return whole.row_count
        # One check's expression has spoiled the query. Halving finds it in a few scans, however many checks there are.
        half = len(parts) // 2
        scan(parts[:half], whole)
        return scan(parts[half:], whole)


def _scan_together(parts: list[Part], whole: Table) -> int:
    requests: dict[int, tuple[Table, dict[Any, nw.Expr]]] = {}

    def wanted_of(table: Table) -> dict[Any, nw.Expr]:
        return requests.setdefault(id(table.frame), (table, {id(table.frame): nw.len()}))[1]

    wanted_of(whole)
    for part in parts:
        wanted_of(part.batch.table).update({(part, name): each for name, each in part.aggregates.items()})
    totals = aggregate_together(list(requests.values()))
    for part in parts:
        own = {name: totals[part, name] for name in part.aggregates}
        part.batch = replace(part.batch, totals={"rows": totals[id(part.batch.table.frame)], **own})
    return int(totals[id(whole.frame)])
