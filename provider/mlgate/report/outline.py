"""How a page orders a report: what blocks, what warns, then the rest, with each check's findings together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlgate.judge import Finding, decide
from mlgate.phrases import figure
from mlgate.report.charts import chart_of
from mlgate.report.comparisons import compared
from mlgate.report.contents import Contents
from mlgate.report.drawing import Plot, Rows

BLOCKS, WARNS, REST = "What stands in the way", "Warnings", "The rest"
MAX_DRAWN, MAX_DETAILED = 40, 10
"""Past these, a check's findings are given by their message alone, so that a wide table makes a small page."""

MAX_LISTED = 400
"""On a whole page, the most urgent. Each check still shows its first few."""
MIN_OPEN = 3
MAX_DETAIL_LENGTH = 400
_FOR_MACHINES = (
    "chart",
    "chart_kind",
    "heading",
    "better",
    "counts",
    "profile",
    "window",
    "batch",
    "broken",
    "broken_share",
    "pace",
    "days_since_slow",
    "records",
    "steps",
    "rates",
    "scales",
    "swings",
    "days_off",
    "outputs",
    "balance",
    "gist",
    "advice",
    "required",
    "title",
    "higher_is_better",
    "named",
    "each",
)


@dataclass(frozen=True)
class Item:
    finding: Finding
    chart: Plot | Rows | None
    details: dict[str, str]


@dataclass(frozen=True)
class Block:
    """What one check has in one section."""

    title: str
    items: list[Item]
    charts: Sequence[Plot | Rows] = ()
    left_out: int = 0

    @property
    def open(self) -> int:
        """How many items show at first. A long run of passes or mere doubts would bury the other checks."""
        needed = (at for at, item in enumerate(self.items, 1) if item.chart or item.finding.is_problem)
        count = max([MIN_OPEN, *needed])
        return count if len(self.items) > count + 1 else len(self.items)


def outline(report: Contents) -> dict[str, list[Block]]:
    """The sections that have anything in them, by heading."""
    obstacles = {id(finding) for finding in decide(report.findings)[1]}
    checks: dict[tuple[str, str], dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    by_urgency = report.findings_by_urgency()
    listed = set(map(id, by_urgency[:MAX_LISTED]))
    for finding in by_urgency:
        heading = BLOCKS if id(finding) in obstacles else _heading(finding)
        checks[finding.name or finding.check, finding.identity][heading].append(finding)

    sections: dict[str, list[Block]] = {BLOCKS: [], WARNS: [], REST: []}
    for (title, _), parts in checks.items():
        # What compares a check's findings is drawn once, under the most urgent of them.
        charts = compared([finding for findings in parts.values() for finding in findings])
        for heading, findings in parts.items():
            items = [
                Item(each, chart_of(each) if at < MAX_DRAWN else None, _details(each) if at < MAX_DETAILED else {})
                for at, each in enumerate(findings)
                if id(each) in listed or at < MIN_OPEN
            ]
            sections[heading].append(Block(title, items, charts, left_out=len(findings) - len(items)))
            charts = []
    return {heading: blocks for heading, blocks in sections.items() if blocks}


def _heading(finding: Finding) -> str:
    if finding.status in ("pass", "skipped"):
        return REST
    return BLOCKS if finding.severity == "block" else WARNS


def _details(finding: Finding) -> dict[str, str]:
    drawn = type(chart).model_fields if (chart := finding.chart) and not chart.is_nested else {}
    details = {key: value for key, value in finding.details.items() if finding.status != "pass" and key not in drawn}
    told = {key: value for key, value in details.items() if key not in _FOR_MACHINES and value not in (None, [], {})}
    return {key.replace("_", " "): _as_text(value)[:MAX_DETAIL_LENGTH] for key, value in told.items()}


def _as_text(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return figure(value)
        case list():
            return ("; " if any(isinstance(item, dict) for item in value) else ", ").join(map(_as_text, value))
        case dict():
            return ", ".join(f"{key}: {_as_text(item)}" for key, item in value.items())
    return str(value)
