"""A person's answer to an alert: "I know", for a while, or "this is normal", for good."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from functools import partial
from uuid import uuid4

from mlgate.errors import MissingError, UsageError
from mlgate.phrases import cut, listed
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.ledger import MAX_REASON_LENGTH
from mlgate.registry.problem_store import ProblemStore, timelines
from mlgate.registry.problems import MAX_TITLE, Acknowledgement, Note, Problem, Record
from mlgate.workflows.monitoring.delivery import post

USUALLY = timedelta(days=7)
LONGEST = timedelta(days=365)
"""A check that nobody wants to hear of for longer should leave the policy."""


def acknowledge(
    registry: Registry,
    model: str,
    check: str,
    *,
    reason: str,
    lasting: timedelta | None = None,
    accept: bool = False,
    timeline: str | None = None,
    shown: str | None = None,
    actor: Actor | None = None,
    now: datetime | None = None,
) -> list[Problem]:
    """Silence the open alerts of a check, or accept its breaks as normal. Returns them as they then are.

    `check` is its name, its type or an alert's key. `shown` is the `extent` of the problem that the person saw.
    """
    reason = given_reason(reason)
    if accept and lasting is not None:
        raise UsageError("A break is accepted for good, so give `--accept` or `--for`, and not both.")
    if lasting is not None and not timedelta() < lasting <= LONGEST:
        raise UsageError(f"An alert can be silenced for more than no time, and for at most {LONGEST.days} days.")
    now = now or datetime.now(UTC)
    note = Note(action="accept" if accept else "acknowledge", reason=reason, actor=actor or Actor(), time=now)
    until = None if accept else now + (lasting or USUALLY)

    opened = _open_problems(registry, model, timeline)
    named = {place: problem for place, problem in opened.items() if check in (problem.title_of_check, problem.key)}
    named = named or {place: problem for place, problem in opened.items() if check == problem.check}
    if not named:
        others = listed(sorted({problem.title_of_check for problem in opened.values()}))
        raise UsageError(
            f"{model} has no open alert of {check!r}. " + (f"It has {others}." if others else "It has none.")
        )
    if accept and not (named := {place: problem for place, problem in named.items() if problem.breaks}):
        raise UsageError(
            f"Only a broken column or a change of volume can be accepted, and {check} has found neither. "
            "Silence it with `--for`, or make today's data the reference with `mlgate adopt`."
        )
    answer = partial(_answer, model, note, until, shown)
    return [ProblemStore(registry, model, name).change(partial(answer, key)) for name, key in named]


def given_reason(reason: str) -> str:
    if not 0 < len(reason.strip()) <= MAX_REASON_LENGTH:
        raise UsageError(f"Why is recorded, so give a reason, of up to {MAX_REASON_LENGTH:,} characters.")
    return reason.strip()


def _open_problems(registry: Registry, model: str, timeline: str | None) -> dict[tuple[str, str], Problem]:
    """By timeline and key."""
    found: dict[tuple[str, str], Problem] = {}
    for (_, name), record in timelines(registry, model).items():
        if timeline in (None, name):
            if isinstance(record, MissingError):
                raise record
            found |= {(name, key): problem for key, problem in record.problems.items() if problem.is_open}
    return found


def _answer(model: str, note: Note, until: datetime | None, shown: str | None, key: str, record: Record) -> Problem:
    problem = record.problems[key]
    if not problem.is_open or shown not in (None, problem.extent):
        raise UsageError("The alert has changed since it was shown, so nothing was recorded. Look at it again.")
    record.notes[uuid4().hex[:12]] = note.model_copy(update={"problem": key, "about": problem.title, "until": until})
    if until:
        problem.acknowledged = Acknowledgement(
            actor=note.actor, reason=note.reason, until=until, covers=problem.failed, status=problem.status
        )
        # A channel that has not heard of the problem at all still must.
        record.messages = {
            name: each
            for name, each in record.messages.items()
            if each.alert.key != key or each.channel not in problem.told
        }
        return problem
    problem.accepted = tuple(dict.fromkeys([*problem.accepted, *problem.breaks]))
    problem.subjects = tuple(each.subject for each in problem.breaks)
    end_by_hand(
        record, problem, f"{model}: the change in {listed(problem.subjects, most=3)} was accepted as normal", note
    )
    return problem


def end_by_hand(record: Record, problem: Problem, title: str, note: Note) -> None:
    """Queues the news for whoever was told of it."""
    problem.action, problem.failed, problem.breaks, problem.acknowledged = "resolve", (), (), None
    problem.title, problem.summary = cut(title, MAX_TITLE), f"{title}, by {note.actor.user}. {note.reason}"
    post(record, problem.end())
