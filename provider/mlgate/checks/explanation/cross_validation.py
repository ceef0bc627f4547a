"""`cross_validation`: how well the way of training does, whichever rows it gets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.charts import CurvePoint, LearningCurve
from mlgate.checks.base import Needs
from mlgate.checks.comparisons import unless_too_few_clusters
from mlgate.checks.explanation.retraining import Retraining
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Claim, Estimate, Limit, Measurement
from mlgate.options import Confidence, mistake
from mlgate.phrases import counted, figure
from mlgate.progress import tracked
from mlgate.stats.folds import Fold, Method, reach_of_mean, split
from mlgate.stats.rows import Array, Outputs

MAX_LEFT_OUT = 2_000
_SMALLER_SIZES = (1 / 2, 1 / 4, 1 / 8)
_TITLES = {
    "stratified": "fold",
    "grouped": "grouped fold",
    "time": "time-ordered fold",
    "leave_one_out": "leave-one-out fold",
    "bootstrap": "bootstrap sample",
}


class CrossValidation(Retraining):
    """A metric is within limits when the model is trained again on parts of `train` and scored on the rest.

    A learning curve says whether more rows would help. `where` chooses the held-out rows that are scored.
    """

    kind: ClassVar[Kind] = "claim"
    check: Literal["cross_validation"] = "cross_validation"
    min: float | None = Field(None, description="The least allowed mean.")
    max: float | None = Field(None, description="The greatest allowed mean.")
    method: Method | None = Field(
        None,
        description="By default `time` if the policy has `time`, `grouped` if it has `cluster` or ids repeat, "
        "and otherwise `stratified`, which for regression is plain k-fold.",
    )
    folds: int = Field(5, ge=2, le=200, description="How many folds, or bootstrap samples.")
    learning_curve: bool = Field(True, description="Also train on a half, a quarter and an eighth of each fold.")
    confidence: Confidence = 0.95

    @model_validator(mode="after")
    def _require_a_limit(self) -> Self:
        if self.min is None and self.max is None:
            raise mistake("The check needs `min` or `max`.")
        return self

    def needs(self) -> Needs:
        return Needs(labels=True, train=True)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        training = self.training_rows(trial)
        method = self.method or (
            "time" if trial.roles.time else "stratified" if training.clusters is None else "grouped"
        )
        folds = self._split(training, method)
        outputs, is_weighted = self._held_out(training, folds, "Cross-validating")
        estimate, values = self._estimate(training, method, folds, outputs, trial.claim_confidence(self.confidence))
        message = (
            f"The model was trained again for {counted(len(folds), _TITLES[method])} of "
            f"{counted(len(training), 'training row')}.{self.on_weights(trial, is_weighted)}"
        )
        claim = Claim(
            self.metric.subject,
            message,
            estimate=estimate,
            limit=Limit(min=self.min, max=self.max),
            quantity=f"mean {self.metric.title}",
            details={"method": method, "folds": values},
        )
        if self.learning_curve:
            if method == "leave_one_out":
                folds = self._split(training, "stratified" if training.clusters is None else "grouped")
                outputs, _ = self._held_out(training, folds, "Drawing the learning curve")
            claim = self._with_curve(claim, trial, training, folds, outputs)
        yield unless_too_few_clusters(claim, training.truth)

    def _split(self, training: Trial, method: Method) -> list[Fold]:
        units = np.unique(_units(training, method), return_inverse=True)[1]
        count, classes = int(units.max()) + 1, training.truth.values if training.task.has_classes else None
        if count <= self.folds:
            raise CheckError(
                f"The training rows make {counted(count, 'unit')} to split, too few for {self.folds} folds."
            )
        if method == "leave_one_out" and count > MAX_LEFT_OUT:
            raise CheckError(f"Leaving one out would train {count:,} times, over the limit of {MAX_LEFT_OUT:,}.")
        folds = split(method, self.folds, units, classes, int(self.rng().integers(2**31)))
        if self.where:
            is_scored = training.matches(self.where)
            folds = [Fold(fold.train, fold.test[is_scored[fold.test]]) for fold in folds]
        if len(folds := [fold for fold in folds if len(fold.test)]) < 2:
            raise CheckError("Fewer than two folds have any rows to score.")
        return folds

    def _held_out(self, training: Trial, folds: Sequence[Fold], work: str) -> tuple[list[Outputs], bool]:
        """Each fold's outputs, and whether all were trained with weights."""
        outputs, are_weighted = [], True
        for fold in tracked(folds, work):
            model, is_weighted = self.retrain(training, training.subset(fold.train), 0)
            outputs.append(model.score(training.rows[fold.test], training.classes))
            are_weighted &= is_weighted
        return outputs, are_weighted

    def _estimate(
        self, training: Trial, method: Method, folds: Sequence[Fold], outputs: Sequence[Outputs], confidence: float
    ) -> tuple[Estimate, list[float]]:
        """The mean and each fold's figure. Folds that happen to agree are no surer than their rows taken together."""
        rows, together = _pooled(folds, outputs)
        pooled = self.metric.estimate(training.truth[rows], together, confidence, skewed=True)
        if method == "leave_one_out":
            return pooled, []
        values = [self.metric.value(training.truth[fold.test], each) for fold, each in zip(folds, outputs, strict=True)]
        mean, reach = float(np.mean(values)), reach_of_mean(values, folds, confidence)
        least, most = self.metric.definition.bounds
        low, high = mean - max(reach, pooled.value - pooled.low), mean + max(reach, pooled.high - pooled.value)
        return Estimate(mean, max(low, least), min(high, most), len(training)), values

    def _with_curve(
        self, claim: Claim, trial: Trial, training: Trial, folds: Sequence[Fold], outputs: Sequence[Outputs]
    ) -> Claim:
        rows, full = _pooled(folds, outputs)
        truth, size, rng = training.truth[rows], np.mean([len(fold.train) for fold in folds]), self.rng()
        shuffled = [Fold(rng.permutation(fold.train), fold.test) for fold in folds]
        curve = {round(size): full}
        for share in _SMALLER_SIZES:
            parts = [Fold(np.sort(fold.train[: int(share * len(fold.train))]), fold.test) for fold in shuffled]
            try:
                smaller, _ = self._held_out(training, parts, "Drawing the learning curve")
            except CheckError:
                break  # So few rows lack a class or a category, and the curve starts further on.
            curve[round(share * size)] = _pooled(folds, smaller)[1]
        if len(curve) == 1:
            advice = "It cannot be trained on half of them, so there is no learning curve."
            return replace(claim, message=f"{claim.message} {advice}")

        gain = self.metric.gain(truth, full, list(curve.values())[1], self.confidence)
        advice = "More data would probably help" if gain.low > 0 else "There is no sign that more data would help"
        points = [CurvePoint(rows=count, value=self.metric.value(truth, curve[count])) for count in sorted(curve)]
        return replace(
            claim,
            message=f"{claim.message} {advice}: the second half of the rows gained {figure(gain.value)} "
            f"({figure(gain.low)} to {figure(gain.high)}).",
            details={**claim.details, "more_data_helps": gain.low > 0},
            chart=LearningCurve(learning_curve=points),
        )


def _units(training: Trial, method: Method) -> Array:
    """For each row, a number that it shares with the rows that must be in the same fold."""
    if method == "time":
        if training.roles.time is None:
            return np.arange(len(training))
        name, table = training.roles.time, training.table
        in_order = table.numbers(name) if table.kind(name) in ("int", "float") else table.times(name)
        times = table.values(in_order)
        if times.has_nulls():
            raise CheckError(f"{name} is missing or not a time in {counted(times.null_count(), 'training row')}.")
        return times.to_numpy()
    if training.clusters is None and method == "grouped":
        raise CheckError("Grouped folds need the policy's `cluster`, which says which rows belong together.")
    return np.arange(len(training)) if training.clusters is None or method == "stratified" else training.clusters


def _pooled(folds: Sequence[Fold], outputs: Sequence[Outputs]) -> tuple[Array, Outputs]:
    """Each held-out row once, with its output."""
    rows, first = np.unique(np.concatenate([fold.test for fold in folds]), return_index=True)
    scores = [each.scores for each in outputs if each.scores is not None]
    predictions = np.concatenate([each.predictions for each in outputs])
    together = Outputs(predictions, np.concatenate(scores) if scores else None, are_margins=outputs[0].are_margins)
    return rows, together[first]
