"""MLflow's stores, each with credentials and time limits of its own.

MLflow's client reads both from the environment, which all the connections of a process share, and by default it takes
four minutes to notice that a server is down. It has no public way to change that for one connection, so the stores
here override private methods. A test fails if a new MLflow stops calling them.
"""

# mypy: allow-untyped-calls

from __future__ import annotations

import json
import logging
import posixpath
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from mlflow import MlflowClient
from mlflow.entities import FileInfo
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException, RestException, get_error_code
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.artifact.http_artifact_repo import HttpArtifactRepository
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.store.model_registry.rest_store import RestStore as ModelRestStore
from mlflow.store.tracking.rest_store import RestStore as TrackingRestStore
from mlflow.tracking._model_registry.client import ModelRegistryClient
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.proto_json_utils import parse_dict
from mlflow.utils.rest_utils import MlflowHostCreds, http_request
from mlflow.utils.uri import validate_path_is_safe
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from mlgate.registry.access import Access
from mlgate.registry.services import Service, is_web

CONNECT_SECONDS = 5
ANSWER_SECONDS = 15
RETRY_SECONDS = 3
_ARTIFACTS = "/api/2.0/mlflow-artifacts/artifacts"

# Early MLflow has Alembic announce itself whenever it opens a database. It resets the level, so this is a filter.
logging.getLogger("alembic.runtime.migration").addFilter(lambda record: record.funcName != "__init__")


class ForeignAnswerError(MlflowException):
    """An answer that does not come from MLflow's own code, such as a proxy's. MLflow would lose its status."""

    def __init__(self, status: int) -> None:
        no_error = status < 400
        self._status = 502 if no_error else status
        message = f"HTTP {status}{', but not from MLflow; it may be a login page' * no_error}."
        super().__init__(message, get_error_code(self._status))

    def get_http_status_code(self) -> int:
        return self._status


class Credentials(MlflowHostCreds):
    """All that a request carries to say who sends it. `signer` has the last word on it."""

    def __init__(self, uri: str, access: Access, signer: Any = None) -> None:
        super().__init__(
            uri,
            token=access.token,
            username=access.username,
            password=access.password,
            ignore_tls_verification=access.insecure_tls,
            server_cert_path=access.server_cert_path,
            client_cert_path=access.client_cert_path,
        )
        self.headers = {"X-MLFLOW-WORKSPACE": access.workspace} if access.workspace else {}
        self.signer = signer


class Stores:
    """Those of a plain MLflow: a server, a database or a folder."""

    def __init__(self, service: Service) -> None:
        self.service = service

    def tracking(self) -> Any:
        if is_web(uri := self.service.tracking_uri):
            return TrackingStore(partial(self.credentials, uri, self.service.tracking_access))
        _knock(uri)
        return MlflowClient(uri, uri)._tracking_client.store

    def models(self) -> Any:
        if is_web(uri := self.service.registry_uri):
            return ModelStore(partial(self.credentials, uri, self.service.registry_access))
        _knock(uri)
        return ModelRegistryClient(uri, self.service.tracking_uri).store

    def artifacts(self, uri: str) -> Any:
        servers, access = (self.service.tracking_uri, self.service.registry_uri), self.service.tracking_access
        store = get_artifact_repository(uri, *servers)
        if not isinstance(store, HttpArtifactRepository):
            return store
        if access and urlsplit(store.artifact_uri)[:2] not in (urlsplit(server)[:2] for server in servers):
            # Whoever registers a version chooses where its files are, and must not be sent our credentials.
            access = Access(insecure_tls=access.insecure_tls, server_cert_path=access.server_cert_path)
        return _ServedArtifacts(store.artifact_uri, partial(self.credentials, access=access), presigns=access is None)

    def version_files(self, name: str, version: str) -> Any:
        """A version's files, if the registry keeps them itself and lends credentials for them. Otherwise None."""
        is_lent = self.service.registry_uri.startswith("databricks")
        return self.artifacts(f"models:/{name}/{version}") if is_lent else None

    def credentials(self, uri: str, access: Access | None) -> Any:
        return get_default_host_creds(uri) if access is None else Credentials(uri, access)


def _knock(uri: str) -> None:
    """Fail now if a database is down. MLflow would go on trying for minutes."""
    dialect = urlsplit(uri).scheme.split("+")[0]
    if dialect in DATABASE_ENGINES and dialect != "sqlite":
        import sqlalchemy

        limit = {"timeout" if dialect == "mssql" else "connect_timeout": CONNECT_SECONDS}
        sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool, connect_args=limit).connect().close()


def request(credentials: Any, endpoint: str, method: str, **options: Any) -> Any:
    """The fields of the server's answer or, with `stream`, the response. It tries for a few seconds.

    All our calls can be repeated: a run that is created twice leaves one unfinished, and those are never read.
    """
    answer_seconds = MLFLOW_HTTP_REQUEST_TIMEOUT.get() if MLFLOW_HTTP_REQUEST_TIMEOUT.is_set() else ANSWER_SECONDS
    options |= {"max_retries": 0, "raise_on_status": False, "timeout": (CONNECT_SECONDS, answer_seconds)}
    # The process has one cookie jar, which would pass a proxy's session from one connection to another.
    options |= {"extra_headers": {"Cookie": ""}, "hooks": {"response": _drop_cookies}}
    if isinstance(credentials, Credentials):
        options |= {"extra_headers": {"Cookie": "", **credentials.headers}, "auth": credentials.signer}

    def send() -> Any:
        response = http_request(credentials, endpoint, method, **options)
        return response if options.get("stream") and response.ok else _fields(response, method)

    patience: dict[str, Any] = {"stop": stop_after_delay(RETRY_SECONDS), "wait": wait_fixed(RETRY_SECONDS / 6)}
    return Retrying(retry=retry_if_exception(may_succeed_later), reraise=True, **patience)(send)


def _fields(response: Any, method: str) -> dict[str, Any]:
    try:
        # An empty answer to a question would read as a model that has no champion.
        fields = response.json() if response.content or method == "GET" else {}
    except ValueError:
        fields = None
    if isinstance(fields, dict) and response.ok:
        return fields
    if isinstance(fields, dict) and "error_code" in fields and response.status_code not in (401, 403):
        raise RestException(fields)
    raise ForeignAnswerError(response.status_code)


def _drop_cookies(response: Any, **_: Any) -> None:
    if received := getattr(response.raw, "_original_response", None):
        del received.msg["Set-Cookie"]


def may_succeed_later(error: BaseException) -> bool:
    status = error.get_http_status_code() if isinstance(error, MlflowException) else 0
    return bool(status >= 500 or status in (408, 429))


def call(credentials: Any, route: tuple[str, str], body: str | None, response: Any) -> Any:
    """Fill one of MLflow's messages with the server's answer."""
    arguments = {"params" if route[1] == "GET" else "json": json.loads(body or "{}")}
    parse_dict(request(credentials, *route, **arguments), response)
    return response


def save(response: Any, path: str) -> None:
    with response, Path(path).open("wb") as file:
        file.writelines(response.iter_content(2**20))


class TrackingStore(TrackingRestStore):
    def _call_endpoint(self, api: Any, json_body: Any = None, endpoint: Any = None, *_: Any, **__: Any) -> Any:
        usual, method = self._METHOD_TO_INFO[api]
        return call(self.get_host_creds(), (endpoint or usual, method), json_body, api.Response())


class ModelStore(ModelRestStore):
    def _call_endpoint(self, api: Any, json_body: Any, *_: Any, **__: Any) -> Any:
        route = self._get_endpoint_from_method(api)
        return call(self.get_host_creds(), route, json_body, api.Response())


class _ServedArtifacts(HttpArtifactRepository):
    """Files that pass through the server."""

    def __init__(self, uri: str, credentials: Callable[[str], Any], *, presigns: bool) -> None:
        super().__init__(uri)
        self._credentials, self._may_presign = credentials, presigns
        self._failures: list[Exception] = []
        self._listing: Callable[[str | None], list[FileInfo]] = self._list

    def _presigns(self, *questions: str) -> bool:
        """MLflow's presigned transfers know only the environment's credentials. Early MLflow has none of these."""
        return self._may_presign and any(getattr(self, question, bool)() for question in questions)

    def log_artifact(self, local_file: str, artifact_path: str | None = None) -> None:
        if self._presigns("_is_artifacts_presigned_only"):
            super().log_artifact(local_file, artifact_path)
            return
        file = Path(local_file)
        self._transfer("PUT", posixpath.join(artifact_path or "", file.name), data=file.read_bytes())

    def _is_directory(self, artifact_path: str) -> bool:
        """MLflow would ask the server. All that we fetch by name is a folder, or a file with a suffix."""
        return not posixpath.splitext(artifact_path)[1]

    def download_artifacts(self, artifact_path: str, dst_path: str | None = None) -> Any:
        self._listing = cache(self._list)  # MLflow lists a model's folder twice.
        try:
            return super().download_artifacts(artifact_path, dst_path)
        except MlflowException as summary:
            # MLflow sums up its threads' failures in a text, which loses their status.
            raise next(iter(self._failures), summary) from None
        finally:
            self._listing = self._list

    def _download_file(self, remote_file_path: str, local_path: str) -> None:
        if self._presigns("_is_artifacts_presigned_only", "_is_multipart_download_enabled"):
            super()._download_file(remote_file_path, local_path)
            return
        try:
            save(self._transfer("GET", remote_file_path, stream=True), local_path)
        except MlflowException as failure:
            self._failures.append(failure)
            raise

    def _transfer(self, method: str, path: str, **options: Any) -> Any:
        return request(self._credentials(self.artifact_uri), quote(f"/{path}"), method, **options)

    def list_artifacts(self, path: str | None = None) -> list[FileInfo]:
        return self._listing(path)

    def _list(self, path: str | None) -> list[FileInfo]:
        server, _, root = self.artifact_uri.partition(_ARTIFACTS)
        folder = posixpath.join(root, path or "").strip("/")
        listing = request(self._credentials(server), _ARTIFACTS, "GET", params={"path": folder})
        files = {validate_path_is_safe(file["path"]): file["is_dir"] for file in listing.get("files", [])}
        if path and files == {posixpath.basename(path): False} and not self._is_listed_as_folder(path):
            return []  # Some stores list a file as its own content.
        return [FileInfo(posixpath.join(path or "", name), is_folder, None) for name, is_folder in files.items()]

    def _is_listed_as_folder(self, path: str) -> bool:
        return any(found.is_dir and found.path == path for found in self.list_artifacts(posixpath.dirname(path)))
