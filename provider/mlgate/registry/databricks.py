"""Databricks, with a connection's credentials. MLflow's own stores take them only from the environment or a profile."""

# mypy: allow-untyped-calls

from __future__ import annotations

import posixpath
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlflow.entities import FileInfo
from mlflow.exceptions import MlflowException
from mlflow.protos import databricks_uc_registry_messages_pb2 as catalog
from mlflow.store._unity_catalog.registry.rest_store import UcModelRegistryStore
from mlflow.store.artifact import databricks_artifact_repo as tracked
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.presigned_url_artifact_repo import PresignedUrlArtifactRepository
from mlflow.utils._unity_catalog_utils import get_artifact_repo_from_storage_info
from mlflow.utils.file_utils import download_file_using_http_uri
from mlflow.utils.proto_json_utils import message_to_json
from mlflow.utils.uri import is_databricks_acled_artifacts_uri

from mlgate.errors import UsageError
from mlgate.registry.access import Access
from mlgate.registry.stores import Credentials, ModelStore, Stores, TrackingStore, call, request, save


class DatabricksStores(Stores):
    _token: str
    _expires = 0.0

    def tracking(self) -> Any:
        return TrackingStore(self._credentials)

    def models(self) -> Any:
        return (_Catalog if self.service.is_unity_catalog else ModelStore)(self._credentials)

    def artifacts(self, uri: str) -> Any:
        if not uri.startswith("dbfs:"):
            return super().artifacts(uri)
        if is_databricks_acled_artifacts_uri(uri):
            return _TrackedFiles(uri, self._credentials)
        if uri.startswith("dbfs:/Volumes/"):
            return _Files(uri.removeprefix("dbfs:"), self._credentials)
        raise UsageError("Files in the DBFS root cannot be reached. Keep them in a volume, or let MLflow manage them.")

    def version_files(self, name: str, version: str) -> Any:
        if self.service.is_unity_catalog:
            return self.models().files(name, version, catalog.MODEL_VERSION_OPERATION_READ)
        return _WorkspaceVersionFiles(name, version, self._credentials)

    def _credentials(self) -> Credentials:
        url, access = self.service.tracking_uri, self.service.tracking_access or Access()
        if access.username in (None, "token"):
            return Credentials(url, replace(access, token=access.token or access.password, username=None))
        if time.monotonic() >= self._expires:
            # A login is a service principal, whose secret buys a token for an hour.
            form = {"grant_type": "client_credentials", "scope": "all-apis"}
            grant = request(Credentials(url, access), "/oidc/v1/token", "POST", data=form)
            self._token, self._expires = grant["access_token"], time.monotonic() + grant["expires_in"] / 2
        return Credentials(url, replace(access, token=self._token, username=None))


class _Catalog(UcModelRegistryStore):
    def __init__(self, credentials: Callable[[], Credentials]) -> None:
        super().__init__("databricks-uc", "databricks")
        self.get_host_creds = self.get_tracking_host_creds = partial(credentials)

    def _call_endpoint(self, api: Any, json_body: Any, *_: Any, **__: Any) -> Any:
        route, response = self._get_endpoint_from_method(api), self._get_response_from_method(api)
        return call(self.get_host_creds(), route, json_body, response)

    def _get_artifact_repo(self, model_version: Any, *_: Any, **__: Any) -> Any:
        return self.files(model_version.name, model_version.version, catalog.MODEL_VERSION_OPERATION_READ_WRITE)

    def files(self, name: str, version: str, operation: Any) -> Any:
        """A version's files: through the workspace if it says so, or else in its storage, with borrowed keys."""
        name = name.lower()

        def ask(question: Any) -> Any:
            return self._call_endpoint(type(question), message_to_json(question))

        def borrow() -> Any:
            wanted = {"name": name, "version": version, "operation": operation}
            return ask(catalog.GenerateTemporaryModelVersionCredentialsRequest(**wanted)).credentials

        route = self._get_endpoint_from_method(catalog.IsDatabricksSdkModelsArtifactRepositoryEnabledRequest)
        if request(self.get_host_creds(), *route).get("is_databricks_sdk_models_artifact_repository_enabled"):
            return _Files(f"/Models/{name.replace('.', '/')}/{version}", self.get_host_creds)
        if (keys := borrow()).storage_mode == catalog.StorageMode.DEFAULT_STORAGE:
            return PresignedUrlArtifactRepository(self.get_host_creds(), name, version)
        return get_artifact_repo_from_storage_info(self.get_model_version_download_uri(name, version), keys, borrow)


class _TrackedFiles(tracked.DatabricksArtifactRepository):
    """The files of a run or a logged model, by links that the workspace signs."""

    def __init__(self, uri: str, credentials: Callable[[], Credentials]) -> None:
        self._credentials = credentials
        super().__init__(uri)

    def _call_endpoint(
        self, service: Any, api: Any, json_body: Any = None, path_params: Any = None, *_: Any, **__: Any
    ) -> Any:
        endpoint, method = tracked._SERVICE_AND_METHOD_TO_INFO[service][api]
        return call(self._credentials(), (endpoint.format(**path_params or {}), method), json_body, api.Response())


class _Listed(ArtifactRepository):
    """Files that are listed a page at a time, and can only be read."""

    def __init__(self, root: str, credentials: Callable[[], Credentials]) -> None:
        super().__init__(root)
        self._credentials = credentials

    def _entries(self, endpoint: str, field: str, **query: str) -> list[dict[str, Any]]:
        page = request(self._credentials(), endpoint, "GET", params=query)
        token = page.get("next_page_token")
        rest = self._entries(endpoint, field, **query | {"page_token": token}) if token else []
        return [*page.get(field, []), *rest]

    def log_artifact(self, local_file: str, artifact_path: str | None = None) -> None:
        raise NotImplementedError

    def log_artifacts(self, local_dir: str, artifact_path: str | None = None) -> None:
        for file in filter(Path.is_file, Path(local_dir).rglob("*")):
            self.log_artifact(str(file), Path(artifact_path or "", file.parent.relative_to(local_dir)).as_posix())


class _Files(_Listed):
    """A folder of the workspace's Files API."""

    def _endpoint(self, kind: str, *path: str) -> str:
        return quote(posixpath.normpath(posixpath.join(f"/api/2.0/fs/{kind}{self.artifact_uri}", *path)))

    def list_artifacts(self, path: str | None = None) -> list[FileInfo]:
        try:
            entries = self._entries(self._endpoint("directories", path or ""), "contents")
        except MlflowException as error:
            if error.get_http_status_code() != 404:
                raise
            return []
        return [FileInfo(posixpath.join(path or "", entry["name"]), entry["is_directory"], None) for entry in entries]

    def _download_file(self, remote_file_path: str, local_path: str) -> None:
        save(request(self._credentials(), self._endpoint("files", remote_file_path), "GET", stream=True), local_path)

    def log_artifact(self, local_file: str, artifact_path: str | None = None) -> None:
        endpoint = self._endpoint("files", artifact_path or "", Path(local_file).name)
        request(self._credentials(), endpoint, "PUT", params={"overwrite": "true"}, data=Path(local_file).read_bytes())


class _WorkspaceVersionFiles(_Listed):
    """A version in the registry that came before Unity Catalog."""

    def __init__(self, name: str, version: str, credentials: Callable[[], Credentials]) -> None:
        super().__init__(f"models:/{name}/{version}", credentials)
        self._version = {"name": name, "version": version}

    def list_artifacts(self, path: str | None = None) -> list[FileInfo]:
        found = self._entries(
            "/api/2.0/mlflow/model-versions/list-artifacts", "files", **self._version, path=path or ""
        )
        return [FileInfo(file["path"], file["is_dir"], None) for file in found if file["path"] != path]

    def _download_file(self, remote_file_path: str, local_path: str) -> None:
        endpoint = "/api/2.0/mlflow/model-versions/get-signed-download-uri"
        link = request(self._credentials(), endpoint, "GET", params={**self._version, "path": remote_file_path})
        headers = {header["name"]: header["value"] for header in link.get("headers", [])}
        download_file_using_http_uri(link["signed_uri"], local_path, headers=headers)
