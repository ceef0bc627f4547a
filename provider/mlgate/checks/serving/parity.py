"""`parity`: an export against the model that it was made from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.checks.base import Needs
from mlgate.checks.comparisons import resolve_margin
from mlgate.checks.fairness.slice_comparison import SliceComparison
from mlgate.checks.fairness.slicing import SliceSearch
from mlgate.checks.guards import GateGuard, MaxDrop
from mlgate.checks.pinned import Pinned
from mlgate.checks.trial import CannotCompareError, Trial
from mlgate.errors import CheckError
from mlgate.measurements import Estimate, Limit, Measurement, Search
from mlgate.options import Several, Share, mistake
from mlgate.phrases import counted, figure, percent
from mlgate.stats.intervals import share_interval, student_interval, weighted_mean
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth
from mlgate.stats.slice_search import Harm

_MIN_ROWS = 30
_MAX_SLICES = 3
_USUAL_DIFFERENCE = 0.02


@dataclass(frozen=True, eq=False)
class _Gap:
    """One way in which the two models differ."""

    subject: str
    quantity: str
    message: str
    estimate: Estimate
    most: float
    harm: Harm
    by_row: Array | None = None
    """Each row's gap, if the figure is their mean."""


class Parity(GateGuard):
    """A quantised or exported candidate answers as its source does, overall and in every slice."""

    family = "serving"
    check: Literal["parity"] = "parity"
    source: Pinned | None = Field(
        None,
        description="`{version: N}`, `{model: URI}`, or its outputs as `{column, score}`. By default the champion.",
    )
    max_disagreement: Share = Field(0.01, description="The share of rows that may get another label.")
    max_difference: float | None = Field(
        None,
        ge=0,
        description="The greatest mean difference in scores or predicted values. By default 0.02, which for values "
        "and margins is in standard deviations of the source's.",
    )
    metric: Metric | None = Field(None, description="A metric to compare as well, which needs labels.")
    max_drop: MaxDrop = Field("1%", description="How much worse the metric may be; `1%` is relative.")
    columns: Several[str] | None = Field(None, description="What to search for slices. By default, the features.")
    slice_factor: float = Field(5, ge=1, description="A slice may differ by this many times each limit.")

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if self.metric is None and self.max_drop != "1%":
            raise mistake("`max_drop` needs a `metric`.", at="max_drop")
        if self.source and self.source.season:
            raise mistake("A `source` is a model or its outputs, so it takes no `season`.", at="source")
        return self

    @property
    def subject(self) -> str:
        return "source"

    def needs(self) -> Needs:
        return Needs(
            columns=(*(self.source.columns if self.source else ()), *(self.columns or ())),
            every_column=self.columns is None,
            labels=self.metric is not None,
            models=self.source.models if self.source else (),
        )

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        ours, theirs = trial.candidate, self._source(trial)
        rows = trial.grouped(Truth(np.zeros(len(trial)), weights=trial.weights))
        gaps = list(self._gaps(trial, rows, ours, theirs))
        for gap in gaps:
            yield self.guard(rows, gap.subject, gap.message, gap.quantity, gap.estimate, Limit(max=gap.most))

        if (sample := trial.within_memory(self.rng())) is not trial:
            trial, theirs = sample, self._source(sample)
            rows = trial.grouped(Truth(np.zeros(len(trial)), weights=trial.weights))
            gaps = list(self._gaps(trial, rows, trial.candidate, theirs))
        columns = self.columns or trial.features
        search = SliceSearch(trial.table.rows(columns), _MIN_ROWS) if columns and len(trial) > _MIN_ROWS else None
        if search and search.size:
            level = (1 - self.confidence) / len(gaps)
            found = [each for gap in gaps for each in self._slices(trial, search, gap, theirs, level)]
            calm = f"Of {counted(search.size, 'slice')}, none is singled out for a larger gap."
            yield from found or [Search("slices", calm, value=0, p_value=1, level=level, limit=Limit(), n=len(trial))]

    def _source(self, trial: Trial) -> Outputs:
        """A source that cannot be scored is an error, where a champion that cannot is only a reason to ask."""
        try:
            outputs = self.source.outputs_in(trial, self.metric) if self.source else trial.champion_for(self.metric)
        except CannotCompareError as error:
            raise CheckError(f"The source cannot be compared with. {error.__context__}") from None
        if outputs is None:
            raise CheckError("There is no champion to compare with; name the `source`.")
        return outputs

    def _gaps(self, trial: Trial, rows: Truth, ours: Outputs, theirs: Outputs) -> Iterator[_Gap]:
        confidence, weights = self.confidence_in(trial), rows.row_weights
        if trial.task.has_classes:
            differs = (ours.predictions != theirs.predictions).astype(float)
            share = share_interval(mean := weighted_mean(differs, weights), rows, confidence)
            told = (
                f"The candidate gives its source's label in {percent(1 - share.value)} of {counted(len(rows), 'row')}."
            )
            harm = Harm(mean.influence, weights / weights.sum())
            yield _Gap("disagreement", "disagreement", told, share, self.max_disagreement, harm, differs)
        if (
            not trial.task.has_classes
            or self.max_difference is not None
            or not (ours.scores is None or theirs.scores is None)
        ):
            new, old = map(trial.task.numbers, (ours, theirs))
            apart = np.abs(new - old).reshape(len(rows), -1).max(axis=1)
            size = student_interval(mean := weighted_mean(apart, weights), rows, confidence, skewed=True)
            unit = float(old.std()) if theirs.are_margins or not trial.task.has_classes else 1
            most = _USUAL_DIFFERENCE * unit if self.max_difference is None else self.max_difference
            told = f"Its outputs differ from its source's by at most {figure(apart.max())}."
            harm = Harm(mean.influence, weights / weights.sum())
            yield _Gap("difference", "mean difference", told, size, most, harm, apart)
        if metric := self.metric:
            before, after, drop = metric.compare(trial.truth, theirs, ours, confidence)
            told = f"{metric.heading} is {figure(after)} against its source's {figure(before)}."
            harm = SliceComparison(trial.task, metric, trial.truth, ours, theirs).harm
            yield _Gap(metric.subject, "drop", told, drop, resolve_margin(self.max_drop, before), harm)

    def _slices(self, trial: Trial, search: SliceSearch, gap: _Gap, theirs: Outputs, level: float) -> Iterator[Search]:
        """Those that stand out. If the whole misses the limit, that has been said."""
        most, overall = self.slice_factor * gap.most, gap.estimate.value
        beyond = most if gap.by_row is None else max(most - overall, 0)
        for lead in islice(search.find(gap.harm, level=level, beyond=beyond), _MAX_SLICES if overall <= most else 0):
            if gap.by_row is not None:
                value = float(np.average(gap.by_row[lead.rows], weights=gap.harm.weights[lead.rows]))
            else:
                assert self.metric
                drop = SliceComparison(trial.task, self.metric, trial.truth, trial.candidate, theirs).measure(
                    lead.rows, lead.level
                )
                value = drop.size.value if drop and drop.p_value < lead.level else 0
            count = int(lead.rows.sum())
            measured = Search(
                f"{gap.subject}: {lead.where}",
                f"For {lead.where}, in {counted(count, 'row')}, the {gap.quantity} is {figure(value)} against "
                f"{figure(overall)} overall; it should be at most {figure(most)}.",
                value=value,
                p_value=lead.p_value,
                level=lead.level,
                limit=Limit(max=most),
                n=count,
                details={"where": lead.where.model_dump(mode="json", exclude_defaults=True)},
            )
            if measured.stands_out:
                yield measured
