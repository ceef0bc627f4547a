from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist, median
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.charts import RowCount
from mlgate.checks.monitoring.coverage import may_have_begun_late
from mlgate.checks.monitoring.variation import MIN_ROWS
from mlgate.checks.window import SearchOverTime, Window
from mlgate.measurements import Limit, Measurement, Rule, Search, Skipped, State, Unmeasured
from mlgate.phrases import counted, figure, percent, significant
from mlgate.profiles.columns.periods import DAY, HOUR, WEEK, cut, unit_of

_LIKE_WINDOWS = 5
"""Their median forgets a holiday or two, and follows growth."""
_SWINGS = 28
_SPREADS = 5
"""So many robust standard deviations, since counts of traffic have long tails."""
_NEW_NORMAL_DAYS = 90
_ALIKE = 1.2
"""Within this factor, a number of rows is the one that a person accepted."""


@dataclass(frozen=True, kw_only=True)
class Traffic(State):
    """Each window hands on all that was learned before it. Rates are rows a day, newest first."""

    rates: Mapping[str, Sequence[float]]
    """Of sound windows, by their place in the week."""
    scales: Sequence[float]
    """The last few rates over the reference's, which may be only a sample of the traffic."""
    swings: Sequence[float]
    """How far the last windows were from what was expected, in logarithms."""
    days_off: float
    """How long the volume has been wrong."""

    def having_seen(self, rate: float, place: str, in_reference: float | None) -> Traffic:
        rates = {**self.rates, place: _newest([rate], self.rates.get(place, ()), _LIKE_WINDOWS)}
        scales = _newest([rate / in_reference] if in_reference else [], self.scales, _LIKE_WINDOWS)
        return replace(self, rates=rates, scales=scales)


class Volume(SearchOverTime):
    """The window has about as many rows as earlier ones on the same weekday, and at the same hour.

    A change stays a problem until the rows return or a person accepts it. After 90 days it is the new normal.
    """

    about_rows: ClassVar[bool] = False
    about_reference: ClassVar[bool] = False
    reads_rows: ClassVar[bool] = False
    retraining_helps: ClassVar[bool] = False

    check: Literal["volume"] = "volume"
    min_factor: float = Field(1.5, gt=1, description="How many times more or fewer rows are worth an alert, at least.")

    @property
    def subject(self) -> str:
        return "rows"

    def measure(self, window: Window) -> Iterator[Measurement]:
        if window.is_cut_short:
            yield Skipped(self.subject, "The data ends before this window does.")
            return
        if window.rows == 0 and self.where is None:
            yield Skipped(self.subject, "The window is empty.")
            return
        days = window.days if window.is_bounded else max(round(window.days), 1)
        week, rate = _Week(window, days), max(window.rows, 0.5) / days
        before = next(iter(window.states(Traffic, self.subject, None)), None)
        # Taken for the usual, half a first day would make every whole one a fault.
        may_be_partial = before is None and may_have_begun_late(window)
        accepted = window.accepted_sizes(self.subject, "volume")
        was_accepted = any(each.value in accepted for each in window.earlier(self.subject)[:1])
        if before is None or before.days_off >= _NEW_NORMAL_DAYS or (before.days_off and was_accepted):
            before = Traffic(rates={}, scales=[], swings=week.swings(), days_off=0)

        expected = [each for place in week.neighbours if (each := _expected(before, week, place))]
        usual = min(max(rate, min(expected)), max(expected)) if expected else week.in_reference(week.place)
        measured = self._compare(window, usual * days, before, week.like) if usual else None
        is_off = bool(expected and measured and measured.stands_out)
        if is_off and any(1 / _ALIKE < window.rows / max(each, 1) < _ALIKE for each in accepted):
            normal = f"The window has {counted(window.rows, 'row')}, and about as many were accepted as normal."
            yield Rule(self.subject, normal, holds=True, value=window.rows, n=window.rows, state=before)
            return
        swings = [abs(math.log(rate / median(expected)))] if expected and not before.days_off else []
        after = replace(before, swings=_newest(swings, before.swings, _SWINGS), days_off=0)
        known = week.in_reference(week.place)
        if is_off or (before.days_off and not expected):
            after = replace(after, days_off=before.days_off + days)
        elif not may_be_partial:
            after = after.having_seen(rate, week.place, known)
        elif known and measured and not measured.stands_out:
            after = after.having_seen(max(rate, known), week.place, known)
        # The reference alone can agree with a window, but it may be too small a sample to convict one.
        if measured is None or (measured.stands_out and not expected):
            unknown = f"The window has {counted(window.rows, 'row')}. How many are usual{week.like} is not yet known."
            yield Unmeasured(
                self.subject, unknown, value=window.rows, n=window.rows, state=after, doubt_only_warns=True
            )
        else:
            yield replace(measured, state=after)

    def _compare(self, window: Window, usual: float, before: Traffic, like: str) -> Search:
        """By Poisson's noise, and by the swings between windows."""
        rows = window.rows
        spread = 1.48 * median([*before.swings, *[0] * (_LIKE_WINDOWS - len(before.swings))])
        # A change near the limit would otherwise come and go.
        factor = max(self.min_factor, math.exp(_SPREADS * spread)) ** (2 / 3 if before.days_off else 1)
        # The usual number is itself a count, at worst of one window.
        z = abs(math.sqrt(rows) - math.sqrt(usual)) * math.sqrt(2)
        size = f"{percent(rows / usual)} of" if rows < usual else f"{figure(round(rows / usual, 1))} times"
        has, about = f"The window has {counted(rows, 'row')}", f"the usual {round(usual):,}{like}"
        least, most = round(usual / factor), round(usual * factor)
        return Search(
            self.subject,
            f"{has}, against {about}.",
            if_found=f"{has}, {size} {about}.",
            blind_spot=f"{has}, against {about}: too few for a fall to show." if usual < MIN_ROWS else None,
            doubt_only_warns=True,
            value=rows,
            n=rows,
            p_value=2 * NormalDist().cdf(-z),
            level=self.level(window),
            limit=Limit(min=least, max=most),
            chart=RowCount(allowed=(least, most)),
        )


class _Week:
    """The places that windows of one length take in a week, and the reference's rates in each."""

    def __init__(self, window: Window, days: float) -> None:
        has_places = window.start is not None and days < 14 and round(days, 1) != 7
        unit = unit_of(days)
        count = WEEK // unit if has_places else 1
        place = round(window.start.timestamp() / unit) if window.start else 0
        self.place = str(place % count)
        # People keep their hours when the clocks change.
        self.neighbours = [str((place + step) % count) for step in ((-1, 0, 1) if unit == HOUR else (0,))]
        self.like = "" if count == 1 else " on this weekday" if unit == DAY else " at this hour of the week"
        self.needs = 1 if window.start else 3
        """Windows without a time may be of any weekday."""
        self._reference: dict[str, list[float]] = {}
        if own := window.reference and window.start and cut(window.reference.volume, days):
            for start, (rows,) in zip(own.starts.tolist(), own.tallies.tolist(), strict=True):
                self._reference.setdefault(str(start // unit % count), []).append(rows * DAY / own.seconds)

    def in_reference(self, place: str) -> float | None:
        return median(self._reference[place][-8:]) if place in self._reference else None

    def swings(self) -> list[float]:
        """Those of the reference's windows around their like, as so many quantiles."""
        groups = (np.log(rates) for rates in self._reference.values() if len(rates) > 1 and all(rates))
        swings = [each for logs in groups for each in np.abs(logs - np.median(logs)) * (1 + 1 / (len(logs) - 1))]
        return np.quantile(swings, np.linspace(0.1, 0.9, _SWINGS // 2)).round(3).tolist() if swings else []


def _expected(before: Traffic, week: _Week, place: str) -> float | None:
    """The median of the last like windows. While they are few, the reference's pattern counts as one."""
    rates = list(before.rates.get(place, ()))
    if len(rates) < 3 and before.scales and (known := week.in_reference(place)):
        rates.append(known * median(before.scales))
    return median(rates) if len(rates) >= week.needs else None


def _newest(new: Sequence[float], old: Sequence[float], most: int) -> list[float]:
    return [*(significant(each, 4) for each in new), *old][:most]
