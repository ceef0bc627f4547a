"""How a figure varies from one window to the next when nothing is wrong, and how unusual a run of windows is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from operator import add, mul
from typing import NamedTuple

import numpy as np

_HETEROGENEITY_LEVEL = 0.01
_MAX_PERSISTENCE = 0.9
"""At 1, no number of windows would say more than a single one."""
_MIN_DEGREES = 5
"""With fewer, Student's t would excuse any loss, and a short reference would make the check blind."""
_DEGREES_PER_WINDOW = 8
"""Single windows have heavier tails than a normal curve, from storms and holidays. A mean of many does not."""


class Reading(NamedTuple):
    """A figure in one window. Higher is worse."""

    value: float
    error: float
    """The standard error from sampling."""
    size: float = 1.0
    """How many rows, or rare events, it rests on. Only ratios between readings matter."""


def pooled(readings: Sequence[Reading]) -> Reading:
    """Their mean by size. Assumes that their sampling errors are independent."""
    values, errors, sizes = zip(*readings, strict=True)
    size = sum(sizes)
    return Reading(sum(map(mul, values, sizes)) / size, math.hypot(*map(mul, errors, sizes)) / size, size)


def rarity(days: float, false_alarms: float = 0.05) -> float:
    """The chance under which a run of so many days in all is unusual: by default, that of once in ten years."""
    return min(2 * false_alarms * days / 365, 0.05)


def is_excess(ratio: float, degrees: float) -> bool:
    """Whether a variance is surely above what sampling error gives, by a chi-squared test of their ratio."""
    from scipy.special import chdtrc

    return bool(chdtrc(degrees, degrees * ratio) < _HETEROGENEITY_LEVEL)


class Usual(NamedTuple):
    """Sums over quiet windows in time order, which stay this small however many there are.

    A window's figure is taken to be a level that wanders about a mean, as a first-order autoregression, plus
    sampling error.
    """

    windows: int = 0
    total: float = 0.0
    squares: float = 0.0
    noise: float = 0.0
    """Of the squared sampling errors."""
    size: float = 0.0
    steps: int = 0
    step_squares: float = 0.0
    """Of the differences between one window and the next."""
    signs: int = 0
    """That windows vary, from evidence other than their figures."""
    last: float = 0.0

    @classmethod
    def of(cls, readings: Iterable[Reading]) -> Usual:
        """Oldest first."""
        usual = cls()
        for reading in readings:
            usual = usual.plus(reading)
        return usual

    def plus(self, reading: Reading) -> Usual:
        value, error, size = reading
        step = (1, (value - self.last) ** 2) if self.windows else (0, 0.0)
        return self.then(Usual(1, value, value**2, error**2, size, *step, last=value))

    def then(self, later: Usual) -> Usual:
        """With the windows of a later time."""
        return Usual._make([*map(add, self[:-1], later), (later if later.windows else self).last])

    @property
    def mean(self) -> float:
        return self.total / self.windows

    @property
    def deviation(self) -> float:
        """Between windows, sampling error included."""
        return math.sqrt(max(self.squares - self.total * self.mean, 0) / (self.windows - 1))

    @property
    def varies(self) -> bool:
        """Whether windows differ by more than sampling error.

        This is judged by successive differences (von Neumann), so that a slow decay does not pass for variation.
        """
        if self.steps < 2 or not self.deviation:
            return False
        ratio = self.step_squares / self.steps / (2 * self.noise / self.windows or 1e-300)
        return self.signs > 0 or is_excess(ratio, 2 * self.steps**2 / (3 * self.steps - 1))

    @property
    def persistence(self) -> float:
        """The correlation between one window and the next."""
        return min(max(1 - self.step_squares / self.steps / (2 * self.deviation**2), 0), _MAX_PERSISTENCE)

    def mean_of(self, run: Sequence[Reading]) -> Reading:
        """The level in successive windows, with an error that takes in ordinary variation. Only if it `varies`."""
        noise = self.noise / self.windows
        between = max(self.deviation**2 - noise, 0)
        # Not by their own errors, which depend on their values.
        variances = np.array([between + noise * self.size / self.windows / each.size for each in run])
        weights = 1 / variances / (1 / variances).sum()
        parts, lags = weights * np.sqrt(variances), np.arange(len(run))
        variance = parts @ self.persistence ** np.abs(lags[:, None] - lags) @ parts
        value = weights @ [each.value for each in run]
        return Reading(float(value), math.sqrt(variance), sum(each.size for each in run))

    def chance(self, run: Sequence[Reading], worst_mean: float = math.inf, days: float = 7) -> float:
        """How often ordinary variation gives successive windows of so many `days` that are this bad, by Student's t.

        It is 0 where windows differ by sampling error alone, so that a test of that error is all that counts.
        """
        from scipy.special import stdtr

        if not self.varies:
            return 0.0
        level, rho = self.mean_of(run), self.persistence
        error_of_mean = self.deviation * math.sqrt((1 + rho) / (1 - rho) / self.windows)
        z = (level.value - min(self.mean, worst_mean)) / math.hypot(level.error, error_of_mean)
        known = self.windows - 1.0
        if days < 7 <= days * len(run):
            # Weeks have their own luck, which steps from day to day do not show. It is known only from as many such
            # runs as there have been, which count half as much again for overlapping (Meketon and Schmeiser).
            known = 1.5 * (self.windows / len(run) - 1)
        degrees = min(max(known, _MIN_DEGREES), _DEGREES_PER_WINDOW * len(run))
        return float(stdtr(degrees, -z))
