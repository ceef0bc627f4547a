"""From findings to problems, and from problems to what each channel has yet to hear.

Nothing is queued. A channel is due whatever differs between a problem and what it was last told, so a delivery that
fails stays due, and one that succeeded is not made again.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

from mlgate.judge import Finding
from mlgate.registry.problems import Problem, ProblemStore, Told
from mlgate.report import Report

MOST_CAUSES = 3
MOST_SUBJECTS = 300
"""A problem has to fit in one MLflow tag. Once it has this many subjects, one more is no news."""

_COST_CHECKS = ("performance", "estimated_performance")


class Alerts:
    """The problems of one timeline: one for each check, however many of its subjects fail."""

    def __init__(self, store: ProblemStore) -> None:
        self._store = store
        self.problems = store.load()

    def update(self, report: Report, run_id: str, *, only: Collection[str] | None = None) -> None:
        """Open, widen and resolve problems by a window's findings, or by those of `only` some checks."""
        assert report.window
        by_problem: dict[str, list[Finding]] = defaultdict(list)
        for finding in report.findings:
            if only is None or finding.check in only:
                by_problem[self._key(finding)].append(finding)
        if only is None:
            # A check that left the policy has nothing more to say. Overdue labels are told by older windows.
            gone = [
                key for key, problem in self.problems.items() if problem.check != "labels" and key not in by_problem
            ]
            by_problem.update({key: [] for key in gone})

        for key, findings in by_problem.items():
            known = self.problems.get(key)
            if known and report.window.position < known.position:
                continue
            if failing := [finding for finding in findings if finding.is_problem]:
                self._keep(_opened(key, known, failing, report, run_id))
            elif known and known.is_open and _has_recovered(known, findings):
                self._keep(_resolved(known, findings, report, run_id))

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
    subjects = tuple(dict.fromkeys([*earlier, *(_short(finding.subject) for finding in failing)]))[:MOST_SUBJECTS]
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


def _has_recovered(problem: Problem, findings: Sequence[Finding]) -> bool:
    """Only a pass ends a problem. While one of its subjects cannot be judged, it stays open."""
    unjudged = [finding.subject for finding in findings if finding.status != "pass"]
    return not any(subject is None or _short(subject) in problem.subjects for subject in unjudged) and (
        not findings or len(unjudged) < len(findings)
    )


def _resolved(problem: Problem, findings: Sequence[Finding], report: Report, run_id: str) -> Problem:
    assert report.window
    title = f"{report.model}: {problem.name or problem.check} is resolved"
    messages = [finding.message for finding in findings if _short(finding.subject) in problem.subjects]
    summary = f"{title} in window {report.window.key}; it began in {problem.since}. {_sentences(messages)}"
    news = {"window": report.window.key, "position": report.window.position, "report": run_id}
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
    more = [f"({len(messages) - MOST_CAUSES:,} more in the report.)"] if len(messages) > MOST_CAUSES else []
    return " ".join([*(message[:500] for message in messages[:MOST_CAUSES]), *more])


def _short(value: object, digits: int = 6) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:digits]
