"""What the operators share that judge one period of live rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from mlgate.airflow.base import PolicyOperator
from mlgate.airflow.intervals import context_for, window_of_run
from mlgate.airflow.templated import is_given

if TYPE_CHECKING:
    from mlgate.jobs.job import Job
    from mlgate.report import WindowSummary


class WindowOperator(PolicyOperator):
    """An operator that judges a window.

    :param data: The logged rows. With a `time` column in the policy, those in the run's interval are the window.
    :param labels: Labels that came later. Earlier windows are judged again as theirs come.
    :param window: Names the window, in place of the run's interval.
    :param span: The window is this long and ends with the run.
    """

    template_fields: Sequence[str] = (*PolicyOperator.template_fields, "data", "labels", "window")

    def __init__(
        self, *, data: Any, labels: Any = None, window: Any = None, span: timedelta | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.data = data
        self._data_template = data
        self.labels = labels
        self.window = window
        self.span = span

    def rows(self, context: Context, find_waiting: Callable[..., Job[list[WindowSummary]]]) -> dict[str, Any]:
        """Where a Job finds this window and its labels, and the earlier windows that wait for theirs."""
        window, earlier = self.window, {}
        if not is_given(window):
            window = window_of_run(context, has_time_column=self.rules.time is not None, span=self.span)
        if window is not None and isinstance(self._data_template, str) and self._data_template != self.data:
            # MLflow keeps no query, so `data` is rendered again for each.
            own, *waiting = self.perform(find_waiting(window=window))
            render = partial(self.render_template, self._data_template)
            dated = (each for each in waiting if each.start and own.start)
            earlier = {each.key: str(render(context_for(context, own, each))) for each in dated}
        located = {"data": self.source(self.data), "labels": self.source(self.labels)}
        return {"window": window, "earlier_data": earlier, **located}
