"""`seed_stability`: whether a retrain would behave the same."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.changes import AnyChange
from mlgate.charts import Seeds
from mlgate.checks.base import Needs
from mlgate.checks.behaviour.metamorphic import alter
from mlgate.checks.comparisons import Margin, resolve_margin
from mlgate.checks.explanation.retraining import Retraining
from mlgate.checks.training import trial_on
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Search, Unmeasured
from mlgate.options import Confidence, Options, PolicyPath, Several, mistake
from mlgate.phrases import counted, figure, percent
from mlgate.progress import tracked
from mlgate.stats.intervals import has_too_few_clusters
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs, Truth
from mlgate.stats.spread import Spread, excess_spread, spread_of
from mlgate.tables.conditions import Where

if TYPE_CHECKING:
    import polars as pl

    from mlgate.models.handover import Handover
    from mlgate.models.scorer import Scorer

MIN_ROWS = 30
MIN_SEEDS = 5
_ORDINARY = "test rows"
_APART = 0.1
"""Predicted values disagree when they are further apart than this many of the target's standard deviations."""


class Stress(Options):
    """Rows unlike those that the model was trained on. They start as the test rows, or as another table."""

    table: str | None = Field(None, description="The name under which the caller gives another domain's rows.")
    file: PolicyPath | None = Field(None, description="Or those rows as a file, relative to the policy.")
    where: Where | None = Field(None, description="Keep only a slice.")
    change: AnyChange | None = Field(None, description="Alter each row, in a way that leaves its label right.")

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if not (self.table or self.file or self.where or self.change):
            raise mistake("A stress set needs a `change`, a `where`, a `table` or a `file`.")
        if self.table and self.file:
            raise mistake("Give either `table` or `file`.", at="file")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        return (*(self.where.columns if self.where else ()), *(self.change.columns if self.change else ()))


@dataclass(eq=False)
class _Set:
    """Some rows, and what each seed's model has said about them."""

    rows: pl.DataFrame
    handover: Handover
    """How the rows of their table reach the candidate."""
    truth: Truth
    metric: Metric
    outputs: list[Outputs]

    @cached_property
    def spread(self) -> Spread:
        return spread_of([self.metric.linearised(self.truth, each) for each in self.outputs], self.truth)

    @property
    def disagreement(self) -> float:
        apart = np.ptp([each.predictions for each in self.outputs], axis=0)
        tolerance = 0 if self.truth.task == "classification" else _APART * self.truth.values.std()
        return float(np.average(apart > tolerance, weights=self.truth.weights))

    @property
    def span(self) -> str:
        return f"from {figure(min(self.spread.values))} to {figure(max(self.spread.values))}"


class SeedStability(Retraining):
    """Models that differ only by their seed are no further apart on stress sets than on the test rows.

    If they are, the pipeline is underspecified: the training data does not settle what is learnt, and the test rows
    cannot tell how the next retrain will behave. A small stress set is allowed the spread that its size explains.
    """

    kind: ClassVar[Kind] = "search"
    check: Literal["seed_stability"] = "seed_stability"
    stress: dict[str, Stress] = Field(min_length=1, description="The stress sets, by name.")
    seeds: int = Field(10, ge=MIN_SEEDS, le=100, description="How many times to train.")
    retrained: Several[str] | None = Field(
        None, description="In place of training here: versions or MLflow URIs that were trained with different seeds."
    )
    resample: bool = Field(False, description="Also give each seed a bootstrap sample of the training rows.")
    max_spread: Margin = Field(
        "2%", description="The metric's standard deviation over seeds that stress may add; `2%` is relative."
    )
    sample_size: int = Field(20_000, ge=MIN_ROWS, description="The most rows of each set to score.")
    confidence: Confidence = 0.95

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if self.metric.is_custom:
            raise mistake("This check needs a built-in metric.", at="metric")
        if resolve_margin(self.max_spread, 1) < 0:
            raise mistake("`max_spread` cannot be negative.", at="max_spread")
        if _ORDINARY in self.stress:
            raise mistake(f"A stress set cannot be named {_ORDINARY!r}.", at="stress")
        if self.retrained and len(set(self.retrained)) < MIN_SEEDS:
            raise mistake(f"It takes at least {MIN_SEEDS} different models to measure a spread.", at="retrained")
        if self.retrained and self.model_fields_set & {"seeds", "trainer", "resample"}:
            raise mistake("With `retrained`, leave out `seeds`, `trainer` and `resample`.", at="retrained")
        return self

    def needs(self) -> Needs:
        return Needs(
            columns=tuple(column for stress in self.stress.values() for column in stress.columns),
            labels=True,
            train=not self.retrained,
            tables=tuple(source for stress in self.stress.values() if (source := stress.file or stress.table)),
            models=self.retrained or (),
        )

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        rng = self.rng()
        sample = trial.sample(self.sample_size, rng)
        sets = {_ORDINARY: _Set(sample.rows, sample.scored.candidate.handover, sample.truth, self.metric, [])}
        sets |= {name: self._stressed(trial, name, rng) for name in self.stress}
        remark = ""
        for model, on_weights in self._models(trial, rng):
            threshold, remark = None, remark or on_weights
            for each in sets.values():
                each.outputs.append(model.beside(each.handover).score(each.rows, each.truth.classes, threshold))
                threshold = sets[_ORDINARY].outputs[-1].threshold

        measurable = {name: each for name, each in sets.items() if _is_enough(each.truth)}
        chart = Seeds(
            metric=self.metric.heading, seeds={name: list(each.spread.values) for name, each in measurable.items()}
        )
        for name in self.stress:
            if few := [each for each in (name, _ORDINARY) if each not in measurable]:
                rows = len(sets[few[0]].truth)
                doubt = f"The set {few[0]!r} has {counted(rows, 'row')}, too few independent ones to compare seeds on."
                yield Unmeasured(name, doubt, n=rows)
            else:
                yield self._compare(name, sets[name], sets[_ORDINARY], chart, remark)

    def _stressed(self, trial: Trial, name: str, rng: np.random.Generator) -> _Set:
        stress = self.stress[name]
        if source := stress.file or stress.table:
            if source not in trial.tables:
                raise CheckError(f"The stress set {name!r} needs the table {source!r}, which was not given.")
            trial = trial_on(trial, trial.tables[source], stress.columns)
        if stress.where and len(trial):
            trial = trial.subset(trial.matches(stress.where))
        if not len(trial):
            raise CheckError(f"The stress set {name!r} has no rows.")
        sample = trial.sample(self.sample_size, rng)
        rows = alter(sample, stress.change, rng)[0] if stress.change else sample.rows
        return _Set(rows, sample.scored.candidate.handover, sample.truth, self.metric, [])

    def _models(self, trial: Trial, rng: np.random.Generator) -> Iterator[tuple[Scorer, str]]:
        """Each with what must be said of its weights."""
        if self.retrained:
            for name in tracked(list(dict.fromkeys(self.retrained)), "Scoring seeds"):
                yield trial.scored.others[name], ""
            return
        training = self.training_rows(trial)
        for seed in tracked(range(self.seeds), "Training with each seed"):
            rows = np.sort(rng.integers(len(training), size=len(training))) if self.resample else None
            model, is_weighted = self.retrain(trial, training if rows is None else training.subset(rows), seed)
            yield model, self.on_weights(trial, is_weighted)

    def _compare(self, name: str, stressed: _Set, ordinary: _Set, chart: Seeds, remark: str) -> Search:
        excess, p_value = excess_spread(stressed.spread, ordinary.spread)
        limit = resolve_margin(self.max_spread, max(abs(fmean(each.spread.values)) for each in (stressed, ordinary)))
        facts = (
            f"Over {len(stressed.outputs)} seeds, {self.metric.title} runs {stressed.span} on {name}, and "
            f"{ordinary.span} on the test rows. The seeds disagree on {percent(stressed.disagreement)} of its "
            f"{counted(len(stressed.truth), 'row')}, and on {percent(ordinary.disagreement)} of the test rows."
        )
        calm = "The spread is no wider than the test rows and the set's size explain, or too small to matter."
        if _are_alike(stressed.outputs) and _are_alike(ordinary.outputs):
            calm = "The seed changes nothing in training; `resample: true` would vary the rows too."
        return Search(
            name,
            f"{facts} {calm}{remark}",
            if_found=f"{facts} The pipeline is underspecified: stress adds a spread of {figure(excess)}, which should "
            f"be at most {figure(limit)}.{remark}",
            value=excess,
            p_value=p_value,
            level=(1 - self.confidence) / len(self.stress),
            limit=Limit(max=limit),
            n=len(stressed.truth),
            details={
                "spread": stressed.spread.variance**0.5,
                "test_spread": ordinary.spread.variance**0.5,
                "disagreement": stressed.disagreement,
                "test_disagreement": ordinary.disagreement,
            },
            chart=chart,
        )


def _is_enough(truth: Truth) -> bool:
    return len(truth) >= MIN_ROWS and not has_too_few_clusters(truth)


def _are_alike(outputs: Sequence[Outputs]) -> bool:
    numbers = [each.predictions if each.scores is None else each.scores for each in outputs]
    return all(np.array_equal(numbers[0], each) for each in numbers)
