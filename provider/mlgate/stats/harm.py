"""Whether a model has got worse, or has recovered, by its last few windows together.

A loss is harm if it is beyond the limit, beyond sampling error, and beyond ordinary variation between windows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal, NamedTuple

from mlgate.stats.pooling import POOLS, pool_sizes
from mlgate.stats.variation import Reading, Usual, pooled, rarity

MIN_ROWS = 30
"""With fewer, neither a metric nor a model of the labels means much."""
MIN_SIZE = 10
"""Of rows or rare events. Fewer can show a loss, but can all look well by luck."""
LONG_BLIND = 8
"""Windows."""

_CLEAR = 2
"""Standard errors."""
_SUSPICION = NormalDist().cdf(-_CLEAR)
_KNOWN_WINDOWS = 5
"""Fewer do not show how windows vary."""
_LASTING = 4
"""Windows."""

Phase = Literal["well", "recovered", "doubtful", "blind", "harmed"]


class Step(NamedTuple):
    """One window in a series."""

    reading: Reading | None
    share: float
    """How much its rows are of those that it takes to judge."""
    quiet_before: Usual
    phase: Phase = "well"


class Standard(NamedTuple):
    """What windows are held to. Higher is worse."""

    reference: Reading
    degrees: float
    """Of the reference's error."""
    worst: float
    """What the limits allow."""
    floor: float
    """The limit that holds whatever the reference, or infinity."""
    gross: float
    """A loss beyond the limit that rows must be able to show, or else they vouch for nothing."""


class Look(NamedTuple):
    """The latest windows, pooled."""

    windows: int
    reading: Reading
    is_beyond: bool
    is_sharp: bool
    by_sampling: float
    by_variation: float
    """The chance of a loss this large, from each cause."""
    p_value: float
    """The larger, once each is put on the scale of the check's `level`."""
    usual: Usual
    """What was known before the first of these windows."""


@dataclass(frozen=True, kw_only=True)
class Course:
    steps: Sequence[Step]
    """Newest first. The first is the window at hand, whose phase is to be found."""
    standard: Standard
    usual: Usual
    """Of the reference's own windows, `scaled`."""
    scaled: Callable[[Reading], Reading]
    level: float
    false_alarms: float
    days: float
    alone: float | None = None
    """The p-value of the window at hand, where a better one is known than Student's."""
    inflation: float = 1.0
    """How much its error grows when its blocks of time are taken as units."""

    @cached_property
    def phase(self) -> Phase:
        if self._is_open:
            return "recovered" if self.recovery else "harmed"
        if self.harm:
            return "harmed"
        if self.suspect:
            return "doubtful"
        if not any(look.is_sharp for look in self.looks):
            return "blind"
        latest = self.steps[0].reading
        is_unproven = latest is None or (self.looks[0].is_beyond and not self.looks[0].is_sharp)
        return "doubtful" if is_unproven else "well"

    @cached_property
    def looks(self) -> list[Look]:
        """The fewest windows first. They reach back no further than the last recovery."""
        return [self._look(windows) for windows in pool_sizes(len(self._read)) if windows]

    @cached_property
    def harm(self) -> Look | None:
        """The fewest windows that show it. A loss that is already over is no news."""
        if self.recovery or not (self._is_open or (self.steps[0].reading and self.looks[0].is_beyond)):
            return None
        return next((look for look in self.looks if look.is_beyond and look.p_value < self.level), None)

    @cached_property
    def suspect(self) -> Look | None:
        """A loss that is not proven, but is clear, or lasts, or misses the floor. Not if it is over."""
        if not any(look.is_beyond for look in self.looks if look.windows <= _LASTING):
            return None
        for look in self.looks:
            is_clear = max(look.by_sampling, look.by_variation) < _SUSPICION
            stays = look is self.looks[-1] and (look.windows >= _LASTING or look.reading.value > self.standard.floor)
            if look.is_beyond and (is_clear or stays):
                return look
        return None

    @cached_property
    def recovery(self) -> Look | None:
        """The latest windows, if they are within the limit, and as surely better as they were once shown worse."""
        if not (self._is_open and self.steps[0].reading) or self.looks[0].is_beyond:
            return None
        harmed = [place for place, (_, step) in enumerate(self._read) if step.phase == "harmed"]
        readings = [reading for reading, _ in self._read[: max(harmed, default=0) + 1]]
        for look in (look for look in self.looks if not look.is_beyond and self._is_enough(look.windows)):
            is_within = look.reading.value + look.reading.error <= self.standard.worst
            has_lasted = is_within and look.windows == len(readings) == POOLS[-1]
            if has_lasted or self._is_better(readings[: look.windows], readings[look.windows :]):
                return look
        return None

    @property
    def telling(self) -> Look | None:
        """The windows on which the phase rests."""
        return self.harm or self.recovery or self.suspect or next(iter(self.looks), None)

    @property
    def knows_little(self) -> bool:
        """Too few windows are known to show how they vary."""
        return self.usual.windows + self.steps[-1].quiet_before.windows < _KNOWN_WINDOWS

    @property
    def is_quiet(self) -> bool:
        """Whether the window at hand shows what is usual. Were a lasting loss learnt, it would never be told."""
        latest = self.steps[0].reading
        has_lasted = len(self._read) >= _LASTING and self.looks[-1].is_beyond
        return bool(latest and latest.size >= MIN_SIZE and self.phase in ("well", "doubtful") and not has_lasted)

    @property
    def stays_blind(self) -> bool:
        """It has been for long, and the largest pool of such windows would be blind too."""
        blind = next((place for place, step in enumerate(self.steps[1:], 1) if step.phase != "blind"), len(self.steps))
        if self.phase != "blind" or blind < LONG_BLIND:
            return False
        return not (self._read and self._is_sharp(len(self._read), times=POOLS[-1] / blind))

    @cached_property
    def _recent(self) -> Sequence[Step]:
        recovered = (place for place, step in enumerate(self.steps, 1) if step.phase == "recovered")
        return self.steps[: next(recovered, POOLS[-1])]

    @cached_property
    def _read(self) -> list[tuple[Reading, Step]]:
        return [(step.reading, step) for step in self._recent if step.reading]

    @cached_property
    def _is_open(self) -> bool:
        """By any window and not just the last, since an earlier one may have failed on labels that came late."""
        return any(step.phase == "harmed" for step in self._recent)

    def _look(self, windows: int) -> Look:
        run, standard = [reading for reading, _ in self._read[:windows]], self.standard
        reading, usual = pooled(run), self.usual.then(self._read[windows - 1][1].quiet_before)
        # A floor above the reference takes its place.
        best = min(standard.reference, Reading(standard.floor, 0.0, standard.reference.size))
        z = _ratio(reading.value - best.value, math.hypot(reading.error, best.error))
        by_sampling = _tail(z, min(reading.size - 1, standard.degrees)) if self._is_enough(windows) else 1.0
        if windows == 1 and self.alone is not None:
            by_sampling = self.alone

        floor = math.inf if best is standard.reference else self.scaled(best).value
        by_variation = usual.chance([*map(self.scaled, run)], floor, self.days)
        if usual.windows < _KNOWN_WINDOWS and self.inflation > 1:
            by_variation = max(by_variation, _tail(z / self.inflation, _KNOWN_WINDOWS * windows))

        # The window alone has half of the false alarms, or all if there is no other.
        share = 1 if len(self._read) == 1 else 1 / 2 if windows == 1 else 1 / 2 / (len(POOLS) - 1)
        p_value = max(by_sampling / share, by_variation * self.level / rarity(self.days * windows, self.false_alarms))
        is_beyond = reading.value > standard.worst and not math.isclose(reading.value, standard.worst)
        is_sharp = self._is_sharp(windows)
        return Look(windows, reading, is_beyond, is_sharp, by_sampling, by_variation, min(p_value, 1), usual)

    def _is_enough(self, windows: int, times: float = 1) -> bool:
        return times * sum(step.share for _, step in self._read[:windows]) > 0.999

    def _is_sharp(self, windows: int, times: float = 1) -> bool:
        """Whether these windows, or so many times as many, would show a gross loss."""
        reading = pooled([reading for reading, _ in self._read[:windows]])
        error = math.hypot(reading.error / math.sqrt(times), self.standard.reference.error)
        is_enough = self._is_enough(windows, times) and reading.size * times >= MIN_SIZE
        return is_enough and _CLEAR * error <= self.standard.gross

    def _is_better(self, newer: Sequence[Reading], older: Sequence[Reading]) -> bool:
        """Than the older windows, or than the limit."""
        if not older:
            return False
        new, old, worst = pooled(newer), pooled(older), self.standard.worst
        # A lucky window has a small error too, so it is given the one that it would have if nothing had changed.
        error = max(new.error, old.error * math.sqrt(old.size / new.size))
        z = max(_ratio(old.value - new.value, math.hypot(error, old.error)), _ratio(worst - new.value, new.error))
        if _tail(z, new.size - 1) >= self.level:
            return False
        if not (usual := self.usual.then(self.steps[0].quiet_before)).varies:
            return True
        new, old = (usual.mean_of([*map(self.scaled, run)]) for run in (newer, older))
        worst = self.scaled(new._replace(value=worst)).value
        return max(old.value, worst) - new.value > _CLEAR * math.hypot(new.error, old.error)


def _ratio(gap: float, error: float) -> float:
    return gap / (error or 1e-300)


def _tail(t: float, degrees: float) -> float:
    from scipy.special import stdtr

    return float(stdtr(degrees, -t)) if degrees >= 1 else 1.0
