"""What is drawn of an explanation."""

from __future__ import annotations

from collections.abc import Sequence

from mlgate.explanations.results import Contribution, Dependence, TrainingRow
from mlgate.phrases import counted, figure, significant
from mlgate.report.charts import axis_of
from mlgate.report.drawing import Axis, Line, Mark, Plot, Row, Rows

MAX_BARS = 12


def pushes(contributions: Sequence[Contribution], title: str, unit: str) -> Rows:
    """The largest, then the rest as one, so that they still add up."""
    shown = list(contributions[:MAX_BARS])
    if rest := contributions[MAX_BARS:]:
        shown.append(Contribution(name=counted(len(rest), "other"), amount=sum(each.amount for each in rest)))
    largest = max((abs(each.amount) for each in shown), default=0)
    marks = (Mark(rounded(each.amount, largest), style="up" if each.amount > 0 else "main") for each in shown)
    rows = [Row(each.name, [mark], aside=each.value or "") for each, mark in zip(shown, marks, strict=True)]
    return Rows(title, Axis(unit), rows, series=[("up", "Raises it"), ("main", "Lowers it")], has_bars=True)


def pulls(rows: Sequence[TrainingRow]) -> list[Contribution]:
    return [
        Contribution(
            name=row.id or f"Row {row.row}",
            value=f"labelled {row.label if isinstance(row.label, str) else figure(row.label)}",
            amount=100 * row.influence,
        )
        for row in rows
    ]


def rounded(amount: float, largest: float) -> float:
    """To three figures, or 0 where it is only rounding error."""
    return significant(amount, 3) if abs(amount) > 1e-4 * largest else 0


def curves(dependences: Sequence[Dependence], output: str) -> list[Plot]:
    """All on one scale, so that a flat curve looks flat."""
    values = [value for each in dependences for row in (each.mean, *each.rows) for value in row]
    return [_curve(each, Axis(output, covers=(min(values), max(values)))) for each in dependences]


def _curve(found: Dependence, upward: Axis) -> Plot:
    across, places = axis_of(found.feature, found.values)
    lines = [Line("", [*zip(places, row, strict=True)], "faint") for row in found.rows]
    mean = Line("", [*zip(places, found.mean, strict=True)], has_dots=bool(across.names))
    return Plot(found.feature, across, upward, [*lines, mean])
