"""What a policy would have told over a history of production."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, cast

from mlgate.checks.window import MonitorCheck
from mlgate.policy import PolicyLike
from mlgate.registry.problems import Alert, Record
from mlgate.report import Report
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate.workflows.monitoring.monitor import Versions, replayed, set_up


@dataclass(frozen=True, repr=False)
class Backtest:
    reports: list[Report]
    """One for each window, empty ones included."""
    alerts: list[Alert]
    """What a notifier would have heard, in order."""


def backtest(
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
) -> Backtest:
    """Replay a history, and put each window's report through the rules that alert in production.

    The arguments are `replay`'s. Nothing is recorded, and nobody is told.
    """
    watch = set_up(policy, reference, labels, versions, champion_since, now)
    checks = cast(tuple[MonitorCheck, ...], watch.policy.checks("monitor"))
    reports, record = list(replayed(watch, data, every, timezone)), Record()
    evidence = (Evidence(report=report, checks=checks, now=watch.now) for report in reports)
    return Backtest(reports, [alert for each in evidence for alert in each.apply(record)])
