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
from mlgate.report import Report, WindowSummary
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.workflows.monitoring.window_run import Watch, WindowRun, split_by_version
from mlgate.workflows.profile import as_profile
from mlgate.workflows.windows import (
    HISTORY,
    Cut,
    WindowLike,
    name_window,
    rows_in,
    split_by_rows,
    split_by_time,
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
    """One Report for each window of a long history, which is read once and held in memory.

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
    if watch.labels is not None:
        watch = replace(watch, labels=open_table(watch.labels.rows(watch.labels.schema)))
    if isinstance(length, int):
        return _in_turn(watch, split_by_rows(table, length))
    return _in_turn(watch, split_by_time(table, cut_by, length, zone))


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


def _judge(
    watch: Watch, table: Table, summary: WindowSummary, history: list[Report], *, is_cut_short: bool = False
) -> Report:
    parts = None
    if profile_of := watch.versions:
        parts = split_by_version(table, watch)
        parts = [part if part.fault else part._replace(profile=profile_of(part.version)) for part in parts]
    return WindowRun(watch, table, summary, parts, is_cut_short).report(history)


def _in_turn(watch: Watch, windows: Iterable[Cut]) -> Iterator[Report]:
    history: deque[Report] = deque(maxlen=HISTORY)
    for summary, table, is_cut_short in windows:
        history.append(_judge(watch, table, summary, list(history), is_cut_short=is_cut_short))
        yield history[-1]
