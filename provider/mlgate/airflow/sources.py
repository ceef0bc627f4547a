"""Data in an object store or a database, reached through an Airflow connection."""

from __future__ import annotations

import os
import re
from importlib import import_module
from typing import Any
from urllib.parse import quote

from mlgate.errors import UsageError
from mlgate.extras import import_extra
from mlgate.tables.sql.urls import KINDS, kind_of_database

_FILE = re.compile(r"[\w+]+://|\.{0,2}/(?!\*)")


def resolve_source(data: Any, conn_id: str | None) -> Any:
    """What `open_table` takes. Frames, and locations with no connection, are passed on as they are.

    With a database's connection, text names a table or is a query, unless it starts like a URI or a path.
    """
    from airflow.sdk import BaseHook, ObjectStoragePath

    if isinstance(data, ObjectStoragePath):
        conn_id, data = conn_id or data.conn_id, f"{data.protocol or 'file'}://{data.path}"
    if conn_id is None or not isinstance(data, str | os.PathLike):
        return data
    is_file = not isinstance(data, str) or bool(_FILE.match(data))
    if is_file and "://" not in os.fspath(data):
        return data
    connection = BaseHook.get_connection(conn_id)
    hook = None if is_file else _sql_hook(connection)
    if hook or connection.conn_type in KINDS:
        return data if is_file else _open_in_database(connection, hook, str(data))
    if not is_file:
        return data

    from mlgate.tables.files import Location

    return Location.of(data, _filesystem(os.fspath(data).partition("://")[0], connection))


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


def _filesystem(scheme: str, connection: Any) -> Any:
    from airflow.sdk.io import get_fs

    conn_id, extra = connection.conn_id, connection.extra_dejson
    if scheme == "s3" and connection.login and "role_arn" not in extra:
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
