"""Data in an object store or a database, reached through an Airflow connection."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import Any
from urllib.parse import quote

from airflow.sdk import BaseHook

from mlgate.errors import UsageError
from mlgate.jobs.job import Source
from mlgate.tables.logins import DatabaseLogin, Login, StoreLogin, names_files
from mlgate.tables.sql.urls import KINDS, kind_of_database


def login_for(source: Source) -> Login | None:
    """None where the connection has nothing to do with the location."""
    is_file, (scheme, is_uri, _) = names_files(source.location), source.location.partition("://")
    if is_file and (not is_uri or scheme == "iceberg"):
        return None
    connection = BaseHook.get_connection(source.connection)
    hook = None if is_file else _sql_hook(connection)
    if hook or connection.conn_type in KINDS:
        return None if is_file else _database_login(connection, hook)
    if not is_file:
        return None
    return StoreLogin(scheme, _filesystem(scheme, connection), partial(_store_keys, scheme, connection))


def _sql_hook(connection: Any) -> Any:
    """The connection's hook, if it is a database's."""
    from airflow.providers.common.sql.hooks.sql import DbApiHook

    try:
        hook = connection.get_hook()
    except Exception:
        return None  # A store with plain keys needs no provider, and so may have no hook.
    return hook if isinstance(hook, DbApiHook) or connection.conn_type in KINDS else None


def _database_login(connection: Any, hook: Any) -> DatabaseLogin:
    """Through the provider's own hook, so that its ways to log in all work."""
    name, conn_type = connection.conn_id, connection.conn_type
    if conn_type == "duckdb":
        return DatabaseLogin("duckdb", name, f"duckdb:///{quote(connection.host or '')}")
    if hook is None:
        raise UsageError(f"Airflow has no hook for {name}; install its provider for {conn_type} connections.")
    match kind := kind_of_database(conn_type if conn_type in KINDS else _dialect_name(hook, conn_type)):
        case "spark":
            return DatabaseLogin(kind, name, hook.get_connection_url())
        case "sqlite":
            # The hook would create a file that is missing.
            return DatabaseLogin(kind, name, hook.get_uri())
        case "bigquery":
            # The hook's own connection speaks legacy SQL.
            driver = import_module("google.cloud.bigquery.dbapi")
            return DatabaseLogin(kind, name, lambda: driver.connect(hook.get_client()))
        case "databricks":
            # The connection's own hook is the one for jobs.
            hooks = import_module("airflow.providers.databricks.hooks.databricks_sql")
            return DatabaseLogin(kind, name, lambda: hooks.DatabricksSqlHook(name).get_conn())
    # Some hooks keep the connection that they gave, which each query closes.
    return DatabaseLogin(kind, name, lambda: connection.get_hook().get_conn())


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
