"""How a page orders a report: what blocks, what warns, then the rest, with each check's findings together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from mlgate.judge import Finding, decide
from mlgate.phrases import figure
from mlgate.report.charts import Intervals, PairedBars, groups_of, intervals_of, paired_bars
from mlgate.report.contents import Contents
from mlgate.report.explanation_charts import Lines, lines_of

BLOCKS, WARNS, REST = "What stands in the way", "Warnings", "The rest"
MAX_IN_FULL = 40
"""Past this many, a check's findings are given by their message alone, so that a wide table makes a small page."""

MAX_DETAIL_LENGTH = 400
_FOR_MACHINES = (
    "chart",
    "chart_kind",
    "counts",
    "learning_curve",
    "shares",
    "champion_shares",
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
)


@dataclass(frozen=True)
class Item:
    finding: Finding
    intervals: Sequence[Intervals] = ()
    shares: PairedBars | None = None
    details: dict[str, str] = field(default_factory=dict)
    lines: Lines | None = None


@dataclass(frozen=True)
class Block:
    """What one check has in one section."""

    title: str
    items: list[Item]


def outline(report: Contents) -> dict[str, list[Block]]:
    """The sections that have anything in them, by heading."""
    obstacles = {id(finding) for finding in decide(report.findings)[1]}
    checks: dict[tuple[str, str], dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
    for finding in report.findings_by_urgency():
        heading = BLOCKS if id(finding) in obstacles else _heading(finding)
        checks[finding.name or finding.check, finding.identity][heading].append(finding)

    sections: dict[str, list[Block]] = {BLOCKS: [], WARNS: [], REST: []}
    for (title, _), parts in checks.items():
        # Groups and seeds are drawn once, all together, beside the most urgent of them.
        together = [finding for findings in parts.values() for finding in findings]
        groups, lines = groups_of(together), next(filter(None, (lines_of(each.chart) for each in together)), None)
        for heading, (first, *others) in parts.items():
            in_full, in_brief = others[: MAX_IN_FULL - 1], others[MAX_IN_FULL - 1 :]
            leading = replace(_in_full(first, groups), lines=lines)
            sections[heading].append(Block(title, [leading, *map(_in_full, in_full), *map(Item, in_brief)]))
            groups, lines = [], None
    return {heading: blocks for heading, blocks in sections.items() if blocks}


def _heading(finding: Finding) -> str:
    if finding.status in ("pass", "skipped"):
        return REST
    return BLOCKS if finding.severity == "block" else WARNS


def _in_full(finding: Finding, groups: Sequence[Intervals] = ()) -> Item:
    details = {} if finding.status == "pass" else finding.details
    told = {key: value for key, value in details.items() if key not in _FOR_MACHINES and value not in (None, [], {})}
    texts = {key.replace("_", " "): _as_text(value)[:MAX_DETAIL_LENGTH] for key, value in told.items()}
    chart = finding.chart
    bars = paired_bars(chart) if finding.is_problem else None
    return Item(finding, [*intervals_of(finding, chart), *groups], bars, texts)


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
