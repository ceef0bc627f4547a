"""Ask a person, through Airflow's Required Actions, when the policy says so."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow import __version__ as airflow_version
from airflow.providers.common.compat.sdk import AirflowSkipException, conf
from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import Context, Param
from airflow.sdk.definitions.param import ParamsDict
from packaging.version import Version

from mlgate.airflow.base import LINK_KEY, PolicyOperator
from mlgate.airflow.notifying import inert
from mlgate.airflow.templated import as_version
from mlgate.errors import UnreachableError, UsageError

APPROVE, REJECT = "Approve", "Reject"
RESULT_KEY = "mlgate_result_shown"
RECORD_AGAIN_AFTER = timedelta(seconds=30)
_KEEPS_FIRST_REQUEST = Version(airflow_version).release < (3, 4)
"""Whether a task that is cleared goes on showing what it asked the first time."""
_MATCHES_USERS_BY_NAME = Version(airflow_version).release < (3, 1, 6)
"""Whether an answer is taken only from a user whose id and name are both as the request lists them."""


class ApproveModelOperator(PolicyOperator, HITLOperator):  # type: ignore[misc]  # Both have `notifiers`.
    """Show a version's findings and record the answer. A no, or silence, skips what follows."""

    template_fields: Sequence[str] = (*PolicyOperator.template_fields, "version")

    def __init__(self, *, version: Any, **kwargs: Any) -> None:
        # Only the policy's `expires` ends a request. Airflow would take either of these, also from `default_args`.
        kwargs |= {"execution_timeout": None, "response_timeout": None}
        super().__init__(subject="Promote?", options=[APPROVE, REJECT], **kwargs)
        self.version = version

    def run(self, context: Context) -> None:
        from mlgate.airflow.request import describe
        from mlgate.jobs.releasing import Weigh
        from mlgate.registry.ledger import MAX_REASON_LENGTH

        found = self.perform(Weigh(version=as_version(self.version), **self.request(context)))
        if found.reports:
            self.link_to(context, self.url_of(found.reports[-1]))
        if not found.ask:
            return
        # The answer is bound to what the person saw, even if the version is gated again while they think.
        context["ti"].xcom_push(RESULT_KEY, found.result)
        setbacks = [str(each) for each in found.earlier if each.verdict != "pass"]
        title = f"{found.model} version {found.version} awaits approval"
        self.notify(context, title, " ".join([found.reason, *setbacks[:1]]))
        over = f" over version {found.champion}" if found.champion else ""
        self.subject = inert(f"Promote {found.model} version {found.version}{over}?")
        self.body = describe(found, self.report_url)
        reason = Param("", type=["string", "null"], maxLength=MAX_REASON_LENGTH, description="Why, for the ledger.")
        self.params = ParamsDict({"reason": reason})
        if _KEEPS_FIRST_REQUEST:
            self.params["result"] = Param(found.result, type="string", description="What is shown here. Leave it.")
        self.assigned_users = assigned_users(self.rules.promotion.approvers)
        if found.expires:
            self.response_timeout = max(found.expires - datetime.now(UTC), timedelta(seconds=1))
        self.notifiers = ()  # They have been told, with the `mlgate` fields that Airflow's own call would lack.
        HITLOperator.execute(self, context)

    def execute_complete(self, context: Context, event: dict[str, Any]) -> dict[str, Any]:
        if "error" in event:
            self.report_url = _own_xcom(context, LINK_KEY)
            raise AirflowSkipException("No valid answer came in time, and silence is a no.")

        user, form = event["responded_by_user"], event["params_input"] or {}
        return self.record_answer(
            context,
            approved=event["chosen_options"] == [APPROVE],
            # Users can edit their own display name, so only the id says who they are.
            user=user["id"],
            reason=str(form.get("reason") or "").strip() or f"{user['name']} gave no reason.",
            # With no record of what was shown, the answer fits no result.
            result=form.get("result") or _own_xcom(context, RESULT_KEY) or "",
        )

    def record_answer(self, context: Context, event: Any = None, **given: Any) -> dict[str, Any]:
        """Write an answer to the ledger, and wait with it while MLflow is down. A retry would forget it."""
        from mlgate.jobs.releasing import Answer
        from mlgate.registry.ledger import MAX_REASON_LENGTH
        from mlgate.workflows.results import Refusal

        self.report_url = _own_xcom(context, LINK_KEY)
        try:
            with self.working():
                job = Answer(
                    version=as_version(self.version),
                    action="approve" if given["approved"] else "decline",
                    # The form holds the limit, but an answer through the API may pass it.
                    reason=given["reason"][:MAX_REASON_LENGTH],
                    result=given["result"],
                    **self.request(context, approver=str(given["user"])),
                )
                if isinstance(outcome := self.perform(job), Refusal):
                    # Airflow has told the person that the answer was a success.
                    self.notify(context, f"The answer of {given['user']} did not count", outcome.reason, topic="void")
                    raise UsageError(f"The answer did not count. {outcome.reason}")
        except UnreachableError as outage:
            self.log.warning("%s The answer is kept, and will be recorded when it is back.", outage)
            self.defer(trigger=TimeDeltaTrigger(RECORD_AGAIN_AFTER), method_name="record_answer", kwargs=given)
        if not given["approved"]:
            raise AirflowSkipException("The promotion was rejected.")
        return {"approved_by": given["user"], "reason": given["reason"]}


def assigned_users(approvers: Sequence[str] | None) -> Any:
    """We know a user's name only where it is the id. Elsewhere the ledger alone then refuses another's approval."""
    names_are_ids = conf.get("core", "auth_manager", fallback="SimpleAuthManager").endswith("SimpleAuthManager")
    if not approvers or (_MATCHES_USERS_BY_NAME and not names_are_ids):
        return None
    return [{"id": user, "name": user} for user in approvers]


def _own_xcom(context: Context, key: str) -> Any:
    ti = context["ti"]
    return ti.xcom_pull(key=key, task_ids=ti.task_id, map_indexes=ti.map_index)
