"""Run a policy's `data:` checks on a batch."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from mlgate.checks.batch import Batch, DataCheck
from mlgate.errors import UsageError
from mlgate.measurements import Measurement, Rule
from mlgate.options import read_beside_policy
from mlgate.policy import PolicyLike, load_policy
from mlgate.report import Report
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.workflows.exporting import Destination, export_rows, refuse_bad_destinations
from mlgate.workflows.running import run_checks
from mlgate.workflows.scanning import plan, scan
from mlgate.workflows.summaries import summarise


def validate(
    data: Any,
    policy: PolicyLike,
    *,
    tables: Mapping[str, Any] | None = None,
    now: datetime | None = None,
    broken_rows: Destination = None,
    clean_rows: Destination = None,
) -> Report:
    """Check a batch of rows against the policy's `data:` section.

    `tables` are the other tables that `references` checks name. `now` is the moment from which `freshness` counts.
    Nothing is written unless `broken_rows` or `clean_rows` names a file.
    """
    started = time.perf_counter()
    policy = load_policy(policy)
    checks = cast(Sequence[DataCheck], policy.checks("data"))
    files = [path for check in checks for path in check.needs().files]
    refuse_bad_destinations([data, *(tables or {}).values(), *files], broken_rows, clean_rows)
    now = now or datetime.now(UTC)
    whole = Batch(
        table=open_table(data, policy.read),
        roles=policy,
        now=now if now.tzinfo else now.replace(tzinfo=UTC),
        tables=_open_other_tables(checks, tables or {}),
        documents={path: read_beside_policy(path) for check in checks for path in check.needs().documents},
    )

    planned = plan(checks, whole)
    rows = scan([part for parts in planned for part in parts], whole.table)
    parts_of = {id(check): parts for check, parts in zip(checks, planned, strict=True)}

    def measure(check: DataCheck) -> Iterator[Measurement]:
        for part in parts_of[id(check)]:
            if rows:
                yield from part.measure()
            else:
                empty = "The batch is empty."
                yield Rule(part.check.subject, empty, holds=False, value=0, n=0, severity="block")

    findings = run_checks(checks, measure)
    if broken_rows or clean_rows:
        sure = not any(finding.status == "error" and finding.severity == "block" for finding in findings)
        measured = [(check, parts_of[id(check)]) for check in checks]
        export_rows(measured, whole, broken=broken_rows, clean=clean_rows, sure=sure)
    return Report(
        stage="data",
        findings=findings,
        rules_hash=policy.rules_hash("data"),
        data=summarise(whole.table, rows=rows),
        model=policy.model,
        notes=tuple(whole.table.notes),
        seconds=time.perf_counter() - started,
    )


def _open_other_tables(checks: Sequence[DataCheck], given: Mapping[str, Any]) -> dict[str | Path, Table]:
    opened = {}
    for check in checks:
        for name in check.needs().tables:
            if isinstance(name, str) and name not in given:
                raise UsageError(f"The policy refers to a table named {name!r}, which was not given.")
            if name not in opened:
                opened[name] = open_table(given[name] if isinstance(name, str) else name, getattr(check, "read", None))
    return opened
