"""CSV that follows RFC 4180 with a row on each line, which Polars parses on all cores.

Polars fills a short row with nulls and has its own view of a stray quote, so it gets only lines that have neither.
"""

from __future__ import annotations

import io
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

BLOCK_BYTES = 16 * 2**20
_PIECE_BYTES = 2**19
_LINE_FEED, _RETURN = b"\n\r"


def regular_blocks(
    file: IO[bytes], names: list[str], separator: str, quote: str | None, longest_line: int
) -> Iterator[pl.DataFrame | None]:
    """The rows of UTF-8 text, some at a time. None stands for a block that another parser must read."""
    # Without a header of ours, Polars would drop blank lines at the start, and take `x^` for a sign of compression.
    header = f"{separator.join(names)}\n".encode()
    # Fresh memory costs more than the reading, so one buffer serves all blocks. `getvalue` lends it without a copy.
    block, size = io.BytesIO(header), min(BLOCK_BYTES, _PIECE_BYTES)
    piece = file.read(size).removeprefix(BOM_UTF8)
    while piece:
        block.seek(len(header))
        while block.tell() + len(piece) < BLOCK_BYTES and (following := file.read(size)):
            block.write(piece)
            piece = following
        piece += file.readline(longest_line + 1)
        block.write(piece if piece.endswith(b"\n") else piece + b"\n")
        block.truncate()
        yield _parsed(block.getvalue(), names, separator, quote, longest_line)
        piece = file.read(size)


def _parsed(block: bytes, names: list[str], separator: str, quote: str | None, longest: int) -> pl.DataFrame | None:
    signs = np.frombuffer(block, np.uint8)

    def places(sign: str | None) -> NDArray[Any]:
        return np.flatnonzero(signs == ord(sign)) if sign and sign.encode() in block else np.empty(0, int)

    has_long_line = any(block.find(b"\n", at, at + longest // 2) < 0 for at in range(0, len(block), longest // 2))
    if has_long_line or (signs[places("\r") + 1] != _LINE_FEED).any():
        return None
    if len(quotes := places(quote)):
        # A quote opens at the start of a cell and closes at its end, unless it is doubled.
        outside = np.concatenate([signs[quotes[::2] - 1], signs[quotes[1::2] + 1]])
        is_at_edge = np.isin(outside, [_LINE_FEED, _RETURN, ord(separator), signs[quotes[0]]])
        if not is_at_edge.all() or (np.searchsorted(quotes, places("\n")) % 2).any():
            return None
    try:
        rows = pl.read_csv(
            block,
            schema=dict.fromkeys(names, pl.String),
            separator=separator,
            quote_char=quote if len(quotes) else None,
            null_values="" if len(quotes) else None,
        )
    except (pl.exceptions.PolarsError, OSError):
        return None
    if rows[names[-1]].has_nulls():
        # Polars refuses a long row, so the count of separators shows whether any is short.
        separators = places(separator)
        quoted = np.diff(np.searchsorted(separators, quotes))[::2].sum()
        return rows if len(separators) - quoted == (rows.height + 1) * (rows.width - 1) else None
    return rows
