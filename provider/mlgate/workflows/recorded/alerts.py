"""From findings to problems, and from problems to what each channel has yet to hear.

Nothing is queued. A channel is due whatever differs between a problem and what it was last told, so a delivery that
fails stays due, and one that succeeded is not made again.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from mlgate.judge import Finding
from mlgate.registry.problems import Problem, ProblemStore, Told
from mlgate.report import Report
from mlgate.workflows.windows import awaits_labels

MAX_CAUSES = 3
"""An alert should be read at a glance, and it links to the rest."""
MAX_SUBJECTS = 300
"""A problem has to fit in one MLflow tag. Once it has this many subjects, one more is no news."""

_ARRIVAL_CHECKS = ("window", "labels")
"""No policy lists these, and a report in which rows and labels came as usual says nothing of them."""
_COST_CHECKS = ("performance", "estimated_performance")


class Alerts:
    """The problems of one timeline: one for each check, however many of its subjects fail."""

    def __init__(self, store: ProblemStore) -> None:
        self._store = store
        self.problems = store.load()
        self._just_opened: set[str] = set()

    def update(self, report: Report, run_id: str, *, late_checks: Collection[str] | None = None) -> None:
        """Open, widen and resolve problems by the newest window, or by the `late_checks` of an earlier one."""
        assert report.window
        position = report.window.position

        def has_a_say(check: str, known: Problem | None) -> bool:
            return late_checks is None or (check in late_checks and (known is None or known.position <= position))

        failing: dict[str, list[Finding]] = {}
        for finding in report.findings:
            if finding.is_problem:
                failing.setdefault(self._key(finding), []).append(finding)
        for key, findings in failing.items():
            if has_a_say(findings[0].check, known := self.problems.get(key)):
                if not (known and known.is_open):
                    self._just_opened.add(key)
                self._keep(_opened(key, known, findings, report, run_id))

        for key, problem in list(self.problems.items()):
            # When several windows get their labels at once, the last must not end what nobody has heard of yet.
            may_end = problem.is_open and key not in failing and key not in self._just_opened
            if may_end and has_a_say(problem.check, problem) and _has_recovered(problem, report):
                self._keep(_resolved(problem, report, run_id))

    def due(self, channel: str, severity: str, *, remind_after: timedelta | None = None) -> list[Problem]:
        def is_due(problem: Problem) -> bool:
            told = problem.told.get(channel)
            if not problem.is_open:
                return told is not None
            if told is None or told.revision < problem.revision:
                return True
            return remind_after is not None and datetime.now(UTC) - told.time >= remind_after

        return [problem for problem in self.problems.values() if problem.severity == severity and is_due(problem)]

    def mark_told(self, problem: Problem, channel: str) -> None:
        told = {name: what for name, what in problem.told.items() if name != channel}
        if problem.is_open:
            told[channel] = Told(revision=problem.revision, time=datetime.now(UTC))
        self._keep(problem.model_copy(update={"told": told}))

    def claim_opened(self, run: str) -> list[Problem]:
        """The blocking problems that no other run has yet acted on."""
        blocking = [problem for problem in self.problems.values() if problem.is_open and problem.severity == "block"]
        opened = [problem for problem in blocking if problem.claimed_by in (None, _short(run, 16))]
        for problem in opened:
            self._keep(problem.model_copy(update={"claimed_by": _short(run, 16)}))
        return opened

    def _keep(self, problem: Problem) -> None:
        self._store.save(problem)
        self.problems[problem.key] = problem

    def _key(self, finding: Finding) -> str:
        # Not the check's identity: an alert carries on when its limit is edited.
        about = self._store.model, self._store.timeline, finding.check, finding.name, finding.severity
        return f"mlgate-{_short(about, 16)}"


def _opened(key: str, known: Problem | None, failing: Sequence[Finding], report: Report, run_id: str) -> Problem:
    assert report.window
    ongoing = known if known and known.is_open else None
    earlier = ongoing.subjects if ongoing else ()
    subjects = tuple(dict.fromkeys([*earlier, *(_short(finding.subject) for finding in failing)]))[:MAX_SUBJECTS]
    first = failing[0]
    title = f"{report.model}: {first.name or first.check} {'failed' if first.status == 'fail' else 'could not run'}"
    return Problem(
        key=key,
        check=first.check,
        name=first.name,
        severity=first.severity,
        subjects=subjects,
        revision=(known.revision if known else 0) + (subjects != earlier),
        since=ongoing.since if ongoing else report.window.key,
        window=report.window.key,
        position=report.window.position,
        report=run_id,
        title=title,
        summary=f"{title} in window {report.window.key}. {_causes_and_cost(failing, report)}",
        told=known.told if known else {},
        claimed_by=ongoing and ongoing.claimed_by,
    )


def _evidence(problem: Problem, report: Report) -> list[Finding]:
    """Its check's findings at any severity, as doubt may only warn. What fails at another is another problem."""
    own = (finding for finding in report.findings if (finding.check, finding.name) == (problem.check, problem.name))
    return [finding for finding in own if not finding.is_problem]


def _has_recovered(problem: Problem, report: Report) -> bool:
    """A pass ends a problem, and so does its check's removal. While a subject cannot be judged, it stays open."""
    if problem.check == "labels":
        return report.data.rows > 0 and awaits_labels(report) is None
    findings = _evidence(problem, report)
    unjudged = [finding.subject for finding in findings if finding.status != "pass"]
    if any(subject is None or _short(subject) in problem.subjects for subject in unjudged):
        return False
    return not findings or len(unjudged) < len(findings)


def _resolved(problem: Problem, report: Report, run_id: str) -> Problem:
    assert report.window
    findings = _evidence(problem, report)
    removed = not findings and problem.check not in _ARRIVAL_CHECKS
    outcome = f"is no longer a {problem.severity} check" if removed else "is resolved"
    title = f"{report.model}: {problem.name or problem.check} {outcome}"
    messages = [finding.message for finding in findings if _short(finding.subject) in problem.subjects]
    summary = f"{title} in window {report.window.key}; it began in {problem.since}. {_sentences(messages)}"
    # A check that comes back must still hear of the earlier windows that await its labels.
    position = problem.position if removed else report.window.position
    news = {"window": report.window.key, "position": position, "report": run_id}
    return problem.model_copy(update={**news, "subjects": (), "title": title, "summary": summary.strip()})


def _causes_and_cost(failing: Sequence[Finding], report: Report) -> str:
    ranked = sorted(
        failing, key=lambda finding: (finding.details.get("importance") or 0, finding.value or 0), reverse=True
    )
    causes = _sentences([finding.message for finding in ranked])
    if failing[0].check in _COST_CHECKS:
        return causes
    costs = [
        found for check in _COST_CHECKS for found in report.findings if found.check == check and found.value is not None
    ]
    return f"{causes} {_sentences([costs[0].message]) if costs else 'The cost in performance is not known.'}"


def _sentences(messages: Sequence[str]) -> str:
    more = [f"({len(messages) - MAX_CAUSES:,} more in the report.)"] if len(messages) > MAX_CAUSES else []
    return " ".join([*(message[:500] for message in messages[:MAX_CAUSES]), *more])


def _short(value: object, digits: int = 6) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:digits]
