"""Which kind of MLflow an address names: a plain one, Databricks, SageMaker, or one that cannot keep our records."""

from __future__ import annotations

import os
import re
from configparser import ConfigParser
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from mlgate.errors import UsageError
from mlgate.registry.access import Access, take_login

_DATABRICKS_DOMAINS = (".databricks.com", ".azuredatabricks.net", ".databricks.us", ".databricks.azure.us")
_DATABRICKS = re.compile(r"databricks(-uc)?(://(?P<profile>.*))?")
_UNSUITABLE = {
    "uc": "Open-source Unity Catalog has no aliases or tags, so mlgate cannot promote a model there.",
    "azureml": "Azure ML's MLflow has no aliases and cannot order runs by a metric, so mlgate cannot use it.",
}


@dataclass(frozen=True)
class Service:
    """Where the tracking server and the registry are, and what each is sent."""

    kind: Literal["mlflow", "databricks", "sagemaker"]
    """Without credentials of our own, Databricks is left to MLflow's client, and is of the kind `mlflow`."""
    tracking_uri: str
    registry_uri: str
    tracking_access: Access | None
    registry_access: Access | None

    @property
    def is_unity_catalog(self) -> bool:
        return self.registry_uri.startswith("databricks-uc")

    @property
    def is_file_store(self) -> bool:
        scheme = urlsplit(self.tracking_uri).scheme
        return scheme == "file" or (len(scheme) <= 1 and not _DATABRICKS.fullmatch(self.tracking_uri))

    def experiment_name(self, name: str) -> str:
        """Databricks takes only a path. None is assumed, since all of a workspace's users can edit its /Shared."""
        on_databricks = self.kind == "databricks" or _DATABRICKS.fullmatch(self.tracking_uri)
        if on_databricks and not name.startswith("/"):
            raise UsageError(
                f"On Databricks the experiment must be a path, and {name!r} is not. Set the connection's `experiment`,"
                " or MLGATE_EXPERIMENT for the command, to one in a folder that only your team can read."
            )
        return name

    def as_environment(self) -> dict[str, object]:
        """The variables through which MLflow's own client would use these credentials. An empty one is to be unset."""
        access = self.tracking_access or Access()
        tls = {name: getattr(access, name) for name in ("insecure_tls", "server_cert_path", "client_cert_path")}
        login = {name: self.kind == "mlflow" and getattr(access, name) for name in ("token", "username", "password")}
        variables = {f"MLFLOW_TRACKING_{name.upper()}": value for name, value in (tls | login).items()}
        if self.kind == "databricks":
            is_principal = access.username not in (None, "token")
            variables |= dict.fromkeys(name for name in os.environ if name.startswith("DATABRICKS_")) | {
                "DATABRICKS_HOST": self.tracking_uri,
                "DATABRICKS_TOKEN": not is_principal and (access.token or access.password),
                "DATABRICKS_CLIENT_ID": is_principal and access.username,
                "DATABRICKS_CLIENT_SECRET": is_principal and access.password,
            }
        if self.kind == "sagemaker" and access.username:
            keys = {"ACCESS_KEY_ID": access.username, "SECRET_ACCESS_KEY": access.password}
            variables |= {f"AWS_{name}": key for name, key in (keys | {"SESSION_TOKEN": access.session_token}).items()}
        chosen = {"MLFLOW_WORKSPACE": access.workspace, "SAGEMAKER_MLFLOW_ASSUME_ROLE_ARN": access.role_arn}
        return variables | {name: value for name, value in chosen.items() if value}


def service_at(tracking_uri: str, registry_uri: str | None, access: Access | None) -> Service:
    tracking, tracking_access = take_login(tracking_uri, access)
    registry, registry_access = take_login(registry_uri or tracking_uri, access)
    for uri in (tracking, registry):
        if refusal := _UNSUITABLE.get(urlsplit(uri).scheme):
            raise UsageError(refusal)
    if access and access.workspace and not is_web(tracking) and not tracking.startswith("arn:"):
        raise UsageError("A `workspace` needs the web address of an MLflow server.")

    if "arn:" in (tracking[:4], registry[:4]):
        if registry != tracking:
            raise UsageError("SageMaker's MLflow is its own registry, so leave `registry_uri` empty.")
        return Service("sagemaker", tracking, registry, access, access)

    named = _DATABRICKS.fullmatch(tracking)
    is_workspace = named or (urlsplit(tracking).hostname or "").endswith(_DATABRICKS_DOMAINS)
    has_credentials = tracking_access and (tracking_access.token or tracking_access.password)
    if not registry_uri and (named or (is_workspace and has_credentials)):
        registry = f"databricks-uc://{named['profile']}" if named and named["profile"] else "databricks-uc"
    is_own_registry = registry in ("databricks", "databricks-uc")
    if not (has_credentials and (is_workspace or (is_own_registry and is_web(tracking)))):
        return Service("mlflow", tracking, registry, tracking_access, registry_access)

    if registry == tracking and not named:
        registry = "databricks"
    if not (its := _DATABRICKS.fullmatch(registry)) or its["profile"] not in (None, named and named["profile"]):
        raise UsageError("With a Databricks workspace's credentials, `registry_uri` is databricks-uc or databricks.")
    url = _workspace_url(named["profile"]) if named else tracking
    return Service("databricks", url, registry.partition(":")[0], tracking_access, tracking_access)


def is_web(uri: str) -> bool:
    return urlsplit(uri).scheme in ("http", "https")


def _workspace_url(profile: str | None) -> str:
    """Only the address is taken from Databricks' own settings."""
    profiles = ConfigParser(interpolation=None)
    profiles.read(Path(os.environ.get("DATABRICKS_CONFIG_FILE") or "~/.databrickscfg").expanduser())
    host = None if profile else os.environ.get("DATABRICKS_HOST")
    profile = profile or os.environ.get("DATABRICKS_CONFIG_PROFILE") or "DEFAULT"
    if not (host := host or profiles.get(profile, "host", fallback=None)):
        raise UsageError("Give the URL of the Databricks workspace as the connection's host.")
    return (host if "://" in host else f"https://{host}").rstrip("/")
