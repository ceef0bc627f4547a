"""Data in an object store or a database, reached through an Airflow connection."""

from __future__ import annotations

import os
import re
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from airflow.sdk import BaseHook

from mlgate.errors import UnreachableError, UsageError
from mlgate.jobs.job import Source
from mlgate.tables.logins import DatabaseLogin, Login, StoreLogin, names_files
from mlgate.tables.sql.urls import KINDS, is_query, kind_of_database

_AZURE = ("az", "wasb", "wasbs")
"""Other names for what Airflow opens as `abfs`."""
_PACKAGES = {
    ("s3", "s3a", "s3n"): "apache-airflow-providers-amazon[s3fs]",
    ("gs", "gcs"): "apache-airflow-providers-google",
    ("abfs", "abfss", "adl", *_AZURE): "apache-airflow-providers-microsoft-azure",
}


def login_for(source: Source) -> Login | None:
    """None where the connection has nothing to do with the location."""
    is_file, (scheme, is_uri, _) = names_files(source.location), source.location.partition("://")
    if is_file and (not is_uri or scheme == "iceberg"):
        return None
    connection = BaseHook.get_connection(source.connection)
    if not is_file and _names_a_bigquery_table(source.location, connection):
        return _bigquery_login(connection)
    if not is_file and (connection.conn_type == "redshift" or connection.extra_dejson.get("redshift")):
        # Its hook says that it is PostgreSQL, but it lacks much that our queries use.
        raise UsageError("Checks cannot run in Redshift. UNLOAD the rows to S3, and check them there.")
    hook = None if is_file else _sql_hook(connection)
    if hook or connection.conn_type in KINDS:
        return None if is_file else _database_login(connection, hook)
    if not is_file:
        return None
    bucket = urlsplit(source.location).netloc
    return StoreLogin(scheme, _filesystem(scheme, bucket, connection), partial(_store_keys, scheme, bucket, connection))


def _names_a_bigquery_table(text: str, connection: Any) -> bool:
    """A Google Cloud connection is for buckets too, beside which `labels.csv` is a file on the worker."""
    if connection.conn_type != "google_cloud_platform":
        return bool(connection.conn_type == "gcpbigquery")
    is_table = re.fullmatch(r"[\w`.:$-]+", text) and not re.search(r"\.(csv|tsv|parquet|jsonl?|xlsx|gz)$", text.lower())
    return bool((is_table and not Path(text).exists()) or (is_query(text) and " " in text))


def _bigquery_login(connection: Any) -> DatabaseLogin:
    """The hook's own connection speaks legacy SQL, and its client knows neither the project nor the location."""
    name = connection.conn_id
    try:
        hook = import_module("airflow.providers.google.cloud.hooks.bigquery").BigQueryHook(gcp_conn_id=name)
        driver = import_module("google.cloud.bigquery.dbapi")
    except ImportError:
        raise UsageError(f"Airflow has no hook for {name}; install apache-airflow-providers-google.") from None
    location = connection.extra_dejson.get("location") or None
    return DatabaseLogin("bigquery", name, lambda: driver.connect(hook.get_client(hook.project_id, location)))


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


def _s3_place(bucket: str, connection: Any) -> tuple[str, str | None]:
    """The region and the endpoint. Unlike boto3, the libraries that read for us follow no redirect to a region."""
    extra, setting = connection.extra_dejson, os.environ.get
    endpoint = extra.get("service_config", {}).get("s3", {}).get("endpoint_url") or extra.get("endpoint_url")
    endpoint = endpoint or setting("AWS_ENDPOINT_URL_S3") or setting("AWS_ENDPOINT_URL")
    if region := extra.get("region_name") or setting("AWS_REGION") or setting("AWS_DEFAULT_REGION"):
        return region, endpoint
    if endpoint:
        return "us-east-1", endpoint
    from pyarrow.fs import resolve_s3_region

    try:
        return resolve_s3_region(bucket), None
    except (OSError, ValueError):
        raise UnreachableError(f"S3 did not say where the bucket {bucket} is. Set the connection's region.") from None


def _store_keys(scheme: str, bucket: str, connection: Any) -> dict[str, str]:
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
    region, endpoint = _s3_place(bucket, connection)
    keys = {
        "aws_access_key_id": key,
        "aws_secret_access_key": secret,
        "aws_session_token": token,
        "aws_region": region,
        "aws_endpoint_url": endpoint,
    }
    return {name: value for name, value in keys.items() if value}


def _filesystem(scheme: str, bucket: str, connection: Any) -> Any:
    from airflow.sdk.io import get_fs

    conn_id, extra = connection.conn_id, connection.extra_dejson
    if _has_plain_keys(scheme, connection):
        # Plain keys need no further package. Roles and profiles are the Amazon provider's business.
        from fsspec.implementations.arrow import ArrowFSWrapper
        from pyarrow.fs import S3FileSystem

        region, endpoint = _s3_place(bucket, connection)
        store = S3FileSystem(
            access_key=connection.login,
            secret_key=connection.password,
            session_token=extra.get("aws_session_token"),
            region=region,
            endpoint_override=endpoint,
        )
        return ArrowFSWrapper(store, skip_instance_cache=True)
    try:
        return get_fs("abfs" if scheme in _AZURE else scheme, conn_id)
    except (ImportError, ValueError):
        package = next((package for schemes, package in _PACKAGES.items() if scheme in schemes), None)
        advice = f"Install {package}." if package else "Leave the connection out, if fsspec can open it alone."
        raise UsageError(f"Airflow cannot open {scheme}:// with the connection {conn_id!r}. {advice}") from None
