"""Rows of the reference or of a window, in the form that the outcome model reads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mlgate.errors import CheckError
from mlgate.stats.codes import Codes
from mlgate.stats.rows import Outputs, Truth

FOLDS = 3


@dataclass(frozen=True, eq=False)
class Rows:
    features: Codes
    truth: Truth
    """Where the labels are not known, only its weights and clusters mean anything."""
    outputs: Outputs | None

    def __len__(self) -> int:
        return len(self.truth)

    def require_outputs(self) -> Outputs:
        if self.outputs is None:
            raise CheckError("This needs the model's logged predictions or scores, in the reference and in the window.")
        return self.outputs

    @cached_property
    def folds(self) -> NDArray[np.intp]:
        """A random fold for each row. A cluster stays whole, or its rows would give each other's labels away."""
        units = np.arange(len(self))
        if self.truth.clusters is not None and self.truth.units >= FOLDS:
            units = np.unique(self.truth.clusters, return_inverse=True)[1]
        return np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS
