"""The few directions in which a set of vectors mostly lies."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mlgate.stats.shift import Floats

_KEPT, _SPARE, _PASSES = 16, 8, 4
_ROUNDING_NOISE = 1e-5


class Directions(NamedTuple):
    axes: Floats
    """One in each row, the strongest first. The first is about the vectors' mean, unless that is zero."""
    strengths: Floats

    @classmethod
    def of(cls, vectors: Floats) -> Directions:
        """By a randomised singular value decomposition (Halko, Martinsson and Tropp 2011). Not all may be zero."""
        unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
        basis = np.random.default_rng(0).normal(size=(unit.shape[1], _KEPT + _SPARE))
        for _ in range(_PASSES):
            basis = np.linalg.qr(unit.T @ (unit @ basis))[0]
        _, sizes, turn = np.linalg.svd(unit @ basis, full_matrices=False)
        kept = min(_KEPT, np.count_nonzero(sizes > _ROUNDING_NOISE * sizes[0]))
        axes = turn[:kept] @ basis.T
        return cls(axes * np.where(axes @ unit.sum(axis=0) < 0, -1, 1)[:, None], sizes[:kept] ** 2)

    @property
    def softened(self) -> Floats:
        """The weaker axes shortened, since they are partly luck."""
        lengths = np.sqrt(self.strengths / (self.strengths + np.median(self.strengths)))
        softened: Floats = self.axes * lengths[:, None]
        return softened
