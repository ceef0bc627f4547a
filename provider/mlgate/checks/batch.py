"""What a data check is, and what it is given."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

import narwhals as nw

from mlgate.checks.base import Check, Stage
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Errored, Measurement
from mlgate.roles import Roles
from mlgate.tables.table import ROW_NUMBER, SPELLING, Table


@dataclass(frozen=True)
class Batch:
    """The rows under validation, after the check's `where`."""

    table: Table
    roles: Roles
    now: datetime
    tables: Mapping[str | Path, Table] = field(default_factory=dict)
    documents: Mapping[Path, bytes] = field(default_factory=dict)
    totals: Mapping[str, Any] = field(default_factory=dict)
    """In `measure`: the check's aggregates by name, and "rows"."""

    @property
    def rows(self) -> int:
        return int(self.totals["rows"])

    @property
    def columns(self) -> list[str]:
        return [name for name in self.table.schema if name != ROW_NUMBER and not name.startswith(SPELLING)]

    @property
    def target(self) -> str:
        return self.roles.sole_target

    @property
    def features(self) -> list[str]:
        """The policy's `features`, or else every column with no role."""
        taken = {self.table.find(name) for name in self.roles.columns_with_a_role}
        features = list(self.roles.features or (name for name in self.columns if name not in taken))
        if not features:
            raise CheckError("Every column has a role, so there are no features to check.")
        return features


class DataCheck(Check):
    """A fact about a batch. Name what to count in `aggregates`, and read the counts in `measure`."""

    family = "data"
    stage: ClassVar[Stage] = "data"
    kind: ClassVar[Kind] = "rule"

    def parts(self, batch: Batch) -> Iterable[DataCheck]:
        """The checks that this one stands for, such as one for each column. An error in one spares the others."""
        return (self,)

    def view(self, batch: Batch) -> Table:
        """The table that the other methods get, for a check that must first add a column or leave rows out."""
        return batch.table

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        """What to compute in the scan that all checks share."""
        return {}

    @abstractmethod
    def measure(self, batch: Batch) -> Iterable[Measurement]: ...

    def errored(self, message: str) -> Measurement:
        """What a CheckError becomes."""
        return Errored(self.subject, message)

    def broken_rows(self, batch: Batch) -> Table | None:
        """The rows to blame, if there are any such. Here the table has a ROW_NUMBER column."""
        return None
