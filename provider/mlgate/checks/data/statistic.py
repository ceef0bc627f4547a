from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from typing import Annotated, Literal, Self, get_args

import narwhals as nw
from pydantic import BeforeValidator, Field, model_validator

from mlgate.checks.batch import Batch
from mlgate.checks.data.rules import PerColumn, nothing_to_check, refuse_idle_bounds
from mlgate.errors import CheckError
from mlgate.measurements import Limit, Measurement, Rule
from mlgate.options import mistake
from mlgate.phrases import counted, figure, significant
from mlgate.tables.conditions import bounds_in
from mlgate.tables.durations import as_seconds, spell_seconds
from mlgate.tables.table import Table, count_of
from mlgate.tables.values import adapt, as_stored

_WORDS = {
    "std": "standard deviation",
    "min": "least value",
    "max": "greatest value",
    "distinct": "number of distinct values",
    "distinct_share": "share of distinct values",
}
_RELATIONS = {"min": "at least", "above": "above", "max": "at most", "below": "below"}
_EXAMPLES = {"number": "a number", "time": "a date such as 2024-01-31", "duration": "a duration such as 60s"}


_Bound = Annotated[
    float | str,
    Field(union_mode="left_to_right"),
    BeforeValidator(lambda given: str(given) if isinstance(given, date | timedelta) else given),
]
_Scale = Literal["number", "time", "duration"]
_SCALES: tuple[_Scale, ...] = get_args(_Scale)


class Statistic(PerColumn):
    """A summary of a column lies within bounds. Missing values are left out.

    For dates the bounds are dates, and for durations they are like `60s`. The value is then in seconds.
    """

    check: Literal["statistic"] = "statistic"
    of: Literal["mean", "median", "std", "sum", "min", "max", "quantile", "distinct", "distinct_share"] = Field(
        description="The summary. `std` is the sample's, and a quantile is interpolated linearly."
    )
    q: float | None = Field(None, ge=0, le=1, description="Which quantile, from 0 to 1.")
    min: _Bound | None = Field(None, description="The least that is allowed.")
    max: _Bound | None = Field(None, description="The most that is allowed.")
    above: _Bound | None = Field(None, description="It must be greater than this.")
    below: _Bound | None = Field(None, description="It must be less than this.")

    @model_validator(mode="after")
    def _need_a_quantile(self) -> Self:
        if (self.of == "quantile") != (self.q is not None):
            raise mistake("`of: quantile` and `q` go together.")
        refuse_idle_bounds(self)
        for key, bound in bounds_in(self).items():
            if all(_on_scale(bound, scale) is None for scale in _SCALES):
                raise mistake(f"{bound!r} is no number, date such as 2024-01-31, or duration such as 60s.", at=key)
        return self

    def _scale(self, table: Table) -> _Scale:
        """What the column holds. Of text, the bounds tell."""
        kind = table.kind(self.subject)
        if kind == "text":
            bound = max(bounds_in(self).values(), key=lambda each: isinstance(each, str))
            return next(scale for scale in _SCALES if _on_scale(bound, scale) is not None)
        return "time" if kind in ("date", "datetime") else "duration" if kind == "duration" else "number"

    def _limit(self, scale: _Scale) -> Limit:
        numbers = {key: _on_scale(bound, scale) for key, bound in bounds_in(self).items()}
        if None in numbers.values():
            raise CheckError(
                f"The {self._what} of {self.subject} is {_EXAMPLES[scale]}, and its bounds must be so too."
            )
        return Limit(**numbers)

    @property
    def _what(self) -> str:
        return _WORDS.get(self.of, self.of) if self.q is None else f"{self.q:g} quantile"

    def aggregates(self, batch: Batch) -> Mapping[str, nw.Expr]:
        table, name = batch.table, self.subject
        if self.of.startswith("distinct"):
            return {"value": table.column(name).n_unique(), "checked": table.count(name)}
        scale = self._scale(table)
        if scale == "time" and self.of == "sum":
            raise CheckError(f"{name} holds times, which have no sum.")
        numbers = {"number": table.numbers, "time": table.times, "duration": table.seconds}[scale](name)
        value = getattr(numbers, self.of)() if self.q is None else numbers.quantile(self.q, "linear")
        if table.kind(name) == "text":
            strays = table.strays(name) if scale == "number" else numbers.is_null() & ~table.is_missing(name)
            return {"value": value, "checked": numbers.count(), "strays": count_of(strays)}
        return {"value": value, "checked": table.count(name)}

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        value, checked = batch.totals["value"], batch.totals["checked"]
        what, scale = self._what, "number" if self.of.startswith("distinct") else self._scale(batch.table)
        if strays := batch.totals.get("strays"):
            raise CheckError(f"{self.subject} is not a {scale} in {counted(strays, 'row')}, so it has no {what}.")
        if not checked:
            raise nothing_to_check(batch.rows, self.subject)
        if self.of.startswith("distinct"):
            value -= checked < batch.rows
        if self.of == "distinct_share":
            value /= checked
        if value is None or math.isnan(value):
            raise CheckError(f"The {what} of {self.subject} is not defined on these rows.")
        scale = "duration" if scale == "time" and self.of == "std" else scale
        limit, spell = self._limit(scale), _SPELLINGS[scale]
        value = self._steadied(value, limit, batch.table.dtype(self.subject))
        wanted = " and ".join(f"{_RELATIONS[key]} {bound}" for key, bound in bounds_in(self).items())
        statement = f"The {what} of {self.subject} is {spell(value)}"
        yield Rule.stating(self.subject, statement, value, limit, "" if scale == "number" else wanted, n=checked)

    def _steadied(self, value: float, limit: Limit, dtype: nw.dtypes.DType) -> float:
        """Engines add in whatever order their threads finish, which moves the last digits from run to run."""
        is_rough = self.of in ("mean", "std", "sum") and value % 1
        for bound in (limit.min, limit.max, limit.above, limit.below):
            if bound is not None and math.isclose(value, as_stored(bound, dtype), rel_tol=1e-13 if is_rough else 0):
                return bound
        return significant(value, 12) if is_rough else value


def _on_scale(bound: float | str, scale: _Scale) -> float | None:
    if scale == "time":
        moment: datetime | None = adapt(bound, nw.Datetime("us", "UTC"))
        return moment.timestamp() if moment else None
    return as_seconds(bound) if scale == "duration" else None if isinstance(bound, str) else bound


def _spell_time(seconds: float) -> str:
    return f"{datetime(1970, 1, 1) + timedelta(seconds=round(seconds))}".removesuffix(" 00:00:00")


_SPELLINGS = {"number": figure, "time": _spell_time, "duration": spell_seconds}
