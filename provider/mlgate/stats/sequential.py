"""Intervals that hold however often they are read.

The method is the mixture t-test martingale (Lai 1976; Wang and Ramdas 2023). It assumes that the units, which are
days, are independent and have roughly normal means.
"""

from __future__ import annotations

import math

MAX_FORESEEN = 365


def mixture_quantile(confidence: float, units: int) -> float:
    """How many standard errors an interval reaches, so that each of its ends holds with this confidence at all looks.

    The mixture is over effects of about one standard deviation of a unit, which a week or two can show.
    """
    root = ((2 * (1 - confidence)) ** 2 / (units + 1)) ** (1 / max(units, 1))
    room = (units + 1) * root - 1
    return math.sqrt(max((units**2 - 1) * (1 - root), 0) / room) if room > 0 and units > 1 else math.inf


def level_of_one_look(confidence: float, units: int) -> float:
    """The level at which Student's ordinary interval on so many units is just that wide."""
    from scipy.special import stdtr

    return 1 - max(2 * float(stdtr(max(units - 1, 1), -mixture_quantile(confidence, units))), 1e-15)


def units_to_narrow(confidence: float, units: int, factor: float) -> int | None:
    """How many more would shrink the interval to this share of its width. None if not even `MAX_FORESEEN`."""
    widths = (mixture_quantile(confidence, count) / math.sqrt(count) for count in range(units, units + MAX_FORESEEN))
    wanted = next(widths) * factor
    return next((more for more, width in enumerate(widths, 1) if width < wanted), None)
