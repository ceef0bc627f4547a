"""Charts of explanations, as plain figures that the templates draw. Places are percentages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mlgate.charts import Chart, LearningCurve, Seeds
from mlgate.explanations.results import Contribution, Dependence, TrainingRow
from mlgate.phrases import counted, figure
from mlgate.report.charts import Scale

MAX_BARS = 12
_FEW_POINTS = 4
_LETTERS_ACROSS = 34


class Bar(NamedTuple):
    label: str
    value: str | None
    amount: float


@dataclass(frozen=True)
class Lines:
    """Lines across places on an axis. Each is a value at each place."""

    title: str
    places: Sequence[float]
    labels: Sequence[tuple[float, str]]
    """What to write under the axis, and where."""
    faint: Sequence[Sequence[float]]
    bold: Sequence[float] | None
    scale: Scale
    has_dots: bool = False

    @property
    def is_crowded(self) -> bool:
        """Whether some word under the axis would have to be broken."""
        longest = max((len(word) for _, label in self.labels for word in label.replace("-", " ").split()), default=0)
        return self.has_dots and longest * len(self.labels) > _LETTERS_ACROSS

    def points(self, values: Sequence[float]) -> list[tuple[float, float]]:
        return [(place, round(100 - self.scale(value), 2)) for place, value in zip(self.places, values, strict=True)]


def bars(contributions: Sequence[Contribution]) -> tuple[list[Bar], Scale]:
    """The largest, then the rest as one, so that they still add up."""
    shown = [Bar(each.name, each.value, each.amount) for each in contributions[:MAX_BARS]]
    if rest := contributions[MAX_BARS:]:
        shown.append(Bar(counted(len(rest), "other"), None, sum(each.amount for each in rest)))
    return shown, Scale.around([0, *(bar.amount for bar in shown)], margin=0.02)


def pulls(rows: Sequence[TrainingRow]) -> list[Contribution]:
    return [
        Contribution(
            name=row.id or f"Row {row.row}",
            value=f"labelled {row.label if isinstance(row.label, str) else figure(row.label)}",
            amount=100 * row.influence,
        )
        for row in rows
    ]


def rounded(amount: float, beside: Scale) -> str:
    """To three figures, or 0 where it is only rounding error."""
    return figure(float(f"{amount:.3g}")) if abs(amount) > 1e-4 * (beside.high - beside.low) else "0"


def curves(dependences: Sequence[Dependence]) -> list[Lines]:
    """All on one scale, so that a flat curve looks flat."""
    scale = Scale.around([value for each in dependences for row in (each.mean, *each.rows) for value in row], 0.03)
    return [_curve(each, scale) for each in dependences]


def lines_of(chart: Chart | None) -> Lines | None:
    match chart:
        case Seeds(metric=metric, seeds=by_set):
            lines = list(zip(*by_set.values(), strict=True))
            places, scale = _evenly(len(by_set)), Scale.around(value for line in lines for value in line)
            labels = list(zip(places, by_set, strict=True))
            return Lines(f"{metric} of each seed", places, labels, lines, None, scale, has_dots=True)
        case LearningCurve(learning_curve=points):
            places, values = _evenly(len(points)), [point.value for point in points]
            labels = [(place, counted(point.rows, "row")) for place, point in zip(places, points, strict=True)]
            return Lines("Learning curve", places, labels, (), values, Scale.around(values, 0.2), has_dots=True)
    return None


def _curve(found: Dependence, scale: Scale) -> Lines:
    numbers = [value for value in found.values if isinstance(value, float)]
    if not numbers:
        places = _evenly(len(found.values))
        labels = list(zip(places, map(str, found.values), strict=True))
        return Lines(found.feature, places, labels, found.rows, found.mean, scale, has_dots=True)
    across = Scale(numbers[0], numbers[-1])
    ticks = numbers if len(numbers) <= _FEW_POINTS else across.ticks
    labels = [(across(tick), figure(tick)) for tick in ticks]
    return Lines(found.feature, [across(number) for number in numbers], labels, found.rows, found.mean, scale)


def _evenly(count: int) -> list[float]:
    return [round(100 * (index + 0.5) / count, 2) for index in range(count)]
