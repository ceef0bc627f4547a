"""The operators that move the alias."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk import AssetAlias, Context

from mlgate.airflow.assets import champion_asset
from mlgate.airflow.base import PolicyOperator, as_version, is_given

if TYPE_CHECKING:
    from mlgate.workflows.recorded.promote import Move


class MoveOperator(PolicyOperator):
    """Returns `{model, version, previous, changed}`, and emits it on the model's `champion_asset`."""

    emits = AssetAlias("mlgate-champions")

    def announce(self, context: Context, move: Move, title: str) -> dict[str, Any]:
        self.log.info("%s", move)
        # An earlier try that moved the alias and then died has told nobody.
        if move.changed or move.repeated:
            self.notify(context, title, str(move), "warn")
            self.emit(context, champion_asset(move.model), move.to_dict())
        return move.to_dict()


class PromoteModelOperator(MoveOperator):
    """Make a version the champion, if its recorded results on one test set cover every check and allow it.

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
        from mlgate.workflows.recorded.promote import promote
        from mlgate.workflows.recorded.standing import standing

        version, actor = as_version(self.version), self.actor(context)
        if reports := standing(self.registry, self.rules, version, actor=actor).reports:
            self.link_to(context, self.url_of(reports[-1]))
        reference = self.source(self.data)
        move = promote(
            self.registry, self.rules, version, reference=reference, model_python=self.model_python, actor=actor
        )
        return self.announce(context, move, f"{move.model} has a new champion")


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
        from mlgate.workflows.recorded.promote import rollback

        self.link_to(context, self.url_of_model())
        to = as_version(self.version) if is_given(self.version) else None
        move = rollback(self.registry, self.rules, to=to, reason=str(self.reason), actor=self.actor(context))
        return self.announce(context, move, f"{move.model} was rolled back")
