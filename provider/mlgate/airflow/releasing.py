"""The operators that move the alias."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from airflow.sdk import AssetAlias, Context

from mlgate.airflow.assets import alias_asset, champion_asset
from mlgate.airflow.base import PolicyOperator
from mlgate.airflow.notifying import Channel, Notice, channels, send_to
from mlgate.airflow.templated import as_version, is_given, local_path
from mlgate.errors import MlgateError, UnreachableError, UsageError
from mlgate.phrases import one_line

if TYPE_CHECKING:
    from mlgate.registry.problems import Message
    from mlgate.workflows.promotion.turns import Turns
    from mlgate.workflows.results import Move, Refusal


class MoveOperator(PolicyOperator):
    """Returns `{model, version, previous, changed}`, and emits it on `champion_asset` or `alias_asset`."""

    emits = AssetAlias("mlgate-champions")

    def announce(self, context: Context, move: Move, title: str) -> dict[str, Any]:
        self.log.info("%s", move)
        self._send_what_was_missed(context)
        # An earlier try that moved the alias and then died has told nobody.
        if move.changed or move.repeated:
            self.tell(context, title, str(move), "warn")
            self._emit_move(context, move)
        return move.to_dict()

    def announce_turns(self, context: Context, outcome: Turns) -> dict[str, Any]:
        self.log.info("%s", one_line(" ".join([str(outcome), *outcome.setbacks])))
        self._send_what_was_missed(context)
        for turn in outcome.turns:
            if turn.title:
                severity = "block" if turn.needs_a_person else "warn"
                self.tell(context, turn.title, turn.summary, severity, topic=f"{turn.state}-{turn.version}")
            if turn.move:
                self._emit_move(context, turn.move)
        return outcome.to_dict()

    def tell(self, context: Context, title: str, summary: str, severity: str, topic: str = "") -> None:
        """A task that fails emits nothing, and a rollback must be deployed even while mail is down. So news is kept."""
        from mlgate.registry.problems import Alert, Message

        notice = self.notice(context, title, summary, severity, topic)
        if missed := self.missed_by(channels(self.notifiers, severity), notice, context):
            late = f"{notice.summary} This could not be sent at the time, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC."
            about = {
                "action": "trigger",
                "key": notice.dedup_key,
                "severity": severity,
                "title": title,
                "summary": late,
            }
            alert = Alert.model_validate(about | dict.fromkeys(("check", "window", "report"), ""))
            self._unsent(keep=[Message(alert=alert, channel=name) for name in missed])

    def missed_by(self, told: Iterable[Channel], notice: Notice, context: Context) -> list[str]:
        """Send it, and give the names of the channels that are down."""
        failures = send_to(told, notice, context)
        for failure in failures.values():
            self.log.error("%s", failure)
        return list(failures)

    def _send_what_was_missed(self, context: Context) -> None:
        own = {each.name: each for severity in ("block", "warn") for each in channels(self.notifiers, severity)}
        for key, message in (self._unsent() if own else {}).items():
            if told := [own[name] for name in message.among(own)]:
                missed = self.missed_by(told, self.notice_of(message.alert), context)
                self._unsent(sent=[key], keep=[message.model_copy(update={"channel": name}) for name in missed])

    def _unsent(self, **changes: Any) -> dict[str, Message]:
        from mlgate.jobs.monitoring import Unsent

        try:
            return self.perform(Unsent(model=self.rules.registered_model, **changes))
        except MlgateError as fault:
            self.log.error("%s", fault)
            return {}

    def _emit_move(self, context: Context, move: Move) -> None:
        if self._still_stands(move):
            asset = champion_asset(move.model) if move.role == "champion" else alias_asset(move.model, move.alias)
            self.emit(context, asset, move.to_dict())

    def _still_stands(self, move: Move) -> bool:
        """An event that came after that of a later move would deploy the wrong version."""
        try:
            return self.registry.model(move.model).aliases.get(move.alias) == move.version
        except UnreachableError:
            return True


class PromoteModelOperator(MoveOperator):
    """Make a version the champion, if its recorded results on one test set cover every check and allow it.

    With `rollout:` in the policy, it stages the version as a challenger, or has it wait.

    :param version: The candidate.
    :param data: The reference that monitoring will compare production with. By default, the gate's test rows.
    :param model_python: An interpreter that has the model's own libraries.
    """

    template_fields: Sequence[str] = (*PolicyOperator.template_fields, "version", "data", "model_python")

    def __init__(self, *, version: Any, data: Any = None, model_python: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.version = version
        self.data = data
        self.model_python = model_python

    def run(self, context: Context) -> dict[str, Any]:
        from mlgate.workflows.promotion.turns import Turns
        from mlgate.workflows.results import Refusal

        if isinstance(move := self.promote(context), Refusal):
            raise UsageError(move.reason)
        if isinstance(move, Turns):
            return self.announce_turns(context, move)
        return self.announce(context, move, f"{move.model} has a new {move.role}")

    def promote(self, context: Context) -> Move | Turns | Refusal:
        from mlgate.jobs.releasing import Promote, Weigh

        request = {"version": as_version(self.version), **self.request(context)}
        if reports := self.perform(Weigh(**request)).reports:
            self.link_to(context, self.url_of(reports[-1]))
        reference, python = self.source(self.data), local_path(self.model_python)
        return self.perform(Promote(reference=reference, model_python=python, **request))


class RollbackModelOperator(MoveOperator):
    """Put the previous champion back. Automatic promotion then waits until a person approves the next one.

    :param version: An earlier champion to go back to, in place of the last one.
    :param reason: Why, for the ledger.
    """

    template_fields: Sequence[str] = (*PolicyOperator.template_fields, "version", "reason")

    def __init__(self, *, version: Any = None, reason: str = "", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.version = version
        self.reason = reason

    def run(self, context: Context) -> dict[str, Any]:
        from mlgate.jobs.releasing import Rollback

        self.link_to(context, self.url_of_model())
        to = as_version(self.version) if is_given(self.version) else None
        move = self.perform(Rollback(to=to, reason=str(self.reason), **self.request(context)))
        return self.announce(context, move, f"{move.model} was rolled back")
