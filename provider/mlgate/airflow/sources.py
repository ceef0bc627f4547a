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

from mlgate.errors import UsageError
from mlgate.jobs.job import Source
from mlgate.tables.logins import DatabaseLogin, Login, S3Login, StoreLogin, names_files
from mlgate.tables.sql.urls import KINDS, is_query, kind_of_database

_AZURE = ("az", "wasb", "wasbs")
"""Other names for what Airflow opens as `abfs`."""
_EXTRAS_IN_URL = {
    "postgres": r"ssl\w+|keepalives\w*|application_name|client_encoding|connect_timeout|options|target_session_attrs",
    "mysql": r"charset|unix_socket",
}
"""The types of connection that can be spelled as a URL, and the extras that mean the same there."""
_PACKAGES = {
    ("s3", "s3a", "s3n"): "apache-airflow-providers-amazon[s3fs]",
    ("gs", "gcs"): "apache-airflow-providers-google",
    ("abfs", "abfss", "adl", *_AZURE): "apache-airflow-providers-microsoft-azure",
}


def login_for(source: Source, *, portable: bool = False) -> Login | None:
    """None where the connection has nothing to do with the location. A `portable` one is plain settings."""
    is_file, (scheme, is_uri, _) = names_files(source.location), source.location.partition("://")
    if is_file and (not is_uri or scheme == "iceberg"):
        return None
    connection = BaseHook.get_connection(source.connection)
    if not is_file and _names_a_bigquery_table(source.location, connection):
        if portable:
            raise _not_portable(connection)
        return _bigquery_login(connection)
    if not is_file and (connection.conn_type == "redshift" or connection.extra_dejson.get("redshift")):
        # Its hook says that it is PostgreSQL, but it lacks much that our queries use.
        raise UsageError("Checks cannot run in Redshift. UNLOAD the rows to S3, and check them there.")
    if not is_file and portable and connection.conn_type in _EXTRAS_IN_URL:
        return _url_login(connection)
    hook = None if is_file else _sql_hook(connection)
    if not is_file and (hook or connection.conn_type in KINDS):
        login = _database_login(connection, hook)
        if portable and callable(login.way_in):
            raise _not_portable(connection)
        return login
    if not is_file or connection.conn_type in KINDS:
        return None
    bucket = urlsplit(source.location).netloc
    s3_login = partial(_s3_login, scheme, bucket, connection)
    if _has_plain_keys(scheme, connection):
        # Plain keys need no further package. Roles and profiles are the Amazon provider's business.
        return s3_login() if portable else s3_login().open()
    if not portable:
        return StoreLogin(scheme, _filesystem(scheme, connection), lambda: s3_login().keys_with_region())
    if (scheme, connection.conn_type) == ("s3", "aws"):
        return s3_login()
    if scheme in ("file", "local"):
        return None
    raise _not_portable(connection, "give the store's credentials in the environment")


def _not_portable(connection: Any, instead: str = "give the database's URL as the data") -> UsageError:
    return UsageError(
        f"The connection {connection.conn_id!r} works only through Airflow's own hook, which `python` cannot use; "
        f"leave out `python`, or leave out the connection and {instead}."
    )


def _url_login(connection: Any) -> DatabaseLogin:
    """An extra that is not passed on is refused, since it may be the one that asks for encryption."""
    from sqlalchemy import URL

    kind, extra = KINDS[connection.conn_type], connection.extra_dejson
    if not all(re.fullmatch(_EXTRAS_IN_URL[connection.conn_type], name) for name in extra):
        raise _not_portable(connection)
    parts = (connection.login, connection.password, connection.host, connection.port, connection.schema)
    url = URL.create(kind, *parts, query={name: str(value) for name, value in extra.items()})
    return DatabaseLogin(kind, connection.conn_id, url.render_as_string(hide_password=False))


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


def _s3_login(scheme: str, bucket: str, connection: Any) -> S3Login:
    """Also for Delta's and Iceberg's libraries, which would otherwise use the worker's own credentials."""
    extra, setting = connection.extra_dejson, os.environ.get
    if _has_plain_keys(scheme, connection):
        key, secret, token = connection.login, connection.password, extra.get("aws_session_token")
    elif connection.conn_type == "aws":
        key, secret, token = connection.get_hook().get_credentials()[:3]
    else:
        raise UsageError(
            f"Delta and Iceberg tables are read through AWS connections only, which {connection.conn_id!r} is not. "
            "Leave the connection out, and give the store's credentials in the environment."
        )
    endpoint = extra.get("service_config", {}).get("s3", {}).get("endpoint_url") or extra.get("endpoint_url")
    keys = {
        "aws_access_key_id": key,
        "aws_secret_access_key": secret,
        "aws_session_token": token,
        "aws_region": extra.get("region_name") or setting("AWS_REGION") or setting("AWS_DEFAULT_REGION"),
        "aws_endpoint_url": endpoint or setting("AWS_ENDPOINT_URL_S3") or setting("AWS_ENDPOINT_URL"),
    }
    return S3Login(bucket, {name: value for name, value in keys.items() if value})


def _filesystem(scheme: str, connection: Any) -> Any:
    from airflow.sdk.io import get_fs

    conn_id = connection.conn_id
    try:
        return get_fs("abfs" if scheme in _AZURE else scheme, conn_id)
    except (ImportError, ValueError):
        package = next((package for schemes, package in _PACKAGES.items() if scheme in schemes), None)
        advice = f"Install {package}." if package else "Leave the connection out, if fsspec can open it alone."
        raise UsageError(f"Airflow cannot open {scheme}:// with the connection {conn_id!r}. {advice}") from None
