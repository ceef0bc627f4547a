"""Features that move with the calendar, in which later windows lie outside the reference whatever else happens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mlgate.checks.window import Window
from mlgate.phrases import listed

if TYPE_CHECKING:
    from mlgate.outcomes.comparison import Comparison
    from mlgate.profiles.coded_rows import CodedRows

_TELLS_TIME = 0.9
_FOLLOWS_TIME = 0.5
"""Correlations. The month tells the time, and the temperature only follows it."""


def without_clocks(comparison: Comparison, window: Window, *, constants_too: bool = False) -> Comparison:
    """Leaves out the features that tell the time, and those that have followed it to outside the reference.

    A feature that never varied in the reference may be the month, but may as well be a setting that was changed.
    """
    reference = comparison.reference
    in_reference = reference.once("clocks", lambda: _correlations_with_time(reference.rows))

    def is_clock(name: str) -> bool:
        if name not in comparison.strays:
            return in_reference.get(name, 0) > _TELLS_TIME
        if not window.table.find(name) or not (values := window.sample([name], 1_000).to_series()).count():
            return False
        if name in in_reference:
            return in_reference[name] > _FOLLOWS_TIME
        # All that is left to go by is the order of the window's rows.
        ranks = values.drop_nulls().rank().to_numpy()
        return bool(not np.ptp(ranks) or abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]) > _FOLLOWS_TIME)

    features = reference.rows.features
    names = features.names if constants_too else [features.names[column] for column in features.varying]
    return comparison.leaving_out(list(filter(is_clock, names)))


def left_out(clocks: Sequence[str]) -> str:
    """A sentence, or nothing if there are none."""
    verbs = ("moves", "is") if len(clocks) == 1 else ("move", "are")
    return "{} {} with the calendar, and {} left out.".format(listed(clocks), *verbs) if clocks else ""


def _correlations_with_time(rows: CodedRows) -> dict[str, float]:
    """Pearson's correlation ratio of time with each feature that varies, if the rows have times."""
    if rows.hours is None or not np.ptp(hours := rows.hours):
        return {}
    found = {}
    for column in rows.features.varying.tolist():
        groups = rows.features.groups(column)
        means = np.bincount(groups, hours)[groups] / np.bincount(groups)[groups]
        found[rows.features.names[column]] = float(means.std() / hours.std())
    return found
