"""`slices`: where the model does much worse."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.checks.base import Needs
from mlgate.checks.champion_figures import for_champion
from mlgate.checks.comparisons import resolve_margin
from mlgate.checks.fairness.slice_comparison import SliceComparison
from mlgate.checks.fairness.slicing import Slice, SliceSearch
from mlgate.checks.guards import MaxDrop
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError, UnmeasurableError
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Search, Skipped, Unmeasured
from mlgate.options import Confidence, Several, mistake
from mlgate.phrases import counted, figure
from mlgate.roles import EVERY_TASK
from mlgate.stats.intervals import MIN_CLUSTERS, has_too_few_clusters
from mlgate.stats.metrics import Metric
from mlgate.tables.conditions import Where

_SPARE_LEADS = 10
"""The search may offer this many slices that a closer look does not bear out."""


class Slices(GateCheck):
    """In no slice of the rows is the metric much worse than overall, or than the champion's in that slice."""

    tasks = EVERY_TASK
    family = "fairness"
    kind: ClassVar[Kind] = "search"
    check: Literal["slices"] = "slices"
    metric: Metric = Field(description="What to measure. `recall` shows whom the model misses.")
    against: Literal["overall", "champion"] = Field("overall", description="What a slice is compared with.")
    max_drop: MaxDrop = Field(description="How much worse a slice may be; `10%` is relative.")
    slices: dict[str, Where] = Field(default_factory=dict, description="Slices to test, each a name and a `where`.")
    search: bool = Field(True, description="Search the columns, as well as testing the named slices.")
    columns: Several[str] | None = Field(None, description="What to search. By default, the features.")
    depth: Literal[1, 2] = Field(2, description="How many columns may define a slice.")
    min_rows: int = Field(30, ge=2, description="The fewest rows in a slice.")
    most: int = Field(5, ge=1, le=50, description="The most slices that the search reports.")
    confidence: Confidence = 0.95

    @model_validator(mode="after")
    def _refuse_nothing_to_do(self) -> Self:
        if not self.search and not self.slices:
            raise mistake("With `search: false`, name some `slices`.", at="search")
        return self

    def needs(self) -> Needs:
        named = (column for where in self.slices.values() for column in where.columns)
        return Needs(
            columns=(*(self.columns or ()), *named), every_column=self.search and not self.columns, labels=True
        )

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        comparison = self._comparison(trial)
        if math.isnan(self.metric.value(trial.truth, trial.candidate)):
            raise CheckError(f"{self.metric.heading} is not defined on these rows.")
        if self.against == "champion" and comparison.champion is None:
            yield Skipped(self.metric.subject, "There is no champion yet.")
            return
        if has_too_few_clusters(trial.truth):
            doubt = f"The rows make up only {counted(trial.truth.units, 'cluster')}, and slices need {MIN_CLUSTERS}."
            yield Unmeasured(self.metric.subject, doubt, n=len(trial))
            return

        self.metric.refuse_wrong_way(trial.truth, trial.candidate)
        level = (1 - self.confidence) / (self.search + bool(self.slices))
        named = [self._named(trial, comparison, name, level / len(self.slices)) for name in self.slices]
        doubts = [each for each in named if not isinstance(each, Search)]
        tested = [each for each in named if isinstance(each, Search)]
        found, searched = [each for each in tested if each.stands_out], len(tested)
        if self.search:
            leads, size = self._search(trial, comparison, level)
            found, searched = found + [each for each in leads if isinstance(each, Search)], searched + size
            doubts += [each for each in leads if not isinstance(each, Search)]
            if not size:
                doubt = f"No column divides the {counted(len(trial), 'row')} into slices of {self.min_rows:,} or more"
                doubts.append(
                    Unmeasured(self.metric.subject, f"{doubt} that {self.metric.title} rests on.", n=len(trial))
                )

        yield from sorted(found, key=_strength, reverse=True)
        yield from doubts
        if searched and not found and not any(each.value is not None for each in doubts):
            yield self._nothing_found(comparison, searched, tested, len(trial))

    def _comparison(self, trial: Trial) -> SliceComparison:
        truth, candidate = replace(trial.truth, series_are_given=True), trial.candidate
        return SliceComparison(
            trial.task,
            self.metric,
            truth,
            candidate,
            trial.champion_for(self.metric) if self.against == "champion" else None,
        )

    def _named(self, trial: Trial, comparison: SliceComparison, name: str, level: float) -> Search | Unmeasured:
        where = self.slices[name]
        rows = trial.matches(where)
        count = int(comparison.counted[rows].sum())
        measured = (
            self._judged(trial, comparison, Slice(where, rows, 0, level), name) if count >= self.min_rows else None
        )
        doubt = f"{self.metric.heading} rests on {counted(count, 'row')} for {name} ({where})"
        return measured or Unmeasured(name, f"{doubt}, which is too little to compare.", n=count)

    def _search(self, trial: Trial, comparison: SliceComparison, level: float) -> tuple[list[Search | Unmeasured], int]:
        """The slices found, and how many were searched. One that is found in a sample is measured on all rows."""
        columns, sample = self.columns or trial.features, trial.within_memory(self.rng())
        sampled = comparison if sample is trial else self._comparison(sample)
        columns = _of_whole_lists(sample, columns) if trial.roles.task == "ranking" else columns
        if not columns or sampled.counted.sum() < 2 * self.min_rows:
            return [], 0
        search = SliceSearch(sample.table.rows(columns), self.min_rows, self.depth)
        beyond = 0 if self.metric.is_custom else resolve_margin(self.max_drop, comparison.overall)
        leads = islice(search.find(sampled.harm, level=level, beyond=beyond), self.most + _SPARE_LEADS)
        on_all_rows = (lead if sample is trial else replace(lead, rows=trial.matches(lead.where)) for lead in leads)
        judged = filter(None, (self._judged(trial, comparison, lead) for lead in on_all_rows))
        told = (each for each in judged if not isinstance(each, Search) or each.stands_out)
        return list(islice(told, self.most)), search.size

    def _judged(
        self, trial: Trial, comparison: SliceComparison, slice_: Slice, name: str | None = None
    ) -> Search | Unmeasured | None:
        """A few blocks of time cannot prove much. What the rows show, and the blocks bear out, is then a doubt."""
        try:
            measured, truth = self._measured(comparison, slice_, name), comparison.truth
        except UnmeasurableError as lack:
            message = f"{self.metric.heading} cannot be judged for {slice_.where}. {lack}"
            return Unmeasured(name or str(slice_.where), message, n=int(slice_.rows.sum()))
        if measured is None:
            return None
        if self.against == "overall":
            theirs = for_champion(
                trial, lambda other: self.metric.value(truth[slice_.rows], other.candidate[slice_.rows])
            )
            measured = replace(measured, details={**measured.details, "champion": theirs})
        if measured.stands_out or truth.blocks is None:
            return measured
        by_rows = self._measured(comparison.timeless, slice_, name)
        as_a_lead = replace(slice_, p_value=0, level=(1 - self.confidence) / (self.most + _SPARE_LEADS))
        by_blocks = by_rows if name else self._measured(comparison, as_a_lead)
        if not (by_rows and by_rows.stands_out and by_blocks and by_blocks.stands_out):
            return measured
        blocks = counted(len(np.unique(truth.blocks[slice_.rows])), truth.block_name)
        message = f"{by_blocks.message} That may be noise on {blocks}; more would settle it."
        return Unmeasured(measured.subject, message, value=measured.value, n=measured.n, details=measured.details)

    def _measured(self, comparison: SliceComparison, slice_: Slice, name: str | None = None) -> Search | None:
        drop = comparison.measure(slice_.rows, slice_.level)
        if drop is None:
            return None
        limit, size = resolve_margin(self.max_drop, drop.reference), drop.size
        place = f"{name} ({slice_.where})" if name else str(slice_.where)
        other = "overall" if self.against == "overall" else "for the champion"
        message = (
            f"{self.metric.heading} is {figure(drop.in_slice)} for {place}, in {counted(size.n, 'row')}, against "
            f"{figure(drop.reference)} {other}. The drop of {figure(size.value)} ({figure(size.low)} to "
            f"{figure(size.high)}) should be at most {figure(limit)}."
        )
        where = slice_.where.model_dump(mode="json", exclude_defaults=True)
        return Search(
            name or place,
            message,
            value=size.value,
            interval=(size.low, size.high),
            n=size.n,
            p_value=max(drop.p_value, slice_.p_value),
            level=slice_.level,
            limit=Limit(max=limit),
            details={
                "metric": self.metric.subject,
                "in_slice": drop.in_slice,
                self.against: drop.reference,
                "worst_allowed": drop.reference - self.metric.sign * limit,
                "where": where,
                "title": self.metric.heading,
                "higher_is_better": self.metric.higher_is_better,
            },
        )

    def _nothing_found(self, comparison: SliceComparison, searched: int, named: list[Search], rows: int) -> Search:
        limit = resolve_margin(self.max_drop, comparison.overall)
        other = f"the overall {figure(comparison.overall)}" if self.against == "overall" else "the champion's"
        return Search(
            self.metric.subject,
            f"Of {counted(searched, 'slice')}, none is shown to have {self.metric.title} more than {figure(limit)} "
            f"worse than {other}.",
            value=0,
            n=rows,
            p_value=1,
            level=1 - self.confidence,
            limit=Limit(max=limit),
            details={
                "searched": searched,
                "named": {each.subject: {**each.details, "drop": each.value} for each in named},
            },
        )


def _of_whole_lists(trial: Trial, columns: tuple[str, ...]) -> tuple[str, ...]:
    """Those that describe a query. A slice of items would cut each list short, which makes it easier to rank."""
    _, first, lists = np.unique(np.asarray(trial.truth.groups), return_index=True, return_inverse=True)
    return tuple(each.name for each in trial.table.rows(columns) if each.equals(each[first[lists]]))


def _strength(found: Search) -> float:
    """How far the drop is over the limit, in reaches of its interval."""
    low, _ = found.interval or (0, 0)
    return (found.value - (found.limit.max or 0)) / max(found.value - low, 1e-12)
