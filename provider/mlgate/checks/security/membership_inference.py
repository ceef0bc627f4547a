"""`membership_inference`: whether outputs give away who was in the training data."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Literal

import numpy as np
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.guards import GateGuard
from mlgate.checks.training import plain_sample, training_sample
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.measurements import Limit, Measurement
from mlgate.options import Share
from mlgate.phrases import counted, figure, percent
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array, Outputs, Truth

FALSE_POSITIVES = 0.01
MIN_ROWS = 100


class MembershipInference(GateGuard):
    """The model's outputs do not tell its training rows from the test rows.

    The attack takes a row for a member when its loss is low for its class (Yeom and others). It assumes that the two
    sets of rows come from one population: a shift between them reads as a leak.
    """

    family = "security"
    check: Literal["membership_inference"] = "membership_inference"
    max_auc: float = Field(ge=0.5, le=1, description="The attack's greatest ROC AUC. Guessing gets 0.5.")
    max_tpr: Share | None = Field(
        None, description="The greatest share of training rows that it may find at 1% false positives."
    )
    sample_size: int = Field(20_000, ge=MIN_ROWS, description="The most rows of each kind to use.")

    @property
    def subject(self) -> str:
        return "roc_auc"

    def needs(self) -> Needs:
        return Needs(labels=True, train=True)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        rng = self.rng()
        others, members = (
            plain_sample(trial, self.sample_size, rng),
            training_sample(self, trial, self.sample_size, rng),
        )
        is_member = np.repeat([0, 1], [len(others), len(members)])
        sides = others.truth, members.truth
        clusters, blocks = _end_to_end(sides, attrgetter("clusters")), _end_to_end(sides, attrgetter("blocks"))
        truth = Truth(is_member, ("test", "train"), clusters=clusters, blocks=blocks, block_name="period")
        outputs = others.candidate, self._outputs(members, others.candidate.threshold)
        fits = np.concatenate([_fit(rows.truth, said) for rows, said in zip((others, members), outputs, strict=True)])
        classes = np.concatenate([_class_names(others), _class_names(members)])
        attack = Outputs(np.zeros_like(is_member), _ranks_within(classes, fits))

        confidence = self.confidence_in(trial)
        auc = Metric(name="roc_auc").estimate(truth, attack, confidence)
        tpr = Metric(name="recall_at_fpr", fpr=FALSE_POSITIVES).estimate(truth, attack, confidence)
        message = (
            f"The outputs tell {counted(len(members), 'training row')} from {counted(len(others), 'test row')} with a "
            f"ROC AUC of {figure(auc.value)}, and find {percent(tpr.value)} of them at {percent(FALSE_POSITIVES)} "
            "false positives."
        )
        judged = (self.subject, auc, self.max_auc, "ROC AUC"), ("tpr", tpr, self.max_tpr, "true positive rate")
        details = {"roc_auc": auc.value, "tpr": tpr.value, "fpr": FALSE_POSITIVES}
        guard = partial(self.guard, too_few_rows=min(len(members), len(others)) < MIN_ROWS, details=details)
        for subject, estimate, most, quantity in judged:
            if most is not None:
                yield guard(truth, subject, message, quantity, estimate, Limit(max=most))

    def _outputs(self, members: Trial, threshold: float | None) -> Outputs:
        """Only the sample is scored, as there may be many more training rows."""
        try:
            return members.scored.candidate.score(members.rows, members.classes, threshold)
        except CheckError as error:
            raise CheckError(f"The training rows cannot be scored. {error}") from None


def _fit(truth: Truth, outputs: Outputs) -> Array:
    """Higher where the model suits the row better."""
    if not truth.classes:
        return np.asarray(-np.abs(outputs.predictions - truth.values))
    if outputs.scores is None:
        return np.asarray(outputs.predictions == truth.values, float)
    if outputs.scores.ndim == 2:
        return outputs.scores[np.arange(len(truth)), truth.values]
    return np.where(truth.values == 1, outputs.scores, -outputs.scores)


def _class_names(rows: Trial) -> Array:
    return np.array(rows.classes)[rows.truth.values] if rows.task.has_classes else np.full(len(rows), "")


def _ranks_within(classes: Array, fits: Array) -> Array:
    """From 0 to 1 in each class, so that an easy class, or one that is commoner in training, is no sign of a member."""
    import polars as pl

    rank = (pl.col("fit").rank() - 0.5) / pl.len()
    return pl.DataFrame({"class": classes, "fit": fits}).select(rank.over("class")).to_series().to_numpy()


def _end_to_end(sides: tuple[Truth, Truth], units_of: Callable[[Truth], Array | None]) -> Array | None:
    """The units of both sides, which share none."""
    if all(units_of(each) is None for each in sides):
        return None
    first, second = (np.arange(len(each)) if (units := units_of(each)) is None else units for each in sides)
    return np.concatenate([first, second + first.max() + 1])
