"""What a histogram counts in. Each column's counts end with two more: other values, and missing ones."""

from dataclasses import dataclass
from typing import Any

OTHER = -2
MISSING = -1


@dataclass(frozen=True)
class Bins:
    """Up to and including each of the rising edges, and then above the last. Text that is no number is "other"."""

    edges: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.edges) + 3


@dataclass(frozen=True)
class Levels:
    """One count for each of these values, matched as the column's type would hold them."""

    values: tuple[Any, ...]

    @property
    def size(self) -> int:
        return len(self.values) + 2
