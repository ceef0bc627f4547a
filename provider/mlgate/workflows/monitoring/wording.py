"""The words of an alert: what happened and what it costs, then what to do, and only then the statistics.

A finding's `gist` and `advice`, among its details, are the parts of its message that a person on call needs first.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mlgate.charts import Performance
from mlgate.checks.monitoring.change import change_in
from mlgate.checks.window import MonitorCheck
from mlgate.judge import Finding
from mlgate.phrases import cut, figure, listed, sentences
from mlgate.registry.problems import ADVICE, MAX_NAME, MAX_TITLE, STATISTICS, Problem
from mlgate.report import Report
from mlgate.report.contents import window_start

MAX_CAUSES = 3
"""An alert should be read at a glance, and it links to the rest."""
_MAX_NEWS = 450
"""Bytes, which leaves room for the cost and the advice in the 1,024 that PagerDuty takes."""
_MAX_STATISTICS = 1500

_COST_CHECKS = ("performance", "estimated_performance")
_WITHOUT_COST = (*_COST_CHECKS, "concept_drift", "window", "labels", "champion_age")
_ADVICE = {
    "window": "Look at the job that logs predictions.",
    "labels": "Look at the job that delivers labels, and at how long windows are kept.",
    "volume": "Look for a source that dropped out, or a job that ran twice.",
    "feature_drift": "Nothing, unless performance falls too.",
    "correlation_drift": "Look upstream for a bad join, or for columns that were swapped.",
    "prediction_drift": "Check that whatever acts on the predictions can take the change.",
    "label_drift": "Check that the labels mean what they did.",
    "performance": "Check that the model and its logging are as they were. If so, retrain on recent rows.",
    "fairness": "Read the groups' figures in the report, and consider a rollback.",
    "champion_age": "Find out why no new version has passed the gate.",
}
_RECOVERIES = {
    "window": "Rows are arriving again.",
    "labels": "Labels are arriving again.",
    "volume": "The number of rows is back to normal.",
    "performance": "Performance has recovered.",
    "concept_drift": "The way that the label follows from the features is back to normal.",
    "estimated_performance": "Estimated performance has recovered.",
}


class Words(NamedTuple):
    title: str
    summary: str


@dataclass(frozen=True)
class Wording:
    """For the alerts of one window."""

    report: Report
    checks: Sequence[MonitorCheck]
    timeline: str

    def trigger(self, news: Sequence[Finding], version: int | None, since: str) -> Words:
        """`since` is the window in which the problem opened."""
        ranked = sorted(news, key=lambda each: (each.details.get("importance") or 0, each.value or 0), reverse=True)
        first, told = ranked[0], ranked[:MAX_CAUSES]
        while len(told) > 1 and len(sentences(*map(_gist, told)).encode()) > _MAX_NEWS:
            told = told[:-1]
        happened = cut(sentences(*map(_gist, told)), _MAX_NEWS)
        more = f"({len(ranked) - len(told):,} more in the report.)" if len(ranked) > len(told) else ""
        summary = sentences(
            f"{self._whose(version)}, since {window_start(since)}: {happened}",
            more,
            self._cost(first),
            f"{ADVICE}{self._advice(first)}",
            _statistics(first, self._window, [_rest(each) for each in told]),
        )
        return Words(self._title(version, happened), summary)

    def resolution(self, problem: Problem, passed: Sequence[Finding], version: int | None, why: str = "") -> Words:
        """`why` is for a problem that ends without a recovery."""
        why = why or _recovery(problem, passed)
        # What else a mended column does would only confuse.
        figures = [] if problem.is_break else [each.message for each in passed[:MAX_CAUSES]]
        summary = sentences(
            f"{self._whose(version)}, resolved: {why} It began in {_a_window(problem.since)}.",
            _statistics(problem, self._window, figures),
        )
        return Words(self._title(version, why), summary)

    def _title(self, version: int | None, news: str) -> str:
        return cut(f"{self._whose(version, short=True)}: {news.split('. ')[0].removesuffix('.')}", MAX_TITLE)

    def _whose(self, version: int | None, *, short: bool = False) -> str:
        return sentences(
            cut(self.report.model or "The model", MAX_NAME // 2 if short else MAX_NAME),
            "" if version is None else f"v{version}" if short else f"version {version}",
            "" if self.timeline == "main" else f"({cut(self.timeline, MAX_NAME // 2)})",
        )

    def _cost(self, failure: Finding) -> str:
        if failure.check in _COST_CHECKS and failure.status == "fail":
            inputs = {"Broken": self._failing_inputs(broken=True), "Drifted": self._failing_inputs(broken=False)}
            columns = (
                listed(failure.details.get("columns") or (), most=MAX_CAUSES) if failure.check == "performance" else ""
            )
            behind = columns and f"It comes chiefly through {cut(columns, MAX_NAME)}."
            return sentences(behind, *(f"{how} inputs: {names}." for how, names in inputs.items() if names))
        if failure.check in _WITHOUT_COST or failure.status == "error":
            return ""
        valued = [each for each in self.report.findings if each.value is not None]
        costs = [each for check in _COST_CHECKS for each in valued if each.check == check]
        if loss := next((each for each in costs if each.status == "fail"), None):
            return f"The model is doing worse: {_gist(loss)}"
        if not (costs and isinstance(chart := costs[0].chart, Performance)):
            return "What it costs in performance is not known."
        metrics = {check.identity: getattr(check, "metric", None) for check in self.checks}
        name = metric.title if (metric := metrics.get(costs[0].identity)) else costs[0].subject
        now = f"{'is' if costs[0].check == 'performance' else 'is estimated at'} {figure(costs[0].value or 0)}"
        return f"No loss is proven so far: {name} {now}, against {figure(chart.reference)} in the reference."

    def _advice(self, failure: Finding) -> str:
        change = change_in(failure)
        if failure.status == "error":
            return "Mend the cause. Until then, this check sees nothing."
        if change.broken:
            return "Mend the job that supplies the data. If the change is harmless, accept it as normal."
        if failure.check in _COST_CHECKS and self._failing_inputs(broken=True):
            return "Mend the broken inputs first. A model that is retrained on them would learn the fault."
        if failure.check == "feature_drift" and change.pace == "sudden":
            return "It came suddenly, so look for a change upstream."
        if failure.check == "feature_drift" and any(
            each.check in _COST_CHECKS and each.status == "fail" for each in self.report.findings
        ):
            return "Find out why the inputs moved. If they will stay so, retrain on recent rows."
        return str(failure.details.get("advice") or _ADVICE.get(failure.check, "Read the report."))

    def _failing_inputs(self, *, broken: bool) -> str:
        """The model's most important features first."""
        failing = (each for each in self.report.findings if (each.check, each.status) == ("feature_drift", "fail"))
        names = [each.subject for each in failing if bool(change_in(each).broken) == broken]
        return cut(listed(names, most=MAX_CAUSES), MAX_NAME)

    @property
    def _window(self) -> str:
        assert self.report.window
        return self.report.window.key


def _gist(finding: Finding) -> str:
    if finding.status == "error":
        return f"{_name(finding)} could not run: {finding.message}"
    return str(finding.details.get("gist") or finding.message)


def _rest(finding: Finding) -> str:
    """What the alert has not said of its message."""
    if finding.status == "error" or not (gist := finding.details.get("gist")):
        return ""
    rest = finding.message.replace(gist, "", 1).replace(finding.details.get("advice") or "", "", 1)
    return " ".join(rest.split())


def _recovery(problem: Problem, passed: Sequence[Finding]) -> str:
    subjects = list(dict.fromkeys(each.subject for each in passed if each.subject))
    names = f"{cut(listed(subjects, most=MAX_CAUSES), MAX_NAME)} {'is' if len(subjects) == 1 else 'are'}"
    if problem.status == "error":
        return f"{_name(problem)} runs again."
    if problem.is_break:
        return f"{names} no longer broken." if subjects else "No column is broken any more."
    if subjects and problem.check in ("feature_drift", "prediction_drift", "label_drift"):
        return f"{names} back to normal."
    return _RECOVERIES.get(problem.check, f"{_name(problem)} passes again.")


def _statistics(of: Finding | Problem, window: str, figures: Sequence[str]) -> str:
    """It names the check, by which the alert is acknowledged."""
    return sentences(f"{STATISTICS}{_name(of)}, in {_a_window(window)}.", cut(sentences(*figures), _MAX_STATISTICS))


def _a_window(key: str) -> str:
    start = window_start(key)
    return start if start.startswith("window") else f"the window from {start}"


def _name(of: Finding | Problem) -> str:
    return cut(of.name or of.check, MAX_NAME)
