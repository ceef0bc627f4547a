"""How much memory a workbook would take, told from its XML before the reader asks for it and aborts the process.

The reader fills the whole rectangle between a sheet's outermost cells, and copies a text for each cell that shares it.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from io import BytesIO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, is_zipfile

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlgate.errors import DataError
from mlgate.tables.read.compression import require_modest_expansion

MAX_EMPTY_CELLS = 5_000_000
"""Between the outermost cells of each sheet, in all, unless a tenth of them are filled."""
MAX_SHARED_TEXT_BYTES = 200_000_000

DAMAGE = (BadZipFile, zlib.error, ElementTree.ParseError, LookupError, EOFError, NotImplementedError)

_SHORT_TEXT_BYTES = 100
_CHUNK_BYTES = 2**22
_FILLED_CELL = re.compile(rb"""r=["']([A-Z]{1,7}[0-9]{1,10})["'][^>/]*>""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^>]*>\s*<(?:\w+:)?v>([0-9]{1,10})""")
_TEXT = re.compile(rb"<(?:\w+:)?si\b")


def require_workbook_limits(content: bytes, only_sheet: str | None, source: str) -> None:
    if not is_zipfile(BytesIO(content)):
        return
    with ZipFile(BytesIO(content)) as archive:
        require_modest_expansion(len(content), sum(part.file_size for part in archive.infolist()), source)
        lengths, room = _text_lengths(archive), MAX_EMPTY_CELLS
        for name, part in _sheets(archive):
            if only_sheet in (None, name):
                room -= _require_sheet_limits(_chunks(archive, part), lengths, room, f"The sheet {name!r} of {source}")


def _sheets(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and its file in the archive."""
    if "xl/workbook.xml" not in archive.namelist():
        return
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): "xl/" + link.get("Target", "").lstrip("/").removeprefix("xl/") for link in links}
    spellings = {name.lower(): name for name in archive.namelist()}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for key, link in sheet.items():
            if key.endswith("}id") and link:
                yield sheet.get("name", ""), spellings[parts[link].lower()]


def _text_lengths(archive: ZipFile) -> NDArray[np.int64]:
    """Of each shared text, with its markup."""
    parts = [name for name in archive.namelist() if name.lower() == "xl/sharedstrings.xml"]
    texts = archive.read(parts[0]) if parts else b""
    starts = np.fromiter((found.start() for found in _TEXT.finditer(texts)), np.int64)
    return np.diff(starts, append=len(texts)).astype(np.int64)


def _chunks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """Cut between rows."""
    rest = b""
    with archive.open(part) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            rows, _, rest = (rest + chunk).rpartition(b"row>")
            yield rows


def _require_sheet_limits(chunks: Iterator[bytes], lengths: NDArray[np.int64], room: int, sheet: str) -> int:
    """Gives how much it takes of the `room` for empty cells, which all sheets share."""
    filled = text = rows = 0
    letters, has_long_text = set[str](), lengths.max(initial=0) > _SHORT_TEXT_BYTES
    for chunk in chunks:
        if len(cells := pl.Series(_FILLED_CELL.findall(chunk), dtype=pl.Binary).cast(pl.String)):
            filled += len(cells)
            numbers = cells.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.Int64).to_numpy()
            rows = max(rows, int(numbers.max()))
            letters.update(cells.str.strip_chars_end("0123456789").unique())
        if has_long_text:
            text += int(lengths[np.array(_SHARED_TEXT.findall(chunk), np.int64)].sum())
    if text > max(MAX_SHARED_TEXT_BYTES, _SHORT_TEXT_BYTES * filled):
        raise DataError(
            f"{sheet} repeats long text beyond the limit of {MAX_SHARED_TEXT_BYTES // 10**6} MB. Save it as Parquet."
        )
    if not filled:
        return 0
    last = max(letters, key=_column_number)
    empty = rows * (_column_number(last) - min(map(_column_number, letters)) + 1) - filled
    if empty > max(room, 9 * filled):
        raise DataError(
            f"{sheet} reaches column {last} and row {rows:,}, beyond the limit of {MAX_EMPTY_CELLS:,} empty "
            "cells. Delete the cells that lie far from the table."
        )
    return empty if empty > 9 * filled else 0


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
