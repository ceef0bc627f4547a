from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal, NamedTuple

import narwhals as nw
from pydantic import Field, PositiveFloat, field_validator

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.checks.data.rows_per_group import MAX_NAMED, spell_value
from mlgate.errors import CheckError
from mlgate.measurements import Measurement, Rule
from mlgate.options import Duration, Several, spell_duration
from mlgate.phrases import counted, figure, percent, significant
from mlgate.tables.table import Table, count_of

_DAY = 86_400
_MONTH = 365.2425 * _DAY / 12
_CALENDAR = {"business_day": _DAY, "month": _MONTH, "quarter": 3 * _MONTH, "year": 12 * _MONTH}
"""Their mean lengths, from which the real ones differ by far less than half a step."""
_AT, _BEFORE, _DAY_AT, _DAY_BEFORE, _LACKING = (f"mlgate {name}" for name in ("at", "before", "day", "eve", "lacking"))


class Step(NamedTuple):
    size: float
    """In seconds, or in the column's own numbers."""
    calendar: str | None = None


class NoGaps(DataCheck):
    """No series skips a time between its first and its last. The value is the number of times that are lacking.

    Rows may be in any order, share a time, or be up to half a step late. Rows with no time are left out.
    """

    check: Literal["no_gaps"] = "no_gaps"
    column: str | None = Field(None, description="By default, the policy's `time`.")
    by: Several[str] | None = Field(None, description="The columns that name a series. By default, `group`, if any.")
    step: Literal["business_day", "month", "quarter", "year"] | PositiveFloat | Duration | None = Field(
        None, description="A duration such as 1h, a calendar step, or a number. By default the commonest."
    )
    holidays: tuple[date, ...] = Field((), max_length=200, description="Days that a daily series may skip.")
    mostly: float = Field(1.0, ge=0, le=1, description="The least share of the times that must be there.")

    @field_validator("step")
    @classmethod
    def _refuse_no_time(cls, step: object) -> object:
        if step is not None and not step:
            raise ValueError("`step` must be more than 0.")
        return step

    @property
    def subject(self) -> str | None:
        return self.column

    def needs(self) -> Needs:
        return Needs(columns=(*filter(None, [self.column]), *(self.by or ())))

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        if (name := self.column or batch.roles.time) is None:
            raise CheckError("Finding gaps needs a `column`, or the policy's `time`.")
        moves = _Moves.of(batch.table, name, self.by or tuple(filter(None, [batch.roles.group])))
        step = self._step(moves)
        table = moves.table.with_columns(**{_LACKING: self._lacking(step)})
        lacking = nw.col(_LACKING)
        of_series = table.frame.group_by(moves.keys).agg(lacking.sum(), **{_AT: nw.len()})
        sums = of_series.select(lacking.sum(), moves=nw.col(_AT).sum(), series=nw.len(), hit=count_of(lacking > 0))
        found = {key: int(total or 0) for key, total in table.engine.totals([sums]).items()}
        if not found["moves"]:
            raise CheckError(f"No series has two different times in {name}, so there was nothing to check.")

        expected = found["moves"] + found["series"] + found[_LACKING]
        unit = step.calendar.replace("_", " ") if step.calendar else moves.spell(step.size)
        pace = f"one every {unit}" + ("" if self.step else ", as is usual in these rows")
        message = f"{name} has all {counted(expected, 'time')} in {found['series']:,} series ({pace})."
        if found[_LACKING]:
            allowed = "none may be" if self.mostly == 1 else f"up to {percent(1 - self.mostly)} may be"
            message = (
                f"{name} skips {found[_LACKING]:,} of {counted(expected, 'time')} ({pace}), in {found['hit']:,} of "
                f"{found['series']:,} series; {allowed} skipped. {_longest(table, moves, found['series'])}"
            )
        most = int(expected * (1 - self.mostly) + 1e-9)
        yield Rule(name, message, holds=found[_LACKING] <= most, value=found[_LACKING], threshold=most, n=expected)

    def _step(self, moves: _Moves) -> Step:
        if self.step is None:
            return moves.usual_step()
        if isinstance(self.step, float) == moves.is_dated:
            held, wanted = ("times", "a duration such as 1d, or `month`") if moves.is_dated else ("numbers", "a number")
            raise CheckError(f"{moves.name} holds {held}, so `step` must be {wanted}.")
        if isinstance(self.step, str):
            return Step(_CALENDAR[self.step], self.step)
        return Step(self.step if isinstance(self.step, float) else self.step.total_seconds())

    def _lacking(self, step: Step) -> nw.Expr:
        """How many times are skipped just before each row."""
        day, eve, holidays = nw.col(_DAY_AT), nw.col(_DAY_BEFORE), {*self.holidays}
        if step.calendar == "business_day":
            lacking = _business_days_before(day) - _business_days_before(eve + 1)
            holidays = {each for each in holidays if each.weekday() < 5}
        else:
            lacking = ((nw.col(_AT) - nw.col(_BEFORE)) / step.size - 0.5).floor()
        if holidays and step.size == _DAY:
            days = sorted((each - date(1970, 1, 1)).days for each in holidays)
            lacking = lacking - _added([((eve < each) & (day > each)).cast(nw.Int64) for each in days])
        return nw.when(lacking > 0).then(lacking).otherwise(0).cast(nw.Int64)


@dataclass(frozen=True)
class _Moves:
    """The rows that are later than the one before them in their series, each with the time of that one."""

    table: Table
    name: str
    by: tuple[str, ...]
    keys: list[str]
    is_dated: bool

    @classmethod
    def of(cls, table: Table, name: str, by: tuple[str, ...]) -> _Moves:
        from mlgate.profiles.times import with_times

        dated = with_times(table, name)
        if dated is None and table.kind(name) not in ("int", "float"):
            raise CheckError(f"{name} holds values that are neither times nor numbers. Text must be like 2024-01-31.")
        table = dated or table
        at = local = table.numbers(name)
        if getattr(table.dtype(name), "time_zone", None) and not table.in_database:
            local = table.column(name).dt.replace_time_zone(None).dt.timestamp("us") / 1e6
        keys = {f"mlgate series {place}": table.column(each) for place, each in enumerate(by)}
        keys = keys or {"mlgate series": at.is_null()}
        rows = table.frame.select(**keys, **{_AT: at, _DAY_AT: (local / _DAY).floor()})
        earlier = {
            before: nw.col(own).shift(1).over(*keys, order_by=_AT)
            for before, own in ((_BEFORE, _AT), (_DAY_BEFORE, _DAY_AT))
        }
        rows = rows.filter(~nw.col(_AT).is_null()).with_columns(**earlier).filter(nw.col(_AT) > nw.col(_BEFORE))
        return cls(Table(rows, table.source, database=table.database), name, by, list(keys), dated is not None)

    def usual_step(self) -> Step:
        """The commonest, give or take an eighth. Days are business days if two weekends or more have no row at all."""
        size, day, eve = nw.col(_AT) - nw.col(_BEFORE), nw.col(_DAY_AT), nw.col(_DAY_BEFORE)
        weekends = ((_weekday(day) >= 5) | (_weekday(eve) >= 5)).cast(nw.Int64)
        sizes = self.table.with_columns(size=size, weekends=weekends).grouped(
            {"about": (nw.col("size").abs().log() * 4 + 0.5).floor()},
            {"rows": nw.len(), "mean": nw.col("size").mean(), "most": nw.col("size").max()}
            | {"weekends": nw.col("weekends").sum(), "first": eve.min(), "last": day.max()},
        )
        if sizes.is_empty():
            return Step(1)
        usual = sizes.row(sizes["rows"].to_list().index(max(sizes["rows"])), named=True)
        mean = usual["mean"]
        if not self.is_dated:
            return Step(significant(mean, 3))
        weeks = (max(sizes["last"]) + 3) // 7 - (min(sizes["first"]) + 3) // 7
        if abs(mean / _DAY - 1) < 0.05 and weeks >= 2 and not sizes["weekends"].sum():
            return Step(_DAY, "business_day")
        for name, length in _CALENDAR.items():
            if length > _DAY and abs(mean / length - 1) < 0.05:
                return Step(length, name)
        whole = (round(mean / unit) * unit for unit in (_DAY, 3_600, 60, 1))
        return Step(next((each for each in whole if abs(each / mean - 1) < 0.02), mean))

    def spell(self, size: float) -> str:
        if not self.is_dated:
            return figure(size)
        return f"{figure(size)}s" if size % 1 else spell_duration(timedelta(seconds=size))


def _longest(table: Table, moves: _Moves, series: int) -> str:
    order = [_LACKING, _BEFORE, *moves.keys]
    gaps = table.frame.filter(nw.col(_LACKING) > 0).select(*order, _DAY_BEFORE, _DAY_AT)
    first = gaps.sort(order, descending=[each == _LACKING for each in order], nulls_last=True).head(1)
    lacking, before, *keys, eve, day = table.engine.collect(first).row(0)
    if not moves.is_dated:
        start = figure(before)
    elif day - eve > 1:
        start = f"{datetime.fromtimestamp(eve * _DAY, UTC):%Y-%m-%d}"
    else:
        start = f"{datetime.fromtimestamp(before, UTC):%Y-%m-%d %H:%M:%S}"
    whose = " & ".join(map(spell_value, moves.by, keys)) if series <= MAX_NAMED else ""
    return f"The longest gap lacks {lacking:,}, after {start}{whose and ', for ' + whose}."


def _weekday(day: nw.Expr) -> nw.Expr:
    """Monday is 0. Engines disagree on the remainder of a negative number."""
    return day + 3 - ((day + 3) / 7).floor() * 7


def _business_days_before(day: nw.Expr) -> nw.Expr:
    return ((day + 3) / 7).floor() * 5 + nw.when(_weekday(day) < 5).then(_weekday(day)).otherwise(5)


def _added(terms: list[nw.Expr]) -> nw.Expr:
    """By halves, which keeps a query shallow."""
    return terms[0] if len(terms) == 1 else _added(terms[: len(terms) // 2]) + _added(terms[len(terms) // 2 :])
