"""Judge recorded windows again as their labels come."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from mlgate.errors import AbsentError, DataError, MissingError, UnreachableError
from mlgate.judge import judge
from mlgate.measurements import Errored, Rule
from mlgate.registry.runs import StoredReport
from mlgate.registry.timeline import Timeline
from mlgate.report import Report
from mlgate.tables.logins import Login, locate
from mlgate.tables.sources import location_of, open_table
from mlgate.tables.stamps import file_address
from mlgate.tables.table import Table
from mlgate.workflows.promotion.champions import NoProfileError
from mlgate.workflows.stored_windows import Judging, StoredWindows
from mlgate.workflows.windows import awaits_labels, is_cut_by_time

MAX_WINDOWS = 32
"""How many earlier windows one run looks at again. The rest take their turn in later runs."""
PATIENCE = timedelta(days=30)
"""A window whose labels have stopped coming, or were overdue, is left as it is after this long."""
PATIENCE_FOR_THE_FIRST = timedelta(days=365)
MAX_SILENCE = timedelta(days=45)
"""Without `overdue_after`, labels are overdue once no window has had any for this long. Some come once a month."""


def waiting_windows(windows: Timeline, now: datetime) -> list[StoredReport]:
    return sorted(windows.awaiting_labels(MAX_WINDOWS, now), key=lambda stored: stored.metrics["window_position"])


def address_of(data: Any, located: Any) -> str:
    """Where a later run finds these rows again, if they are files."""
    if location_of(located) is None:
        return ""
    return file_address(data if "://" in str(data) else Path(str(data)).absolute()) or ""


@dataclass
class LateLabels:
    history: StoredWindows[Any]
    login: Login | None
    data: Any
    """This run's."""
    address: str
    """Of this run's files."""
    earlier_data: Mapping[str, Any]
    _is_crowded: bool = field(default=False, init=False)

    def due(self, *, but: str) -> list[StoredReport]:
        waiting = waiting_windows(self.history.windows, self.history.now)
        self._is_crowded = len(waiting) == MAX_WINDOWS
        others = [stored for stored in waiting if stored.run_id != but]
        long_blank = (each for each in others if not self._may_get_labels(each) and self._has_been_silent_since(each))
        return [*islice(long_blank, 1), *filter(self._may_get_labels, others)]

    def _may_get_labels(self, stored: StoredReport) -> bool:
        """With no sign that labels come late, reading a window again would be work for nothing."""
        rules = self.history.policy.labels
        expected = self.history.labels is not None or rules.mature_after or rules.overdue_after
        return bool(expected or stored.metrics.get("labelled"))

    def judge(self, stored: StoredReport) -> Report | None:
        """The window's new report. None if nothing has changed."""
        if (before := self.history.load(stored)) is None:
            self.history.windows.look_again(stored, None)
            return None
        if not self._may_get_labels(stored):
            if self._labels_have_stopped(stored, before):
                return _with_silence(before)
            self.history.windows.look_again(stored, None)
            return None
        try:
            run = self._rows_again(stored, before)
        except (AbsentError, DataError, MissingError, NoProfileError) as fault:
            return _given_up(before, str(fault))
        except UnreachableError as fault:
            if self._has_waited_enough(stored, before):
                return _given_up(before, str(fault))
            raise
        has_changed = run.labels != before.labels or stored.tags.get("unheard") == "True"
        report = self.history.report(run, stored, before) if has_changed else before
        if self._labels_have_stopped(stored, report):
            return _with_silence(report)
        if has_changed:
            return report
        if self._has_waited_enough(stored, before):
            self.history.windows.look_again(stored, None)
        elif self._is_crowded:
            self.history.windows.look_again(stored, self.history.now)
        return None

    def news_in(self, report: Report) -> Report:
        """Only the findings that rest on labels. The others have had their say."""
        late = {check.identity for check in self.history.policy.monitor if check.needs().labels}
        findings = [finding for finding in report.findings if finding.identity in late or finding.check == "labels"]
        return report.model_copy(update={"findings": tuple(findings)})

    def record(self, stored: StoredReport, report: Report) -> None:
        history, due = self.history, awaits_labels(report)
        # Format 1 kept queries too.
        tags = {"location": file_address(stored.tags["location"]) or "", "unheard": "False"}
        back_of_the_line = due and max(due, history.now)
        history.windows.record(report, history.actor, stored.run_id, labels_due=back_of_the_line, tags=tags)
        history.remember(stored.run_id, report)

    def _rows_again(self, stored: StoredReport, before: Report) -> Judging:
        window, fault = self.history.window_of(stored), None
        is_cut = is_cut_by_time(window, self.history.policy.time)
        for place in self._places(stored, is_cut):
            try:
                table = self._open(place, is_cut) if place else self._own_table
                run: Judging = self.history.judging(table, window, int(stored.tags["champion"]))
            except AbsentError as absence:
                fault = fault or absence
                continue
            if (rows := run.table.row_count) == before.data.rows or (is_cut and rows):
                return run
        raise fault or AbsentError(f"Its rows are no longer at {before.data.source}.")

    def _places(self, stored: StoredReport, is_cut: bool) -> list[str | None]:
        """Where the window's rows may be; None is this run's data. MLflow is trusted only for an address of files."""
        known = file_address(stored.tags["location"]), self.earlier_data.get(stored.window or "")
        elsewhere = [place for place in dict.fromkeys(known) if place and place not in (self.address, str(self.data))]
        return [*elsewhere, None] if is_cut else [*elsewhere]

    def _open(self, data: Any, is_cut: bool) -> Table:
        # A later snapshot has the labels that came since, and its time picks the window's rows.
        return open_table(locate(data, self.login), self.history.policy.read, latest=is_cut)

    @cached_property
    def _own_table(self) -> Table:
        return self._open(self.data, is_cut=True)

    def _labels_have_stopped(self, stored: StoredReport, report: Report) -> bool:
        """Whether that is news of this window. A policy that sets `overdue_after` has its own rule."""
        rules = self.history.policy.labels
        is_awaited = report.labels is not None and report.labels.state == "awaited"
        if rules.overdue_after or not is_awaited or any(finding.check == "labels" for finding in report.findings):
            return False
        return self._has_been_silent_since(stored)

    def _has_been_silent_since(self, stored: StoredReport) -> bool:
        wait = (self.history.policy.labels.mature_after or timedelta()) + MAX_SILENCE
        return self.history.now > stored.time + wait and self._is_silent

    @cached_property
    def _is_silent(self) -> bool:
        return not self.history.windows.had_labels_since(self.history.now - MAX_SILENCE)

    def _has_waited_enough(self, stored: StoredReport, report: Report) -> bool:
        if report.labels is None or report.labels.due is None:
            return True
        changed = datetime.fromtimestamp(stored.metrics.get("judged_at", stored.time.timestamp()), UTC)
        patience = PATIENCE_FOR_THE_FIRST if report.labels.state == "awaited" else PATIENCE
        return self.history.now > max(changed, report.labels.due) + patience


def _with_silence(report: Report) -> Report:
    message = (
        f"No labels have arrived for any window in {MAX_SILENCE.days} days, so the model's performance is not known."
        " If yours take longer, set `overdue_after` under the policy's `labels`."
    )
    silence = judge(Rule(None, message, holds=False, value=0), check="labels")
    return report.model_copy(update={"findings": (*report.findings, silence)})


def _given_up(report: Report, why: str) -> Report:
    """The report as it was, no longer waiting. If its labels never gave an answer, that is a problem."""
    on_labels = [finding for finding in report.findings if finding.scope.label_coverage is not None]
    findings = report.findings
    if not any(finding.status in ("pass", "fail") for finding in on_labels):
        lost = Errored(None, f"The window's labels are due, but it cannot be judged again. {why}")
        findings = (*(finding for finding in findings if finding.check != "labels"), judge(lost, check="labels"))
    labels = report.labels and report.labels.model_copy(update={"due": None})
    return report.model_copy(update={"findings": findings, "labels": labels})
