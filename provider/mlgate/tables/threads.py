"""Work on all cores, for what NumPy and Polars do outside Python's lock."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar, cast

Given = TypeVar("Given")
Made = TypeVar("Made")

ROWS_FOR_THREADS = 20_000
"""On fewer, threads would mostly wait for that lock."""


def side_by_side(work: Callable[[Given], Made], parts: Iterable[Given], rows: int) -> list[Made]:
    """What the work makes of each part, in their order. Each has about so many rows. The work must not call this."""
    return list((map if rows < ROWS_FOR_THREADS else _workers(os.getpid()).map)(work, parts))


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """They last, since a new thread must first be given memory. A forked process inherits no threads."""
    import polars as pl

    return ThreadPoolExecutor(pl.thread_pool_size())


@contextmanager
def meanwhile(work: Callable[..., Made], *arguments: Any) -> Iterator[Future[Made]]:
    """The work is done while the block runs."""
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(work, *arguments)


def one_ahead(batches: Iterator[Made]) -> Iterator[Made]:
    """The next batch is made while this one is worked on."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def small_matrices() -> AbstractContextManager[Any]:
    """Multiply on one thread. The others would go on spinning long afterwards, on cores that Polars needs."""
    return cast("AbstractContextManager[Any]", _blas().limit(limits=1, user_api="blas"))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
