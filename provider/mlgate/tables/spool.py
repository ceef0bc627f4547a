"""Where rows wait once they are parsed, so that no file is parsed twice and no large one is held in memory."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import TemporaryFile
from typing import Any

import polars as pl

MAX_BYTES_IN_MEMORY = 128 * 2**20
"""Small beside a worker's memory, and large enough that most batches never touch the disk."""


def spooled(batches: Iterable[pl.DataFrame]) -> pl.LazyFrame:
    """The batches as one frame: in memory if they are small, and else in a file that has no name and dies with it."""
    waiting, held, size = iter(batches), deque[pl.DataFrame](), 0
    for batch in waiting:
        held.append(batch)
        size += size_of(batch)
        if size > MAX_BYTES_IN_MEMORY:
            return _on_disk(chain((held.popleft() for _ in range(len(held))), waiting))
    return pl.concat(held).lazy() if held else pl.LazyFrame()


def regrouped(batches: Iterable[pl.DataFrame], column: str, keys: Iterable[Any]) -> Iterator[pl.DataFrame]:
    """The rows of each key in turn, without its column. They keep their order, and wait in the same way."""
    held: dict[Any, list[pl.DataFrame]] = defaultdict(list)
    written: dict[Any, list[tuple[int, int]]] = defaultdict(list)
    size, empty = 0, pl.DataFrame()
    with TemporaryFile() as file:
        for batch in batches:
            size, empty = size + size_of(batch), batch.clear().drop(column)
            for (key,), part in batch.partition_by(column, include_key=False, as_dict=True).items():
                if size <= MAX_BYTES_IN_MEMORY:
                    held[key].append(part)
                else:
                    written[key].append((file.tell(), file.write(part.write_ipc_stream(None).getbuffer())))
        file.flush()
        for key in keys:
            stored = (pl.read_ipc_stream(os.pread(file.fileno(), length, start)) for start, length in written[key])
            yield pl.concat([empty, *held.pop(key, ()), *stored], rechunk=True)


def size_of(batch: pl.DataFrame) -> int:
    """In bytes."""
    # Polars' estimate leaves out the 16 bytes that each text cell takes.
    return int(batch.estimated_size()) + 16 * batch.height * batch.dtypes.count(pl.String())


def _on_disk(batches: Iterable[pl.DataFrame]) -> pl.LazyFrame:
    from pyarrow import ipc

    tables = (batch.to_arrow(compat_level=pl.CompatLevel.newest()) for batch in batches)
    first = next(tables)
    with TemporaryFile() as file:
        with ipc.new_file(file, first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
        file.seek(0)
        return pl.scan_ipc(file)
