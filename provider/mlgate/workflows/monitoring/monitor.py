"""Judge windows of production against a reference."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from mlgate.errors import PolicyError, UsageError
from mlgate.options import Duration
from mlgate.policy import PolicyLike, load_policy
from mlgate.profiles import Profile
from mlgate.profiles.times import in_utc
from mlgate.progress import tracked
from mlgate.report import Report, WindowSummary
from mlgate.tables.sampling import MAX_ROWS
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.workflows.monitoring.cutting import Cut, WindowedTable, by_rows, by_time
from mlgate.workflows.monitoring.window_run import Watch, WindowRun, split_by_version
from mlgate.workflows.profile import as_profile
from mlgate.workflows.windows import (
    HISTORY,
    WindowLike,
    name_window,
    rows_in,
)

Versions = Mapping[Any, Profile] | Callable[[str], Profile | None]


def monitor(
    data: Any,
    policy: PolicyLike,
    reference: Any = None,
    labels: Any = None,
    history: Iterable[Report] = (),
    window: WindowLike = None,
    *,
    versions: Versions | None = None,
    champion_since: datetime | None = None,
    now: datetime | None = None,
) -> Report:
    """Run the policy's `monitor:` checks on one window.

    `reference` is a Profile, the folder of a saved one, or data to profile. `versions` gives the profile of each
    version named in the `scored_by` column; beside it, `reference` is pinned for the checks on inputs and labels.
    `history` is the earlier Reports, whose evidence is pooled with this window's.
    """
    watch = set_up(policy, reference, labels, versions, champion_since, now)
    history = list(history)
    if not all(isinstance(report, Report) and report.window for report in history):
        raise UsageError("`history` is a list of earlier monitor Reports. `Report.from_json` reads a saved one.")
    summary = name_window(window, (report.window for report in history if report.window))
    table = rows_in(open_table(data, watch.policy.read), summary, watch.policy.time)
    return _judge(watch, table, summary, history)


def replay(
    data: Any,
    policy: PolicyLike,
    reference: Any = None,
    labels: Any = None,
    *,
    every: int | str | timedelta = "1d",
    timezone: str = "UTC",
    versions: Versions | None = None,
    champion_since: datetime | None = None,
    now: datetime | None = None,
) -> Iterator[Report]:
    """One Report for each window of a long history.

    `every` is a duration such as `1d`, on the policy's `time` column, or a number of rows.
    """
    watch = set_up(policy, reference, labels, versions, champion_since, now)
    return replayed(watch, data, every, timezone, watch.policy.time)


def replayed(
    watch: Watch, data: Any, every: int | str | timedelta, timezone: str, cut_by: str | None
) -> Iterator[Report]:
    table = open_table(data, watch.policy.read)
    try:
        length = every if isinstance(every, int) else TypeAdapter(Duration).validate_python(every)
        zone = ZoneInfo(timezone)
    except (ValueError, LookupError):
        raise UsageError(f"Windows of {every!r} in {timezone!r} are not of the form '1d' in 'Europe/Paris'.") from None
    if (length if isinstance(length, int) else length.total_seconds()) <= 0:
        raise UsageError("A window must have some length.")
    return _in_turn(watch, by_rows(table, length) if isinstance(length, int) else by_time(table, cut_by, length, zone))


def set_up(
    given: PolicyLike,
    reference: Any,
    labels: Any,
    versions: Versions | None,
    champion_since: datetime | None,
    now: datetime | None,
) -> Watch:
    policy = load_policy(given)
    policy.checks("monitor")
    if versions is not None and policy.scored_by is None:
        raise PolicyError("A profile for each version needs the policy's `scored_by` column.")
    if isinstance(versions, Mapping):
        versions = {str(version): each for version, each in versions.items()}.get
    return Watch(
        policy=policy,
        reference=None if reference is None else as_profile(reference, policy),
        labels=None if labels is None else open_table(labels, policy.read, latest=True),
        versions=None if versions is None else cache(versions),
        champion_since=champion_since and in_utc(champion_since),
        now=datetime.fromtimestamp(in_utc(now or datetime.now(UTC)).timestamp(), UTC),
    )


def _judge(watch: Watch, table: Table, summary: WindowSummary, history: list[Report], cut: Cut | None = None) -> Report:
    parts = None
    if profile_of := watch.versions:
        parts = split_by_version(table, watch)
        parts = [part if part.fault else part._replace(profile=profile_of(part.version)) for part in parts]
    return WindowRun(watch, table, summary, parts, cut).report(history)


def _in_turn(watch: Watch, history: WindowedTable) -> Iterator[Report]:
    in_place = _stays_in_place(watch, history)
    if watch.labels and watch.labels.in_database and not in_place:
        watch = replace(watch, labels=watch.labels.local())
    cuts = history.in_place() if in_place else history.in_memory()
    reports: deque[Report] = deque(maxlen=HISTORY)
    for _, cut in zip(tracked(history.windows, "Judging windows"), cuts, strict=False):
        reports.append(_judge(watch, cut.rows, cut.summary, list(reports), cut))
        yield reports[-1]


def _stays_in_place(watch: Watch, history: WindowedTable) -> bool:
    """If one scan can count all that the checks need, or a database's windows are too large to be worth fetching."""
    if history.time is None:
        return False
    checks = watch.policy.checks("monitor")
    if watch.versions or any(check.reads_rows or check.chosen_by or check.needs().labels for check in checks):
        return history.table.in_database and max(history.sizes) > MAX_ROWS
    return True
