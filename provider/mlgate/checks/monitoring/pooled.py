"""What the checks for drift in one column at a time have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import Field

from mlgate.checks.monitoring.shift_account import chart, describe
from mlgate.checks.window import SearchOverTime, Window
from mlgate.measurements import Limit, Measurement, Search, State, Unmeasured
from mlgate.options import Share
from mlgate.phrases import counted, figure
from mlgate.profiles.columns.binning import count
from mlgate.profiles.columns.distribution import Distribution, stored
from mlgate.stats.pooling import Pool, batch_key, pools
from mlgate.stats.shift import Floats, ShiftTest
from mlgate.tables.bins import OTHER

MIN_ROWS = 20
"""With fewer, even a large shift would not show."""
MIN_TELLING_BINS = 10
"""With so many filled, two sets of rows all but never have the same counts in every one."""


@dataclass(frozen=True, kw_only=True)
class Counts(State):
    counts: Mapping[str, Sequence[float]]
    """A column's rows in each bin, by aspect."""


class Look(NamedTuple):
    """One aspect of a column, over one pool of windows."""

    shift: Search
    distribution: Distribution
    pool: Pool


def _in_words(look: Look, window: Window) -> Search:
    shift, distribution, pool = look
    rows = rows_worth(pool.rows, window) + (f" from the last {pool.windows} windows" if pool.windows > 1 else "")
    size = f"{figure(pool.size)} in {rows}"
    quiet = f"shows no drift: its shift of {size} is small, or within noise."
    if distribution.binning.aspect == "presence":
        quiet = "is missing as often as before. It looks like an id or a time, so its values are not compared."
    shares, figures = chart(distribution, pool.counts)
    return replace(
        shift,
        message=f"{shift.subject} {quiet}",
        if_found=f"{describe(distribution, pool.counts)} The shift is {size}.",
        details={"windows": pool.windows, **figures},
        chart=shares,
    )


class PooledDrift(SearchOverTime):
    """Compares counts with the reference's, in this window alone and together with the last few."""

    min_shift: Share = Field(0.05, description="The least shift worth an alert, from 0 to 1.")

    def least_shift(self, distribution: Distribution, counts: Floats) -> float:
        return self.min_shift

    def search(
        self,
        window: Window,
        columns: Mapping[str, Sequence[Distribution]],
        tell: Callable[[Look, Window], Search] = _in_words,
    ) -> Iterator[Measurement]:
        """One measurement for each column, from one scan."""
        binnings = [each.binning for aspects in columns.values() for each in aspects]
        tallies = count(window.table, binnings, window.roles.weight)
        counts, batch, level = iter(tallies), _fingerprint(tallies), self.level(window, len(columns))
        for name, aspects in columns.items():
            state = Counts(counts={each.binning.aspect: stored(next(counts)) for each in aspects}, batch=batch)
            look = self._search_column(window, name, aspects, state, level / len(aspects))
            measured = tell(look, window) if isinstance(look, Look) else look
            known = {"importance": window.profile.importance[name]} if name in window.profile.importance else {}
            yield replace(measured, state=state, details={**measured.details, **known})

    def _search_column(
        self, window: Window, name: str, aspects: Sequence[Distribution], state: Counts, level: float
    ) -> Look | Unmeasured:
        history, looks = [state, *window.states(Counts, name, state.batch)], []
        for distribution in aspects:
            windows = np.array([each.counts[distribution.binning.aspect] for each in history], dtype=float)
            for pool in pools(partial(_shift_test, distribution, window), windows, level):
                limit = Limit(below=round(self.least_shift(distribution, pool.counts) + pool.size - pool.excess, 12))
                shift = Search(name, "", value=pool.size, p_value=pool.p_value, level=level, limit=limit, n=pool.rows)
                looks.append(Look(shift, distribution, pool))

        enough = [look for look in looks if min(look.pool.rows, sum(look.distribution.counts)) >= MIN_ROWS]
        if not enough:
            rows = min(looks[-1].pool.rows, int(sum(aspects[0].counts)))
            message = f"{name} has {rows_worth(rows, window)} to compare; it takes at least {MIN_ROWS}."
            return Unmeasured(name, message, n=rows)
        # The fewest windows that show a shift describe it best.
        return min(enough, key=lambda look: (not look.shift.stands_out, look.pool.windows))


def rows_worth(rows: int, window: Window) -> str:
    return f"weights worth {counted(rows, 'row')}" if window.roles.weight else counted(rows, "row")


def _fingerprint(counts: Sequence[Floats]) -> str | None:
    """What tells these counts from those of other rows. None if other rows could well give the same."""
    if sum(np.count_nonzero(each) - 1 for each in counts) < MIN_TELLING_BINS:
        return None
    return batch_key(np.concatenate(counts).tobytes())


def _shift_test(distribution: Distribution, window: Window, windows: Floats) -> ShiftTest:
    return distribution.shift_test(windows * window.days, window.cluster_size if distribution.likeness else 1)


class OutputDrift(PooledDrift):
    """For predictions and labels, where a rare class matters however small its share."""

    min_change: float = Field(
        0.33, gt=0, description="A class whose share changes by this part of itself counts even under `min_shift`."
    )

    def least_shift(self, distribution: Distribution, counts: Floats) -> float:
        if distribution.binning.layout != "levels":
            return self.min_shift
        before = np.array(distribution.counts[:OTHER]) / sum(distribution.counts)
        moved, least = np.abs(counts[:OTHER] / (counts.sum() or 1) - before), self.min_change * before
        return float(least[moved > least].min(initial=self.min_shift))
