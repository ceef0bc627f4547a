"""Data in an object store, reached through an Airflow connection."""

from __future__ import annotations

import os
from typing import Any

from mlgate.errors import UsageError


def resolve_source(data: Any, conn_id: str | None) -> Any:
    """What `open_table` takes. Frames, and locations with no connection, are passed on as they are."""
    from airflow.sdk import ObjectStoragePath

    if isinstance(data, ObjectStoragePath):
        conn_id, data = conn_id or data.conn_id, f"{data.protocol or 'file'}://{data.path}"
    if conn_id is None or not isinstance(data, str | os.PathLike) or "://" not in os.fspath(data):
        return data

    from mlgate.tables.files import Location

    return Location.of(data, _filesystem(os.fspath(data).partition("://")[0], conn_id))


def _filesystem(scheme: str, conn_id: str) -> Any:
    from airflow.sdk import BaseHook
    from airflow.sdk.io import get_fs

    connection = BaseHook.get_connection(conn_id)
    extra = connection.extra_dejson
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
