"""One column in one window: is it broken, and if not, has it moved further than it ordinarily does?"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mlgate.checks.monitoring.breaks import MARGIN, Break, Inspection
from mlgate.checks.monitoring.change import Change, Pace
from mlgate.checks.monitoring.coverage import share_not_covered, straddles_days
from mlgate.checks.monitoring.variation import MIN_ROWS, Variation
from mlgate.checks.window import Window
from mlgate.judge import Finding
from mlgate.measurements import Limit, Search
from mlgate.profiles.columns.binning import stored
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.columns.scale import split
from mlgate.stats.pooling import Pool, pools
from mlgate.stats.shift import Floats, ShiftTest
from mlgate.tables.bins import MISSING

_FOR_BREAKS = 0.2
"""Their part of the column's false alarms."""
_SETTLING_DAYS = 90
"""A column that wanders has not come back until it has stayed for a season."""
_LINGERS = 0.01
"""The p-value under which a shift that no longer stands out is not yet gone."""
_NEGLIGIBLE = 0.05
"""Leaving out a share of the rows shifts a column by at most that share."""
_MIMICKED = ("stuck", "unit", "zeroed")
"""The breaks that sound values can mimic, when they are those of a few hours or of one weekday."""


class Steps(NamedTuple):
    """How far windows have lain from the nearest earlier one, beyond sampling noise."""

    last: float
    quiet: float
    """The most in a window that passed. So much is allowed for."""
    known: float
    """The most in any window, but for jumps that came once. More is sudden."""


@dataclass(frozen=True, kw_only=True)
class Memory(Change):
    """Each window hands on all that was learned before it, so the last one is enough."""

    counts: Mapping[str, Sequence[float]]
    """The column's rows in each bin, by aspect."""
    broken_share: float
    days_since_slow: float | None
    records: Mapping[str, float]
    steps: Mapping[str, Sequence[float]]
    """`Steps`, by aspect."""
    is_partial: bool = False
    """The window was not judged, as its rows covered too little of it."""


class PooledShift(NamedTuple):
    """One aspect of a column, over one pool of windows."""

    shift: Search
    distribution: Distribution
    pool: Pool
    stride: float = 0.0
    """How far the column was allowed to wander."""
    like: str = ""
    """Which of the reference's windows `distribution` holds, if not all."""


@dataclass(frozen=True, kw_only=True)
class ColumnWindow:
    window: Window
    name: str
    aspects: Sequence[Distribution]
    tallies: Sequence[Floats]
    batch: str | None
    level: float
    min_shift: float
    least_shift: Callable[[Distribution, Floats], float]
    names_breaks: bool

    @cached_property
    def inspection(self) -> Inspection:
        last, variation = self._last, self._variations[0]
        return Inspection(
            window=self.window,
            distribution=self.aspects[0],
            tally=self.tallies[0],
            records=last.records if last else variation.records,
            level=self.level * _FOR_BREAKS,
            was=Break(last.broken, last.broken_share, "") if last and last.broken else None,
            knows_windows=variation.own is not None or bool(last and last.steps),
        )

    @cached_property
    def broken(self) -> Break | None:
        """As found now or, while this window is too small to tell, as it was."""
        if not self.names_breaks:
            return None
        inspection = self.inspection
        if inspection.found and inspection.found.kind in _MIMICKED and self.is_local_weekday:
            return None
        was = inspection.was if inspection.was and not inspection.is_accepted(inspection.was) else None
        return inspection.found or (was if was and not (inspection.is_mended or inspection.accepted) else None)

    @cached_property
    def is_local_weekday(self) -> bool:
        """A local day holds one weekday, and each of the reference's days holds two."""
        return self._variations[0].tells_weekday and self._straddles

    @cached_property
    def excused(self) -> Break | None:
        """An accepted break that leaves nothing to compare with the reference. Around gaps, the other rows can be."""
        has_rows = self.counts[0][:MISSING].sum() >= MIN_ROWS
        accepted = () if self.broken else self.inspection.accepted
        return next((each for each in accepted if each.kind != "missing" or not has_rows), None)

    @cached_property
    def look(self) -> PooledShift:
        """The fewest windows that show a shift describe it best. Failing any with enough rows, the largest pool."""
        enough = [look for look in self._looks if min(look.pool.rows, sum(look.distribution.counts)) >= MIN_ROWS]
        return min(enough, key=lambda look: (not look.shift.stands_out, look.pool.windows), default=self._looks[-1])

    @cached_property
    def not_covered(self) -> float:
        """The share of the window that has no rows, where that may be all that is new in the column. Otherwise 0.

        An evening is unlike a whole day. It is excused once, so rows that keep to the evenings are told next time.
        """
        last = self._last
        if last and (last.is_partial or last.broken or last.pace not in (None, "settling")):
            return 0
        if self.is_local_weekday or self.excused:
            return 0
        if not (self.broken.kind in _MIMICKED if self.broken else self.look.shift.stands_out):
            return 0
        share, recent = share_not_covered(self.window), self._recent[self.aspects[0].binning.aspect]
        # A nightly batch has all of a day's rows within minutes.
        has_all_rows = len(recent) and self.counts[0].sum() > (1 - share / 2) * np.median(recent.sum(axis=1))
        return share if share > _NEGLIGIBLE and not has_all_rows else 0

    def memory(self, *, has_shifted: bool) -> Memory:
        last, is_partial = self._last, bool(self.not_covered)
        broken = None if is_partial else self.broken or self.excused
        teaches = not (broken or is_partial) and self.counts[0].sum() >= MIN_ROWS
        steps = self._steps(has_shifted) if teaches else {}
        is_sudden = any(each.last > each.known for each in steps.values())
        pace = None if broken else self._pace(has_shifted, is_sudden)
        return Memory(
            batch=self.batch,
            counts={each.binning.aspect: stored(own) for each, own in zip(self.aspects, self.counts, strict=True)},
            broken=broken and broken.kind,
            broken_share=round(broken.share, 5) if broken else 0,
            pace=pace,
            is_first=last is None or (last.is_first and last.is_partial),
            is_partial=is_partial,
            days_since_slow=0 if pace == "slow" else self._days_since_slow,
            records=self.inspection.learned() if teaches else self.inspection.records,
            steps=steps or (last.steps if last else {}),
        )

    @cached_property
    def counts(self) -> list[Floats]:
        counts = [split(each.gauge, tally)[0] for each, tally in zip(self.aspects, self.tallies, strict=True)]
        if self.broken or all(each.kind != "missing" for each in self.inspection.accepted):
            return counts
        return [_with_usual_gaps(*each) for each in zip(counts, self.aspects, strict=True)]

    @cached_property
    def _looks(self) -> list[PooledShift]:
        level = self.level * (1 - _FOR_BREAKS) / len(self.aspects)
        return [look for own in zip(self._variations, self.counts, strict=True) for look in self._look(*own, level)]

    def _look(self, variation: Variation, counts: Floats, level: float) -> Iterator[PooledShift]:
        distribution = variation.distribution
        stride = MARGIN * self._steps_before(variation).quiet

        def search(pool: Pool, least: float) -> Search:
            limit = Limit(below=round(least + pool.size - pool.excess, 12))
            return Search(self.name, "", value=pool.size, p_value=pool.p_value, level=level, limit=limit, n=pool.rows)

        windows = np.concatenate([counts[None], self._recent[distribution.binning.aspect]])
        for pool in pools(partial(self._shift_test, distribution), windows, level):
            least = self.least_shift(distribution, pool.counts)
            yield PooledShift(search(pool, max(least, stride)), distribution, pool, stride if stride > least else 0)
        unlike = partial(variation.unlike, counts, self._start, max(self.min_shift, stride))
        if (like := unlike()) and (not self._straddles or unlike(straddles=True)):
            kept = {"cluster_size": distribution.cluster_size, "likeness": distribution.likeness}
            alike = Distribution(binning=distribution.binning, counts=stored(like.counts), **kept)
            (pool,) = pools(partial(self._shift_test, alike), counts[None], level)
            if (shift := search(pool, self.min_shift)).stands_out:
                yield PooledShift(shift, alike, pool, like=like.name)

    def _steps(self, has_shifted: bool) -> dict[str, Steps]:
        steps = {}
        for variation, counts in zip(self._variations, self.counts, strict=True):
            aspect, before = variation.distribution.binning.aspect, self._steps_before(variation)
            step = round(variation.step(counts, self._recent[aspect], self._start), 5)
            lately = (Steps(*each.steps[aspect]).last for each in self._memories() if each.steps)
            is_jump = step > max(MARGIN * before.known, self.min_shift / 2) and step > MARGIN * max(lately, default=0)
            known = before.known if is_jump else max(before.known, step)
            steps[aspect] = Steps(step, before.quiet if has_shifted else max(before.quiet, step), known)
        return steps

    def _pace(self, has_shifted: bool, is_sudden: bool) -> Pace | None:
        was_slow = self._days_since_slow is not None
        # A jump in the middle of one window is completed in the next.
        if has_shifted and is_sudden and not (self._last and self._last.pace == "sudden"):
            return "sudden"
        if has_shifted:
            follows_a_jump = self._last and self._last.pace in ("sudden", "lasting")
            return "lasting" if follows_a_jump and not was_slow else "slow"
        has_stepped = any(self._steps_before(each).quiet > self.min_shift / 2 for each in self._variations)
        wanders = has_stepped or any(each.seasons for each in self.aspects)
        lingers = any(look.pool.p_value < _LINGERS for look in self._looks)
        return "settling" if was_slow and (wanders or lingers) else None

    @property
    def _days_since_slow(self) -> float | None:
        if self._last is None or self._last.days_since_slow is None:
            return None
        days = round(self._last.days_since_slow + self.window.days, 3)
        return days if days <= _SETTLING_DAYS else None

    def _steps_before(self, variation: Variation) -> Steps:
        if self._last and self._last.steps:
            return Steps(*self._last.steps[variation.distribution.binning.aspect])
        return Steps(0, variation.stride, variation.stride)

    @cached_property
    def _recent(self) -> dict[str, Floats]:
        """By aspect, a row of counts for each window. A broken or partial one is no part of the column's history."""
        # The first release stored the counts, but not the rest of a Memory.
        past = (each.details for each in self._earlier)
        whole = (each for each in past if not each.get("is_partial"))
        sound = [each["counts"] for each in whole if "counts" in each and not each.get("broken")]
        sizes = {each.binning.aspect: len(each.counts) for each in self.aspects}
        return {key: np.array([each[key] for each in sound], float).reshape(-1, size) for key, size in sizes.items()}

    def _shift_test(self, distribution: Distribution, windows: Floats) -> ShiftTest:
        window = self.window
        return distribution.shift_test(windows * window.days, window.cluster_size if distribution.likeness else 1)

    @cached_property
    def _variations(self) -> list[Variation]:
        return [Variation.of(each, self.window.days) for each in self.aspects]

    @cached_property
    def _earlier(self) -> list[Finding]:
        return self.window.earlier(self.name, self.batch)

    @cached_property
    def _last(self) -> Memory | None:
        return next(self._memories(), None)

    def _memories(self) -> Iterator[Memory]:
        """Newest first."""
        return filter(None, (each.state(Memory) for each in self._earlier))

    @cached_property
    def _straddles(self) -> bool:
        return straddles_days(self.window)

    @property
    def _start(self) -> float | None:
        return self.window.start.timestamp() if self.window.start else None


def _with_usual_gaps(counts: Floats, reference: Distribution) -> Floats:
    present = counts[:MISSING]
    return np.append(present, round(present.sum() * reference.counts[MISSING] / (sum(reference.counts[:MISSING]) or 1)))
