"""Each expectation of a suite as one part of its check."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
from pydantic import InstanceOf

from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.suites.compiling import compile_expectation
from mlgate.checks.data.suites.conditions import NotCompiled, rows_meeting
from mlgate.checks.data.suites.native import Native
from mlgate.checks.data.suites.reading import Expectation
from mlgate.checks.data.suites.spark_conditions import rows_meeting_sql
from mlgate.errors import CheckError
from mlgate.measurements import Measurement, Severity
from mlgate.tables.table import SPELLING, Table

_OF_TEXT = re.compile("regex|like_pattern|strftime|dateutil|lengths|json")
_IN_64_BITS = re.compile("column_values_to_(be_between|(not_)?be_in_set)")
"""For these, a 32-bit 0.1 is above 0.1."""


class _Part(DataCheck):
    """The check that does the work, with the expectation's rows, severity and name."""

    expectation: InstanceOf[Expectation]
    rule: InstanceOf[DataCheck]
    condition: Any = None
    failure: str | None = None

    @property
    def subject(self) -> str | None:
        return self.expectation.column

    def view(self, batch: Batch) -> Table:
        if self.failure:
            raise CheckError(self.failure)
        table = _as_the_author_saw_it(batch.table, self.expectation)
        return table if self.condition is None else table.filter(self.condition)

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        return self.rule.aggregates(batch)

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        return map(self._labelled, self.rule.measure(batch))

    def errored(self, message: str) -> Measurement:
        return self._labelled(super().errored(message))

    def broken_rows(self, batch: Batch) -> Table | None:
        return self.rule.broken_rows(batch)

    def _labelled(self, measured: Measurement) -> Measurement:
        details = {**measured.details, "expectation": self.check, "compiled": not isinstance(self.rule, Native)}
        severity: Severity | None = "warn" if self.expectation.only_warns else None
        return replace(measured, subject=self.subject, details=details, severity=severity)


def parts_of(expectations: list[Expectation], table: Table) -> list[DataCheck]:
    return [_part(expectation, _as_the_author_saw_it(table, expectation)) for expectation in expectations]


def _as_the_author_saw_it(table: Table, expectation: Expectation) -> Table:
    """In a file, dates and amounts that the expectation treats as text are text, as pandas would have left them."""
    table, options = table.as_verbatim, expectation.options
    is_set_of_text = isinstance(values := options.get("value_set"), list) and str in map(type, values)
    name = expectation.column and table.find(expectation.column)
    if name and SPELLING + name in table.schema and (is_set_of_text or _OF_TEXT.search(expectation.type)):
        return table if expectation.as_times else table.with_columns(**{name: nw.col(SPELLING + name)})
    if name and table.dtype(name) == nw.Float32 and _IN_64_BITS.search(expectation.type):
        return table.with_columns(**{name: table.stored(name).cast(nw.Float64)})
    return table


def _part(expectation: Expectation, table: Table) -> _Part:
    kind, options = expectation.type, dict(expectation.options)
    condition, parser = options.pop("row_condition", None), options.pop("condition_parser", None)
    # On a pandas frame, Great Expectations cannot read a condition that was written for Spark.
    is_sql, rows = parser == "spark" and isinstance(condition, str), None
    native = Native(
        check=kind,
        options=options if is_sql else dict(expectation.options),
        parameters=dict(expectation.parameters),
        as_times=expectation.as_times,
    )
    try:
        rows = rows_meeting_sql(condition, table) if is_sql and condition else None
        if expectation.as_times and table.kind(expectation.column or "") == "text":
            raise NotCompiled
        rule = compile_expectation(kind, options, table)
        rows = rows_meeting(condition, table) if condition and not is_sql else rows
    except CheckError as error:
        return _Part(check=kind, expectation=expectation, rule=native, failure=str(error))
    except (NotCompiled, KeyError, TypeError, ValueError, SyntaxError):
        # Options that our checks refuse are for Great Expectations to accept or refuse.
        return _Part(check=kind, expectation=expectation, rule=native, condition=rows)
    return _Part(check=kind, expectation=expectation, rule=rule, condition=rows)
