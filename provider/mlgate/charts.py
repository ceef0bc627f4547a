"""The figures that a measurement gives a page to draw, and how they are kept in a finding's `details`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError

Span = tuple[float | None, float | None]

_KIND = "chart_kind"


class Chart(BaseModel):
    """Reports store a chart's class name and field names, so neither may change."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    is_nested: ClassVar[bool] = False
    """Its fields lie under `details.chart`, and not among the finding's other figures."""

    def as_details(self) -> dict[str, Any]:
        figures = self.model_dump(exclude_unset=True)
        return {_KIND: type(self).__name__, **({"chart": figures} if self.is_nested else figures)}


class Shares(Chart):
    """A column's distribution in the reference and in the window."""

    is_nested = True
    bins: list[str]
    reference: list[float]
    window: list[float]
    edges: list[float] = []
    """Where the bins are ranges: the upper end of each that has one. Those come first."""


class Reliability(Chart):
    """For each band of scores: the mean score, how often the outcome followed, and its share of the rows."""

    is_nested = True
    probability: list[float]
    rate: list[float]
    share: list[float]


class Seeds(Chart):
    """For each set of rows, a metric under each seed."""

    is_nested = True
    metric: str
    seeds: dict[str, list[float]]


class Performance(Chart):
    """A metric in the reference, as the window's inputs lead one to expect, and on the window's labels."""

    reference: float
    reference_interval: Span
    estimate: float | None = None
    estimate_interval: Span = (None, None)
    realised: float | None = None
    realised_interval: Span = (None, None)
    limit: float | None = None
    """The worst that the metric may be."""
    normal: Span = (None, None)
    """Where about 19 of 20 windows lie while nothing is wrong."""


class RowCount(Chart):
    """The least and the most rows that a window like this one may have."""

    allowed: Span


class Group(Chart):
    """One group's figure, which is drawn beside those of the check's other groups."""

    metric: str
    in_group: float | None
    group_interval: Span
    figures: dict[str, float | None] = {}
    """By metric, where the check compares several."""


class Importances(Chart):
    """The features with the largest shares of a model's importance."""

    shares: dict[str, float]
    champion_shares: dict[str, float] = {}


class Progress(Chart):
    """A figure as a rollout's evidence grew."""

    is_nested = True
    unit: str
    looks: list[tuple[int, float | None, float | None, float | None]]
    """After so many units: the figure, and the ends of its interval."""


class CurvePoint(BaseModel, defer_build=True):
    rows: int
    value: float


class LearningCurve(Chart):
    learning_curve: list[CurvePoint]


_BY_KIND = {chart.__name__: chart for chart in Chart.__subclasses__()}
_BY_CHECK: dict[str, type[Chart]] = {
    "volume": RowCount,
    "calibration": Reliability,
    "seed_stability": Seeds,
    "performance": Performance,
    "estimated_performance": Performance,
    "fairness": Group,
    "agreement": Group,
    "importance": Importances,
    "cross_validation": LearningCurve,
}
"""For findings that name no kind: those of earlier releases. Any other's, a user's own included, is `Shares`."""


def read_chart(check: str, details: Mapping[str, Any]) -> Chart | None:
    kind = _BY_KIND.get(str(details.get(_KIND))) or _BY_CHECK.get(check, Shares)
    if (figures := details.get("chart") if kind.is_nested else details) is None:
        return None
    try:
        return kind.model_validate(figures)
    except ValidationError:
        return None  # A figure is not defined, or a user's own check keeps something else under `chart`.
