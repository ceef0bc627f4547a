"""What the gate's `fairness` and the monitor's share: the options, and the comparison of groups from their sums."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from mlgate.charts import Group, Span
from mlgate.checks.base import Check, Needs, Stage
from mlgate.checks.fairness.cells import Cells
from mlgate.checks.fairness.group_figures import MIN_NAMED, GroupFigure, group_figures
from mlgate.checks.fairness.measures import MEASURES, Measure
from mlgate.errors import CheckError
from mlgate.measurements import Estimate, Guard, Limit, Measurement, Unmeasured, Worst
from mlgate.options import Confidence, Several, Value, mistake
from mlgate.phrases import counted, figure, listed, unknown
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.task import Binary, Task
from mlgate.roles import OF_CLASSES, OF_VALUES, Roles, misfit_for
from mlgate.stats.groups import lesser_ratio, ratio_interval, unsigned_gap
from mlgate.stats.intervals import newcombe
from mlgate.stats.metrics import ClassName
from mlgate.stats.rows import class_code

FOUR_FIFTHS = 0.8

Edges = Annotated[tuple[float, ...], AfterValidator(lambda edges: tuple(sorted(set(edges))))]


class Disparity(Check):
    """Compares groups on one metric. A stage supplies the rows, and says how sure a finding must be."""

    family = "fairness"
    by: Several[str] = Field(max_length=6, description="The sensitive attributes. They need not be model inputs.")
    metric: str = Field(
        "selection_rate", description="What to compare between groups.", json_schema_extra={"enum": [*MEASURES]}
    )
    min_ratio: float | None = Field(
        None, gt=0, le=1, description="The least ratio to the best group. For `selection_rate`, 0.8 by default."
    )
    max_gap: float | None = Field(None, ge=0, description="The most that a group may be behind the best group.")
    against: dict[str, Value] | None = Field(
        None, description="The group to compare with in place of the best, as {race: White}. Both directions count."
    )
    favourable: ClassName | None = Field(
        None, description="The class that is a benefit to get or, for regression, `high` or `low`."
    )
    intersections: bool = Field(True, description="Also compare every combination of the attributes.")
    bands: dict[str, Edges] = Field(
        default_factory=dict, description="Where to cut numeric attributes, as {age: [25, 60]}. [] leaves one uncut."
    )
    min_rows: int = Field(100, ge=1, description="A group with fewer rows in the metric's denominator is small.")
    confidence: Confidence = 0.95

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if self.metric not in MEASURES:
            raise mistake(unknown("fairness metric", self.metric, MEASURES), at="metric")
        if self.min_ratio is not None and self.max_gap is not None:
            raise mistake("A fairness check takes `min_ratio` or `max_gap`. For both, write two checks.", at="max_gap")
        if self.max_gap is None and self.first_measure.best == "nearest zero":
            raise mistake(f"{self.metric} can be negative, so it takes `max_gap`.", at="metric")
        if self.min_ratio is None and self.max_gap is None and self.metric != "selection_rate":
            raise mistake(f"Fairness on {self.metric} needs `min_ratio` or `max_gap`.", at="metric")
        if self.first_measure.task == "regression" and self.favourable not in (None, "high", "low"):
            raise mistake("For regression, `favourable` is `high` or `low`.", at="favourable")
        for key, named in (("bands", self.bands), ("against", self.against or {})):
            for name in named.keys() - set(self.by):
                raise mistake(unknown("attribute in `by` called", name, self.by), at=key)
        if self.against and (unnamed := [name for name in self.by if name not in self.against]):
            raise mistake(f"`against` also needs a value for {listed(unnamed)}.", at="against")
        return self

    def misfit(self, roles: Roles, stage: Stage) -> str | None:
        fitting = OF_VALUES if self.first_measure.task == "regression" else OF_CLASSES
        if roles.kind not in fitting:
            return f"Fairness on {self.metric} {misfit_for(roles.kind, fitting)}"
        return super().misfit(roles, stage)

    @property
    def first_measure(self) -> Measure:
        """It stands for the metric's others, which read the same columns."""
        return MEASURES[self.metric][0]

    def reads_scores(self, task: Task) -> bool:
        if self.metric == "calibration" and not isinstance(task, Binary):
            raise CheckError("Fairness on calibration needs two classes.")
        return self.metric == "calibration"

    @property
    def limit(self) -> Limit:
        return Limit(min=self.min_ratio or FOUR_FIFTHS) if self.max_gap is None else Limit(max=self.max_gap)

    def needs(self) -> Needs:
        return Needs(columns=self.by, labels=self.first_measure.needs_labels)

    def figures(self, rows: Predictions, bands: Mapping[str, Sequence[float]]) -> list[GroupFigure]:
        """All that the comparison needs from the rows, by one grouped query."""
        measure, task, by = self.first_measure, rows.task, tuple(dict.fromkeys(self.by))
        cells = Cells(rows, by, bands, measure, scored=self.reads_scores(task))
        sides = task.classes if task.has_classes else ("low", "high")
        favourable = None if self.favourable is None else class_code(self.favourable, sides)
        sizes = range(1, len(by) + 1) if self.intersections else [1]
        groupings = [attributes for size in sizes for attributes in combinations(by, size)]
        return [
            each
            for attributes in groupings
            for each in group_figures(cells, attributes, MEASURES[self.metric], task.classes, favourable, self.against)
        ]

    def corrected(self, compared: Sequence[GroupFigure], confidence: float) -> float:
        """Bonferroni's correction. The best group is picked from the data, so any pair might have been compared."""
        comparisons = 0
        for each in compared:
            groups, large = len(each.sums), len(each.large_groups(self.min_rows))
            comparisons += groups - 1 if self.against else math.comb(large, 2) + large * (groups - large)
        return 1 - (1 - confidence) / max(comparisons, 1)

    def compare(
        self, compared: Sequence[GroupFigure], confidence: float, *, proof: bool = False
    ) -> Iterator[Measurement]:
        """One measurement for each group, about the figure on which it does worst. Tiny groups share one."""
        # A class that is hardly ever given must not hide what the others show.
        told = set() if proof else {each.attributes for each in compared if self._can_tell(each)}
        rare = [each for each in compared if each.of_class and each.attributes in told and not self._can_tell(each)]
        kept = [each for each in compared if each not in rare]

        confidence = self.corrected(kept, confidence)
        by_group: dict[str, list[Measurement]] = {}
        unnamed: dict[tuple[str, ...], list[Measurement]] = {}
        for each in kept:
            for name, measured in zip(each.sums, self._compare_groups(each, confidence, proof), strict=True):
                if each.can_name(name):
                    by_group.setdefault(name, []).append(measured)
                else:
                    unnamed.setdefault(each.attributes, []).append(measured)
        for name, measurements in by_group.items():
            yield Worst(name, "", among=_with_all_figures(measurements)) if len(measurements) > 1 else measurements[0]
        for attributes, measurements in unnamed.items():
            yield self._without_names(attributes, measurements)
        if rare:
            titles = listed(dict.fromkeys(each.title for each in rare))
            yield Unmeasured(None, f"There is too little to go on for the {titles}.", doubt_only_warns=True)

    def _without_names(self, attributes: tuple[str, ...], measurements: list[Measurement]) -> Measurement:
        """The tiny groups are judged like any small one, and only the worst status is told."""
        subject = " & ".join(f"{name}=(withheld)" for name in attributes)
        groups = len({measured.subject for measured in measurements})
        tiny = f"{counted(groups, 'group has', 'groups have')} under {MIN_NAMED} rows or clusters"
        told = f"By {listed(attributes)}, {tiny}, so names and figures are withheld."
        details = {"attributes": attributes, "small": True, "groups": groups}
        return Worst(subject, told, among=measurements, withheld=True, details=details)

    def _can_tell(self, grouped: GroupFigure) -> bool:
        return len(grouped.large_groups(self.min_rows)) > 1 and not grouped.has_few_decisions

    def _compare_groups(self, grouped: GroupFigure, confidence: float, proof: bool) -> Iterator[Measurement]:
        estimates, large = grouped.estimates(confidence, self.min_rows), grouped.large_groups(self.min_rows)
        other = self._group_to_compare_with(grouped, estimates, large)
        doubt_only_warns = not proof and other is not None and self._can_tell(grouped)
        steadied = {} if proof else grouped.without_luck(self.min_rows)

        for name, own in estimates.items():
            chart = Group(metric=grouped.title, in_group=own.value, group_interval=(own.low, own.high))
            details = {"attributes": grouped.attributes, "small": name not in large}
            if math.isnan(own.value):
                message = f"The {grouped.title} is not defined for {name}, which has no rows that it applies to."
                yield Unmeasured(name, message, n=0, details=details, chart=chart, doubt_only_warns=doubt_only_warns)
                continue
            stated = f"The {grouped.title} is {figure(own.value)} for {name} ({counted(own.n, 'row')})"
            if other is None or (name == other and len(large) < 2):
                lacking = "the group to compare with lacks" if self.against and not other else "no two groups have"
                message = f"{stated}, but {lacking} {counted(self.min_rows, 'row')} to go on."
                if any(sums.has_too_few_clusters for sums in grouped.sums.values()):
                    message += " Rows in only a few clusters do not count."
                yield Unmeasured(name, message, n=own.n, details=details, chart=chart)
                continue

            role = "the group to compare with" if self.against else "the best group"
            versus = role if name == other else f"against {figure(estimates[other].value)} for {other}, {role}"
            message = f"{stated}, {versus}."
            if grouped.has_few_decisions:
                rows = f"all but {counted(grouped.rarer_side, 'row')}" if grouped.rarer_side else "all rows"
                message += f" The model treats {rows} alike, which is too little to go on."
            pair = [steadied[each] for each in (name, other) if each in steadied]
            evidence = own.evidence and replace(own.evidence, reach=None)
            yield Guard(
                name,
                message,
                estimate=replace(self._contrast(grouped, own, estimates[other]), n=own.n, evidence=evidence),
                without_luck=self._contrast(grouped, *pair).value if len(pair) == 2 else None,
                limit=self.limit,
                quantity="" if name == other else "ratio" if self.max_gap is None else "gap",
                proof=proof,
                too_few_rows=grouped.has_few_decisions or name not in large,
                doubt_only_warns=doubt_only_warns and name not in large,
                details=details | {"against": other, "in_other": estimates[other].value},
                chart=chart.model_copy(update={"allowed": {grouped.title: self._allowed(grouped, estimates[other])}}),
            )

    def _allowed(self, grouped: GroupFigure, other: Estimate) -> Span:
        """The limit on the ratio or gap, as a limit on a group's own figure."""
        value, ratio, gap = other.value, self.min_ratio or FOUR_FIFTHS, self.max_gap
        least, most = (value * ratio, value / ratio) if gap is None else (value - gap, value + gap)
        if self.against or grouped.best == "nearest zero":
            return least, most
        return (least, None) if grouped.best == "highest" else (None, most)

    def _group_to_compare_with(
        self, grouped: GroupFigure, estimates: Mapping[str, Estimate], large: list[str]
    ) -> str | None:
        if grouped.against:
            if grouped.against not in estimates:
                raise CheckError(unknown("group", grouped.against, filter(grouped.can_name, estimates)))
            return grouped.against if grouped.against in large else None
        if grouped.best == "nearest zero":
            return min(large, key=lambda name: abs(estimates[name].value), default=None)
        return (max if grouped.best == "highest" else min)(large, key=lambda name: estimates[name].value, default=None)

    def _contrast(self, grouped: GroupFigure, own: Estimate, other: Estimate) -> Estimate:
        """The ratio or gap, turned so that a ratio under 1 or a gap over 0 is to the group's cost."""
        if own is other:
            level = 1.0 if self.max_gap is None else 0.0
            return Estimate(level, level, level, own.n)
        either_way = self.against or grouped.best == "nearest zero"
        should_lead, should_trail = (own, other) if grouped.best == "lowest" else (other, own)
        if self.max_gap is not None:
            gap = newcombe(should_lead, should_trail)
            return unsigned_gap(gap) if either_way else gap
        if min(own.value, other.value) < 0:
            raise CheckError(f"The {grouped.title} is negative for a group, so a ratio means nothing; use `max_gap`.")
        return lesser_ratio(own, other) if either_way else ratio_interval(should_trail, should_lead)


def _with_all_figures(measurements: Sequence[Measurement]) -> list[Measurement]:
    """Whichever of a group's measurements is told, the page can then draw the others too."""
    charted = [(each, each.chart) for each in measurements if isinstance(each.chart, Group)]
    figures = {chart.metric: chart.in_group for _, chart in charted}
    allowed = {metric: span for _, chart in charted for metric, span in chart.allowed.items()}
    shared = {"figures": figures, "allowed": allowed}
    return [replace(each, chart=chart.model_copy(update=shared)) for each, chart in charted]
