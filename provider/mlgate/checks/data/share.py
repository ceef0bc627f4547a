from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Literal, Self

import narwhals as nw
from pydantic import Field, model_validator

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import Bounded, PerColumn, nothing_to_check
from mlgate.measurements import Measurement
from mlgate.options import Several, Value, mistake
from mlgate.phrases import counted, figure, listed
from mlgate.tables.conditions import bounds_in
from mlgate.tables.table import count_of


class ValueShare(PerColumn, Bounded):
    """The share of a column's values that equal a given one lies within bounds. Missing values are left out."""

    check: Literal["share"] = "share"
    value: Several[Value] = Field(description="The value to count, or several.")

    @model_validator(mode="after")
    def _need_shares(self) -> Self:
        for key, bound in bounds_in(self).items():
            if not 0 <= bound <= 1:
                raise mistake(f"`{key}` is a share from 0 to 1, so 10% is 0.1.", at=key)
        return self

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        matches = batch.table.is_in(self.subject, self.value)
        return {"matching": count_of(matches), "checked": matches.count()}

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        matching, checked = batch.totals["matching"], batch.totals["checked"]
        if not checked:
            raise nothing_to_check(batch.rows, self.subject)
        share, values = matching / checked, listed(self.value, joiner="or")
        statement = (
            f"{self.subject} is {values} in {matching:,} of {counted(checked, 'row')}, a share of {figure(share)}"
        )
        yield self.held(statement, share, checked)
