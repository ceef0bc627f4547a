"""Data in an object store or a database, reached through an Airflow connection."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any
from urllib.parse import quote

from mlgate.errors import UsageError
from mlgate.extras import import_extra
from mlgate.tables.sql.urls import KINDS, kind_of_database

_FILE = re.compile(r"[\w+]+://|\.{0,2}/(?!\*)")


def split_source(data: Any, conn_id: str | None) -> tuple[Any, str | None]:
    """An `ObjectStoragePath` as text, and the connection that it is read through."""
    from airflow.sdk import ObjectStoragePath

    if isinstance(data, ObjectStoragePath):
        return f"{data.protocol or 'file'}://{data.path}", conn_id or data.conn_id
    return data, conn_id


def resolve_source(data: Any, conn_id: str | None) -> Any:
    """What `open_table` takes. Frames, and locations with no connection, are passed on as they are.

    With a database's connection, text names a table or is a query, unless it starts like a URI or a path.
    """
    from airflow.sdk import BaseHook

    data, conn_id = split_source(data, conn_id)
    if conn_id is None or not isinstance(data, str | os.PathLike):
        return data
    is_file = not isinstance(data, str) or bool(_FILE.match(data))
    if is_file and os.fspath(data).partition("://")[0] in (os.fspath(data), "iceberg"):
        return data
    connection = BaseHook.get_connection(conn_id)
    hook = None if is_file else _sql_hook(connection)
    if hook or connection.conn_type in KINDS:
        return data if is_file else _open_in_database(connection, hook, str(data))
    if not is_file:
        return data

    from mlgate.tables.read.files import Location

    scheme = os.fspath(data).partition("://")[0]
    location = Location.of(data, _filesystem(scheme, connection))
    return location if location.is_local else replace(location, store_keys=partial(_store_keys, scheme, connection))


def _sql_hook(connection: Any) -> Any:
    """The connection's hook, if it is a database's."""
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    try:
        hook = connection.get_hook()
    except Exception:
        return None  # A store with plain keys needs no provider, and so may have no hook.
    return hook if isinstance(hook, DbApiHook) or connection.conn_type in KINDS else None


def _open_in_database(connection: Any, hook: Any, wanted: str) -> Any:
    """Through the provider's own hook, so that its ways to log in all work."""
    import_extra("ibis", "sql")
    from mlgate.tables.sql.opening import open_at, open_connection

    name, conn_type = connection.conn_id, connection.conn_type
    if conn_type == "duckdb":
        return open_at("duckdb", name, f"duckdb:///{quote(connection.host or '')}", wanted)
    if hook is None:
        raise UsageError(f"Airflow has no hook for {name}; install its provider for {conn_type} connections.")
    match kind := kind_of_database(conn_type if conn_type in KINDS else _dialect_name(hook, conn_type)):
        case "spark":
            return open_at(kind, name, hook.get_connection_url(), wanted)
        case "sqlite":
            # The hook would create a file that is missing.
            return open_at(kind, name, hook.get_uri(), wanted)
        case "bigquery":
            # The hook's own connection speaks legacy SQL.
            driver = import_module("google.cloud.bigquery.dbapi")
            return open_connection(kind, name, lambda: driver.connect(hook.get_client()), wanted)
        case "databricks":
            # The connection's own hook is the one for jobs.
            hooks = import_module("airflow.providers.databricks.hooks.databricks_sql")
            return open_connection(kind, name, lambda: hooks.DatabricksSqlHook(name).get_conn(), wanted)
    # Some hooks keep the connection that they gave, which each query closes.
    return open_connection(kind, name, lambda: connection.get_hook().get_conn(), wanted)


def _dialect_name(hook: Any, conn_type: str) -> str:
    """ODBC and JDBC connections, for example, say in their extras which database they reach."""
    try:
        return str(hook.dialect_name).replace("default", conn_type)
    except Exception:
        return conn_type


def _has_plain_keys(scheme: str, connection: Any) -> bool:
    return scheme == "s3" and bool(connection.login) and "role_arn" not in connection.extra_dejson


def _store_keys(scheme: str, connection: Any) -> dict[str, str]:
    """For Delta's and Iceberg's libraries, which would otherwise use the worker's own credentials."""
    extra = connection.extra_dejson
    if _has_plain_keys(scheme, connection):
        key, secret, token = connection.login, connection.password, extra.get("aws_session_token")
    elif connection.conn_type == "aws":
        key, secret, token = connection.get_hook().get_credentials()[:3]
    else:
        raise UsageError(
            f"Delta and Iceberg tables are read through AWS connections only, which {connection.conn_id!r} is not. "
            "Leave the connection out, and give the store's credentials in the environment."
        )
    keys = {
        "aws_access_key_id": key,
        "aws_secret_access_key": secret,
        "aws_session_token": token,
        "aws_region": extra.get("region_name", "us-east-1"),
        "aws_endpoint_url": extra.get("endpoint_url"),
    }
    return {name: value for name, value in keys.items() if value}


def _filesystem(scheme: str, connection: Any) -> Any:
    from airflow.sdk.io import get_fs

    conn_id, extra = connection.conn_id, connection.extra_dejson
    if _has_plain_keys(scheme, connection):
        # Plain keys need no further package. Roles and profiles are the Amazon provider's business.
        from fsspec.implementations.arrow import ArrowFSWrapper
        from pyarrow.fs import S3FileSystem

        store = S3FileSystem(
            access_key=connection.login,
            secret_key=connection.password,
            session_token=extra.get("aws_session_token"),
            region=extra.get("region_name", "us-east-1"),
            endpoint_override=extra.get("endpoint_url"),
        )
        return ArrowFSWrapper(store, skip_instance_cache=True)
    try:
        return get_fs(scheme, conn_id)
    except (ImportError, ValueError):
        raise UsageError(
            f"Airflow cannot open {scheme}:// with the connection {conn_id!r}. "
            "Install the store's Airflow provider, and its fsspec package such as s3fs or gcsfs."
        ) from None
