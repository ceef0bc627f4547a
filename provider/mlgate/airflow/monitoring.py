"""The operator that watches production."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import AssetAlias, Context

from mlgate.airflow.assets import drift_asset
from mlgate.airflow.metrics import gauge_open_alerts, is_collected
from mlgate.airflow.notifying import Channel, channels, send_to
from mlgate.airflow.windows import WindowOperator
from mlgate.errors import UnreachableError, told_of
from mlgate.phrases import one_line

if TYPE_CHECKING:
    from mlgate.workflows.results import Monitored


class DriftMonitorOperator(WindowOperator):
    """Run the policy's `monitor` checks on a window, record it, and alert when a problem opens or resolves.

    For a blocking problem that retraining can mend, the task emits the model's `drift_asset`. With no notifier for
    blocking problems it fails for whatever one would have heard, so that drift is never silent.

    :param reference: A pinned reference, in place of the champion's profile.
    :param remind_after: Repeat an alert that is still open after this long.
    :param retrain_after: Emit `drift_asset` again after this long, while the problem and the champion are the same.
    :param timeline: Keeps windows and alerts apart where one model is monitored in several places.
    :param drill_down: A file for Evidently's page on a sample of a window that has a problem. It shows rows' values,
        and needs `reference`.
    """

    template_fields: Sequence[str] = (*WindowOperator.template_fields, "reference", "timeline", "drill_down")
    emits = AssetAlias("mlgate-drift")

    def __init__(
        self,
        *,
        reference: Any = None,
        remind_after: timedelta | None = None,
        retrain_after: timedelta = timedelta(days=7),
        timeline: str = "main",
        drill_down: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.reference = reference
        self.remind_after = remind_after
        self.retrain_after = retrain_after
        self.timeline = timeline
        self.drill_down = drill_down
        if drill_down and reference is None:
            raise ValueError("`drill_down` needs `reference`, because a profile holds no rows.")

    def run(self, context: Context) -> dict[str, Any]:
        from mlgate.jobs.monitoring import NoteFailure

        try:
            return self._monitor(context)
        except Exception as error:
            if self._report is None and context["dag_run"].run_type != "backfill":
                why = told_of(error, "It")
                with suppress(Exception):
                    self.perform(NoteFailure(actor=self.actor(context), reason=why, **self._place))
            raise

    def _monitor(self, context: Context) -> dict[str, Any]:
        from mlgate.jobs.monitoring import CountOpenAlerts, DrillDown, FindWaiting, Monitor, TakeAlarms
        from mlgate.workflows.monitoring.delivery import TASK

        page, paged = self.destination(self.drill_down), channels(self.notifiers, "block")
        told = [*paged, *channels(self.notifiers, "warn")]
        run_type = context["dag_run"].run_type
        rows = self.rows(context, partial(FindWaiting, **self._place))
        request = {"data": rows.pop("data"), "reference": self.source(self.reference), **self.request(context)}
        job = Monitor(
            timeline=self.timeline,
            backfill=run_type == "backfill",
            scheduled=run_type == "scheduled",
            channels={channel.name: channel.former_name for channel in told} | ({} if paged else {TASK: TASK}),
            remind_after=self.remind_after,
            **rows,
            **request,
        )
        outcome = self.perform(job)

        for matured in outcome.matured:
            self.log.info("%s", matured.to_text())
        summary = self.publish(context, outcome)
        if not outcome.alerts:
            self.log.info("This run is a backfill, or gives its window no name or date, so it changes no alert.")
        may_tell = outcome.alerts and not outcome.is_quiet
        setbacks = [*outcome.setbacks, *self._deliver(context, told if may_tell else [])]
        if is_collected():
            gauge_open_alerts(by_severity=self.perform(CountOpenAlerts(**self._place)), **self._place)
        if page and outcome.report.data.rows and summary["failed"]:
            setbacks += self.perform(DrillDown(report=outcome.report, page=page, **request))
        for setback in setbacks:
            self.log.error("%s", setback)
        if may_tell and not paged and (unheard := self.perform(TakeAlarms(**self._sender(context)))):
            summaries = " ".join(alert.summary for alert in unheard)
            raise AirflowFailException(one_line(f"{summaries} The task fails because it has no notifier to tell."))
        # Only a task that succeeds can emit. So on its last try the event comes first, and the rest stays due.
        may_end = not setbacks or context["ti"].try_number > context["ti"].max_tries
        if not (may_tell and may_end and self._emit_drift(context, outcome)) and setbacks:
            raise UnreachableError(one_line(" ".join(setbacks)))
        return summary

    def _deliver(self, context: Context, told: Sequence[Channel]) -> list[str]:
        """Send all that is due. A notifier that fails keeps its messages, and holds up no other."""
        from mlgate.jobs.monitoring import TakeMessage

        failures, delivered = dict[str, str](), None
        take = partial(TakeMessage, **self._sender(context))
        while told:
            working = {channel.name: channel for channel in told if channel.name not in failures}
            if not (taken := self.perform(take(channels=tuple(working), delivered=delivered))):
                break
            key, message = taken
            failures |= send_to([working[message.channel]], self.notice_of(message.alert), context)
            delivered = None if message.channel in failures else key
        return list(failures.values())

    def _emit_drift(self, context: Context, outcome: Monitored) -> bool:
        from mlgate.jobs.monitoring import AskForRetraining

        ask = partial(AskForRetraining, champion=outcome.champion, moment=outcome.moment, **self._sender(context))
        if problems := self.perform(ask(again_after=self.retrain_after)):
            extra = {
                "model": self.rules.model,
                "version": outcome.champion,
                "window": problems[0].window,
                "checks": list(dict.fromkeys(problem.check for problem in problems)),
                "url": self.url_of(problems[0].report),
            }
            self.emit(context, drift_asset(self.rules.registered_model), extra)
        return bool(problems)

    def _sender(self, context: Context) -> dict[str, Any]:
        """The same for each retry, and another once the run is cleared."""
        sender = f"{self.actor(context).key}/{getattr(context['dag_run'], 'clear_number', 0)}"
        return {**self._place, "sender": sender}

    @property
    def _place(self) -> dict[str, Any]:
        """Where its windows and alerts are kept."""
        return {"model": self.rules.registered_model, "timeline": self.timeline}
