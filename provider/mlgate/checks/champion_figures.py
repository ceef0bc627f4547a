"""The champion's figure, to show beside the candidate's in checks that do not compare the two."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from typing import TypeVar

from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.predictions.units import COUNT

T = TypeVar("T")


def for_champion(trial: Trial, measure: Callable[[Trial], T]) -> T | None:
    """What `measure` gives with the champion's outputs as the candidate's. It decides nothing, so it cannot fail."""
    try:
        # Among a rollout's counted rows, the champion's place may be taken by a baseline.
        if COUNT in trial.scored.source.schema or (outputs := trial.champion) is None:
            return None
        swapped = copy(trial)  # Unlike `replace`, this keeps the labels and units that are worked out already.
        vars(swapped)["candidate"] = outputs
        return measure(swapped)
    except CheckError:
        return None
