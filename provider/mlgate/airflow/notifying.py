"""Messages through any Airflow notifier."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from airflow.sdk import BaseNotifier, Context

from mlgate.errors import UnreachableError, UsageError
from mlgate.phrases import listed, one_line

Notifiers = BaseNotifier | Sequence[BaseNotifier] | Mapping[str, BaseNotifier | Sequence[BaseNotifier]] | None

# One text goes into HTML, Slack, Markdown, JSON and mail headers, which share no way of escaping. So the signs that
# any of them would act on become their full-width twins, which read the same and do nothing.
_SIGNS = '<>{}[]`*"\\@'
_INERT = str.maketrans(_SIGNS, "".join(chr(ord(sign) + 0xFEE0) for sign in _SIGNS))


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
    url: str

    def send(self, notifier: BaseNotifier, context: Context) -> None:
        fields = vars(self) | {"title": inert(self.title), "summary": inert(self.summary)}
        # A notifier renders its templates in place, and writes its fields into the context.
        own_context: Any = {**context, "mlgate": fields}
        copy.deepcopy(notifier)(own_context)


class Channel(NamedTuple):
    """A notifier in its place. The record of what it has been told goes by its name."""

    name: str
    severity: str
    notifier: BaseNotifier


def route(notifiers: Notifiers, severity: str) -> list[BaseNotifier]:
    """The notifiers that hear of problems of this severity."""
    if isinstance(notifiers, Mapping):
        if strays := set(notifiers) - {"block", "warn"}:
            raise UsageError(f"`notifiers` are routed by 'block' and 'warn', not by {min(strays)!r}.")
        notifiers = notifiers.get(severity)
    return list(notifiers) if isinstance(notifiers, Sequence) else [notifiers] if notifiers else []


def tell_each(notifiers: Notifiers, severities: Iterable[str], tell: Callable[[Channel], None]) -> None:
    """One notifier that is down does not keep the news from the others."""
    failed = []
    for severity in severities:
        for place, notifier in enumerate(route(notifiers, severity)):
            kind = type(notifier).__name__
            try:
                tell(Channel(f"{kind}-{place}", severity, notifier))
            except Exception as error:
                # The message may hold a webhook's secret address.
                failed.append(f"{kind} ({type(error).__name__})")
    if failed:
        raise UnreachableError(f"A message could not be delivered through {listed(failed)}.")
