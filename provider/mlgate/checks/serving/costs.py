"""What the checks on serving cost have in common: a figure, held to a limit or to the champion's."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, model_validator

from mlgate.checks.trial import CannotCompareError, GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Rule, Skipped
from mlgate.options import mistake
from mlgate.phrases import figure
from mlgate.roles import WITH_A_TARGET

if TYPE_CHECKING:
    from mlgate.checks.serving.served import Served
    from mlgate.models.scorer import Scorer


@dataclass(frozen=True)
class Cost:
    value: float
    said: str
    """A sentence that gives the figure, without its full stop."""
    n: int | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


class CostCheck(GateCheck):
    """Its figures come from this machine at this moment, so they differ from run to run."""

    tasks = WITH_A_TARGET
    family = "serving"
    kind: ClassVar[Kind] = "rule"

    max: float | None = Field(None, gt=0, description="The most that the figure may be.")
    max_ratio: float | None = Field(
        None, gt=0, description="How many times the champion's cost it may be, measured in the same run."
    )
    batch_size: int = Field(1_000, ge=1, le=100_000, description="The rows in a batch.")
    seconds: float = Field(2, gt=0, le=600, description="About how long to measure each model for.")

    @property
    def limit(self) -> Limit:
        return Limit(max=self.max)

    @model_validator(mode="after")
    def _need_a_limit(self) -> Self:
        if self.limit == Limit() and self.max_ratio is None:
            raise mistake("Give a limit, or `max_ratio` to compare with the champion.")
        return self

    @abstractmethod
    def costs(self, models: Sequence[Served]) -> list[Cost]:
        """The candidate's, and the champion's if it is given."""

    def ratio(self, ours: float, theirs: float) -> float:
        return ours / theirs

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        models, doubt = [self._served(trial, trial.scored.candidate)], None
        if self.max_ratio and trial.scored.champion:
            try:
                models.append(self._served(trial, trial.scored.champion))
            except CheckError as error:
                doubt = CannotCompareError.of("champion", error)
        ours, *theirs = self.costs(models)
        held = partial(Rule.stating, n=ours.n, details=ours.details)
        if (limit := self.limit) != Limit():
            yield held(self.subject, ours.said, ours.value, limit)
        if doubt:
            raise doubt
        if self.max_ratio and theirs:
            ratio = self.ratio(ours.value, theirs[0].value)
            said = (
                f"{ours.said}, against the champion's {figure(theirs[0].value)}. The cost is {figure(ratio)} times that"
            )
            yield held(f"{self.subject} ratio", said, ratio, Limit(max=self.max_ratio))
        elif self.max_ratio:
            yield Skipped(f"{self.subject} ratio", f"{ours.said}. There is no champion yet.", details=ours.details)

    def _served(self, trial: Trial, scorer: Scorer) -> Served:
        from mlgate.checks.serving.served import Served

        trial.scored.outputs(scorer.runnable())  # A model that cannot score says why here.
        return Served(scorer, trial.within_memory(self.rng()).rows, self.rng())
