"""Which checks on outcomes tell of one loss, so that it is one alert.

`concept_drift` and a proper score move with nearly any loss. Where a policy has either, its checks on the outcomes of
the same rows share their alerts. Otherwise each has its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mlgate.checks.monitoring.concept_drift import ConceptDrift
from mlgate.checks.monitoring.performance import Performance, Trail
from mlgate.checks.window import MonitorCheck
from mlgate.judge import Finding
from mlgate.registry.problems import Problem
from mlgate.report import WindowSummary
from mlgate.workflows.windows import name_window

_WAKE = 4
"""Windows. One check may take that much longer than another to be sure of the same loss."""
_DAY = 86_400


@dataclass(frozen=True)
class SameLoss:
    checks: Sequence[MonitorCheck]
    window: WindowSummary

    def rank(self, finding: Finding) -> int:
        """Of checks that fail together, the lowest tells of it."""
        return max((_breadth(check) for check in self.checks if check.identity == finding.identity), default=0)

    def is_shared(self, finding: Finding, problem: Problem) -> bool:
        """Whether another check's finding has a say in this problem."""
        if finding.identity == problem.identity or (finding.severity, "fail") != (problem.severity, problem.status):
            return False
        on_outcomes = {check.identity: check for check in self.checks if isinstance(check, Performance | ConceptDrift)}
        if not on_outcomes.keys() >= {finding.identity, problem.identity}:
            return False
        rows = on_outcomes[problem.identity].where, on_outcomes[problem.identity].each
        alike = {key: check for key, check in on_outcomes.items() if (check.where, check.each) == rows}
        return finding.identity in alike and any(map(_breadth, alike.values()))

    def has_left(self, finding: Finding, problem: Problem) -> bool:
        """Whether it shows that one of the problem's metrics has recovered."""
        is_own = finding.identity == problem.identity and finding.check == "performance"
        return finding.status == "pass" and not self.rank(finding) and (is_own or self.is_shared(finding, problem))

    def is_told(self, failure: Finding, problem: Problem) -> bool:
        """Whether an open problem has told of this loss. A metric that only falls long after it began is news."""
        if self.rank(failure) or problem.since == self.window.key:
            return True
        start, end = self.window.start, self.window.end
        length = 1 if start is None else (end - start).total_seconds() if end else _DAY
        windows = (self.window.position - name_window(problem.since).position) / length
        return windows <= max((failure.state(Trail) or Trail()).windows, _WAKE)


def _breadth(check: MonitorCheck) -> int:
    return 2 if isinstance(check, ConceptDrift) else int(isinstance(check, Performance) and check.metric.is_proper)
