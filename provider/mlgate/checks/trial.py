"""What a gate check is, and what it gets to look at."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mlgate.checks.base import Check, Stage
from mlgate.errors import CheckError, UnmeasurableError
from mlgate.measurements import Measurement
from mlgate.models import Scored
from mlgate.phrases import counted, listed
from mlgate.predictions.history import SeriesHistory
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.task import Task
from mlgate.predictions.units import COUNT, Units
from mlgate.roles import ROW_BY_ROW, Roles
from mlgate.stats.intervals import by_series, confidence_at_attempt
from mlgate.stats.rows import Array, Outputs, Truth, rows_with
from mlgate.tables.conditions import Where
from mlgate.tables.sampling import draw, draw_evenly
from mlgate.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

    from mlgate.checks.scored_rows import ScoredRows
    from mlgate.models.scorer import Scorer
    from mlgate.stats.metrics import Metric


class GateCheck(Check):
    """A check on a candidate model. Subclass it, and yield measurements from `measure`."""

    stage: ClassVar[Stage] = "gate"
    tasks = ROW_BY_ROW

    @abstractmethod
    def measure(self, trial: Trial) -> Iterator[Measurement]: ...


class CannotCompareError(UnmeasurableError):
    """The model to compare with cannot be scored."""

    @classmethod
    def of(cls, role: str, cause: CheckError) -> CannotCompareError:
        return cls(f"The {role} cannot be compared with, so a person must decide. {cause}")


@dataclass(frozen=True, eq=False)
class Trial:
    """The test rows that a check applies to, with the truth and each model's outputs, computed when first needed."""

    scored: ScoredRows
    attempt: int = 1
    train: Table | None = None
    tables: Mapping[str | Path, Table] = field(default_factory=dict)
    """What checks asked for in `Needs.tables`; likewise `documents`."""
    documents: Mapping[Path, bytes] = field(default_factory=dict)
    counterexamples: list[pl.DataFrame] = field(default_factory=list)
    """Checks append the rows that broke them. They are written only if the caller asks."""
    samples: list[tuple[int, int]] = field(default_factory=list)
    """For each sample that the running check drew, its rows and how many they came from. Its findings then say so."""
    positions: Array | None = None
    """Which of the test rows these are, if not all."""
    stands_for: Array | None = None
    """In a sample, how many rows each one stands for. The weights include it."""
    other_units: Units | None = None
    """In place of those that the policy gives."""
    history: SeriesHistory | None = None

    def __len__(self) -> int:
        return len(self.scored if self.positions is None else self.positions)

    def count(self, which: Array | None = None) -> int:
        """How many rows there are, or how many of those. In a rollout, each entry stands for several."""
        counts = self.grouped(Truth(np.zeros(len(self)))).counts if COUNT in self.scored.source.schema else None
        return rows_with(np.ones(len(self), bool) if which is None else which, counts)

    @property
    def roles(self) -> Roles:
        return self.scored.roles

    @property
    def units(self) -> Units:
        return self.other_units or self.scored.units

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The columns that models and checks need, as the source has them. `column` is more forgiving."""
        if len(self) > self.scored.max_rows:
            raise CheckError(
                f"This check reads all {len(self):,} test rows at once, and only {self.scored.max_rows:,} may be in "
                "memory. It is not judged on a sample; give it a `where`, or gate on fewer rows."
            )
        return self.scored.read(self.scored.columns, self.positions)

    @cached_property
    def table(self) -> Table:
        """`rows` as a Table, which works at any size."""
        if self.positions is None:
            return self.scored.table
        if len(self) > self.scored.max_rows and (np.diff(self.positions) > 0).all():
            return self.scored.table_at(self.positions)
        return self.scored.as_table(self.rows)

    def column(self, name: str) -> pl.Series:
        """A column that `needs` named, with every spelling of "missing" as null."""
        if self.table.require(name) not in self.scored.columns:
            raise CheckError(f"The check reads {name}, so its `needs()` must name that column.")
        return self.table.rows([name]).to_series()

    @property
    def features(self) -> tuple[str, ...]:
        """The policy's features, else the candidate's inputs, else every column with no role."""
        return self.scored.features

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns of `rows` that the candidate is given."""
        return self.scored.candidate.runnable().columns

    @property
    def task(self) -> Task:
        return self.scored.task

    @property
    def classes(self) -> tuple[str, ...]:
        """Of two, the positive one is second."""
        return self.task.classes

    @cached_property
    def weights(self) -> Array | None:
        weights = self._here(self.units.weights)
        return weights if self.stands_for is None else self.stands_for * (1 if weights is None else weights)

    @cached_property
    def clusters(self) -> Array | None:
        if self.units.groups is None:
            return self._here(self.units.clusters)
        return by_series(self.grouped(Truth(np.zeros(len(self))))).clusters

    @cached_property
    def truth(self) -> Truth:
        values = self._labels
        if missing := int(np.count_nonzero(~self.task.is_known(values))):
            fault = "missing" if self.task.has_classes else "missing or not a finite number"
            target = listed(self.roles.targets, joiner="or")
            raise CheckError(f"{target} is {fault} in {missing:,} of {counted(len(self), 'test row')}.")
        return replace(self.grouped(self.task.truth(values, self.weights)), history=self.history)

    def grouped(self, truth: Truth) -> Truth:
        """Any truth about these rows, with their clusters and blocks of time, which its intervals then heed."""
        return self.units.grouped(truth, self.positions)

    @cached_property
    def candidate(self) -> Outputs:
        return self._outputs(self.scored.candidate)

    @property
    def champion(self) -> Outputs | None:
        """None if there is no champion yet. If it cannot score these rows, the check ends as inconclusive."""
        return self.champion_for(None)

    def champion_for(self, metric: Metric | None) -> Outputs | None:
        """As `champion`, and also inconclusive if only the champion lacks what the metric needs."""
        return self._rival(self.scored.champion, "champion", metric) if self.scored.champion else None

    def model(self, name: str, metric: Metric | None = None) -> Outputs:
        """The outputs of a model that `Needs.models` named, on the same terms as the champion's."""
        return self._rival(self.scored.others[name], "baseline", metric)

    def predictions(self, columns: Iterable[str], *, labelled: bool, scored: bool) -> Predictions:
        """These columns with the candidate's outputs beside them, for what is counted just as it is in production."""
        import polars as pl

        arrays = {
            "prediction": self.candidate.predictions,
            "target": self.truth.values if labelled else None,
            "score": self.candidate.require_probabilities() if scored else None,
            "weight": self.weights,
            "cluster": self.clusters,
        }
        given = {role: pl.Series(f"mlgate {role} given", array) for role, array in arrays.items() if array is not None}
        time = self.units.time
        read = map(self.table.require, filter(None, [*columns, time, self.table.find(COUNT)]))
        rows = self.scored.read(read, self.positions).with_columns(*given.values())
        roles = Roles.model_validate({role: values.name for role, values in given.items()} | {"time": time})
        return Predictions(self.scored.as_table(rows), roles, self.task, is_coded=True)

    def stored(self, *, prediction: str | None = None, score: str | None = None) -> Outputs:
        """Columns that `needs` named, read as a model's outputs."""
        return self._outputs(self.scored.stored(Scored(prediction=prediction, score=score)))

    def last_season(self, season: int) -> Outputs:
        """The forecast that repeats each series' last so many steps in the training rows."""
        if self.history is None:
            raise CheckError("A seasonal baseline repeats each series' past, so it needs the training data as `train`.")
        return Outputs(np.asarray(self._here(self.history.naive(season))))

    def score(self, rows: pl.DataFrame) -> Outputs:
        """The candidate's outputs for other rows, such as changed ones, at the threshold that the test rows set."""
        scorer = self.scored.candidate.runnable()
        return scorer.score(rows, self.classes, self.scored.outputs(scorer).threshold)

    def claim_confidence(self, confidence: float) -> float:
        """The level that a Claim must use, given the candidates that were tried on these rows before."""
        return confidence_at_attempt(confidence, self.attempt)

    def matches(self, where: Where) -> Array:
        """True or false for each row."""
        return self.table.values(where.matches(self.table)).to_numpy() if where.columns else np.ones(len(self), bool)

    def subset(self, rows: Array) -> Trial:
        """Some of the rows, by a mask or by their positions. No model is scored again."""
        positions = (np.arange(len(self)) if self.positions is None else self.positions)[rows]
        return replace(self, positions=positions, stands_for=None if self.stands_for is None else self.stands_for[rows])

    def sample(self, size: int, rng: np.random.Generator) -> Trial:
        """At most `size` rows, shared evenly among the classes, and weighted to stand for all."""
        size = min(size, self.scored.max_rows)
        if len(self) <= size:
            return self
        if self.roles.task == "ranking":
            return self._whole_lists(size, rng)
        if self.task.has_classes and self.scored.has_labels:
            labels = self._labels
            strata = [np.flatnonzero(labels == code - 1) for code in np.flatnonzero(np.bincount(labels + 1))]
        else:
            strata = [np.arange(len(self))]
        rows, stands_for = draw_evenly(strata, size, rng)
        self.samples.append((len(rows), len(self)))
        sample = self.subset(rows)
        return replace(sample, stands_for=stands_for * (1 if sample.stands_for is None else sample.stands_for))

    def _whole_lists(self, size: int, rng: np.random.Generator) -> Trial:
        queries = np.asarray(self._here(self.units.groups))
        present = np.unique(queries)
        drawn = present[draw(len(present), max(len(present) * size // len(self), 1), rng)]
        sample = self.subset(np.isin(queries, drawn))
        self.samples.append((len(sample), len(self)))
        return sample

    def within_memory(self, rng: np.random.Generator) -> Trial:
        """All the rows if their features fit in memory, and else a `sample` that does."""
        return self if len(self) <= self.scored.max_rows else self.sample(self.scored.sample_size, rng)

    @property
    def _labels(self) -> Array:
        if self.roles.task == "graded":
            return np.zeros(len(self))
        labels = self.scored.predictions.labels
        return labels if self.positions is None else labels[self.positions]

    def _here(self, values: Array | None) -> Array | None:
        return values if values is None or self.positions is None else values[self.positions]

    def _outputs(self, scorer: Scorer) -> Outputs:
        outputs = self.scored.outputs(scorer)
        return outputs if self.positions is None else outputs[self.positions]

    def _rival(self, scorer: Scorer, role: str, metric: Metric | None) -> Outputs:
        def usable(outputs: Outputs) -> Outputs:
            if metric and metric.reads == "quantiles" and metric.between:
                outputs.require_quantiles()
            if metric and metric.reads == "scores":
                outputs.require_probabilities() if metric.definition.loss else outputs.require_scores()
            return outputs

        usable(self.candidate)  # The candidate's own faults are errors, whatever is wrong with its rival.
        try:
            return usable(self._outputs(scorer))
        except CheckError as error:
            raise CannotCompareError.of(role, error) from None
