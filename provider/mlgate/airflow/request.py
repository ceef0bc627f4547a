"""What an approver is shown, in the Markdown that Airflow draws."""

from __future__ import annotations

from collections.abc import Iterable

from mlgate.airflow.notifying import inert
from mlgate.judge import Finding
from mlgate.phrases import counted
from mlgate.registry.rules import Standing
from mlgate.report.beside import not_run
from mlgate.report.contents import moment
from mlgate.report.markdown import beside_table

MAX_FINDINGS = 12
"""Of those that passed, and of the others. A request should be read at a glance, and it links to the rest."""


def describe(standing: Standing, url: str) -> str:
    passed = [finding for finding in standing.findings if finding.status == "pass"]
    others = sorted((each for each in standing.findings if each.status != "pass"), key=lambda each: each.severity)
    sections = {
        "Earlier results": _items(standing.earlier),
        "Candidate beside champion": beside_table(standing.findings, _in_a_cell),
        "What did not pass": _findings(others),
        "What was not tested": _items(not_run(standing.findings)),
        "What passed": _findings(passed),
    }
    until = f", and until {moment(standing.expires)}" if standing.expires else ""
    parts = [
        f"The verdict is **{standing.verdict}**. {inert(standing.reason)}",
        _setting(standing) + (f" [The full report]({url}) has the charts." if url else ""),
        *(f"#### {heading}\n\n{body}" for heading, body in sections.items() if body),
        f"An answer counts only while this is the version's latest result and the champion stays the same{until}."
        " If it comes too late, the ledger records that it did not count.",
    ]
    return "\n\n".join(parts)


def _setting(standing: Standing) -> str:
    rival = f"The champion is version {standing.champion}." if standing.champion else "There is no champion yet."
    if not (data := standing.data):
        return rival
    when = moment(standing.entries[-1].time)
    return f"It was gated on {when}, on {counted(data.rows, 'row')} of {inert(data.source)}. {rival}"


def _in_a_cell(text: str) -> str:
    return inert(text).replace("|", "\\|")


def _findings(findings: list[Finding]) -> str:
    lines = [
        f"- **{each.status}**{' (warn)' * (each.severity == 'warn' and each.status != 'pass')} {inert(each.message)}"
        for each in findings[:MAX_FINDINGS]
    ]
    more = [f"- and {len(findings) - len(lines):,} more"] if len(findings) > len(lines) else []
    return "\n".join([*lines, *more])


def _items(things: Iterable[object]) -> str:
    return "\n".join(f"- {inert(str(thing))}" for thing in things)
