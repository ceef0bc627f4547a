"""What a policy would have told over a history of production."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from mlgate.phrases import counted, one_line
from mlgate.policy import PolicyLike
from mlgate.registry.problems import Alert, Record
from mlgate.report import Report
from mlgate.report.contents import window_label
from mlgate.report.history import Episode, History
from mlgate.workflows.monitoring.alerts import Evidence
from mlgate.workflows.monitoring.monitor import Versions, replayed, set_up
from mlgate.workflows.monitoring.window_run import Watch


@dataclass(frozen=True, repr=False)
class Backtest:
    reports: list[Report]
    """One for each window, empty ones included."""
    alerts: list[Alert]
    """What a notifier would have heard, in order."""
    open: list[str | None]
    """For each window, the gravest severity of any alert that was open after it."""
    against: Backtest | None = None
    """The same windows under the other policy."""

    @property
    def totals(self) -> dict[str, int]:
        told = Counter(map(_word, self.alerts))
        return {
            "windows": len(self.reports),
            "messages": len(self.alerts),
            "blocking_alerts": told["block"],
            "warnings": told["warn"],
            "resolutions": told["resolved"],
            "windows_blocked": self.open.count("block"),
        }

    @property
    def summary(self) -> str:
        totals = self.totals
        return (
            f"{counted(totals['messages'], 'message')} in {counted(totals['windows'], 'window')}: "
            f"{counted(totals['blocking_alerts'], 'urgent alert')}, {counted(totals['warnings'], 'warning')} and "
            f"{counted(totals['resolutions'], 'resolution')}. "
            f"An urgent alert was open in {counted(totals['windows_blocked'], 'window')}."
        )

    @property
    def notes(self) -> list[str]:
        notes = list(dict.fromkeys(note for report in self.reports for note in report.notes))
        if unlabelled := sum(bool(report.labels and not report.labels.were_judged) for report in self.reports):
            windows = f"{unlabelled:,} of {counted(len(self.reports), 'window')}"
            notes += [f"In {windows} there were no labels to judge, so the checks that need them saw nothing."]
        return notes

    def side_by_side(self) -> list[tuple[str, list[Alert], list[Alert]]]:
        """Each window in which anything was told, with this policy's alerts and the other's."""
        told: dict[str, tuple[list[Alert], list[Alert]]] = {
            report.window.key: ([], []) for report in self.reports if report.window
        }
        for side, alerts in enumerate([self.alerts, self.against.alerts if self.against else []]):
            for alert in alerts:
                told[alert.window][side].append(alert)
        return [(window, ours, theirs) for window, (ours, theirs) in told.items() if ours or theirs]

    def to_text(self) -> str:
        lines = []
        for window, *sides in self.side_by_side():
            new, old = ([f"{alert.label:8} {_gist(alert)}" for alert in alerts] for alerts in sides)
            told = [("both " if each in old else "new  ", each) for each in new]
            told += [("old  ", each) for each in old if each not in new]
            lines += [window_label(window), *(f"  {whose if self.against else ''}{each}" for whose, each in told)]
        lines += [f"New: {self.summary}", f"Old: {self.against.summary}"] if self.against else [self.summary]
        return "\n".join(map(one_line, [*lines, *self.notes]))

    def to_dict(self) -> dict[str, Any]:
        """Of the reports, it has only the verdicts."""
        windows = [
            {"key": report.window and report.window.key, "verdict": report.verdict, "open": severity}
            for report, severity in zip(self.reports, self.open, strict=True)
        ]
        alerts = [alert.model_dump(mode="json", exclude={"report"}) for alert in self.alerts]
        other = {"against": self.against.to_dict()} if self.against else {}
        return {"format": 1, "totals": self.totals, "alerts": alerts, "windows": windows, "notes": self.notes, **other}

    def to_html(self) -> str:
        """One page that needs no network."""
        from mlgate.report.html import templates

        others = self.against._episodes if self.against else []
        episodes = [*self._episodes, *(each._replace(name=f"old: {each.name}") for each in others)]
        page = templates().get_template("backtest.html")
        return page.render(backtest=self, history=History.of(self.reports, episodes), gist=_gist)

    @property
    def _episodes(self) -> list[Episode]:
        ended, opened = [], dict[str, Episode]()
        for alert in self.alerts:
            if alert.action == "trigger":
                opened.setdefault(alert.key, Episode.of(alert.check, alert.key, alert.severity, alert.window))
            elif alert.key in opened:
                ended.append(opened.pop(alert.key)._replace(until=alert.window))
        return [*ended, *opened.values()]

    def __repr__(self) -> str:
        return f"<Backtest: {self.summary}>"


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
    against: PolicyLike | None = None,
) -> Backtest:
    """Replay a history, and put each window's report through the rules that alert in production.

    `against` is another policy to try on the same windows, and the other arguments are `replay`'s.
    Nothing is recorded, and nobody is told.
    """
    policies = [policy] if against is None else [policy, against]
    watches = [set_up(each, reference, labels, versions, champion_since, now) for each in policies]
    cut_by = watches[0].policy.time or watches[-1].policy.time
    ours, *theirs = (_told(watch, list(replayed(watch, data, every, timezone, cut_by))) for watch in watches)
    return replace(ours, against=next(iter(theirs), None))


def _told(watch: Watch, reports: list[Report]) -> Backtest:
    checks = watch.policy.checks("monitor")
    record, result = Record(), Backtest(reports, alerts=[], open=[])
    for report in reports:
        result.alerts.extend(Evidence(report=report, checks=checks, now=watch.now).apply(record))
        severities = {problem.severity for problem in record.problems.values() if problem.is_open}
        result.open.append(next((each for each in ("block", "warn") if each in severities), None))
    return result


def _word(alert: Alert) -> str:
    return "resolved" if alert.action == "resolve" else alert.severity


def _gist(alert: Alert) -> str:
    """For a list that already says which window it is."""
    return alert.parts[0].partition(": ")[2]
