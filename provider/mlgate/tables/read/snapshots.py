"""Tables whose log says which of their files count: Delta and Iceberg."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from typing import Any, Literal

import polars as pl

from mlgate.errors import DataError, MlgateError, UnreachableError, UsageError
from mlgate.extras import import_extra
from mlgate.tables.arrow_types import with_uuids_as_text
from mlgate.tables.read.files import VERSION, Location, split_version
from mlgate.tables.spool import spooled

Kind = Literal["Delta", "Iceberg", "Hudi"]

CATALOG = "iceberg://"

_METADATA = re.compile(r"(?:^|/)v?(\d+)[^/]*\.metadata\.json$")
_INNER_FOLDERS = re.compile(r"(/data)?(/[^/]*=[^/]*)*$")
_ICEBERG_KEYS = {
    "aws_access_key_id": "s3.access-key-id",
    "aws_secret_access_key": "s3.secret-access-key",
    "aws_session_token": "s3.session-token",
    "aws_region": "s3.region",
    "aws_endpoint_url": "s3.endpoint",
}


@dataclass(frozen=True)
class Snapshot:
    """One version of a table, which later commits do not change."""

    kind: Kind
    name: str
    table_id: str
    version: int | None
    """None for an Iceberg table that nothing was ever written to."""
    scan: Callable[[], pl.LazyFrame]
    schema: Any
    """In Arrow's types, as the library gives them."""

    @property
    def source(self) -> str:
        """The address that gives these rows again."""
        return self.name if self.version is None else f"{self.name}{VERSION}{self.version}"

    @property
    def stamp(self) -> str:
        return f"{self.kind}:{self.table_id}:{self.version}"

    def rows(self) -> pl.LazyFrame:
        with _opening(self.kind, self.name):
            rows = with_uuids_as_text(self.scan(), self.schema)
            rows.collect_schema()
        return rows


def snapshot_of(data: Any, *, latest: bool = False) -> Snapshot | None:
    """For a Location, a catalog's address or a library's table object. With `latest`, whichever version it names."""
    if isinstance(data, Location):
        return _at_location(replace(data, version=None) if latest else data, latest)
    if isinstance(data, str) and data.startswith(CATALOG):
        address, version = split_version(data)
        catalog, _, name = address.removeprefix(CATALOG).partition("/")
        catalogs = import_extra("pyiceberg.catalog", "iceberg")
        with _opening("Iceberg", address):
            return _iceberg(catalogs.load_catalog(catalog).load_table(name), address, None if latest else version)
    libraries = {each.__module__.partition(".")[0] for each in type(data).__mro__}
    if "deltalake" in libraries and hasattr(data, "table_uri"):
        name = data.table_uri.removeprefix("file://").rstrip("/")
        with _opening("Delta", name):
            # A copy, since the caller's object moves on with each write.
            table = type(data)(data.table_uri, None if latest else data.version(), data._storage_options)
            return _delta(table, name)
    if "pyiceberg" in libraries and hasattr(data, "metadata_location"):
        with _opening("Iceberg", name := ".".join(data.name())):
            if latest and type(data).__name__ == "StaticTable":
                raise UsageError(f"{name} is one fixed version. For the latest, give the table's folder or catalog.")
            return _iceberg(data.catalog.load_table(data.name()) if latest else copy(data), name, None)
    return None


def refuse_parts_of_tables(files: list[Location], whole: Location) -> None:
    """A table's folder also holds the files of rows that were deleted or replaced, so they cannot be picked by name."""
    folders = {file.path.rpartition("/")[0] for file in files} | {whole.root}
    homes = folders | {_INNER_FOLDERS.sub("", folder, count=1) for folder in folders}
    homes |= {re.sub(r"(/[^/]*=[^/]*)*$", "", folder, count=1) for folder in folders}
    for home in sorted(home for home in homes if "=" not in home.rpartition("/")[2]):
        # The right to read a folder need not extend to the one above it.
        with suppress(UnreachableError):
            if kind := _kind_of(replace(whole, path=home)):
                raise DataError(
                    f"{whole.name} picks files of the {kind} table {home.rpartition('/')[2]!r}, which may hold deleted "
                    "rows. Give the table's own folder."
                )


def _kind_of(folder: Location) -> Kind | None:
    with folder.reaching():
        if folder.filesystem.isdir(f"{folder.path}/_delta_log"):
            return "Delta"
        if folder.filesystem.isdir(f"{folder.path}/.hoodie"):
            return "Hudi"
        return "Iceberg" if _metadata_files(folder) else None


def _metadata_files(folder: Location) -> list[tuple[int, str]]:
    """Iceberg's, with their numbers, oldest first."""
    inside = f"{folder.path}/metadata"
    paths = folder.filesystem.ls(inside, detail=False) if folder.filesystem.isdir(inside) else []
    return sorted((int(found[1]), path) for path in paths if (found := _METADATA.search(path)))


def _at_location(location: Location, latest: bool) -> Snapshot | None:
    location = replace(location, path=location.path.rstrip("/") or "/")
    is_metadata = location.path.endswith(".metadata.json") and _METADATA.search(location.path)
    if is_metadata and latest:
        path, name, address = (
            each.rpartition("/metadata/")[0] for each in (location.path, location.name, location.address)
        )
        return _at_location(replace(location, path=path, name=name or path, address=address), latest)
    with location.reaching():
        location.filesystem.invalidate_cache()
        is_file = location.filesystem.isfile(location.path)
    kind = "Iceberg" if is_metadata and is_file else None if is_file or location.is_glob else _kind_of(location)
    if kind == "Hudi":
        raise DataError(f"{location.name} is a Hudi table, which cannot be read here. Check it through Spark or Trino.")
    if kind == "Delta":
        return _open_delta(location)
    if kind == "Iceberg":
        return _open_iceberg(location, location.path if is_file else _newest_metadata(location))
    if location.version is not None and location.files():
        raise UsageError(f"{location.name} is not a Delta or Iceberg table, so it has no versions.")
    return None


def _open_delta(location: Location) -> Snapshot:
    deltalake, keys = import_extra("deltalake", "delta"), location.store_keys()
    if keys.get("aws_endpoint_url", "").startswith("http://"):
        keys = keys | {"aws_allow_http": "true"}
    with _opening("Delta", location.name):
        table = deltalake.DeltaTable(location.uri(location.path), storage_options=keys or None)
        if (version := location.version) is not None:
            if isinstance(version, int) and not 0 <= version <= table.version():
                raise _no_such_version(location.name, version)
            table.load_as_version(version)
            # The library gives its first version for any time before that.
            if isinstance(version, datetime) and _committed(location, table.version()) > version:
                raise _no_such_version(location.name, version)
        return _delta(table, location.name)


def _committed(location: Location, version: int) -> datetime:
    """Delta dates a version by its file in the log."""
    when: datetime = location.filesystem.modified(f"{location.path}/_delta_log/{version:020}.json")
    return when.replace(microsecond=when.microsecond // 1000 * 1000, tzinfo=when.tzinfo or UTC)


def _delta(table: Any, name: str) -> Snapshot:
    import pyarrow as pa

    def scan() -> pl.LazyFrame:
        try:
            (rows := pl.scan_delta(table)).collect_schema()
        except Exception:
            # Polars lacks some of Delta's features, such as renamed columns. The library's own engine has them, but
            # gives rows in no fixed order, so it runs just once.
            batches = pa.RecordBatchReader.from_stream(table.scan())
            return spooled(map(pl.DataFrame, chain([batches.schema.empty_table()], batches)))
        return rows

    return Snapshot("Delta", name, table.metadata().id, table.version(), scan, pa.schema(table.schema().to_arrow()))


def _newest_metadata(folder: Location) -> str:
    """Only a catalog can tell which of two commits won, or a new table from a dropped one in the same folder."""
    with folder.reaching():
        numbers, paths = zip(*_metadata_files(folder), strict=True)
    if numbers.count(numbers[0]) > 1 or numbers.count(numbers[-1]) > 1:
        raise DataError(
            f"The Iceberg table {folder.name} has rival metadata files. Name the right one, or go through its catalog "
            f"with {CATALOG}CATALOG/NAMESPACE.TABLE."
        )
    return str(paths[-1])


def _open_iceberg(location: Location, metadata: str) -> Snapshot:
    tables = import_extra("pyiceberg.table", "iceberg")
    # PyIceberg does not take a store's address from the environment, and asks Amazon for any region that is not given.
    given = location.store_keys() or {key: os.getenv(key.upper(), "") for key in ("aws_region", "aws_endpoint_url")}
    keys = {_ICEBERG_KEYS[key]: value for key, value in given.items() if value}
    if "s3.endpoint" in keys:
        keys.setdefault("s3.region", os.environ.get("AWS_DEFAULT_REGION", "us-east-1"))
    with _opening("Iceberg", location.name):
        return _iceberg(tables.StaticTable.from_metadata(location.uri(metadata), keys), location.name, location.version)


def _iceberg(table: Any, name: str, version: int | datetime | None) -> Snapshot:
    if version is None:
        found = table.current_snapshot()
    elif isinstance(version, int):
        found = table.snapshot_by_id(version)
    else:
        found = table.snapshot_as_of_timestamp(int(version.timestamp() * 1000))
    if found is None and version is not None:
        raise _no_such_version(name, version)
    # A chosen snapshot has the columns of its day. The latest has today's, which may have changed with no new rows.
    chosen = None if version is None else found.snapshot_id
    return Snapshot(
        "Iceberg",
        name,
        str(table.metadata.table_uuid),
        found and found.snapshot_id,
        lambda: pl.scan_iceberg(table, snapshot_id=chosen),
        table.scan(snapshot_id=chosen).projection().as_arrow(),
    )


def _no_such_version(name: str, version: int | datetime) -> DataError:
    wanted = f"version {version}" if isinstance(version, int) else f"version as old as {version.isoformat()}"
    return DataError(f"{name} has no {wanted}, or no longer keeps it.")


@contextmanager
def _opening(kind: Kind, name: str) -> Iterator[None]:
    """The libraries' messages can hold a signed address, so only the kind of fault is told."""
    try:
        yield
    except MlgateError:
        raise
    except Exception as error:
        fault = UnreachableError if isinstance(error, OSError) else DataError
        raise fault(f"The {kind} table {name} cannot be read: {type(error).__name__}.") from None
