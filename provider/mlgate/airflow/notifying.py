"""Messages through any Airflow notifier."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from airflow.sdk import BaseNotifier, Context

from mlgate.errors import UsageError
from mlgate.phrases import one_line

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


def route(notifiers: Notifiers, severity: str) -> list[BaseNotifier]:
    """The notifiers that hear of problems of this severity."""
    if isinstance(notifiers, Mapping):
        if strays := set(notifiers) - {"block", "warn"}:
            raise UsageError(f"`notifiers` are routed by 'block' and 'warn', not by {min(strays)!r}.")
        notifiers = notifiers.get(severity)
    return list(notifiers) if isinstance(notifiers, Sequence) else [notifiers] if notifiers else []
