"""The report as a comment on a pull request."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from mlgate.judge import Finding
from mlgate.phrases import figure, one_line
from mlgate.report.beside import pairs
from mlgate.report.contents import Contents

MAX_CHARACTERS = 25_000
"""Of each of its two tables. GitHub takes 65,536 in a comment."""
MAX_TEXT = 1_000


def markdown(report: Contents) -> str:
    findings = report.findings_by_urgency()
    passed = [finding for finding in findings if finding.status == "pass"]
    parts = [
        f"### {report.verdict.upper()}: {_as_text(report.title)}",
        _as_text(report.reason),
        beside_table(report.findings, _as_text),
        _table([finding for finding in findings if finding.status != "pass"]),
        f"<details><summary>{len(passed):,} passed</summary>\n\n{_table(passed)}\n\n</details>" if passed else "",
        "\n".join(f"- {_as_text(note)}" for note in report.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def beside_table(findings: Sequence[Finding], as_text: Callable[[str], str]) -> str:
    """Empty if there is no champion."""
    rows = [
        f"| {as_text(pair.label)} | {figure(pair.candidate)} | {figure(pair.champion)} | {pair.difference} |"
        for pair in pairs(findings)
    ]
    head = "| Figure | Candidate | Champion | Difference |\n|---|---|---|---|"
    return "\n".join([head, *rows]) if rows else ""


def _table(findings: Sequence[Finding]) -> str:
    table = "| Status | Check | Finding |\n|---|---|---|" if findings else ""
    for shown, finding in enumerate(findings):
        if len(table) > MAX_CHARACTERS:
            return f"{table}\n\nAnd {len(findings) - shown:,} more."
        status = finding.status + " (warn)" * (finding.severity == "warn")
        table += f"\n| {status} | {_as_text(finding.name or finding.check)} | {_as_text(finding.message)} |"
    return table


def _as_text(text: str) -> str:
    """No markup, and no link, mention or reference either: GitHub makes those of escaped text too."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#!]|^[-+=]|(?<=\d)[.)](?= )", r"\\\g<0>", one_line(text)[:MAX_TEXT])
    return re.sub(r"(?<=[@#])|(?<=:)(?=//)|(?<=www)(?=\.)", "&#8203;", escaped)
