"""What the checks for drift in one column at a time have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from mlgate.checks.monitoring.shift_account import chart, describe
from mlgate.checks.window import SearchOverTime, Window
from mlgate.measurements import Inconclusive, Limit, Measurement, Search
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


@dataclass(frozen=True)
class Evidence:
    distribution: Distribution
    pool: Pool
    limit: Limit


class PooledDrift(SearchOverTime):
    """Compares counts with the reference's, in this window alone and together with the last few."""

    min_shift: Share = Field(0.05, description="The least shift worth an alert, from 0 to 1.")

    def least_shift(self, distribution: Distribution, counts: Floats) -> float:
        return self.min_shift

    def search(self, window: Window, columns: Mapping[str, Sequence[Distribution]]) -> Iterator[Measurement]:
        """One measurement for each column, from one scan."""
        binnings = [each.binning for aspects in columns.values() for each in aspects]
        tallies = count(window.table, binnings, window.roles.weight)
        counts, batch, level = iter(tallies), _fingerprint(tallies), self.level(window, len(columns))
        for name, aspects in columns.items():
            details: dict[str, Any] = {"counts": {each.binning.aspect: stored(next(counts)) for each in aspects}}
            yield self._search_column(window, name, aspects, details | {"batch": batch}, level / len(aspects))

    def _search_column(
        self, window: Window, name: str, aspects: Sequence[Distribution], details: dict[str, Any], level: float
    ) -> Measurement:
        history = counts_over_time(details, window, name)
        evidence = []
        for distribution in aspects:
            windows = np.array([counts[distribution.binning.aspect] for counts in history], dtype=float)
            for pool in pools(partial(_shift_test, distribution, window), windows, level):
                least = self.least_shift(distribution, pool.counts) + pool.size - pool.excess
                evidence.append(Evidence(distribution, pool, Limit(below=round(least, 12))))

        if name in window.profile.importance:
            details["importance"] = window.profile.importance[name]
        enough = [each for each in evidence if min(each.pool.rows, sum(each.distribution.counts)) >= MIN_ROWS]
        if not enough:
            rows = min(evidence[-1].pool.rows, int(sum(aspects[0].counts)))
            message = f"{name} has {rows_worth(rows, window)} to compare; it takes at least {MIN_ROWS}."
            return Inconclusive(name, message, n=rows, details=details)

        # The fewest windows that show a shift describe it best.
        telling = [each for each in enough if each.pool.p_value < level and not each.limit.allows(each.pool.size)]
        return _measurement(window, name, min(telling or enough, key=lambda each: each.pool.windows), level, details)


def rows_worth(rows: int, window: Window) -> str:
    return f"weights worth {counted(rows, 'row')}" if window.roles.weight else counted(rows, "row")


def _fingerprint(counts: Sequence[Floats]) -> str | None:
    """What tells these counts from those of other rows. None if other rows could well give the same."""
    if sum(np.count_nonzero(each) - 1 for each in counts) < MIN_TELLING_BINS:
        return None
    return batch_key(np.concatenate(counts).tobytes())


def counts_over_time(details: Mapping[str, Any], window: Window, name: str | None) -> list[Mapping[str, Any]]:
    """The counts in these details, then earlier windows'."""
    earlier = (finding.details for finding in window.earlier(name, details.get("batch")))
    return [each["counts"] for each in (details, *earlier) if "counts" in each]


def _shift_test(distribution: Distribution, window: Window, windows: Floats) -> ShiftTest:
    return distribution.shift_test(windows * window.days, window.cluster_size if distribution.likeness else 1)


def _measurement(window: Window, name: str, evidence: Evidence, level: float, details: Mapping[str, Any]) -> Search:
    distribution, pool = evidence.distribution, evidence.pool
    rows = rows_worth(pool.rows, window) + (f" from the last {pool.windows} windows" if pool.windows > 1 else "")
    size = f"{figure(pool.size)} in {rows}"
    quiet = f"{name} shows no drift: its shift of {size} is small, or within noise."
    if distribution.binning.aspect == "presence":
        quiet = f"{name} is missing as often as before. It looks like an id or a time, so its values are not compared."
    return Search(
        name,
        quiet,
        if_found=f"{describe(distribution, pool.counts)} The shift is {size}.",
        value=pool.size,
        p_value=pool.p_value,
        level=level,
        limit=evidence.limit,
        n=pool.rows,
        details={**details, "windows": pool.windows, **chart(distribution, pool.counts)},
    )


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
