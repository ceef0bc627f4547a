"""For what several checks, or one window after another, would each work out from the same thing."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")

_ITSELF = object()


class Remembers:
    """For an object that never changes. What it has worked out lasts as long as it does."""

    def once(self, name: Hashable, work_out: Callable[[], T], given: object = None) -> T:
        """It is worked out again only if `given` is not what it was the last time."""
        known: dict[Hashable, tuple[object, Any]] = vars(self).setdefault("worked_out", {})
        if (last := known.get(name)) is None or last[0] != given:
            # A table that held itself would keep its rows until the next garbage collection.
            known[name] = last = given, _ITSELF if (found := work_out()) is self else found
        return cast(T, self if last[1] is _ITSELF else last[1])
