"""Where rows wait once they are parsed, so that no file is parsed twice and no large one is held in memory."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import chain
from tempfile import TemporaryFile

import polars as pl

MAX_BYTES_IN_MEMORY = 128 * 2**20
"""Small beside a worker's memory, and large enough that most batches never touch the disk."""


def spooled(batches: Iterable[pl.DataFrame]) -> pl.LazyFrame:
    """The batches as one frame: in memory if they are small, and else in a file that has no name and dies with it."""
    waiting, held, size = iter(batches), deque[pl.DataFrame](), 0
    for batch in waiting:
        held.append(batch)
        # Polars' estimate leaves out the 16 bytes that each text cell takes.
        size += int(batch.estimated_size()) + 16 * batch.height * batch.dtypes.count(pl.String())
        if size > MAX_BYTES_IN_MEMORY:
            return _on_disk(chain((held.popleft() for _ in range(len(held))), waiting))
    return pl.concat(held).lazy() if held else pl.LazyFrame()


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
