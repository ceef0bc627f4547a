"""From a window's findings to problems: one for each check, however many of its subjects fail, and one for its breaks.

A failure is told whenever it is found. Only a window that reaches at least as far as the failure can end it.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from mlgate.checks.accepted import Breakage
from mlgate.checks.monitoring.change import change_in
from mlgate.checks.window import MonitorCheck
from mlgate.judge import Finding
from mlgate.registry.actor import Actor
from mlgate.registry.problems import Alert, Problem, Record
from mlgate.report import Report, WindowSummary
from mlgate.workflows.monitoring.same_loss import SameLoss
from mlgate.workflows.monitoring.wording import Wording

MAX_SUBJECTS = 300
"""Once a problem has this many, one more is no news."""
REMEMBERED_FAILURES = 100

_NO_LONGER_WATCHED = "Its check was removed, renamed or given another severity. It may not have recovered."
_ARRIVAL_CHECKS = ("window", "labels")
"""No policy lists these, and a report in which rows and labels came as usual says nothing of them."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """One window's say in a timeline's problems. Each method changes the record, and returns what is news."""

    report: Report
    checks: Sequence[MonitorCheck]
    now: datetime
    timeline: str = "main"
    version: int | None = None
    run_id: str = ""
    actor: Actor | None = None

    def apply(self, record: Record) -> list[Alert]:
        """For a window that was just judged on the whole policy, and so also shows how that was edited."""
        self._follow_edits(record)
        removed = [problem for problem in self._unfailed(record) if self._is_removed(problem)]
        ended = [alert for problem in removed for alert in self._resolve(problem, _NO_LONGER_WATCHED)]
        return [*self.open(record), *ended, *self.resolve(record), *self._no_longer_silenced(record)]

    def open(self, record: Record) -> list[Alert]:
        failing: dict[tuple[object, ...], list[Finding]] = {}
        for finding in sorted(self.report.findings, key=self._same_loss.rank):
            if finding.is_problem:
                failing.setdefault((*_check_of(finding), finding.severity, _is_break(finding)), []).append(finding)
        return [alert for findings in failing.values() if (alert := self._open(record, findings))]

    def resolve(self, record: Record) -> list[Alert]:
        news = []
        for problem in self._unfailed(record):
            if self._has_a_say(problem) and self._is_settling(problem):
                problem.needs_retraining = False
            elif self._has_a_say(problem) and self._has_recovered(problem):
                news += self._resolve(problem)
                problem.position, problem.is_timed = self._reach, self._window.start is not None
                problem.failed_at = tuple(place for place in problem.failed_at if place != self._window.position)
            elif self._has_a_say(problem):
                # A metric that recovers while another check keeps the problem open is news if it falls again.
                well = {_mark(each) for each in self.report.findings if self._same_loss.has_left(each, problem)}
                problem.failed = tuple(mark for mark in problem.failed if mark not in well)
        return news

    def _open(self, record: Record, failing: Sequence[Finding]) -> Alert | None:
        first, place = failing[0], self._window.position
        known = next((each for each in record.problems.values() if _is_of(first, each)), None)
        is_latest = known is None or self._has_a_say(known)
        if known and _has_failed_at(known, place) and not (known.is_open and is_latest):
            return None
        ongoing = known if known and known.is_open else None
        if not ongoing and (self._only_follows_drift(record, failing) or self._joins_another(record, first)):
            return None
        earlier = ongoing.failed if ongoing else ()
        if ongoing and ongoing.is_break and is_latest:
            # A column that is mended while another stays broken is news if it breaks again.
            mended = tuple(_short(each.subject) for each in self._evidence(ongoing) if _is_sound(each, ongoing))
            earlier = tuple(mark for mark in earlier if not mark.startswith(mended))
        failed = tuple(dict.fromkeys([*earlier, *map(_mark, failing)]))[:MAX_SUBJECTS]
        statuses = {finding.status for finding in failing} | {ongoing.status if ongoing else "error"}
        status = "fail" if "fail" in statuses else "error"
        # A check that could not run and now fails is as much news as one that had passed.
        is_worse = ongoing is not None and status != ongoing.status
        new_marks = failed[len(earlier) :]
        news = [each for each in failing if is_worse or not ongoing or self._is_news(each, ongoing, new_marks)]
        jumps = {_mark(each): place for each in failing if change_in(each).pace == "sudden" and _mark(each) in failed}

        version, since = self._version_of(first), ongoing.since if ongoing else self._window.key
        fields: dict[str, Any] = {
            "status": status,
            "failed": failed,
            "jumped_at": (ongoing.jumped_at if ongoing else {}) | jumps,
            "failed_at": sorted({*(known.failed_at if known else ()), place})[-REMEMBERED_FAILURES:],
        }
        said = {
            "action": "trigger",
            **self._wording.trigger(news or failing, version, self._window.key)._asdict(),
            "window": self._window.key,
            "version": version,
            "subjects": _subjects(news or failing)[:MAX_SUBJECTS],
            "report": self.run_id,
        }
        if is_latest or not ongoing:
            fields |= said | {"position": self._reach, "is_timed": self._window.start is not None}
            fields |= self._wording.trigger(failing, version, since)._asdict()
            fields |= {"actor": self.actor, "breaks": _breakages(failing, ongoing, failed)}
            fields["needs_retraining"] = all(map(self._calls_for_retraining, failing))
        if known and not ongoing:
            ended = {_short((known.key, known.since), 12): (known.key, known.since, known.window)}
            record.past = dict([*(record.past | ended).items()][-REMEMBERED_FAILURES:])
        if not ongoing:
            fields |= {"since": self._window.key, "told": {}, "retraining": None}
        own = {"check": first.check, "name": first.name, "severity": first.severity, "identity": first.identity}
        before = (
            known.model_dump() if known else {"key": self._new_key(record, first), "is_break": _is_break(first), **own}
        )
        problem = Problem.model_validate(before | fields)
        record.problems[problem.key] = problem
        is_told = news and not self._is_silenced(problem, news, has_opened=not ongoing)
        return Alert.model_validate(before | said) if is_told else None

    def _is_silenced(self, problem: Problem, news: Sequence[Finding], *, has_opened: bool) -> bool:
        """Whether a person has acknowledged all of this news. The problem keeps what follows from the answer."""
        known = problem.silence(self.now)
        if known and known.status == problem.status and all(_mark(each) in known.covers for each in news):
            problem.is_withheld |= has_opened
            return True
        problem.is_withheld = False
        problem.acknowledged = known.model_copy(update={"is_outgrown": True}) if known and not has_opened else None
        return False

    def _no_longer_silenced(self, record: Record) -> list[Alert]:
        """What came back while it was acknowledged, and has outlasted that."""
        due = [each for each in record.problems.values() if each.is_withheld and not each.silence(self.now)]
        for problem in due:
            problem.is_withheld = False
        return [problem.alert for problem in due]

    def _is_news(self, finding: Finding, ongoing: Problem, new_marks: Sequence[str]) -> bool:
        """Real inputs always wander, so one more that does is not news. A further jump is."""
        change, mark = change_in(finding), _mark(finding)
        if mark in new_marks:
            return change.pace != "slow"
        # This window in an earlier run, or its neighbour in a run at the same time, saw the very same jump.
        is_told = abs(self._window.position - ongoing.jumped_at.get(mark, -math.inf)) <= 1.5 * self._length
        return change.pace == "sudden" and not (change.is_first or is_told)

    def _resolve(self, problem: Problem, why: str = "") -> list[Alert]:
        own = (finding for finding in self._evidence(problem) if _has_failed(finding.subject, problem))
        passed = [*own, *(finding for finding in self._joined(problem) if finding.status == "pass")]
        problem.action, problem.failed = "resolve", ()
        problem.window, problem.version, problem.report = self._window.key, self.version, self.run_id
        problem.subjects, problem.breaks = _subjects(passed), ()
        problem.title, problem.summary = self._wording.resolution(problem, passed, self.version, why)
        return problem.end()

    def _follow_edits(self, record: Record) -> None:
        """An alert carries on when its check's options are edited, though that gives the check a new identity."""
        checks = {check.identity: check.check for check in self.checks}
        for problem in record.problems.values():
            if problem.identity not in checks:
                kind = problem.severity, problem.is_break
                taken = {
                    other.identity for other in record.problems.values() if (other.severity, other.is_break) == kind
                }
                heirs = [
                    finding
                    for finding in self.report.findings
                    if _check_of(finding)[:2] == _check_of(problem)[:2]
                    and finding.identity not in {*record.checks, *taken}
                ]
                if heirs:
                    problem.identity = max(heirs, key=lambda heir: _likeness(heir, problem)).identity
        record.checks = checks

    def _new_key(self, record: Record, finding: Finding) -> str:
        about = self.report.model, self.timeline, finding.check, finding.name, finding.severity
        key = f"mlgate-{_short(about, 16)}{'-break' * _is_break(finding)}"
        return f"{key}-{len(record.problems)}" if key in record.problems else key

    def _unfailed(self, record: Record) -> list[Problem]:
        """The open problems of which this window shows no failure."""
        failing = [finding for finding in self.report.findings if finding.is_problem]
        opened = (problem for problem in record.problems.values() if problem.is_open)
        return [problem for problem in opened if not any(_is_of(finding, problem) for finding in failing)]

    def _evidence(self, problem: Problem) -> list[Finding]:
        """Its check's findings at any severity, as doubt may only warn. What fails at another is another problem."""
        own = (finding for finding in self.report.findings if _check_of(finding) == _check_of(problem))
        return [finding for finding in own if not finding.is_problem or finding.severity == problem.severity]

    def _joined(self, problem: Problem) -> list[Finding]:
        """The findings of other checks that have failed for the same loss."""
        shared = (finding for finding in self.report.findings if self._same_loss.is_shared(finding, problem))
        return [finding for finding in shared if _has_failed(finding.subject, problem)]

    def _only_follows_drift(self, record: Record, failing: Sequence[Finding]) -> bool:
        """Outputs drift when inputs do, and one warning of that is enough."""
        if not all(each.severity == "warn" and change_in(each).pace == "slow" for each in failing):
            return False
        drifting = (each for each in self.report.findings if change_in(each).pace and each.severity == "warn")
        return any(
            problem.is_open and _is_of(each, problem) for each in drifting for problem in record.problems.values()
        )

    def _joins_another(self, record: Record, failure: Finding) -> bool:
        """If another check's problem has told of this loss, it now lasts until this check passes too."""
        place, shared = self._window.position, self._same_loss
        for problem in record.problems.values():
            if failure.status != "fail" or not shared.is_shared(failure, problem):
                continue
            if problem.is_open and (_has_failed(failure.subject, problem) or shared.is_told(failure, problem)):
                problem.failed = tuple(dict.fromkeys([*problem.failed, _mark(failure)]))
                problem.failed_at = tuple(sorted({*problem.failed_at, place})[-REMEMBERED_FAILURES:])
                if self._has_a_say(problem):
                    problem.position = self._reach
                return True
            if not problem.is_open and _has_failed_at(problem, place):
                return True
        return False

    def _is_settling(self, problem: Problem) -> bool:
        """Slow drift comes and goes around its limit, and would be told each time."""
        return not problem.is_break and any(change_in(each).pace == "settling" for each in self._evidence(problem))

    def _is_removed(self, problem: Problem) -> bool:
        return problem.check not in _ARRIVAL_CHECKS and not self._evidence(problem)

    def _has_a_say(self, problem: Problem) -> bool:
        return problem.is_timed != (self._window.start is not None) or problem.position <= self._reach

    def _has_recovered(self, problem: Problem) -> bool:
        """While a subject that failed cannot be judged, its problem stays open."""
        if problem.check in _ARRIVAL_CHECKS:
            labels = self.report.labels if problem.check == "labels" else None
            return self.report.data.rows > 0 and (labels is None or labels.were_judged)
        findings = [*self._evidence(problem), *self._joined(problem)]
        unjudged = [finding.subject for finding in findings if not _is_sound(finding, problem)]
        if any(subject is None or _has_failed(subject, problem) for subject in unjudged):
            return False
        return len(unjudged) < len(findings)

    def _calls_for_retraining(self, finding: Finding) -> bool:
        own = (check for check in self.checks if check.identity == finding.identity)
        return finding.status == "fail" and any(check.calls_for_retraining(finding) for check in own)

    def _version_of(self, finding: Finding) -> int | None:
        scored_by = str(finding.scope.version)
        return int(scored_by) if scored_by.isdecimal() else self.version

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.report, self.checks, self.timeline)

    @cached_property
    def _same_loss(self) -> SameLoss:
        return SameLoss(self.checks, self._window)

    @cached_property
    def _window(self) -> WindowSummary:
        assert self.report.window
        return self.report.window

    @cached_property
    def _reach(self) -> float:
        """No window reaches into the future, where a slip of the pen would keep all others from having a say."""
        if self._window.start is None:
            return self._window.position
        return min(self._window.position + self._length, self.now.timestamp())

    @cached_property
    def _length(self) -> float:
        """In the unit of its position: seconds, or else a count of windows."""
        start, end = self._window.start, self._window.end
        return 1 if start is None else ((end or start) - start).total_seconds()


def _check_of(item: Finding | Problem) -> tuple[str, str | None, str]:
    return item.check, item.name, item.identity


def _is_of(finding: Finding, problem: Problem) -> bool:
    is_alike = _check_of(finding) == _check_of(problem) and finding.severity == problem.severity
    return is_alike and _is_break(finding) == problem.is_break


def _is_break(finding: Finding) -> bool:
    return change_in(finding).broken is not None


def _is_sound(finding: Finding, problem: Problem) -> bool:
    """A column that has only drifted is not broken."""
    return finding.status == "pass" or (problem.is_break and finding.status == "fail" and not _is_break(finding))


def _mark(finding: Finding) -> str:
    return _short(finding.subject) + (change_in(finding).broken or "")


def _subjects(findings: Sequence[Finding]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for finding in findings if (name := finding.scope.each or finding.subject)))


def _breakages(failing: Sequence[Finding], ongoing: Problem | None, marks: Sequence[str]) -> list[Breakage]:
    """With those that this window is too small to show mended."""
    found = {
        each.subject: each
        for each in (ongoing.breaks if ongoing and ongoing.is_break else ())
        if _short(each.subject) + each.kind in marks
    }
    for each in failing[:MAX_SUBJECTS]:
        kind = "volume" if each.check == "volume" else change_in(each).broken
        if kind and each.subject and each.status == "fail":
            found[each.subject] = Breakage(each.subject, kind, each.value or 0, each.scope.profile, each.scope.each)
    return list(found.values())


def _has_failed(subject: str | None, problem: Problem) -> bool:
    own = _short(subject)
    return any(mark.startswith(own) for mark in problem.failed)


def _likeness(finding: Finding, problem: Problem) -> tuple[bool, bool]:
    return _has_failed(finding.subject, problem), finding.is_problem


def _has_failed_at(problem: Problem, place: float) -> bool:
    is_forgotten = len(problem.failed_at) == REMEMBERED_FAILURES and place < problem.failed_at[0]
    return is_forgotten or place in problem.failed_at


def _short(value: object, digits: int = 6) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:digits]
