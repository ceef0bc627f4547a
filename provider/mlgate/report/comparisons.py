"""What is drawn of a check's findings together, so that they can be compared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mlgate.charts import Group, Progress, Seeds
from mlgate.judge import Finding
from mlgate.report.charts import limits_of, quantity_of
from mlgate.report.drawing import Axis, Line, Mark, Plot, Row, Rows

MAX_ROWS = 24
MAX_CHARTS = 6


def tone_of(finding: Finding) -> str:
    return "warn" if (finding.status, finding.severity) == ("fail", "warn") else finding.status


def compared(findings: Sequence[Finding]) -> list[Plot | Rows]:
    """The most urgent come first, and are the ones drawn if there are too many."""
    return [*_estimates(findings), *_groups(findings), *_seeds(findings)][:MAX_CHARTS]


def _estimates(findings: Sequence[Finding]) -> Iterator[Rows]:
    for finding in findings:
        is_drawn = isinstance(finding.chart, Group | Progress)
        if finding.kind in ("claim", "guard") and finding.value is not None and not is_drawn:
            row = Row(finding.subject or "", [Mark(finding.value, finding.interval or (None, None))])
            quantity = quantity_of(finding)
            yield Rows(f"The {quantity}, with its interval", Axis(quantity), [row], limits_of(finding))


def _groups(findings: Sequence[Finding]) -> Iterator[Rows]:
    """One chart for each comparison: a metric, among the groups of one attribute or intersection."""
    comparisons: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for finding in findings:
        if isinstance(group := finding.chart, Group):
            by = " and ".join(finding.details.get("attributes") or ["group"])
            for metric, value in (group.figures | {group.metric: group.in_group}).items():
                if value is not None:
                    is_told = metric == group.metric
                    mark = Mark(value, group.group_interval if is_told else (None, None))
                    comparisons[metric, by].append(Row(finding.subject or "", [mark], tone_of(finding) * is_told))
    for (metric, by), rows in sorted(comparisons.items(), key=lambda item: item[0][1].count(" and ")):
        yield Rows(f"The {metric} by {by}", Axis(metric), sorted(rows[:MAX_ROWS]), note=_left_out(rows))


def _seeds(findings: Sequence[Finding]) -> Iterator[Plot]:
    for chart in [chart for finding in findings if isinstance(chart := finding.chart, Seeds)][:1]:
        by_seed = zip(*chart.seeds.values(), strict=True)
        lines = [Line("One seed", [*enumerate(values)], "main s3", has_dots=True) for values in by_seed]
        yield Plot(f"The {chart.metric} of each seed", Axis("Rows", names=[*chart.seeds]), Axis(chart.metric), lines)


def _left_out(rows: Sequence[Row]) -> str:
    return f"Of {len(rows):,}, the {MAX_ROWS} most urgent are drawn." if len(rows) > MAX_ROWS else ""
