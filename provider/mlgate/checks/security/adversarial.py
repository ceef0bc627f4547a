"""`adversarial`: accuracy when inputs are altered on purpose."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.checks.base import Needs
from mlgate.checks.behaviour.counterexamples import keep_altered
from mlgate.checks.guards import GateGuard
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.extras import import_extra
from mlgate.measurements import Limit, Measurement
from mlgate.options import Several, Share, mistake
from mlgate.phrases import counted, figure, percent
from mlgate.roles import OF_CLASSES
from mlgate.stats.intervals import share_interval, weighted_mean
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    from mlgate.checks.security.spaces import Space

Attack = Literal["fgsm", "pgd", "deepfool", "universal", "pixel", "spatial", "decision", "table"]


class Adversarial(GateGuard):
    """Accuracy holds up when each row is altered within a budget, in the way that an attack finds most harmful.

    An attack shows that a weakness exists. Finding none does not show that a stronger one would fail.
    """

    tasks = OF_CLASSES
    family = "security"
    check: Literal["adversarial"] = "adversarial"
    attack: Attack = Field(
        description="With PyTorch's gradients: `fgsm`, `pgd`, `deepfool` or `universal`. For any model: `decision`, "
        "for images `pixel` and `spatial`, and for tables `table`."
    )
    budget: float = Field(
        gt=0,
        description="How far each pixel or number may move, as a share of its range. For `pixel`, how many pixels may "
        "take any colour. For `spatial`, the degrees of rotation.",
    )
    min: Share = Field(description="The least accuracy under attack.")
    column: str | None = Field(None, description="The column of images, if the model has other inputs too.")
    fixed: Several[str] | None = Field(None, description="Columns of a table that an adversary cannot alter.")
    swaps: int = Field(0, ge=0, description="For `table`: how many of a row's categories may take another real value.")
    shift: float = Field(
        0, ge=0, le=0.5, description="For `spatial`: how far an image may move, as a share of its size."
    )
    steps: int = Field(20, ge=1, le=1_000, description="How long the attack searches.")
    sample_size: int = Field(500, ge=10, description="The most rows to attack.")

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if self.attack == "pixel" and self.budget % 1:
            raise mistake("For `pixel`, the budget is a whole number of pixels.", at="budget")
        if self.attack not in ("pixel", "spatial") and self.budget > 1:
            raise mistake("The budget is a share of each value's range, such as 0.03 for 8 levels of 255.", at="budget")
        for option, attack in (("swaps", "table"), ("shift", "spatial")):
            if getattr(self, option) and self.attack != attack:
                raise mistake(f"Only `attack: {attack}` takes `{option}`.", at=option)
        return self

    @property
    def subject(self) -> str:
        if self.attack == "pixel":
            return f"pixel within {counted(int(self.budget), 'pixel')}"
        return f"{self.attack} within {figure(self.budget)}{' degrees' if self.attack == 'spatial' else ''}"

    def needs(self) -> Needs:
        return Needs(labels=True)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        from mlgate.checks.security.attacks import Budget, run_attack

        if self.attack not in ("spatial", "table"):
            import_extra("art", "attacks")
        rng = self.rng()
        sample = trial.sample(self.sample_size, rng)
        truth = sample.truth
        right = sample.candidate.predictions == truth.values
        if not right.any():
            raise CheckError(f"The model is wrong on all {counted(len(sample), 'row')}, so there is nothing to attack.")

        targets = sample.subset(right)
        space = self._space(targets)
        found = run_attack(self.attack, space, Budget(self.budget, self.steps, self.swaps, self.shift), rng)
        if space.rows(found.noisy).equals(targets.rows):
            raise CheckError(f"A budget of {figure(self.budget)} is too small to alter any value, so it tests nothing.")
        despite_attack, despite_noise = right.copy(), right.copy()
        despite_attack[right], despite_noise[right] = (
            self._withstood(space, found.attacked),
            space.is_right(found.noisy),
        )
        despite_attack &= despite_noise  # An adversary can add noise too.

        before, noisy = (float(np.average(each, weights=truth.weights)) for each in (right, despite_noise))
        accuracy = share_interval(weighted_mean(despite_attack, truth.row_weights), truth, self.confidence_in(trial))
        message = (
            f"On {counted(len(sample), 'row')}, accuracy goes from {percent(before)} to {percent(accuracy.value)} "
            f"under attack ({self.subject}), and to {percent(noisy)} under random noise of the same size."
        )
        details = {"before": before, "after": accuracy.value, "under_noise": noisy, "largest_change": found.largest}
        yield self.guard(truth, self.subject, message, "accuracy", accuracy, Limit(min=self.min), details=details)

    def _space(self, targets: Trial) -> Space:
        from mlgate.checks.security.spaces import ImageSpace, TableSpace, image_column

        column = image_column(targets, self.column)
        if column and (self.attack == "table" or self.fixed):
            raise CheckError(f"`table` and `fixed` are for tables, but {column} holds images.")
        if not column and self.attack in ("pixel", "spatial"):
            raise CheckError(f"`{self.attack}` needs a model of images. If it has other inputs too, name the `column`.")
        return ImageSpace(targets, column) if column else TableSpace(targets, self.fixed or (), bool(self.swaps))

    def _withstood(self, space: Space, attacked: Array) -> Array:
        """Judged on real rows, through the model as every other check calls it."""
        withstood = space.is_right(attacked)
        fooled = np.flatnonzero(~withstood)
        if len(fooled):
            keep_altered(self, space.trial.subset(fooled), space.rows(attacked[fooled], fooled))
        return withstood
