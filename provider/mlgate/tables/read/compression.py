"""How far a compressed file may unpack."""

from __future__ import annotations

import io
from gzip import GzipFile
from typing import IO, Any

from mlgate.errors import DataError

MAX_EXPANSION = 200
"""Real tables pack 5 to 30 times smaller, and deflate can reach 1,000."""
ALWAYS_UNPACKED_BYTES = 32_000_000


def require_modest_expansion(packed: int, unpacked: int, source: str) -> None:
    if unpacked > max(MAX_EXPANSION * packed, ALWAYS_UNPACKED_BYTES):
        raise DataError(
            f"{source} unpacks to more than the limit of {MAX_EXPANSION} times its size. Give it as Parquet, or as "
            "text that is not compressed."
        )


def unzipped(file: IO[bytes], source: str) -> IO[bytes]:
    """A gzip file's content. It is refused as soon as it passes the limit, since it does not state its true size."""
    return io.BufferedReader(_Unzipped(file, source), 2**18)


class _Unzipped(io.RawIOBase):
    def __init__(self, file: IO[bytes], source: str) -> None:
        self.packed, self.unpacked, self.source = file, GzipFile(fileobj=file), source

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self.unpacked.readinto(buffer)
        require_modest_expansion(self.packed.tell(), self.unpacked.tell(), self.source)
        return size
