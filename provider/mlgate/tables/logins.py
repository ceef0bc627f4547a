"""A location, with the credentials that a connection has for it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from mlgate.errors import UnreachableError
from mlgate.extras import import_extra


@dataclass(frozen=True)
class DatabaseLogin:
    kind: str
    name: str
    """What messages call the database."""
    way_in: str | Callable[[], Any] = field(repr=False)
    """Its URL, or a driver's function that gives a new DB-API connection."""


@dataclass(frozen=True)
class StoreLogin:
    scheme: str
    filesystem: Any = field(repr=False)
    keys: Callable[[], dict[str, str]] = field(default=dict, repr=False)
    """See `Location.store_keys`."""


@dataclass(frozen=True)
class S3Login:
    """Unlike a file system, it can be sent to another process."""

    bucket: str
    keys: dict[str, str] = field(repr=False)
    """See `Location.store_keys`."""

    def keys_with_region(self) -> dict[str, str]:
        """Unlike boto3, the libraries that read for us follow no redirect to a region."""
        if "aws_region" in self.keys:
            return self.keys
        if "aws_endpoint_url" in self.keys:
            return self.keys | {"aws_region": "us-east-1"}
        from pyarrow.fs import resolve_s3_region

        try:
            return self.keys | {"aws_region": resolve_s3_region(self.bucket)}
        except (OSError, ValueError):
            raise UnreachableError(
                f"S3 did not say where the bucket {self.bucket} is. Set the connection's region."
            ) from None

    def open(self) -> StoreLogin:
        from fsspec.implementations.arrow import ArrowFSWrapper
        from pyarrow.fs import S3FileSystem

        keys = self.keys_with_region()
        store = S3FileSystem(
            access_key=keys.get("aws_access_key_id"),
            secret_key=keys.get("aws_secret_access_key"),
            session_token=keys.get("aws_session_token"),
            region=keys["aws_region"],
            endpoint_override=keys.get("aws_endpoint_url"),
        )
        return StoreLogin("s3", ArrowFSWrapper(store, skip_instance_cache=True), keys.copy)


Login = DatabaseLogin | StoreLogin | S3Login


def names_files(text: str) -> bool:
    """Beside a database's login, text names a table or is a query, unless it starts like a URI or a path."""
    return bool(re.match(r"[\w+]+://|\.{0,2}/(?!\*)", text))


def locate(data: Any, login: Login | None) -> Any:
    """What `open_table` takes. What the login is not for is passed on as it is."""
    if isinstance(login, S3Login):
        login = login.open()
    if isinstance(login, StoreLogin) and data.startswith(f"{login.scheme}://"):
        from mlgate.tables.read.files import Location

        location = Location.of(data, login.filesystem)
        return location if location.is_local else replace(location, store_keys=login.keys)
    if isinstance(login, DatabaseLogin) and not names_files(data):
        import_extra("ibis", "sql")
        from mlgate.tables.sql.opening import open_at, open_connection

        if isinstance(login.way_in, str):
            return open_at(login.kind, login.name, login.way_in, data)
        return open_connection(login.kind, login.name, login.way_in, data)
    return data
