"""How a connection proves who it is, and keeps that out of its addresses and messages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote, urlsplit

from mlgate.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Access:
    """The credentials and TLS options of one connection. They are never put in the environment."""

    token: str | None = field(default=None, repr=False)
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    workspace: str | None = None
    """One of the workspaces into which an MLflow server is divided."""
    session_token: str | None = field(default=None, repr=False)
    role_arn: str | None = None
    """These two are for SageMaker, where the user and password are an AWS key's id and secret."""
    insecure_tls: bool = False
    server_cert_path: str | None = None
    client_cert_path: str | None = None

    def __post_init__(self) -> None:
        if self.insecure_tls and self.server_cert_path:
            raise UsageError("An MLflow connection cannot both name the server's certificate and ignore TLS.")


def take_login(uri: str, access: Access | None) -> tuple[str, Access | None]:
    """Move a user and password out of a web address, which MLflow prints."""
    uri = uri.strip()
    with suppress(ValueError):
        parts = urlsplit(uri)
        if uri and parts.scheme not in ("http", "https"):
            return uri, access
        if parts.hostname and parts.port != 0 and "@" not in "".join(parts[2:]):
            if parts.password:
                login: dict[str, Any] = {"username": unquote(parts.username or ""), "password": unquote(parts.password)}
                access = replace(access or Access(), **login)
            return without_login(uri), access
    raise UsageError("MLflow's address is not a valid URL; special characters in a password must be percent-encoded.")


def without_login(uri: str) -> str:
    return re.sub(r"(?<=://).*@", "", uri).split("?")[0].rstrip("/")


def censored(text: str, accesses: Iterable[Access | None]) -> str:
    secrets = [os.environ.get(f"MLFLOW_TRACKING_{name}") for name in ("TOKEN", "PASSWORD")]
    secrets += [
        secret for access in accesses if access for secret in (access.token, access.password, access.session_token)
    ]
    for secret in filter(None, secrets):
        text = text.replace(secret, "***")
    return re.sub(r"\w[\w+]*://\S+", lambda uri: without_login(uri[0]), text)
