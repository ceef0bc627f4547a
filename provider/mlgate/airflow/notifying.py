"""Messages through any Airflow notifier."""

from __future__ import annotations

import copy
import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from airflow.sdk import BaseNotifier, Context

from mlgate.errors import UsageError
from mlgate.phrases import cut, one_line

Notifiers = BaseNotifier | Sequence[BaseNotifier] | Mapping[str, BaseNotifier | Sequence[BaseNotifier]] | None

# One text goes into HTML, Slack, Markdown, JSON and mail headers, which share no way of escaping. So the signs that
# any of them would act on become their full-width twins, which read the same and do nothing.
_SIGNS = '<>{}[]`*"\\@'
_INERT = str.maketrans(_SIGNS, "".join(chr(ord(sign) + 0xFEE0) for sign in _SIGNS))
MAX_SUMMARY = 1024
"""What PagerDuty takes."""
_WORDING = re.compile(r"\{[{%].*\bmlgate\b")


def inert(text: str) -> str:
    return one_line(text).translate(_INERT).replace("://", "\N{FULLWIDTH COLON}//")


@dataclass(frozen=True, kw_only=True)
class Notice:
    """What a notifier's templates see as `mlgate`."""

    action: Literal["trigger", "resolve"] = "trigger"
    dedup_key: str
    severity: str = "block"
    title: str
    summary: str
    check: str = ""
    statistics: str = ""
    """The end of the summary, before which a message has its link."""
    url: str
    version: int | None = None

    def send(self, notifier: BaseNotifier, context: Context) -> None:
        from mlgate.registry.problems import LABELS, MAX_TITLE

        whole, statistics = inert(self.summary), inert(self.statistics)
        fields = vars(self) | {
            "label": "resolved" if self.action == "resolve" else LABELS[self.severity],
            "title": cut(inert(self.title), MAX_TITLE),
            "summary": cut(whole, MAX_SUMMARY),
            "details": whole,
            "check": cut(inert(self.check), MAX_TITLE),
            "statistics": statistics,
            "message": " ".join(filter(None, [whole.removesuffix(statistics).strip(), self.url, statistics])),
        }
        # A notifier renders its templates in place, and writes its fields into the context.
        own_context: Any = {**context, "mlgate": fields}
        copy.deepcopy(notifier)(own_context)


class Channel(NamedTuple):
    """A notifier, for one severity. The record of what it has been told goes by its name."""

    name: str
    former_name: str
    """In format 1 of that record, which went by its place in the list."""
    notifier: BaseNotifier


def route(notifiers: Notifiers, severity: str) -> list[BaseNotifier]:
    """The notifiers that hear of problems of this severity."""
    if isinstance(notifiers, Mapping):
        if strays := set(notifiers) - {"block", "warn"}:
            raise UsageError(f"`notifiers` are routed by 'block' and 'warn', not by {min(strays)!r}.")
        notifiers = notifiers.get(severity)
    return list(notifiers) if isinstance(notifiers, Sequence) else [notifiers] if notifiers else []


def channels(notifiers: Notifiers, severity: str) -> list[Channel]:
    """Each is named by its kind and its address, so the list can be reordered and the wording edited."""
    found: list[Channel] = []
    placed = enumerate(route(notifiers, severity))
    # Of two with one address, the wording decides which is the second.
    for place, notifier in sorted(placed, key=lambda pair: repr(_settings(pair[1]))):
        kind = f"{severity}/{type(notifier).__name__}"
        address = {key: value for key, value in _settings(notifier).items() if not _WORDING.search(value)}
        name = f"{kind}-{hashlib.sha256(repr(address).encode()).hexdigest()[:10]}"
        twins = sum(channel.name.startswith(name) for channel in found)
        found.append(Channel(name + "+" * twins, f"{kind}-{place}", notifier))
    return found


def _settings(notifier: BaseNotifier) -> dict[str, str]:
    """Those that read the same in every process."""

    def is_plain(value: object) -> bool:
        parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else None
        return isinstance(value, str | int | PurePath) if parts is None else all(map(is_plain, parts))

    return {key: repr(value) for key, value in sorted(vars(notifier).items()) if value and is_plain(value)}


def send_to(told: Iterable[Channel], notice: Notice, context: Context) -> dict[str, str]:
    """One that is down does not keep the news from the others. Returns a sentence on each that is, by its name."""
    failures = {}
    for name, _, notifier in told:
        try:
            notice.send(notifier, context)
        except Exception as error:
            # The error's message may hold a webhook's secret address.
            through = f"{type(notifier).__name__} ({type(error).__name__})"
            failures[name] = f"A message could not be delivered through {through}."
    return failures
