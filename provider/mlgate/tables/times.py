"""Times that are stored as plain numbers."""

from __future__ import annotations

_POSIX_UNITS = (1, 1e3, 1e6, 1e9)


def posix_unit(least: float | None, most: float | None) -> float | None:
    """How many of these numbers make a second, if they are times between 2001 and 2065."""
    if least is None or most is None:
        return None
    return next((unit for unit in _POSIX_UNITS if 1e9 * unit <= least and most < 3e9 * unit), None)
