"""What is drawn of a check's findings together, so that they can be compared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mlgate.charts import Group, Progress, Response, Seeds, Slice
from mlgate.judge import Finding
from mlgate.report.beside import champion_value
from mlgate.report.charts import BOTH, levels, limits_of, quantity_of
from mlgate.report.drawing import Axis, Level, Line, Mark, Plot, Row, Rows

MAX_ROWS = 24
MAX_CHARTS = 8


def tone_of(finding: Finding) -> str:
    return "warn" if (finding.status, finding.severity) == ("fail", "warn") else finding.status


def compared(findings: Sequence[Finding]) -> list[Plot | Rows]:
    """The most urgent come first, and are the ones drawn if there are too many."""
    drawers = _estimates, _groups, _slices, _wrong_moves, _seeds
    return [chart for draw in drawers for chart in draw(findings)][:MAX_CHARTS]


def _estimates(findings: Sequence[Finding]) -> Iterator[Rows]:
    alike: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
    for finding in findings:
        is_drawn = isinstance(finding.chart, Group | Progress)
        if finding.kind in ("claim", "guard") and finding.value is not None and not is_drawn:
            ours = Mark(finding.value, finding.interval or (None, None))
            row = _row(finding, ours, champion_value(finding), limits_of(finding))
            # Without a stored quantity, two subjects may not be in the same units.
            alike[quantity_of(finding), None if finding.required else finding.subject].append(row)
    for (quantity, _), rows in alike.items():
        yield _chart(f"The {quantity}, with its interval", Axis(quantity), rows)


def _groups(findings: Sequence[Finding]) -> Iterator[Rows]:
    """One chart for each comparison: a metric, among the groups of one attribute or intersection."""
    comparisons: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for finding in findings:
        if isinstance(group := finding.chart, Group):
            by = " and ".join(finding.details.get("attributes") or ["group"])
            by += f", for {finding.scope.each}" if finding.scope.each else ""
            for metric, value in (group.figures | {group.metric: group.in_group}).items():
                if value is not None:
                    is_told = metric == group.metric
                    ours = Mark(value, group.group_interval if is_told else (None, None))
                    limits = levels(*group.allowed.get(metric, (None, None)))
                    row = _row(finding, ours, group.champion_figures.get(metric), limits)
                    row = row._replace(label=finding.plain_subject or "", tone=row.tone * is_told)
                    comparisons[metric, by].append(row)
    for (metric, by), rows in sorted(comparisons.items(), key=lambda item: item[0][1].count(" and ")):
        rows[:MAX_ROWS] = sorted(rows[:MAX_ROWS], key=lambda row: row.label)
        has_limit = any(row.limits for row in rows)
        note = "The limit follows from the candidate's figure for the group that the others are compared with."
        yield _chart(f"The {metric} by {by}, with intervals", Axis(metric), rows, note * has_limit)


def _slices(findings: Sequence[Finding]) -> Iterator[Rows]:
    rows, overall, metric = [], set(), ""
    for finding in findings:
        if isinstance(chart := finding.chart, Slice):
            for name, each in (chart.named or {finding.subject or "": chart}).items():
                if each.in_slice is not None:
                    span = (each.worst_allowed, None) if each.higher_is_better else (None, each.worst_allowed)
                    rows.append(_row(finding, Mark(each.in_slice), each.champion, levels(*span))._replace(label=name))
                    overall.add(each.overall)
                    metric = each.title or each.metric
    if rows:
        whole = [Row("All rows", [Mark(value)]) for value in overall if value is not None and len(overall) == 1]
        yield _chart(f"{metric} by slice", Axis(metric), [*whole, *rows])


def _wrong_moves(findings: Sequence[Finding]) -> Iterator[Rows]:
    rows = [
        _row(finding, Mark(finding.value), None, levels(None, finding.threshold))
        for finding in findings
        if isinstance(finding.chart, Response) and finding.value
    ]
    if rows:
        yield _chart("How many rows move the wrong way", Axis("Share of the changed rows", "percent"), rows)


def _seeds(findings: Sequence[Finding]) -> Iterator[Plot]:
    for chart in [chart for finding in findings if isinstance(chart := finding.chart, Seeds)][:1]:
        by_seed = zip(*chart.seeds.values(), strict=True)
        lines = [Line("One seed", [*enumerate(values)], "main s3", has_dots=True) for values in by_seed]
        yield Plot(f"The {chart.metric} of each seed", Axis("Rows", names=[*chart.seeds]), Axis(chart.metric), lines)


def _row(finding: Finding, ours: Mark, theirs: float | None, limits: Sequence[Level]) -> Row:
    marks = [ours] if theirs is None else [ours, Mark(theirs, style="other")]
    return Row(finding.scope.each or finding.subject or "", marks, tone_of(finding), limits=limits)


def _chart(title: str, axis: Axis, rows: Sequence[Row], note: str = "") -> Rows:
    drawn = rows[:MAX_ROWS]
    if len(limits := {tuple(row.limits) for row in drawn if row.limits}) == 1:
        drawn = [row._replace(limits=()) for row in drawn]
    if len(rows) > MAX_ROWS:
        note += f" Of {len(rows):,}, the {MAX_ROWS} most urgent are drawn."
    series = BOTH if any(len(row.marks) > 1 for row in drawn) else ()
    return Rows(title, axis, drawn, limits.pop() if len(limits) == 1 else (), series, note=note.strip())
