"""Write out the rows that broke a rule, and those that broke none."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from mlgate.checks.batch import Batch, DataCheck
from mlgate.errors import UsageError
from mlgate.measurements import Rule
from mlgate.phrases import counted, listed
from mlgate.tables.destinations import Destination, located
from mlgate.tables.read.files import VERSION, Location
from mlgate.tables.table import ROW_NUMBER
from mlgate.tables.writing import write_rows, writer_for
from mlgate.workflows.validation.scanning import Part, narrowed

ROW, REASON = "mlgate_row", "mlgate_reason"


def refuse_bad_destinations(sources: Sequence[object], *destinations: Destination | None) -> None:
    """Refuse an unknown format, and any file that would take the place of the data or be read with it next time."""
    taken = [_place(source) for source in sources if isinstance(source, str | os.PathLike | Location)]
    for destination in map(located, filter(None, destinations)):
        writer_for(destination)
        path = _place(destination)
        if any(path.is_relative_to(other) or path.match(str(other)) for other in taken):
            raise UsageError(f"{destination.name} is part of the data, or is named twice; choose another file.")
        taken.append(path)


def _place(given: Destination) -> Path:
    """Only to be compared with another. A store's address becomes a path that no file has."""
    text = (given.address or given.path) if isinstance(given, Location) else os.fspath(given)
    return Path(text.partition(VERSION)[0].removeprefix("file://")).resolve()


def export_rows(
    checks: Sequence[tuple[DataCheck, list[Part]]],
    whole: Batch,
    *,
    broken: Destination | None,
    clean: Destination | None,
    sure: bool,
) -> None:
    """Unless `sure` that every blocking check ran, no row is known to be clean."""
    numbered = replace(whole, table=whole.table.numbered())
    blamed = [pl.DataFrame(schema={ROW_NUMBER: pl.get_index_type(), REASON: pl.String})]
    for check, parts in checks:
        for part in parts:
            if not any(isinstance(measured, Rule) and measured.broken_rows for measured in part.measured):
                continue
            batch = narrowed(numbered, check.for_value(part.value) if part.value else check)
            if rows := part.check.broken_rows(replace(batch, table=part.check.view(batch))):
                reason = ": ".join(filter(None, [check.name or part.check.check, part.check.subject]))
                blamed.append(rows.rows([ROW_NUMBER]).with_columns(pl.lit(reason).alias(REASON)))
    reasons = pl.concat(blamed).group_by(ROW_NUMBER).agg(pl.col(REASON).str.join("; ")).lazy()

    every: pl.LazyFrame = numbered.table.frame.select(ROW_NUMBER, *whole.columns).to_native()
    if broken:
        found = every.drop(ROW, REASON, strict=False).join(reasons, on=ROW_NUMBER, maintain_order="left")
        write_rows(found.with_columns((pl.col(ROW_NUMBER) + 1).alias(ROW)).drop(ROW_NUMBER), broken)
    if clean:
        others = every.join(reasons, on=ROW_NUMBER, how="anti", maintain_order="left").drop(ROW_NUMBER)
        write_rows(others if sure else others.clear(), clean)
        if not sure:
            whole.table.notes.append("A check could not run, so no row was written as clean.")
        elif not (broken_by := pl.concat(blamed).unique()).is_empty():
            whole.table.notes.append(_left_out(broken_by, whole.table.row_count))


def _left_out(blamed: pl.DataFrame, rows: int) -> str:
    counts = blamed.group_by(REASON).len().sort("len", REASON, descending=[True, False])
    return (
        f"The clean rows leave out {blamed[ROW_NUMBER].n_unique():,} of {counted(rows, 'row')}, for breaking a rule, "
        "even one that only warns or that `mostly` tolerates: "
        f"{listed(f'{reason} ({count:,})' for reason, count in counts.iter_rows())}."
    )
