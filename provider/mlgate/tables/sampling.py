"""How many rows are read into memory for what cannot be done with counts, and how they are drawn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_ROWS = 100_000
"""More would hardly improve the bins or the outcome model."""
MAX_CELLS = 5_000_000
"""Keeps a wide table's sample to tens of megabytes."""
MIN_ROWS = 5_000
"""However wide the table is. Fewer would show in the results."""


def sample_size(columns: int) -> int:
    return min(MAX_ROWS, max(MAX_CELLS // max(columns, 1), MIN_ROWS))


def draw(rows: int, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """The positions of at most `size` of so many rows, in order."""
    return np.arange(rows) if rows <= size else np.sort(rng.choice(rows, size, replace=False))


def draw_evenly(
    strata: Sequence[NDArray[Any]], size: int, rng: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The same, shared among strata of positions so that a rare one stays whole, with how many each stands for."""
    strata = sorted(strata, key=len)
    shares = even_shares([len(each) for each in strata], size)
    drawn = np.concatenate([rng.choice(each, share, replace=False) for each, share in zip(strata, shares, strict=True)])
    order = np.argsort(drawn)
    return drawn[order], np.repeat([len(each) for each in strata] / np.maximum(shares, 1), shares)[order]


def even_shares(sizes: Sequence[int], room: int) -> list[int]:
    """How many rows of a sample go to each stratum. The smallest come first, and pass on what is left."""
    shares: list[int] = []
    for size in sizes:
        shares.append(min(size, room // (len(sizes) - len(shares))))
        room -= shares[-1]
    return shares
