"""Which stretch of production a run is about, and which stretches came before it."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from numbers import Real

from mlgate.errors import CheckError, DataError, UsageError
from mlgate.profiles.times import in_utc, span, with_times
from mlgate.report import Report, WindowSummary
from mlgate.stats.pooling import POOLS
from mlgate.tables.table import Table

Moment = datetime | date | str
WindowLike = WindowSummary | tuple[Moment, Moment] | Moment | float | None

HISTORY = POOLS[-1] - 1
"""How many earlier reports a run reads, at most."""


def name_window(window: WindowLike, earlier: Iterable[WindowSummary] = ()) -> WindowSummary:
    """The key and the place in line of a window, however it was given. Its times are of Python's own type."""
    if isinstance(window, WindowSummary):
        return window
    if isinstance(window, str) and window.count("/") == 1 and all(map(_is_iso, window.split("/"))):
        return _interval(*map(_moment, window.split("/")))
    if isinstance(window, tuple | list) and len(window) == 2:
        return _interval(*map(_moment, window))
    if isinstance(window, Real) and math.isfinite(window):
        return WindowSummary(key=f"{float(window):.15g}", position=float(window))
    if isinstance(window, date) or (isinstance(window, str) and _is_iso(window)):
        start = _moment(window)
        return WindowSummary(key=_spell(start), position=in_utc(start).timestamp(), start=start)
    if isinstance(window, str) and window.isdecimal():
        return name_window(int(window))
    if not isinstance(window, str | None):
        raise UsageError("A window is a number, a name, a time, or a pair of start and end.")

    known = {each.key: each for each in earlier}
    position = math.floor(max((each.position for each in known.values()), default=-1)) + 1
    key = str(position) if window is None else window
    return known.get(key) or WindowSummary(key=key, position=position)


def earlier_reports(window: WindowSummary, history: Iterable[Report]) -> list[Report]:
    """The last few before this window, newest first. No row is in two of them, so their counts can be added."""
    latest = {report.window.key: (report.window, report) for report in history if report.window}
    reports: list[Report] = []
    following = window
    for summary, report in sorted(latest.values(), key=lambda pair: -pair[0].position):
        if summary.position < following.position and summary.key != window.key and not overlap(summary, following):
            reports.append(report)
            following = summary
        if len(reports) == HISTORY:
            break
    return reports


def overlap(one: WindowSummary, other: WindowSummary) -> bool:
    """Whether they may share rows."""
    first, second = sorted((one, other), key=lambda window: window.position)
    return one.key == other.key or bool(first.end and second.start and in_utc(first.end) > in_utc(second.start))


def awaits_labels(report: Report) -> datetime | None:
    """When it is worth running this window again for its labels. None once they are complete, or overdue in part."""
    return report.labels.due if report.labels else None


def is_cut_by_time(window: WindowSummary, column: str | None) -> bool:
    return bool(column and window.end)


def rows_in(table: Table, window: WindowSummary, column: str | None) -> Table:
    """The rows from the start up to, but not including, the end. With no time column, the data is the window."""
    if column is None or window.start is None or window.end is None:
        return table
    if table.find(column) is None and table.row_count == 0:
        return table
    dated = with_dates(table, column)
    start, end = (_as_column_holds(bound, dated, column) for bound in (window.start, window.end))
    return dated.filter(dated.compare(column, operator.ge, start) & dated.compare(column, operator.lt, end))


def extent(table: Table, window: WindowSummary, column: str | None) -> tuple[timedelta, datetime | None]:
    """The window's length and its end, as given or else as the rows show. A window is otherwise taken to be a day."""
    day = timedelta(days=1)
    if window.start and window.end:
        return in_utc(window.end) - in_utc(window.start), in_utc(window.end)
    dated = with_times(table, column)
    if column is not None and dated is not None and (seen := span(dated, column)):
        return max(seen[1] - seen[0], timedelta(minutes=1)), seen[1]
    return day, window.start and in_utc(window.start) + day


def with_dates(table: Table, column: str) -> Table:
    try:
        kind, dated = table.kind(column), with_times(table, column)
    except CheckError as error:
        raise DataError(str(error)) from None
    if dated is None:
        raise DataError(f"{column} holds {kind} values that are not dates or times.{table.hint_on_dates(column)}")
    return dated


def _as_column_holds(bound: datetime, table: Table, column: str) -> datetime:
    # A date has no zone: a window of one local day must get that day, wherever it is.
    return bound.replace(tzinfo=None) if table.kind(column) == "date" else bound


def _interval(start: datetime, end: datetime) -> WindowSummary:
    if in_utc(end) <= in_utc(start):
        raise UsageError(f"The window from {_spell(start)} to {_spell(end)} has no length.")
    return WindowSummary(key=f"{_spell(start)}/{_spell(end)}", position=in_utc(start).timestamp(), start=start, end=end)


def _moment(given: object) -> datetime:
    if isinstance(given, datetime):
        # Airflow's times are pendulum's, and pandas has its own. Their arithmetic is not Python's.
        return datetime.combine(date(given.year, given.month, given.day), given.timetz())
    if not _is_iso(str(given)):
        raise UsageError(f"{given!r} is not a date or time such as 2026-03-29 or 2026-03-29T06:00+02:00.")
    return datetime.fromisoformat(str(given))


def _is_iso(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return "-" in text


def _spell(moment: datetime) -> str:
    return in_utc(moment).isoformat().replace("+00:00", "Z")
