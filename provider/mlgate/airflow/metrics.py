"""Verdicts and open alerts as metrics, wherever Airflow's StatsD or OpenTelemetry settings send its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from airflow.providers.common.compat.sdk import Stats, conf

if TYPE_CHECKING:
    from mlgate.report import Report

MAX_LABEL = 64


def is_collected() -> bool:
    switches = ("statsd_on", "statsd_datadog_enabled", "otel_on")
    return any(conf.getboolean("metrics", switch, fallback=False) for switch in switches)


def count_verdict(report: Report, *, unnamed: str) -> None:
    """`unnamed` stands for the model, if the policy has none."""
    for name, tags in _spellings("verdict", model=report.model or unnamed, stage=report.stage, verdict=report.verdict):
        Stats.incr(name, tags=tags)


def gauge_open_alerts(model: str, timeline: str, by_severity: Mapping[str, int]) -> None:
    for severity in ("block", "warn"):
        for name, tags in _spellings("open_alerts", model=model, timeline=timeline, severity=severity):
            Stats.gauge(name, by_severity.get(severity, 0), tags=tags)


def _spellings(metric: str, **labels: str) -> Iterator[tuple[str, dict[str, str] | None]]:
    """Plain StatsD drops tags, so as with Airflow's own metrics there is also a name that holds them."""
    plain = {key: re.sub(r"[^\w-]", "_", label, flags=re.ASCII)[:MAX_LABEL] for key, label in labels.items()}
    yield f"mlgate.{metric}", plain
    yield ".".join(["mlgate", metric, *plain.values()]), None
