"""A file that the user asked for, on the worker or in any store that data is read from."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from mlgate.errors import UnreachableError, UsageError
from mlgate.tables.read.files import Location

Destination = str | os.PathLike[str] | Location


def located(destination: Destination) -> Location:
    location = destination if isinstance(destination, Location) else Location.of(destination)
    if location.address.startswith(("http://", "https://")):
        raise UsageError(f"{location.name} is a web address, which cannot be written to.")
    return location


@contextmanager
def drafting(destination: Destination) -> Iterator[Path]:
    """A local file to write. It takes the destination's place when the block ends, whole or not at all."""
    target = located(destination)
    try:
        folder = Path(target.path).parent if target.is_local else None
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".") as scratch:
            yield (draft := Path(scratch, PurePosixPath(target.file_name).name))
            if target.is_local:
                draft.replace(target.path)
            else:
                _upload(draft, target)
    except OSError as error:
        raise UnreachableError(f"{target.name} cannot be written: {error.strerror or type(error).__name__}.") from None


def _upload(draft: Path, target: Location) -> None:
    try:
        with draft.open("rb") as written, target.filesystem.open(target.path, "wb") as stored:
            shutil.copyfileobj(written, stored)
    except Exception as error:
        # A store's own message can hold a signed address.
        raise UnreachableError(f"{target.name} cannot be written: {type(error).__name__}.") from None
