"""The report for a terminal or a task log: the verdict and its reason, what went wrong, then the rest."""

from __future__ import annotations

import io

from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from mlgate.phrases import one_line
from mlgate.report.contents import Contents

STYLES = {
    "pass": "green",
    "fail": "bold red",
    "error": "bold red",
    "hold": "bold yellow",
    "inconclusive": "yellow",
    "skipped": "dim",
}
MAX_PASSES = 40
"""A drift report on a wide table would otherwise bury its verdict."""


def render_text(report: Contents) -> Group:
    # Rich reads markup in a plain string, so all that users wrote goes in as Text.
    findings = report.findings_by_urgency()
    attention = sum(finding.status != "pass" for finding in findings)
    shown = findings[: attention + MAX_PASSES]

    table = Table(box=None, show_header=False, pad_edge=False, padding=(0, 1))
    table.add_column(no_wrap=True)
    table.add_column(no_wrap=True, max_width=28)
    table.add_column(overflow="fold")
    for finding in shown:
        warning = finding.severity == "warn" and finding.status not in ("pass", "skipped")
        status = Text(f"{finding.status} (warn)", "yellow") if warning else Text(finding.status, STYLES[finding.status])
        table.add_row(status, Text(one_line(finding.name or finding.check)), Text(one_line(finding.message)))

    more = [f"{len(findings) - len(shown):,} more passed."] if len(findings) > len(shown) else []
    return Group(
        Text.assemble((report.verdict.upper(), STYLES[report.verdict]), "  ", one_line(report.title)),
        Text(one_line(report.reason) + "\n"),
        table,
        *(Text(one_line(str(each))) for each in report.earlier if each.verdict != "pass"),
        *(Text(one_line(note), "dim") for note in (*more, *report.notes, report.next_step) if note),
    )


def plain_text(report: Contents, width: int = 120) -> str:
    written = io.StringIO()
    Console(file=written, width=width, color_system=None).print(render_text(report))
    return "\n".join(line.rstrip() for line in written.getvalue().splitlines())
