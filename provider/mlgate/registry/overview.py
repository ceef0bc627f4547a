"""Searches for the pages that sum a model up. Their number does not grow with its history."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from mlgate.registry.connection import Registry
from mlgate.registry.runs import PREFIX, StoredReport, find_runs, stored_report
from mlgate.report.trend import Point, Trend

MAX_WINDOWS = 1000
_POSITION = "window_position"


def newest_reports(registry: Registry, tags: Mapping[str, str], count: int) -> list[StoredReport]:
    return list(map(stored_report, islice(find_runs(registry, {"kind": "report", **tags}, page_size=count), count)))


def newest_windows(
    registry: Registry,
    model: str,
    tags: Mapping[str, str] = {},
    *,
    count: int = MAX_WINDOWS,
    up_to: StoredReport | None = None,
) -> list[StoredReport]:
    """A model's windows on all of its timelines, the latest first."""
    # The filter rounds the position, so it must reach a little further.
    where = [f"metrics.{_POSITION} <= {up_to.metrics[_POSITION] + 1e-5:.6f}"] if up_to else []
    wanted = {"kind": "report", "stage": "monitor", "model": model, **tags}
    runs = find_runs(registry, wanted, where=where, order_by=[f"metrics.{_POSITION} DESC"], page_size=count)
    return list(map(stored_report, islice(runs, count)))


def trends(windows: Sequence[StoredReport], url_of: Callable[[str], str] | None = None) -> dict[str, Trend]:
    """A chart for each timeline, from windows that come the latest first."""
    points: dict[str, list[Point]] = defaultdict(list)
    for stored in reversed(windows):
        url = url_of(stored.run_id) if url_of else ""
        point = Point(
            stored.window or "", stored.metrics, stored.verdict == "fail", int(stored.metrics["problems"]), url
        )
        points[stored.tags["timeline"]].append(point)
    return {timeline: Trend(points[timeline]) for timeline in sorted(points)}


def dags_with_records(registry: Registry, model: str) -> Iterator[str]:
    """The DAGs that have stored anything about a model. Each costs one search, made when it is asked for."""
    # A filter on a tag also leaves out the runs that lack it, which are those made outside Airflow.
    others = [f"tags.`{PREFIX}dag_id` LIKE '%'"]
    while run := next(find_runs(registry, {"model": model}, where=others, page_size=20), None):
        yield (dag_id := run.data.tags[f"{PREFIX}dag_id"])
        if not re.fullmatch(r"[\w.-]+", dag_id):
            return
        others.append(f"tags.`{PREFIX}dag_id` != '{dag_id}'")
