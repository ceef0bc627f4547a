"""Which levels or ranges of a feature now lead to other labels, and which way."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mlgate.outcomes.expected_labels import Outcome
from mlgate.stats.codes import NULL, Codes
from mlgate.stats.rows import Array
from mlgate.stats.shift import Floats

_CLEAR = 3
"""In standard errors."""
_MIN_ROWS = 10
"""The labels of fewer are mere luck, and would say something about each of those people."""


class Difference(NamedTuple):
    """Some rows' labels, beside what the old concept would have given."""

    codes: list[int]
    """Those that the rows have in the feature."""
    rows: int
    realised: float
    estimate: float

    @classmethod
    def among(cls, rows: Array, codes: Array, outcome: Outcome, weights: Floats) -> Difference:
        means = (float(np.average(each[rows], weights=weights[rows])) for each in (outcome.seen, outcome.foreseen))
        return cls(np.unique(codes[rows]).tolist(), int(rows.sum()), *means)


def differences(outcome: Outcome, features: Codes, column: int, weights: Floats) -> list[Difference]:
    """Where the outcome rose most clearly and where it fell most clearly, the clearer first."""
    groups = features.groups(column)
    found: list[tuple[float, list[int]]] = []
    sizes, sums = np.bincount(groups), np.bincount(groups, weights * outcome.residuals)
    variances = np.bincount(groups, weights**2 * outcome.variances)
    present = np.flatnonzero(sizes)
    for sign in (1, -1):
        ranked = present[np.argsort(-sign * sums[present] / variances[present])]
        sets = _ranges(present) if features.ordered[column] else (ranked[: end + 1] for end in range(len(ranked)))
        clarity = (
            (sign * sums[each].sum() / np.sqrt(variances[each].sum()), each.tolist())
            for each in sets
            if sizes[each].sum() >= _MIN_ROWS and len(each) < len(present)
        )
        found.append(max(clarity, default=(0, [])))
    codes = features.columns[column]
    clear = (chosen for score, chosen in sorted(found, reverse=True) if score > _CLEAR)
    return [Difference.among(np.isin(groups, chosen), codes, outcome, weights) for chosen in clear]


def _ranges(groups: Array) -> Iterator[Array]:
    """Each run of neighbours. Missing has none."""
    numbers = groups[groups != NULL]
    yield groups[groups == NULL]
    yield from (numbers[start:end] for end in range(len(numbers) + 1) for start in range(end))
