from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Literal, Self

import narwhals as nw
from pydantic import Field, model_validator

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import Bounded, PerColumn, nothing_to_check
from mlgate.errors import CheckError
from mlgate.measurements import Measurement
from mlgate.options import mistake
from mlgate.phrases import counted, figure
from mlgate.tables.table import count_of
from mlgate.tables.values import as_stored

_WORDS = {
    "std": "standard deviation",
    "min": "least value",
    "max": "greatest value",
    "distinct": "number of distinct values",
    "distinct_share": "share of distinct values",
}


class Statistic(PerColumn, Bounded):
    """A summary of a column lies within bounds. Missing values are left out."""

    check: Literal["statistic"] = "statistic"
    of: Literal["mean", "median", "std", "sum", "min", "max", "quantile", "distinct", "distinct_share"] = Field(
        description="The summary. `std` is the sample's, and a quantile is interpolated linearly."
    )
    q: float | None = Field(None, ge=0, le=1, description="Which quantile, from 0 to 1.")

    @model_validator(mode="after")
    def _need_a_quantile(self) -> Self:
        if (self.of == "quantile") != (self.q is not None):
            raise mistake("`of: quantile` and `q` go together.")
        return self

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        table, name = batch.table, self.subject
        if self.of.startswith("distinct"):
            return {"value": table.column(name).n_unique(), "checked": table.count(name)}
        if table.kind(name) in ("date", "datetime"):
            raise CheckError(f"{name} holds times, not numbers; use `range` or `freshness`.")
        numbers = table.numbers(name)
        value = getattr(numbers, self.of)() if self.q is None else numbers.quantile(self.q, "linear")
        if table.kind(name) == "text":
            return {"value": value, "checked": numbers.count(), "strays": count_of(table.strays(name))}
        return {"value": value, "checked": table.count(name)}

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        value, checked = batch.totals["value"], batch.totals["checked"]
        what = _WORDS.get(self.of, self.of) if self.q is None else f"{self.q:g} quantile"
        if strays := batch.totals.get("strays"):
            raise CheckError(f"{self.subject} is not a number in {counted(strays, 'row')}, so it has no {what}.")
        if not checked:
            raise nothing_to_check(batch.rows, self.subject)
        if self.of.startswith("distinct"):
            value -= checked < batch.rows
        if self.of == "distinct_share":
            value /= checked
        if value is None or math.isnan(value):
            raise CheckError(f"The {what} of {self.subject} is not defined on these rows.")
        value = self._steadied(value, batch.table.dtype(self.subject))
        yield self.held(f"The {what} of {self.subject} is {figure(value)}", value, checked)

    def _steadied(self, value: float, dtype: nw.dtypes.DType) -> float:
        """Engines add in whatever order their threads finish, which moves the last digits from run to run."""
        is_rough = self.of in ("mean", "std", "sum") and value % 1
        for bound in (self.min, self.max, self.above, self.below):
            if bound is not None and math.isclose(value, as_stored(bound, dtype), rel_tol=1e-13 if is_rough else 0):
                return bound
        return float(f"{value:.12g}") if is_rough else value
