"""A model that ran elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Scored:
    """A model's outputs, as columns of the data. With neither named, the policy's `prediction` and `score`."""

    prediction: str | None = None
    """The column with the label, or for regression the value."""
    score: str | Mapping[object, str] | None = None
    """The column with the positive class's score, or a column for each class."""
    version: int | None = None
    """The registered version that computed them."""

    @property
    def columns(self) -> tuple[str, ...]:
        scores = self.score.values() if isinstance(self.score, Mapping) else [self.score]
        return tuple(name for name in (self.prediction, *scores) if name)
