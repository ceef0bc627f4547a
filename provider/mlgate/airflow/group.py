"""Gate or roll out, ask a person if the policy says so, and promote."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowSkipException
from airflow.sdk import Context, TaskGroup, XComArg

from mlgate.airflow.approval import ApproveModelOperator
from mlgate.airflow.checking import IfNotPassed, ModelGateOperator, run_gate
from mlgate.airflow.releasing import PromoteModelOperator
from mlgate.airflow.rollout import AWAITING_KEY, RolloutOperator
from mlgate.airflow.templated import is_given

if TYPE_CHECKING:
    from mlgate.models import Scored
    from mlgate.policy import PolicyLike
    from mlgate.workflows.promotion.turns import Turns
    from mlgate.workflows.results import Move, Refusal


def gate_and_promote(
    *,
    policy: PolicyLike,
    version: Any,
    data: Any,
    train: Any = None,
    labels: Any = None,
    refit_of: Any = None,
    tables: Mapping[str, Any] | None = None,
    reference: Any = None,
    candidate: Scored | None = None,
    champion: Scored | None = None,
    model_python: str | None = None,
    counterexamples: str | None = None,
    if_not_passed: IfNotPassed = "fail",
    group_id: str = "gate_and_promote",
    **options: Any,
) -> TaskGroup:
    """The tasks `gate`, `approve` and `promote`. A `fail` fails the gate; a `hold` with no approval skips the rest.

    `reference` is what monitoring will compare production with; by default, the test rows. Other options, such as
    `model`, `mlflow_conn_id`, `notifiers` or `retries`, go to all three tasks.
    """
    shared = {"policy": policy, "version": version, **options}
    inputs = dict(data=data, train=train, labels=labels, tables=tables, model_python=model_python)
    inputs |= dict(candidate=candidate, champion=champion, refit_of=refit_of)
    with TaskGroup(group_id) as group:
        gate = GateBeforeApproval(
            task_id="gate", counterexamples=counterexamples, if_not_passed=if_not_passed, **inputs, **shared
        )
        approve = ApproveModelOperator(task_id="approve", **shared)
        promote = PromoteAfterGate(
            task_id="promote", data=reference, model_python=model_python, gated=gate.output, inputs=inputs, **shared
        )
        gate >> approve >> promote
    return group


def rollout_and_promote(*, policy: PolicyLike, group_id: str = "rollout_and_promote", **options: Any) -> TaskGroup:
    """The tasks `rollout`, `approve` and `promote`. The last two are skipped unless a challenger awaits approval.

    The options are `RolloutOperator`'s.
    """
    own = ("data", "labels", "window", "span", "candidate", "champion", "former", "model_python")
    shared: dict[str, Any] = {"policy": policy} | {name: value for name, value in options.items() if name not in own}
    with TaskGroup(group_id) as group:
        rollout = RolloutOperator(task_id="rollout", policy=policy, **options)
        version = XComArg(rollout, AWAITING_KEY)
        # The rollout has told them.
        approve = ApproveAfterRollout(task_id="approve", version=version, **shared | {"notifiers": None})
        rollout >> approve >> PromoteAfterRollout(task_id="promote", version=version, **shared)
    return group


class ApproveAfterRollout(ApproveModelOperator):
    def run(self, context: Context) -> None:
        if not self.version:
            raise AirflowSkipException("No challenger awaits approval.")
        super().run(context)


class PromoteAfterRollout(PromoteModelOperator):
    def promote(self, context: Context) -> Move | Turns | Refusal:
        from mlgate.workflows.results import Refusal

        if isinstance(outcome := super().promote(context), Refusal):
            raise AirflowSkipException(outcome.reason)
        return outcome


class GateBeforeApproval(ModelGateOperator):
    goes_on_after = ("pass", "hold")


class PromoteAfterGate(PromoteModelOperator):
    """Versions that arrive together are gated against one champion. When one of them takes its place, the others are
    gated again against the winner, so that none loses by being slower."""

    template_fields: Sequence[str] = (*PromoteModelOperator.template_fields, "gated", "inputs")

    def __init__(self, *, gated: Any, inputs: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gated = gated
        self.inputs = inputs

    def promote(self, context: Context) -> Move | Turns | Refusal:
        from mlgate.workflows.results import Refusal

        summary = self.gated
        while isinstance(outcome := super().promote(context), Refusal) and (standing := outcome.standing):
            if standing.champion != summary["champion"] and self._may_gate_again(context):
                summary = self._gate_again(context)
            elif standing.decision == "needs_approval" or summary["verdict"] != "pass":
                raise AirflowSkipException(outcome.reason)
            else:
                break
        return outcome

    def _gate_again(self, context: Context) -> dict[str, Any]:
        outcome = run_gate(self, context, {**self.inputs, "version": self.version})
        report, summary = outcome.report, self.publish(context, outcome)
        if report.verdict != "pass":
            # The gate task is green and this one will only be skipped, so nothing else would show it.
            self.notify(context, f"{report.title}: {report.verdict}", report.reason)
        return summary

    def _may_gate_again(self, context: Context) -> bool:
        # Stored outputs, and the result that a refit stands on, are the old champion's. A cleared run is in no race.
        is_bound = self.inputs.get("champion") is not None or is_given(self.inputs.get("refit_of"))
        return not is_bound and not getattr(context["dag_run"], "clear_number", 0)
