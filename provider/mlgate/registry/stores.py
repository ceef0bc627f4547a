"""MLflow's stores, each with credentials and time limits of its own.

MLflow's client reads both from the environment, which all the connections of a process share, and by default it takes
four minutes to notice that a server is down.
"""

from __future__ import annotations

import json
import posixpath
import time
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import sqlalchemy
from mlflow import MlflowClient
from mlflow.entities import FileInfo
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.http_artifact_repo import HttpArtifactRepository
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.store.model_registry.rest_store import RestStore as ModelRestStore
from mlflow.store.tracking.rest_store import RestStore as TrackingRestStore
from mlflow.tracking._model_registry.client import ModelRegistryClient
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.proto_json_utils import parse_dict
from mlflow.utils.rest_utils import MlflowHostCreds, http_request, verify_rest_response
from mlflow.utils.uri import validate_path_is_safe

from mlgate.registry.access import Access

CONNECT_SECONDS = 5
ANSWER_SECONDS = 15
RETRY_SECONDS = 3
_ARTIFACTS = "/api/2.0/mlflow-artifacts/artifacts"


def is_web(uri: str) -> bool:
    return urlsplit(uri).scheme in ("http", "https")


def tracking_store(uri: str, access: Access | None) -> Any:
    if is_web(uri):
        return _TrackingStore(partial(_credentials, uri, access))  # type: ignore[no-untyped-call]
    _knock(uri)
    return MlflowClient(uri, uri)._tracking_client.store


def model_store(uri: str, tracking_uri: str, access: Access | None) -> Any:
    if is_web(uri):
        return _ModelStore(partial(_credentials, uri, access))  # type: ignore[no-untyped-call]
    _knock(uri)
    return ModelRegistryClient(uri, tracking_uri).store


def artifact_store(uri: str, tracking_uri: str, registry_uri: str, access: Access | None) -> Any:
    store = get_artifact_repository(uri, tracking_uri, registry_uri)
    if access is None or not isinstance(store, HttpArtifactRepository):
        return store
    if urlsplit(store.artifact_uri)[:2] not in (urlsplit(tracking_uri)[:2], urlsplit(registry_uri)[:2]):
        # Whoever registers a version chooses where its files are, and must not be sent our credentials.
        access = Access(insecure_tls=access.insecure_tls, server_cert_path=access.server_cert_path)
    return _ServedArtifacts(store.artifact_uri, access)


def _credentials(uri: str, access: Access | None) -> Any:
    if access is None:
        return get_default_host_creds(uri)
    return MlflowHostCreds(
        uri,
        token=access.token,
        username=access.username,
        password=access.password,
        ignore_tls_verification=access.insecure_tls,
        server_cert_path=access.server_cert_path,
        client_cert_path=access.client_cert_path,
    )


def _knock(uri: str) -> None:
    """Fail now if a database is down. MLflow would go on trying for minutes."""
    dialect = urlsplit(uri).scheme.split("+")[0]
    if dialect in DATABASE_ENGINES and dialect != "sqlite":
        limit = {"timeout" if dialect == "mssql" else "connect_timeout": CONNECT_SECONDS}
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool, connect_args=limit).connect().close()


def _request(credentials: Any, endpoint: str, method: str, **options: Any) -> Any:
    """Call the server, and try again for a few seconds if it stumbles. All our calls can be repeated."""
    answer_seconds = MLFLOW_HTTP_REQUEST_TIMEOUT.get() if MLFLOW_HTTP_REQUEST_TIMEOUT.is_set() else ANSWER_SECONDS
    options |= {"max_retries": 0, "raise_on_status": False, "timeout": (CONNECT_SECONDS, answer_seconds)}
    # The process has one cookie jar, which would pass a proxy's session from one connection to another.
    options |= {"extra_headers": {"Cookie": ""}, "hooks": {"response": _drop_cookies}}
    give_up = time.monotonic() + RETRY_SECONDS
    while True:
        try:
            response = http_request(credentials, endpoint, method, **options)
            return response if options.get("stream") and response.ok else verify_rest_response(response, endpoint)
        except MlflowException as error:
            if not is_passing(error) or time.monotonic() > give_up:
                raise
        time.sleep(RETRY_SECONDS / 6)


def _drop_cookies(response: Any, **_: Any) -> None:
    if received := getattr(response.raw, "_original_response", None):
        del received.msg["Set-Cookie"]


def is_passing(error: MlflowException) -> bool:
    """Whether the same call may succeed later."""
    status = error.get_http_status_code()
    return bool(status >= 500 or status in (408, 429))


def _call(credentials: Any, route: tuple[str, str], api: Any, body: str | None) -> Any:
    arguments = {"params" if route[1] == "GET" else "json": json.loads(body or "{}")}
    response = api.Response()
    parse_dict(_request(credentials, *route, **arguments).json(), response)
    return response


class _TrackingStore(TrackingRestStore):
    def _call_endpoint(self, api: Any, json_body: Any = None, endpoint: Any = None, *_: Any, **__: Any) -> Any:
        usual, method = self._METHOD_TO_INFO[api]
        return _call(self.get_host_creds(), (endpoint or usual, method), api, json_body)


class _ModelStore(ModelRestStore):
    def _call_endpoint(self, api: Any, json_body: Any, *_: Any, **__: Any) -> Any:
        route = self._get_endpoint_from_method(api)  # type: ignore[no-untyped-call]
        return _call(self.get_host_creds(), route, api, json_body)


class _ServedArtifacts(HttpArtifactRepository):
    """Files that pass through the server. MLflow's presigned transfers know only the environment's credentials."""

    def __init__(self, uri: str, access: Access) -> None:
        super().__init__(uri)  # type: ignore[no-untyped-call]
        self._access = access

    def log_artifact(self, local_file: str, artifact_path: str | None = None) -> None:
        file = Path(local_file)
        self._transfer("PUT", posixpath.join(artifact_path or "", file.name), data=file.read_bytes())

    def _download_file(self, remote_file_path: str, local_path: str) -> None:
        with self._transfer("GET", remote_file_path, stream=True) as response, Path(local_path).open("wb") as file:
            file.writelines(response.iter_content(2**20))

    def _transfer(self, method: str, path: str, **options: Any) -> Any:
        return _request(_credentials(self.artifact_uri, self._access), quote(f"/{path}"), method, **options)

    def list_artifacts(self, path: str | None = None) -> list[FileInfo]:
        server, _, root = self.artifact_uri.partition(_ARTIFACTS)
        folder = posixpath.join(root, path or "").strip("/")
        listing = _request(_credentials(server, self._access), _ARTIFACTS, "GET", params={"path": folder}).json()
        return [
            FileInfo(posixpath.join(path or "", validate_path_is_safe(file["path"])), file["is_dir"], None)
            for file in listing.get("files", [])
        ]
