"""Work on all cores, for what NumPy and Polars do outside Python's lock."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar, cast

Given = TypeVar("Given")
Made = TypeVar("Made")

ROWS_FOR_THREADS = 20_000
"""On fewer, threads would mostly wait for that lock."""


def side_by_side(work: Callable[[Given], Made], parts: Iterable[Given], rows: int) -> list[Made]:
    """What the work makes of each part, in their order. Each has about so many rows."""
    import polars as pl

    if rows < ROWS_FOR_THREADS:
        return list(map(work, parts))
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        return list(threads.map(work, parts))


def one_ahead(batches: Iterator[Made]) -> Iterator[Made]:
    """The next batch is made while this one is worked on."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def small_matrices() -> AbstractContextManager[Any]:
    """Multiply on one thread. The others would go on spinning long afterwards, on cores that Polars needs."""
    return cast("AbstractContextManager[Any]", _pools().limit(limits=1, user_api="blas"))


@cache
def _pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
