"""From a path, a folder, a glob or a URI to the files that it stands for."""

from __future__ import annotations

import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from gzip import BadGzipFile, GzipFile
from pathlib import PurePosixPath
from typing import IO, Any, cast

import fsspec

from mlgate.errors import DataError, MlgateError, UnreachableError, UsageError
from mlgate.tables.options import Format, ReadOptions

_FORMATS: dict[str, Format] = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",
}
_DATABASES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}
_SECRETS_IN_URL = re.compile(r"(?<=://)(?:[^/]*|[^/:]*:(?!\d+/).*)@|[?;].*=.*")
_PASSWORD = re.compile(r"(?<=\w\w:).*(?=@)|(?<=password=).*|(?<=pwd=).*", re.IGNORECASE)
"""In the mistyped address of a database, which is taken for a path."""


@dataclass(frozen=True)
class Location:
    """A path on a file system that fsspec provides."""

    filesystem: Any = field(repr=False)
    path: str = field(repr=False)
    name: str
    """What messages call it, without credentials."""

    @classmethod
    def of(cls, given: str | os.PathLike[str], filesystem: Any = None) -> Location:
        address = os.fspath(given)
        if "://" not in address:
            local = fsspec.filesystem("file")
            name = address if local.exists(address) else _PASSWORD.sub("***", address)
            return cls(local, local._strip_protocol(address), name)
        name = _SECRETS_IN_URL.sub("", address)
        try:
            filesystem = filesystem or fsspec.core.url_to_fs(address)[0]
        except ImportError as error:
            raise UsageError(f"{name} needs a package that is not installed: {error}") from None
        except Exception as error:
            raise UnreachableError(f"{name} cannot be opened: {type(error).__name__}.") from None
        return cls(filesystem, filesystem._strip_protocol(address), name)

    @property
    def is_local(self) -> bool:
        return "file" in self.filesystem.protocol

    @property
    def file_name(self) -> str:
        return re.sub(r"\?.*=.*", "", self.path).lower()

    def format(self, options: ReadOptions) -> Format:
        suffix = PurePosixPath(self.file_name.removesuffix(".gz")).suffix
        if suffix in _DATABASES and not options.format:
            raise UsageError(
                f"{self.name} is a database. Name a table in it, as in `{_DATABASES[suffix]}:///FILE#TABLE`."
            )
        return _FORMATS.get(suffix) or (options.format if suffix not in (".csv", ".tsv") else None) or "csv"

    def files(self) -> list[Location]:
        """In order of name, without markers and hidden files such as `_SUCCESS`. An empty folder has none."""
        with self.reaching():
            self.filesystem.invalidate_cache()
            if self.filesystem.isfile(self.path):
                return [self]
            is_glob = re.search(r"[*?\[]", self.path) and not self.filesystem.isdir(self.path)
            if is_glob:
                root = re.split(r"[*?\[]", self.path)[0].rpartition("/")[0]
                found = [path for match in self.filesystem.glob(self.path) for path in self.filesystem.find(match)]
            else:
                self.filesystem.info(self.path)
                root, found = self.path, self.filesystem.find(self.path)
            if is_glob and not found:
                raise FileNotFoundError
        inside = {path: path.removeprefix(root).lstrip("/") for path in sorted(found) if not path.endswith("/")}
        return [
            Location(self.filesystem, path, f"{name} in {self.name}")
            for path, name in inside.items()
            if not any(part.startswith(("_", ".", "~$")) and "=" not in part for part in name.split("/"))
        ]

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Tell a fault in our own words, because those of other libraries can hold a signed address."""
        try:
            yield
        except FileNotFoundError:
            raise UnreachableError(f"There is no file {self.name}.") from None
        except (BadGzipFile, EOFError, zlib.error):
            raise DataError(f"{self.name} is cut short, or is not gzip.") from None
        except (MlgateError, UnicodeError):
            raise
        except Exception as error:
            if self.is_local and not isinstance(error, OSError):
                raise
            cause = (self.is_local and getattr(error, "strerror", None)) or type(error).__name__
            raise UnreachableError(f"{self.name} cannot be read: {cause}.") from None

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        with self.reaching(), self.filesystem.open(self.path, "rb") as file:
            yield cast(IO[bytes], GzipFile(fileobj=file)) if self.file_name.endswith(".gz") else file

    @contextmanager
    def open_text(self, options: ReadOptions) -> Iterator[IO[str]]:
        """With every kind of line end as a line feed."""
        encoding = "utf-8-sig" if options.encoding == "utf-8" else options.encoding
        try:
            with self.open_bytes() as file:
                yield io.TextIOWrapper(file, encoding)
        except UnicodeError:
            raise DataError(
                f"{self.name} is not {options.encoding} text. Name its encoding, as in `read: {{encoding: cp1252}}` "
                "or `utf-16`, or its `format` if it is not text at all."
            ) from None
