"""Data in an object store or a database, reached through an Airflow connection."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import TYPE_CHECKING, Any

from mlgate.errors import UsageError
from mlgate.extras import import_extra
from mlgate.phrases import listed

if TYPE_CHECKING:
    from mlgate.tables.sql.databases import Database

_FILE = re.compile(r"[\w+]+://|\.{0,2}/(?!\*)")
_DATABASES = ("postgres", "duckdb", "snowflake", "gcpbigquery", "spark_connect")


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
    if connection.conn_type in _DATABASES or (not is_file and _is_sql(connection)):
        return data if is_file else _open_in_database(connection, str(data))
    if not is_file:
        return data

    from mlgate.tables.files import Location

    return Location.of(data, _filesystem(os.fspath(data).partition("://")[0], connection))


def _is_sql(connection: Any) -> bool:
    try:
        return hasattr(connection.get_hook(), "get_records")
    except Exception:
        return False  # A store with plain keys needs no provider, and so may have no hook.


def _open_in_database(connection: Any, wanted: str) -> Any:
    import_extra("ibis", "sql")
    from mlgate.tables.sql.opening import open_query

    return open_query(_database(connection), wanted)


def _database(connection: Any) -> Database:
    """Through the provider's own hook, so that its ways to log in all work."""
    import ibis

    from mlgate.tables.sql import opening

    name, kind = connection.conn_id, connection.conn_type
    if kind not in _DATABASES:
        raise UsageError(f"{name} is a {kind} connection; checks run in {listed(_DATABASES)} ones.")
    if kind == "duckdb":
        return opening.duckdb_file(name, connection.host)
    try:
        hook = connection.get_hook()
    except Exception:
        raise UsageError(f"Airflow has no hook for {name}; install its provider for {kind} connections.") from None
    if kind == "postgres":
        return opening.postgres(name, hook.get_conn, login=name)
    if kind == "spark_connect":
        return opening.spark_connect(name, hook.get_connection_url())
    if kind == "snowflake":
        adopt = partial(ibis.snowflake.from_connection, create_object_udfs=False)
        return opening.warehouse(name, kind, lambda: adopt(hook.get_conn()), login=name)
    return opening.warehouse(name, "bigquery", lambda: ibis.bigquery.from_connection(hook.get_client()), login=name)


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
