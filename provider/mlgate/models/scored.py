"""A model that ran elsewhere."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Scored:
    """A model's outputs, as columns of the data. With neither named, the policy's `prediction` and `score`."""

    prediction: str | Mapping[Any, str] | None = None
    """The column with the label, or for regression the value. Or a column for each quantile or target."""
    score: str | Mapping[Any, str] | None = None
    """The column with the positive class's score, or a column for each class or target."""
    version: int | None = None
    """The registered version that computed them."""

    @property
    def columns(self) -> tuple[str, ...]:
        named = (each.values() if isinstance(each, Mapping) else [each] for each in (self.prediction, self.score))
        return tuple(dict.fromkeys(name for names in named for name in names if name))

    def renamed(self, name: Callable[[str], str]) -> Scored:
        def of(given: str | Mapping[Any, str] | None) -> str | Mapping[Any, str] | None:
            return (
                {key: name(each) for key, each in given.items()}
                if isinstance(given, Mapping)
                else given and name(given)
            )

        return Scored(prediction=of(self.prediction), score=of(self.score))
