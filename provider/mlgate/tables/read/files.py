"""From a path, a folder, a glob or a URI to the files that it stands for."""

from __future__ import annotations

import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from gzip import BadGzipFile
from pathlib import PurePosixPath
from typing import IO, Any

import fsspec

from mlgate.errors import AbsentError, DataError, MlgateError, UnreachableError, UsageError
from mlgate.tables.options import Format, ReadOptions
from mlgate.tables.read.compression import unzipped

VERSION = "#version="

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


def split_version(given: str) -> tuple[str, int | datetime | None]:
    """An address, and the number or the time after its `#version=`."""
    address, is_given, version = given.partition(VERSION)
    if not is_given or re.fullmatch(r"-?[0-9]+", version):
        return address, int(version) if is_given else None
    try:
        moment = datetime.fromisoformat(version)
    except ValueError:
        raise UsageError(f"A table's version is as in {VERSION}12 or {VERSION}2026-03-29T06:00Z.") from None
    return address, moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Location:
    """A path on a file system that fsspec provides."""

    filesystem: Any = field(repr=False)
    path: str = field(repr=False)
    name: str
    """What messages call it, without credentials."""
    address: str = field(default="", repr=False)
    """A URI as it was given."""
    version: int | datetime | None = None
    """Of a Delta or Iceberg table. None for the latest."""
    store_keys: Callable[[], dict[str, str]] = field(default=dict, repr=False)
    """The store's credentials, by delta-rs's names, for libraries that cannot use `filesystem`."""

    @classmethod
    def of(cls, given: str | os.PathLike[str], filesystem: Any = None) -> Location:
        address, version = split_version(os.fspath(given))
        if "://" not in address:
            local = fsspec.filesystem("file")
            name = address if local.exists(address) else _PASSWORD.sub("***", address)
            return cls(local, local._strip_protocol(address), name, version=version)
        name = _SECRETS_IN_URL.sub("", address)
        address = re.sub(r"^wasbs?://", "abfs://", address)  # fsspec knows Azure's blobs by their newer name.
        try:
            filesystem = filesystem or fsspec.core.url_to_fs(address)[0]
        except ImportError as error:
            raise UsageError(f"{name} needs a package that is not installed: {error}") from None
        except Exception as error:
            raise UnreachableError(f"{name} cannot be opened: {type(error).__name__}.") from None
        return cls(filesystem, filesystem._strip_protocol(address), name, address, version)

    @property
    def is_local(self) -> bool:
        return "file" in self.filesystem.protocol

    @property
    def is_glob(self) -> bool:
        with self.reaching():
            return bool(re.search(r"[*?\[]", self.path)) and not self.filesystem.isdir(self.path)

    @property
    def root(self) -> str:
        """The folder that holds all of a glob's files, or else the path itself."""
        return re.split(r"[*?\[]", self.path)[0].rpartition("/")[0] if self.is_glob else self.path

    def uri(self, path: str) -> str:
        """For other libraries, this path or one below it."""
        return path if self.is_local else self.address.rstrip("/") + path.removeprefix(self.path)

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
            if is_glob := self.is_glob:
                found = [path for match in self.filesystem.glob(self.path) for path in self.filesystem.find(match)]
            else:
                self.filesystem.info(self.path)
                found = self.filesystem.find(self.path)
            if is_glob and not found:
                raise FileNotFoundError
        root = self.root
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
            raise AbsentError(f"There is no file {self.name}.") from None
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
            yield unzipped(file, self.name) if self.file_name.endswith(".gz") else file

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
