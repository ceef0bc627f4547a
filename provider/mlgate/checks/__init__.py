"""Every built-in check, one to a file. A family's `__all__` is what makes a check known to policies."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlgate.checks.base import Check
    from mlgate.checks.behaviour import *
    from mlgate.checks.data import *
    from mlgate.checks.explanation import *
    from mlgate.checks.fairness import *
    from mlgate.checks.monitoring import *
    from mlgate.checks.performance import *
    from mlgate.checks.security import *
    from mlgate.checks.serving import *

FAMILIES = ("data", "performance", "fairness", "behaviour", "monitoring", "explanation", "security", "serving")
"""The most used come first, so that a policy seldom pays for importing checks that it does not name."""


def every_check(likeliest: str | None = None) -> Iterator[type[Check]]:
    """Each family is imported when it is reached, and the `likeliest` is reached first."""
    for name in sorted(FAMILIES, key=lambda name: name != likeliest):
        family = import_module(f"{__name__}.{name}")
        yield from (getattr(family, check) for check in family.__all__)


def __getattr__(name: str) -> type[Check]:
    # Python also asks here before it imports a submodule.
    for check in every_check() if name[0].isupper() else ():
        if check.__name__ == name:
            return check
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
