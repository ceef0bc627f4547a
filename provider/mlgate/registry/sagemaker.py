"""SageMaker's MLflow: the usual calls, signed with AWS keys.

AWS's own plugin signs for the process's one tracking URI, so it cannot serve two connections.
"""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from mlflow.store.artifact.s3_artifact_repo import S3ArtifactRepository

from mlgate.errors import UsageError
from mlgate.extras import import_extra
from mlgate.registry.access import Access
from mlgate.registry.services import Service
from mlgate.registry.stores import Credentials, Stores

_ARN = re.compile(r"arn:aws[\w-]*:sagemaker:(?P<region>[\w-]+):\d+:(?P<kind>mlflow-(tracking-server|app))/.+")
_KINDS = {  # The endpoint, the header that names the server, and the service's name in a signature.
    "mlflow-tracking-server": ("{}.experiments.sagemaker.aws", "x-mlflow-sm-tracking-server-arn", "sagemaker-mlflow"),
    "mlflow-app": ("mlflow.sagemaker.{}.app.aws", "x-sm-mlflow-app-arn", "sagemaker"),
}


class SageMakerStores(Stores):
    def __init__(self, service: Service) -> None:
        if not (arn := _ARN.fullmatch(service.tracking_uri)):
            raise UsageError(f"{service.tracking_uri} is not the ARN of an MLflow tracking server or app in SageMaker.")
        host, self._header, self._signing_name = _KINDS[arn["kind"]]
        self._arn, self._region, self._access = arn[0], arn["region"], service.tracking_access or Access()
        url = os.environ.get("SAGEMAKER_MLFLOW_CUSTOM_ENDPOINT") or f"https://{host.format(self._region)}"
        # The keys only sign. They are never sent.
        unsigned = replace(self._access, token=None, username=None, password=None)
        super().__init__(Service("mlflow", url, url, unsigned, unsigned))

    def credentials(self, uri: str, access: Access | None) -> Any:
        if access is not self.service.tracking_access:
            return super().credentials(uri, access)
        return Credentials(uri, access or Access(), signer=partial(self._sign, self._keys.get_frozen_credentials()))

    def artifacts(self, uri: str) -> Any:
        if not uri.startswith("s3:"):
            return super().artifacts(uri)
        keys = self._keys.get_frozen_credentials()
        return S3ArtifactRepository(uri, keys.access_key, keys.secret_key, keys.token)

    @cached_property
    def _keys(self) -> Any:
        """The connection's or, if it has none, those of the worker's own role."""
        access, boto3 = self._access, import_extra("boto3", "sagemaker")
        from botocore.credentials import AssumeRoleCredentialFetcher, DeferredRefreshableCredentials

        session = boto3.Session(access.username, access.password, access.session_token, self._region)
        if (keys := session.get_credentials()) is None:
            raise UsageError("SageMaker needs AWS credentials: a connection's login and password, or a role.")
        if role := access.role_arn or os.environ.get("SAGEMAKER_MLFLOW_ASSUME_ROLE_ARN"):
            fetcher = AssumeRoleCredentialFetcher(session.client, keys, role)
            return DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
        return keys

    def _sign(self, keys: Any, request: Any) -> Any:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        path, mark, query = request.url.partition("?")
        request.url = path + mark + query.replace("+", "%20")  # A signature knows only this spelling of a space.
        headers = {self._header: self._arn, "X-Amz-Content-SHA256": hashlib.sha256(body).hexdigest()}
        signed = AWSRequest(request.method, request.url, headers, body)
        SigV4Auth(keys, self._signing_name, self._region).add_auth(signed)
        request.headers.update(signed.headers.items())
        return request
