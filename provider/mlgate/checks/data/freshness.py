from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal

import narwhals as nw
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.errors import CheckError
from mlgate.measurements import Measurement, Rule
from mlgate.options import Duration, spell_duration
from mlgate.phrases import figure
from mlgate.tables.table import Table

_DAY = 86_400


class Freshness(DataCheck):
    """The newest row is recent. The value is its age in seconds.

    A date lasts until the end of its day. Rows dated more than a day ahead are left out, so that one cannot hide a
    stale batch.
    """

    check: Literal["freshness"] = "freshness"
    max_age: Duration = Field(description="How old the newest row may be, such as 90m, 12h or 2d.")
    column: str | None = Field(None, description="By default, the policy's `time`.")

    @property
    def subject(self) -> str | None:
        return self.column

    def needs(self) -> Needs:
        return Needs(columns=(self.column,) if self.column else ())

    def _column(self, batch: Batch) -> str:
        if (name := self.column or batch.roles.time) is None:
            raise CheckError("Freshness needs a `column`, or the policy's `time`.")
        return name

    def view(self, batch: Batch) -> Table:
        from mlgate.profiles.times import with_times

        return with_times(batch.table, self._column(batch)) or batch.table

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        times = batch.table.times(self._column(batch))
        return {"newest": nw.when(times <= batch.now.timestamp() + _DAY).then(times).max(), "checked": times.count()}

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        name, newest, checked = self._column(batch), batch.totals["newest"], batch.totals["checked"]
        if not checked:
            raise CheckError(f"{name} has no times, so there was nothing to check. Text must be like 2024-01-31.")
        if newest is None:
            yield Rule(name, f"Every {name} lies in the future.", holds=False, n=checked)
            return
        age = max(batch.now.timestamp() - newest - (_DAY if batch.table.kind(name) == "date" else 0), 0)
        message = f"The newest {name} is {_spell(age)} old; up to {spell_duration(self.max_age)} is allowed."
        limit = self.max_age.total_seconds()
        yield Rule(name, message, holds=age <= limit, value=round(age), threshold=limit, n=checked)


def _spell(seconds: float) -> str:
    unit, size = ("days", _DAY) if seconds >= 2 * _DAY else ("hours", 3600) if seconds >= 7200 else ("minutes", 60)
    return f"{figure(round(seconds / size, 1))} {unit}"
