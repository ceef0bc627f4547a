"""Run a policy's `data:` checks on a batch."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data import Expectations, RowCount
from mlgate.checks.data.rules import PerColumn
from mlgate.errors import UsageError
from mlgate.measurements import Measurement, Rule
from mlgate.options import read_beside_policy
from mlgate.policy import PolicyLike, load_policy
from mlgate.report import Report
from mlgate.tables.destinations import Destination
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.workflows.running import run_checks
from mlgate.workflows.summaries import summarise
from mlgate.workflows.validation.exporting import export_rows, refuse_bad_destinations
from mlgate.workflows.validation.scanning import Part, plan, scan


def validate(
    data: Any,
    policy: PolicyLike,
    *,
    tables: Mapping[str, Any] | None = None,
    now: datetime | None = None,
    broken_rows: Destination | None = None,
    clean_rows: Destination | None = None,
) -> Report:
    """Check a batch of rows against the policy's `data:` section.

    `tables` are the other tables that `references` checks name. `now` is the moment from which `freshness` counts.
    Nothing is written unless `broken_rows` or `clean_rows` names a file.
    """
    started = time.perf_counter()
    policy = load_policy(policy)
    checks = policy.checks("data")
    files = [path for check in checks for path in check.needs().files]
    refuse_bad_destinations([data, *(tables or {}).values(), *files], broken_rows, clean_rows)
    now = now or datetime.now(UTC)
    table = open_table(data, policy.read, only=() if broken_rows or clean_rows else _columns_read(checks))
    has_suite = any(isinstance(check, Expectations) for check in checks)
    whole = Batch(
        table=replace(table, frame=table.with_spellings) if has_suite and table.with_spellings else table,
        roles=policy,
        now=now if now.tzinfo else now.replace(tzinfo=UTC),
        tables=_open_other_tables(checks, tables or {}),
        documents={path: read_beside_policy(path) for check in checks for path in check.needs().documents},
    )

    planned = plan(checks, whole)
    rows = scan([part for parts in planned for part in parts], whole.table)

    def measure(part: Part, _: DataCheck) -> Iterator[Measurement]:
        if rows:
            yield from part.measure()
        else:
            yield Rule(part.check.subject, "The batch is empty.", holds=False, value=0, n=0, severity="block")

    # Each part is run on its own, so that one which raises does not take the later ones with it.
    measured = list(zip(checks, planned, strict=True))
    findings = tuple(
        finding.of_value(part.value.label) if part.value else finding
        for check, parts in measured
        for part in parts
        for finding in run_checks([check], partial(measure, part))
    )
    if broken_rows or clean_rows:
        sure = not any(finding.status == "error" and finding.severity == "block" for finding in findings)
        export_rows(measured, whole, broken=broken_rows, clean=clean_rows, sure=sure)
    return Report(
        stage="data",
        findings=findings,
        rules_hash=policy.rules_hash("data"),
        data=summarise(table, rows=rows),
        model=policy.model,
        notes=tuple(whole.table.notes),
        seconds=time.perf_counter() - started,
    )


def _columns_read(checks: Sequence[DataCheck]) -> list[str]:
    """None, unless every check is known to read only those that it names. A user's own need not say."""
    if all(isinstance(check, PerColumn | RowCount) and check.__module__.startswith("mlgate.") for check in checks):
        return [name for check in checks for name in (*check.needs().columns, *check.chosen_by)]
    return []


def _open_other_tables(checks: Sequence[DataCheck], given: Mapping[str, Any]) -> dict[str | Path, Table]:
    opened = {}
    for check in checks:
        for name in check.needs().tables:
            if isinstance(name, str) and name not in given:
                raise UsageError(f"The policy refers to a table named {name!r}, which was not given.")
            if name not in opened:
                opened[name] = open_table(given[name] if isinstance(name, str) else name, getattr(check, "read", None))
    return opened
