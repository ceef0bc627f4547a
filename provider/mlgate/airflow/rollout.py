"""The operator that judges a challenger on live rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from mlgate.airflow.notifying import channels
from mlgate.airflow.releasing import MoveOperator
from mlgate.airflow.templated import local_path
from mlgate.airflow.windows import WindowOperator
from mlgate.errors import UnreachableError, UsageError
from mlgate.phrases import one_line

if TYPE_CHECKING:
    from mlgate.models import Scored

AWAITING_KEY = "mlgate_awaiting_approval"
"""The version that does, or 0."""


class RolloutOperator(WindowOperator, MoveOperator):
    """Run the policy's `rollout` checks on one more window, and then promote the challenger, withdraw it or wait.

    The task succeeds in all three cases, and fails if the two versions cannot be compared. Within `guard_for` of a
    promotion, it also brings the former champion back if the new one is shown to be worse.

    :param candidate: The challenger's outputs, where they are columns of the data.
    :param champion: The champion's, likewise.
    :param former: The former champion's, for `guard_for`.
    :param model_python: An interpreter that has the models' own libraries.
    """

    template_fields: Sequence[str] = (*WindowOperator.template_fields, "model_python")

    def __init__(
        self,
        *,
        candidate: Scored | None = None,
        champion: Scored | None = None,
        former: Scored | None = None,
        model_python: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.candidate = candidate
        self.champion = champion
        self.former = former
        self.model_python = model_python

    def run(self, context: Context) -> dict[str, Any]:
        from mlgate.jobs.rollout import FindUnlabelled, Rollout

        request = self.request(context)
        job = Rollout(
            candidate=self.candidate,
            champion=self.champion,
            former=self.former,
            model_python=local_path(self.model_python),
            backfill=context["dag_run"].run_type == "backfill",
            **self.rows(context, partial(FindUnlabelled, **request)),
            **request,
        )
        outcome = self.perform(job)

        self.link_to(context, self.url_of_model())
        summaries = [{"verdict": None}, *(self.publish(context, judged) for judged in outcome.judged)]
        context["ti"].xcom_push(AWAITING_KEY, outcome.version if outcome.state == "needs_approval" else 0)
        self.announce_turns(context, outcome)
        for severity, troubles in {"block": outcome.problems, "warn": outcome.warnings}.items():
            if troubles:
                title = f"The rollout of {outcome.model} {'has a problem' if severity == 'block' else 'lacks labels'}"
                # The next run meets the same trouble and tells of it, so this is not kept.
                notice = self.notice(context, title, " ".join(troubles), severity, topic=severity)
                self.missed_by(channels(self.notifiers, severity), notice, context)
        # Only a task that succeeds can emit, and the next run meets the same trouble.
        if not any(turn.move for turn in outcome.turns):
            if outcome.problems:
                raise UsageError(one_line(" ".join(outcome.problems)))
            if outcome.setbacks:
                raise UnreachableError(one_line(" ".join(outcome.setbacks)))
        return summaries[-1] | outcome.to_dict()
