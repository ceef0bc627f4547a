"""The operator that watches production."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import AssetAlias, Context

from mlgate.airflow.assets import drift_asset
from mlgate.airflow.base import PolicyOperator, is_given
from mlgate.airflow.intervals import context_for, window_of_run
from mlgate.airflow.metrics import gauge_open_alerts, is_collected
from mlgate.airflow.notifying import Channel, Notice, channels, undelivered
from mlgate.errors import UnreachableError
from mlgate.phrases import one_line

if TYPE_CHECKING:
    from mlgate.workflows.outcomes import Monitored


class DriftMonitorOperator(PolicyOperator):
    """Run the policy's `monitor` checks on a window, record it, and alert when a problem opens or resolves.

    For a blocking problem that retraining can mend, the task emits the model's `drift_asset`. With no notifier for
    blocking problems it fails for whatever one would have heard, so that drift is never silent.

    :param data: The logged rows. With a `time` column in the policy, those in the run's interval are the window.
    :param labels: Labels that came later. Earlier windows are judged again as theirs come.
    :param reference: A pinned reference, in place of the champion's profile.
    :param window: Names the window, in place of the run's interval.
    :param span: The window is this long and ends with the run.
    :param remind_after: Repeat an alert that is still open after this long.
    :param retrain_after: Emit `drift_asset` again after this long, while the problem and the champion are the same.
    :param timeline: Keeps windows and alerts apart where one model is monitored in several places.
    :param drill_down: A file for Evidently's page on a sample of a window that has a problem. It shows rows' values,
        and needs `reference`.
    """

    template_fields: Sequence[str] = (
        *PolicyOperator.template_fields,
        *("data", "labels", "reference", "window", "timeline", "drill_down"),
    )
    emits = AssetAlias("mlgate-drift")

    def __init__(
        self,
        *,
        data: Any,
        labels: Any = None,
        reference: Any = None,
        window: Any = None,
        span: timedelta | None = None,
        remind_after: timedelta | None = None,
        retrain_after: timedelta = timedelta(days=7),
        timeline: str = "main",
        drill_down: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.data = data
        self._data_template = data
        self.labels = labels
        self.reference = reference
        self.window = window
        self.span = span
        self.remind_after = remind_after
        self.retrain_after = retrain_after
        self.timeline = timeline
        self.drill_down = drill_down
        if drill_down and reference is None:
            raise ValueError("`drill_down` needs `reference`, because a profile holds no rows.")

    def run(self, context: Context) -> dict[str, Any]:
        from mlgate.jobs.monitoring import CountOpenAlerts, DrillDown, Monitor, TakeAlarms
        from mlgate.workflows.monitoring.delivery import TASK

        page, paged = self.destination(self.drill_down), channels(self.notifiers, "block")
        told = [*paged, *channels(self.notifiers, "warn")]
        window, run_type = self.window, context["dag_run"].run_type
        if not is_given(window):
            window = window_of_run(context, has_time_column=self.rules.time is not None, span=self.span)
        request = {"data": self.source(self.data), "reference": self.source(self.reference), **self.request(context)}
        job = Monitor(
            window=window,
            labels=self.source(self.labels),
            timeline=self.timeline,
            backfill=run_type == "backfill",
            scheduled=run_type == "scheduled",
            earlier_data=self._earlier_data(context, window),
            channels={channel.name: channel.former_name for channel in told} | ({} if paged else {TASK: TASK}),
            remind_after=self.remind_after,
            **request,
        )
        outcome = self.perform(job)

        for matured in outcome.matured:
            self.log.info("%s", matured.to_text())
        summary = self.publish(context, outcome)
        if not outcome.alerts:
            self.log.info("This run is a backfill, or gives its window no name or date, so it changes no alert.")
        setbacks = [*outcome.setbacks, *self._deliver(context, told if outcome.alerts else [])]
        if is_collected():
            timeline = {"model": self.rules.registered_model, "timeline": self.timeline}
            gauge_open_alerts(by_severity=self.perform(CountOpenAlerts(**timeline)), **timeline)
        if page and outcome.report.data.rows and summary["failed"]:
            setbacks += self.perform(DrillDown(report=outcome.report, page=page, **request))
        for setback in setbacks:
            self.log.error("%s", setback)
        if outcome.alerts and not paged and (unheard := self.perform(TakeAlarms(**self._sender(context)))):
            summaries = " ".join(alert.summary for alert in unheard)
            raise AirflowFailException(one_line(f"{summaries} The task fails because it has no notifier to tell."))
        # Only a task that succeeds can emit. So on its last try the event comes first, and the rest stays due.
        may_end = not setbacks or context["ti"].try_number > context["ti"].max_tries
        if not (outcome.alerts and may_end and self._emit_drift(context, outcome)) and setbacks:
            raise UnreachableError(one_line(" ".join(setbacks)))
        return summary

    def _earlier_data(self, context: Context, window: Any) -> dict[str, str]:
        """What `data` says for each window that waits for labels. MLflow keeps no query, so it is rendered again."""
        from mlgate.jobs.monitoring import FindWaiting

        if window is None or not isinstance(self._data_template, str) or self._data_template == self.data:
            return {}
        job = FindWaiting(model=self.rules.registered_model, timeline=self.timeline, window=window)
        (own, *waiting), render = self.perform(job), partial(self.render_template, self._data_template)
        return {each.key: str(render(context_for(context, own, each))) for each in waiting if each.start and own.start}

    def _deliver(self, context: Context, told: Sequence[Channel]) -> list[str]:
        """Send all that is due. A notifier that fails keeps its messages, and holds up no other."""
        from mlgate.jobs.monitoring import TakeMessage

        working, failures, delivered = {channel.name: channel.notifier for channel in told}, [], None
        take = partial(TakeMessage, **self._sender(context))
        while told and (taken := self.perform(take(channels=tuple(working), delivered=delivered))):
            delivered, message = taken
            alert, notifier = message.alert, working[message.channel]
            fields = alert.model_dump(include={"action", "severity", "title", "summary", "version"})
            try:
                Notice(dedup_key=alert.key, url=self.url_of(alert.report), **fields).send(notifier, context)
            except Exception as error:
                failures.append(undelivered(working.pop(message.channel), error))
                delivered = None
        return failures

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
        return {"model": self.rules.registered_model, "timeline": self.timeline, "sender": sender}
