"""The operator that watches production."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import AssetAlias, Context

from mlgate.airflow.assets import drift_asset
from mlgate.airflow.base import PolicyOperator, is_given
from mlgate.airflow.intervals import is_catching_up, window_of_run
from mlgate.airflow.notifying import Channel, Notice, route, tell_each
from mlgate.phrases import one_line

if TYPE_CHECKING:
    from mlgate.workflows.recorded.alerts import Alerts


class DriftMonitorOperator(PolicyOperator):
    """Run the policy's `monitor` checks on a window, record it, and alert when a problem opens or resolves.

    When a blocking problem opens, the task emits the model's `drift_asset` and succeeds. With no notifier for
    blocking problems it fails instead, so that drift is never silent.

    :param data: The logged rows. With a `time` column in the policy, those in the run's interval are the window.
    :param labels: Labels that came later. Windows whose labels have matured since their own run are judged too.
    :param reference: A pinned reference, in place of the champion's profile.
    :param window: Names the window, in place of the run's interval.
    :param span: The window is this long and ends with the run.
    :param remind_after: Repeat an alert that is still open after this long.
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
        timeline: str = "main",
        drill_down: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.data = data
        self.labels = labels
        self.reference = reference
        self.window = window
        self.span = span
        self.remind_after = remind_after
        self.timeline = timeline
        self.drill_down = drill_down
        if drill_down and reference is None:
            raise ValueError("`drill_down` needs `reference`, because a profile holds no rows.")

    def run(self, context: Context) -> dict[str, Any]:
        from mlgate.workflows.drill_down import drill_down
        from mlgate.workflows.recorded.monitor import Monitoring

        monitoring = Monitoring(
            self.registry,
            self.rules,
            labels=self.source(self.labels),
            reference=self.source(self.reference),
            timeline=self.timeline,
            actor=self.actor(context),
            locate=self.source,
        )
        window = self.window
        if not is_given(window):
            window = window_of_run(context, has_time_column=self.rules.time is not None, span=self.span)
        scheduled = context["dag_run"].run_type == "scheduled"
        outcome = monitoring.run(self.data, window, backfill=is_catching_up(context), scheduled=scheduled)

        for matured in outcome.matured:
            self.log.info("%s", matured.to_text())
        summary = self.publish(context, outcome.report, outcome.run_id)
        if outcome.alerts is None:
            self.log.info("This window lies in the past, so it is only recorded.")
        else:
            tell_each(self.notifiers, ("block", "warn"), partial(self._bring_up_to_date, context, outcome.alerts))
        if is_given(self.drill_down) and outcome.report.data.rows and summary["failed"]:
            page = drill_down(outcome.report, self.source(self.data), self.rules, self.source(self.reference))
            Path(str(self.drill_down)).write_text(page, encoding="utf-8")
        if outcome.alerts:
            self._raise_the_alarm(context, outcome.alerts)
        return summary

    def _bring_up_to_date(self, context: Context, alerts: Alerts, channel: Channel) -> None:
        for problem in alerts.due(channel.name, channel.severity, remind_after=self.remind_after):
            notice = Notice(
                action="trigger" if problem.is_open else "resolve",
                dedup_key=problem.key,
                severity=problem.severity,
                title=problem.title,
                summary=problem.summary,
                url=self.url_of(problem.report),
            )
            notice.send(channel.notifier, context)
            alerts.mark_told(problem, channel.name)

    def _raise_the_alarm(self, context: Context, alerts: Alerts) -> None:
        # Airflow emits only when the task succeeds, so a retry must emit again; a run that was cleared must not.
        run = f"{self.actor(context).key}/{getattr(context['dag_run'], 'clear_number', 0)}"
        if not (opened := alerts.claim_opened(run)):
            return
        if not route(self.notifiers, "block"):
            summaries = " ".join(problem.summary for problem in opened)
            raise AirflowFailException(one_line(f"{summaries} The task fails because it has no notifier to tell."))
        extra = {
            "model": self.rules.model,
            "window": opened[0].window,
            "checks": list(dict.fromkeys(problem.check for problem in opened)),
            "url": self.url_of(opened[0].report),
        }
        self.emit(context, drift_asset(self.rules.registered_model), extra)
