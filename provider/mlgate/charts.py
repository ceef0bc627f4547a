"""The figures that a measurement gives a page to draw, and how they are kept in a finding's `details`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

Span = tuple[float | None, float | None]

_KIND = "chart_kind"


class Required(NamedTuple):
    """What a finding's value is, and the least and the most that it may be."""

    quantity: str
    least: float | None
    most: float | None


class Chart(BaseModel):
    """Reports store a chart's class name and field names, so neither may change."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    is_nested: ClassVar[bool] = False
    """Its fields lie under `details.chart`, and not among the finding's other figures."""

    def as_details(self) -> dict[str, Any]:
        figures = self.model_dump(exclude_unset=True)
        return {_KIND: type(self).__name__, **({"chart": figures} if self.is_nested else figures)}

    @classmethod
    def read(cls, details: Mapping[str, Any]) -> Self | None:
        if (figures := details.get("chart") if cls.is_nested else details) is None:
            return None
        try:
            return cls.model_validate(figures)
        except ValidationError:
            return None  # A figure is not defined, or a user's own check keeps something else under `chart`.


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
    champion: Reliability | None = None
    error: float | None = None
    """Given for the champion. The candidate's is the finding's value."""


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
    heading: str = ""
    better: str = ""
    """`higher` or `lower`."""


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
    allowed: dict[str, Span] = {}
    """By metric, the least and the most that the group's figure may be."""
    champion_figures: dict[str, float | None] = {}
    champion_contrast: float | None = None
    """The champion's ratio or gap for this group. The candidate's is the finding's value."""


class Rivals(Chart):
    """A metric of the candidate, and of what it is compared with. These lie in `details` beside any other chart."""

    candidate: float
    champion: float | None = None
    baseline: float | None = None
    title: str | None = None
    higher_is_better: bool | None = None


class Slice(Chart):
    """A metric in one slice of the rows or, where no slice stands out, in each that the policy names."""

    in_slice: float | None = None
    metric: str = ""
    overall: float | None = None
    champion: float | None = None
    """In the same slice."""
    worst_allowed: float | None = None
    title: str | None = None
    higher_is_better: bool | None = None
    named: dict[str, Slice] = {}


class Response(Chart):
    """A model's mean output at each step of a change: for all rows, and for those that move the wrong way."""

    is_nested = True
    output: str
    column: str
    steps: list[float] | list[str]
    mean: list[float]
    wrong: list[float]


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
    "slices": Slice,
    "direction": Response,
    "fairness": Group,
    "agreement": Group,
    "importance": Importances,
    "cross_validation": LearningCurve,
}
"""For findings that name no kind: those of earlier releases. Any other's, a user's own included, is `Shares`."""


def read_chart(check: str, details: Mapping[str, Any]) -> Chart | None:
    return (_BY_KIND.get(str(details.get(_KIND))) or _BY_CHECK.get(check, Shares)).read(details)
