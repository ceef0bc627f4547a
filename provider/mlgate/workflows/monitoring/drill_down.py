"""Evidently's page of a window beside its reference, for looking into drift that was found."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from mlgate.checks.monitoring.evidently_report import SAMPLE_ROWS, build_metric, run_evidently
from mlgate.checks.window import Window
from mlgate.errors import CheckError, DataError, UsageError
from mlgate.policy import PolicyLike, load_policy
from mlgate.profiles import Profile
from mlgate.report import Report
from mlgate.tables.sources import open_table
from mlgate.workflows.windows import rows_in

MAX_COLUMNS = 20
"""Each adds its charts to a page that is some megabytes already."""
_DATA_LINE = re.compile(r"^    var \w+ = \{.*\};$", re.MULTILINE)
_BY_COLUMN = ("feature_drift", "prediction_drift")


def drill_down(report: Report, data: Any, policy: PolicyLike, reference: Any, *, rows: int = SAMPLE_ROWS) -> str:
    """The HTML page for the columns that drifted in this report, or if none did for those that it judged.

    Unlike a report, the page shows values from the sampled rows.
    """
    if isinstance(reference, Profile) or Profile.is_saved_in(reference):
        raise UsageError("The drill-down page needs the reference as data: a profile holds no rows.")
    policy = load_policy(policy)
    table, compared = open_table(data, policy.read), open_table(reference, policy.read)
    table = rows_in(table, report.window, policy.time) if report.window else table
    columns = [
        name
        for name in _columns(report)
        if all(each.find(name) and each.filter(~each.column(name).is_null()).row_count for each in (table, compared))
    ]
    if not columns:
        raise UsageError("None of the report's columns has values in both the window and the reference.")
    window = Window(table=table, roles=policy, reference=None, reference_rows=compared, now=datetime.now(UTC))
    shown = [table.require(name) for name in columns[:MAX_COLUMNS]]
    preset = build_metric("DataDriftPreset", {"columns": shown})
    try:
        page = run_evidently([preset], window, rows, only=shown).get_html_str(as_iframe=False)
    except CheckError as error:
        raise DataError(str(error)) from None
    # Evidently puts its data into a script as it is, where a category holding `</script>` would become markup.
    return _DATA_LINE.sub(lambda line: line[0].replace("<", r"\u003c"), page)


def _columns(report: Report) -> Iterable[str]:
    judged = [finding for finding in report.findings if finding.check in _BY_COLUMN]
    drifted = [finding for finding in judged if finding.status == "fail"]
    return dict.fromkeys(finding.plain_subject for finding in drifted or judged if finding.plain_subject)
