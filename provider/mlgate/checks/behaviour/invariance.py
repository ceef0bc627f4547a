"""`invariance`: a change that should not matter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from mlgate.changes import AnyChange
from mlgate.checks.base import Needs
from mlgate.checks.behaviour.counterexamples import keep_altered
from mlgate.checks.behaviour.metamorphic import Metamorphic, alter, inputs_among, movement, not_an_input
from mlgate.checks.trial import Trial
from mlgate.measurements import Measurement
from mlgate.phrases import counted, figure
from mlgate.stats.groups import MIN_DECISIONS
from mlgate.stats.rows import Array, Outputs

RARE = 0.05


class Invariance(Metamorphic):
    """The model's answer stays the same under a change. With `swap` on a sensitive column, the counterfactual test."""

    check: Literal["invariance"] = "invariance"
    change: AnyChange = Field(description="What to do to each row.")
    tolerance: float | None = Field(
        None, ge=0, description="How far the score or predicted value may move. Without it, labels are compared."
    )

    @property
    def subject(self) -> str:
        return str(self.change)

    def needs(self) -> Needs:
        return Needs(columns=self.change.columns)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        subject, rng = self.subject, self.rng()
        sample = trial.sample(self.sample_size, rng)
        changed, moved = alter(sample, self.change, rng)
        if not inputs_among(trial, self.change.columns):
            yield not_an_input(subject, self.change.columns)
            return

        before, after = sample.candidate[moved], trial.score(changed[moved])
        on_labels = trial.task.has_classes and self.tolerance is None
        sizes = None if on_labels and before.scores is None else _distances(trial, before, after)
        if on_labels or sizes is None:
            what, broken = "the label changes", before.predictions != after.predictions
        else:
            beyond = f" by more than {figure(self.tolerance)}" if self.tolerance else ""
            what = f"the {trial.task.output} moves{beyond}"
            broken = movement(np.full(len(sizes), self.tolerance or 0), sizes) > 0
        keep_altered(self, sample.subset(moved[broken]), changed[moved[broken]])

        blind_spot = self._too_few_decisions(sample.candidate.predictions, sample.stands_for) if on_labels else None
        yield replace(self.rule(subject, what, broken, sizes, sample.subset(moved)), blind_spot=blind_spot)

    def _too_few_decisions(self, labels: Array, weights: Array | None) -> str | None:
        """Labels that are nearly all the same stay put, whatever the change does to the scores."""
        rare = labels != np.bincount(labels, weights).argmax()
        count, share = int(rare.sum()), np.average(rare, weights=weights)
        if share >= RARE or (count >= MIN_DECISIONS and share > self.max_share):
            return None
        exceptions = f" but {count:,} of" if count else ""
        return (
            f"The model gives one label to all{exceptions} {counted(len(labels), 'row')}, which is too little to "
            f"go on for the change ({self.change}). Give a `tolerance` to compare scores."
        )


def _distances(trial: Trial, before: Outputs, after: Outputs) -> Array:
    """With more than two classes, of the score that moved most."""
    old, new = map(trial.task.numbers, (before, after))
    distances: Array = np.abs(movement(old, new)).reshape(len(old), -1).max(axis=1)
    return distances
