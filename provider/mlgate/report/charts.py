"""What is drawn of each finding by itself."""

from __future__ import annotations

from collections.abc import Sequence

from mlgate.charts import Importances, LearningCurve, Performance, Progress, Reliability, Response, Shares
from mlgate.judge import Finding
from mlgate.report.drawing import Axis, Band, Level, Line, Mark, Plot, Row, Rows

BOTH = ("main", "Candidate"), ("other", "Champion")


def chart_of(finding: Finding) -> Plot | Rows | None:
    match chart := finding.chart:
        case Shares() if finding.is_problem:
            pairs = zip(chart.bins, chart.reference, chart.window, strict=False)
            rows = [Row(name, [Mark(before, style="other"), Mark(after)]) for name, before, after in pairs]
            title, series = f"How {finding.subject} is spread", [("other", "Reference"), ("main", "Window")]
            return Rows(title, Axis("Share of rows", "percent"), rows, series=series, has_bars=True) if rows else None
        case Performance():
            return _performance(finding, chart)
        case Reliability():
            return _reliability(chart)
        case Response():
            return _response(chart)
        case Progress():
            return _progress(finding, chart)
        case Importances():
            return _importances(chart)
        case LearningCurve(learning_curve=points):
            line = Line("", [(point.rows, point.value) for point in points], has_dots=True)
            return Plot("Learning curve", Axis("Training rows", "count"), Axis(finding.subject or "Metric"), [line])
    return None


def levels(least: float | None, most: float | None) -> list[Level]:
    sides = [] if least is None else [Level("Lower limit", least, "under")]
    return sides if most is None else [*sides, Level("Upper limit", most, "over")]


def limits_of(finding: Finding) -> list[Level]:
    if required := finding.required:
        return levels(required.least, required.most)
    return [] if finding.threshold is None else [Level("Limit", finding.threshold)]


def quantity_of(finding: Finding) -> str:
    stored = finding.required and finding.required.quantity
    return stored or ("gain" if finding.check.startswith("beats_") else "estimate")


def _performance(finding: Finding, chart: Performance) -> Rows:
    figures = [
        ("Reference", chart.reference, chart.reference_interval, "other"),
        ("Ordinary windows", None if None in chart.normal else chart.reference, chart.normal, "other"),
        ("Expected from the inputs", chart.estimate, chart.estimate_interval, "main"),
        ("On the labels", chart.realised, chart.realised_interval, "main"),
    ]
    rows = [Row(name, [Mark(value, span, style)]) for name, value, span, style in figures if value is not None]
    limits = levels(chart.limit, None) if chart.better == "higher" else levels(None, chart.limit)
    return Rows("This window beside the reference", Axis(chart.heading or finding.subject or "Metric"), rows, limits)


def _reliability(chart: Reliability) -> Plot:
    lines = [
        Line(name, [*zip(each.probability, each.rate, strict=False)], style, has_dots=True)
        for (style, name), each in zip(BOTH, (chart, chart.champion), strict=True)
        if each
    ]
    top = min(1.0, 1.05 * max((end or 0 for line in lines for point in line.points for end in point), default=1))
    return Plot(
        "Do the probabilities come true?",
        Axis("Predicted probability", "percent", covers=(0, top)),
        Axis("Observed rate", "percent", covers=(0, top)),
        [Line("Perfect", [(0, 0), (top, top)], "reference"), *reversed(lines)],
        note="Each point is a band of scores. Below the diagonal, the model promises more than happens.",
        height=13,
    )


def _response(chart: Response) -> Plot:
    across, places = axis_of(chart.column, chart.steps)
    both = ("All rows", chart.mean, "main"), ("Rows that move the wrong way", chart.wrong, "fail")
    lines = [Line(name, [*zip(places, means, strict=False)], style, has_dots=True) for name, means, style in both]
    return Plot(f"How the {chart.output} responds", across, Axis(f"Mean {chart.output}"), lines, height=8)


def axis_of(title: str, values: Sequence[float] | Sequence[str]) -> tuple[Axis, Sequence[float]]:
    """An axis for numbers or for categories, and where each lies on it."""
    names = [value for value in values if isinstance(value, str)]
    return Axis(title, names=names), range(len(names)) if names else [float(value) for value in values]


def _progress(finding: Finding, chart: Progress) -> Plot:
    quantity = quantity_of(finding)
    return Plot(
        f"The {quantity} as the evidence grew",
        Axis(f"{chart.unit.capitalize()}s so far", "count"),
        Axis(quantity),
        [
            Band("Its interval", [(units, low, high) for units, _, low, high in chart.looks], "main"),
            Line(f"The {quantity}", [(units, value) for units, value, *_ in chart.looks], has_dots=True),
        ],
        limits_of(finding),
    )


def _importances(chart: Importances) -> Rows | None:
    both = {"main": chart.shares, "other": chart.champion_shares}
    rows = [
        Row(name, [Mark(round(shares[name], 3), style=style) for style, shares in both.items() if name in shares])
        for name in chart.shares | chart.champion_shares
    ]
    axis, series = Axis("Share of the importance", "percent"), BOTH if chart.champion_shares else ()
    return Rows("What the model relies on", axis, rows, series=series, has_bars=True) if rows else None
