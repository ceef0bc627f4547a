"""A location, with the credentials that a connection has for it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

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


Login = DatabaseLogin | StoreLogin


def names_files(text: str) -> bool:
    """Beside a database's login, text names a table or is a query, unless it starts like a URI or a path."""
    return bool(re.match(r"[\w+]+://|\.{0,2}/(?!\*)", text))


def locate(data: Any, login: Login | None) -> Any:
    """What `open_table` takes. What the login is not for is passed on as it is."""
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
