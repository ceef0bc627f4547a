"""From the cells of the query to each group's sums, for every figure that is to be compared."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlgate.checks.fairness.cells import Cells
from mlgate.checks.fairness.measures import ACCURACY, SELECTION, Best, Measure
from mlgate.measurements import Estimate
from mlgate.options import Value
from mlgate.stats.groups import MIN_DECISIONS, InTime, Sums, added, mean_interval, rate_interval, without_luck
from mlgate.stats.rows import Array

MIN_NAMED = 5
"""A group of fewer rows, or clusters, may be one person. Its name and figures would then be that person's row."""
_ONE_STANDARD_ERROR = 0.6827


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupFigure:
    """One figure for the groups of one attribute, or of one intersection."""

    measure: Measure
    title: str
    best: Best
    attributes: tuple[str, ...]
    sums: dict[str, Sums]
    in_time: dict[str, InTime]
    sizes: dict[str, float]
    """Each group's rows or clusters, also those that the figure does not apply to."""
    against: str | None = None
    """The group to compare with, if the policy names one."""
    of_class: str | None = None
    """Set where there are more than two."""
    rarer_side: int
    """How many rows the model gave the class, or did not, whichever is fewer."""

    @property
    def has_few_decisions(self) -> bool:
        return self.measure.hits is not None and self.rarer_side < MIN_DECISIONS

    def can_name(self, group: str) -> bool:
        return max(self.sizes[group], self.sums[group].units) >= MIN_NAMED

    def large_groups(self, min_rows: int) -> list[str]:
        enough = (name for name, sums in self.sums.items() if sums.rows >= min_rows and not sums.has_too_few_clusters)
        return list(filter(self.can_name, enough))

    def estimates(self, confidence: float, min_rows: int) -> dict[str, Estimate]:
        if self.measure.hits:
            return {name: rate_interval(sums, confidence, self.in_time.get(name)) for name, sums in self.sums.items()}
        everyone = added(self.sums.values())
        means = {
            name: mean_interval(
                sums, confidence, self.in_time.get(name), like=everyone if sums.rows < min_rows else None
            )
            for name, sums in self.sums.items()
        }
        return {name: _root(mean) for name, mean in means.items()} if self.measure.root else means

    def without_luck(self, min_rows: int) -> dict[str, Estimate]:
        """The large groups' figures, less what comes of their being many. Empty if there are too few for that."""
        # Only the luck of rows is forgiven. A few blocks tell too little about their own.
        estimates = replace(self, in_time={}).estimates(_ONE_STANDARD_ERROR, min_rows)
        errors = {name: (estimates[name].high - estimates[name].low) / 2 for name in self.large_groups(min_rows)}
        names = [name for name, error in errors.items() if 0 < error < math.inf]
        if len(names) < 3:
            return {}
        values = without_luck(*np.array([(estimates[name].value, errors[name]) for name in names]).T)
        return {name: Estimate(value, value, value, 0) for name, value in zip(names, values.tolist(), strict=True)}


def _root(mean: Estimate) -> Estimate:
    return Estimate(math.sqrt(mean.value), math.sqrt(max(mean.low, 0)), math.sqrt(mean.high), mean.n, mean.evidence)


def group_figures(
    cells: Cells,
    attributes: tuple[str, ...],
    measures: Iterable[Measure],
    classes: Sequence[str],
    favourable: int | None,
    against: Mapping[str, Value] | None,
) -> Iterator[GroupFigure]:
    """`favourable` is a class's index or, for regression, 1 if high values are a benefit and 0 if low ones are."""
    grouping = cells.grouping(attributes)
    everyone = np.ones(len(cells.tally), bool)
    sizes = {name: sums.units for name, sums in cells.sums(grouping, everyone, everyone).items()}
    for measure in measures:
        for code in _classes_to_compare(measure, len(classes), favourable):
            has, given = _has_and_given(cells, measure, code)
            hits = measure.hits(has, given) if measure.hits else None
            of_class = classes[code] if measure.per_class and len(classes) > 2 else None
            named = of_class is not None or code != 1
            yield GroupFigure(
                measure=measure,
                title=f"{measure.title} for {classes[code]}" if named else measure.title,
                best=_best(measure, code, favourable),
                attributes=attributes,
                sums=cells.sums(grouping, measure.among(has, given), hits),
                in_time=cells.in_time(grouping, measure.among(has, given), hits),
                sizes=sizes,
                against=cells.group_of({name: against[name] for name in attributes}) if against else None,
                of_class=of_class,
                rarer_side=_rarer_side(cells, code if measure.per_class else None) if measure.hits else 0,
            )


def _classes_to_compare(measure: Measure, classes: int, favourable: int | None) -> Iterable[int]:
    if not measure.per_class:
        return [1]
    if favourable is not None and (classes > 2 or measure is SELECTION):
        return [favourable]
    return range(classes) if classes > 2 else [1]


def _has_and_given(cells: Cells, measure: Measure, code: int) -> tuple[Array, Array]:
    if measure.task == "regression":
        return np.ones(len(cells.tally), bool), np.ones(len(cells.tally), bool)
    if measure is ACCURACY:
        return cells.labels, cells.predictions
    given = cells.predictions == code
    return cells.labels == code if measure.needs_labels else given, given


def _best(measure: Measure, code: int, favourable: int | None) -> Best:
    if favourable is None or measure.rises_with_output is None:
        return measure.best
    return "highest" if measure.rises_with_output == (favourable == code) else "lowest"


def _rarer_side(cells: Cells, code: int | None) -> int:
    rows = np.bincount(cells.predictions, cells.tally["rows"], (code or 0) + 1)
    given = rows.max() if code is None else rows[code]
    return int(min(given, rows.sum() - given))
