"""Alerts on their way to the channels. A message stays in the record until it is delivered.

A sender takes a message before it sends it, so two runs never both do. One that dies in between holds it for a while.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from mlgate.registry.problem_store import ProblemStore
from mlgate.registry.problems import Alert, Message, Problem, Record, Retraining

HOLD = timedelta(minutes=2)
"""How long a sender has to deliver a message before another may."""
ABSENCE = timedelta(days=30)
"""How long messages are kept for a channel that no run has. One run with other notifiers loses nothing."""
TASK = "block/task"
"""The channel of a task that has no notifier for blocking problems. It tells by failing."""


def enrol(record: Record, channels: Mapping[str, str], now: datetime) -> None:
    """Give each channel's name, with the one that format 1 gave it. A new channel hears what is open."""
    last_seen = max(record.channels.values(), default=now)
    for channel, former in channels.items():
        if channel not in record.channels and former in record.channels:
            _rename(record, former, channel)
    departed = {name for name, seen in record.channels.items() if seen == last_seen} - channels.keys()
    for channel in [name for name in channels if name not in record.channels]:
        # A notifier that was mended is a new channel, and must hear what it missed.
        missed = max((_waiting(record, old) for old in departed if _hears(old) == _hears(channel)), key=len, default=[])
        opened = [each.alert for each in _told(record, channel) if all(each.key != alert.key for alert in missed)]
        _queue(record, [*missed, *opened], channel)
    record.channels = {name: seen for name, seen in record.channels.items() if now - seen < ABSENCE}
    record.channels |= dict.fromkeys(channels, now)
    record.messages = {key: each for key, each in record.messages.items() if each.channel in record.channels}
    for key, message in list(record.unsent.items()):
        for channel in message.among(channels):
            _queue(record, [message.alert], channel)
            record.unsent.pop(key, None)


def post(record: Record, alerts: Iterable[Alert]) -> None:
    for alert in alerts:
        for channel in record.channels:
            if _hears(channel) == alert.severity:
                _queue(record, [alert], channel)


def remind(record: Record, channels: Iterable[str], after: timedelta, now: datetime) -> None:
    for channel in channels:
        waiting = {alert.key for alert in _waiting(record, channel)}
        due = [each for each in _told(record, channel) if now - each.told.get(channel, now) >= after]
        _queue(record, [each.alert for each in due if each.key not in waiting and not each.silence(now)], channel)


def next_message(
    store: ProblemStore, sender: str, channels: Collection[str], *, delivered: str | None = None
) -> tuple[str, Message] | None:
    """Take the oldest message to one of these channels, and let go of the last: for good if it was `delivered`."""

    def take(record: Record) -> tuple[str, Message] | bool:
        """With nothing to take, whether another sender is in the way."""
        now = datetime.now(UTC)
        if delivered:
            _strike(record, delivered, now)
        for message in record.messages.values():
            if message.sender == sender and message.channel != TASK:
                message.sender = message.taken = None
        # Each channel hears its messages in order.
        held = set()
        for key, message in record.messages.items():
            if message.taken and abs(now - message.taken) < HOLD:
                held.add(message.channel)
            if message.channel in channels and message.channel not in held:
                message.sender, message.taken = sender, now
                return key, message
        return not held.isdisjoint(channels)

    while (taken := store.change(take)) is True:
        time.sleep(HOLD.total_seconds() / 100)
    return taken or None


def alarms(record: Record, run: str, now: datetime) -> list[Alert]:
    """What a task with no notifier fails for. It cannot record that it has failed, so the next run does."""
    own = []
    for key, message in list(record.messages.items()):
        if message.channel == TASK:
            if message.sender not in (None, run) or message.alert.action == "resolve":
                _strike(record, key, message.taken or now)
            else:
                message.sender, message.taken = run, message.taken or now
                own.append(message.alert)
    return own


def ask_for_retraining(
    record: Record, run: str, champion: int, moment: datetime, again_after: timedelta
) -> list[Problem]:
    """The champion's problems that call for a drift event now. Airflow emits only on success, so a retry asks again."""

    def is_due(problem: Problem) -> bool:
        last = problem.retraining
        is_new = last is None or last.version not in (None, champion)
        return is_new or (last is not None and (last.run == run or moment - last.moment >= again_after))

    mendable = [each for each in _open(record, TASK) if each.needs_retraining and each.version == champion]
    if not any(map(is_due, mendable)):
        return []
    for problem in mendable:
        problem.retraining = Retraining(version=champion, moment=moment, run=run)
    return mendable


def _hears(channel: str) -> str:
    return channel.partition("/")[0]


def _open(record: Record, channel: str) -> list[Problem]:
    return [problem for problem in record.problems.values() if problem.is_open and problem.severity == _hears(channel)]


def _told(record: Record, channel: str) -> list[Problem]:
    return [problem for problem in _open(record, channel) if not problem.is_withheld]


def _waiting(record: Record, channel: str) -> list[Alert]:
    own = (message for message in record.messages.values() if message.channel == channel)
    return [message.alert for message in own if not (channel == TASK and message.sender)]


def _queue(record: Record, alerts: Iterable[Alert], channel: str) -> None:
    record.messages |= {uuid4().hex[:12]: Message(alert=alert, channel=channel) for alert in alerts}


def _strike(record: Record, key: str, now: datetime) -> None:
    if (message := record.messages.pop(key, None)) and message.alert.key in record.problems:
        record.problems[message.alert.key].told[message.channel] = now


def _rename(record: Record, former: str, channel: str) -> None:
    record.channels[channel] = record.channels.pop(former)
    for message in record.messages.values():
        if message.channel == former:
            message.channel = channel
    for problem in record.problems.values():
        if former in problem.told:
            problem.told[channel] = problem.told.pop(former)
