"""An Airflow connection of type `mlflow`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from airflow.providers.common.compat.sdk import AirflowNotFoundException
from airflow.sdk import BaseHook, Connection

from mlgate.errors import MlgateError, UsageError

if TYPE_CHECKING:
    from mlgate.registry.connection import Registry


class MlflowHook(BaseHook):
    """MLflow's tracking server and model registry.

    :param mlflow_conn_id: By default `mlflow_default` or, where no such connection exists, MLflow's own
        environment variables.
    """

    conn_name_attr = "mlflow_conn_id"
    default_conn_name = "mlflow_default"
    conn_type = "mlflow"
    hook_name = "MLflow"

    def __init__(self, mlflow_conn_id: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Importing skops, MLflow's format for scikit-learn, touches Airflow's deprecated names a thousand times.
        warnings.filterwarnings("ignore", module=r"skops\.io\._utils")
        self.mlflow_conn_id = mlflow_conn_id or self.default_conn_name

    @cached_property
    def _connection(self) -> Connection | None:
        try:
            return self.get_connection(self.mlflow_conn_id)
        except AirflowNotFoundException:
            if self.mlflow_conn_id != self.default_conn_name:
                raise UsageError(f"There is no Airflow connection {self.mlflow_conn_id!r}.") from None
            return None

    @property
    def is_configured(self) -> bool:
        return bool(self._connection or os.environ.get("MLFLOW_TRACKING_URI"))

    def get_conn(self) -> Registry:
        """The registry, with this connection's credentials and no others."""
        from mlgate.registry.access import Access
        from mlgate.registry.connection import Registry

        if not self.is_configured:
            raise UsageError(f"Create the Airflow connection {self.mlflow_conn_id!r}, or set MLFLOW_TRACKING_URI.")
        if (connection := self._connection) is None:
            return Registry.from_environment()
        extra, usual = connection.extra_dejson, "databricks-uc" if connection.conn_type == "databricks" else None
        return Registry(
            _tracking_uri(connection),
            registry_uri=extra.get("registry_uri") or usual,
            access=Access(**_access(connection)),
            experiment=extra.get("experiment") or "mlgate",
            artifact_location=extra.get("artifact_location") or None,
        )

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Point MLflow's own functions, such as `mlflow.sklearn.log_model`, at this connection within a block.

        They take credentials only from the environment, so this sets it, and puts it back afterwards.
        """
        import mlflow

        registry = self.get_conn()
        registry.ping()  # MLflow's own calls take minutes to give up.
        if self._connection is None:
            yield
            return
        service = registry.service
        with patch.dict(os.environ):
            for name, value in service.as_environment().items():
                os.environ.pop(name, None)
                if value:
                    os.environ[name] = str(value)
            mlflow.set_tracking_uri("databricks" if service.kind == "databricks" else service.tracking_uri)
            mlflow.set_registry_uri(service.registry_uri)
            try:
                yield
            finally:
                # None, which MLflow's annotations leave out, hands the choice back to the environment.
                mlflow.set_tracking_uri(None)  # type: ignore[arg-type]
                mlflow.set_registry_uri(None)  # type: ignore[arg-type]

    def test_connection(self) -> tuple[bool, str]:
        try:
            self.get_conn().ping()
        except MlgateError as error:
            return False, str(error)
        return True, "MLflow answered."


def _tracking_uri(connection: Connection) -> str:
    host = (connection.host or "").rstrip("/")
    if not host:
        raise UsageError(f"The connection {connection.conn_id!r} needs MLflow's address as its host.")
    if host in ("databricks", "databricks-uc") or host.startswith(("databricks://", "arn:", "uc:")):
        return host
    if "://" not in host:
        # Unless the user says so, a password does not cross the network in the clear.
        is_open = not any(value for setting, value in _access(connection).items() if setting != "workspace")
        private = is_open or host.split(":")[0] in ("localhost", "127.0.0.1")
        host = f"{connection.schema or ('http' if private else 'https')}://{host}"
    if not connection.port:
        return host
    scheme, _, rest = host.partition("://")
    server, slash, path = rest.partition("/")
    return f"{scheme}://{server.removesuffix(f':{connection.port}')}:{connection.port}{slash}{path}"


def _access(connection: Connection) -> dict[str, Any]:
    extra = connection.extra_dejson
    return {
        "token": extra.get("token") or (None if connection.login else connection.password) or None,
        "username": connection.login or None,
        "password": connection.password if connection.login else None,
        "workspace": extra.get("workspace") or None,
        "session_token": extra.get("aws_session_token") or None,
        "role_arn": extra.get("role_arn") or None,
        "insecure_tls": str(extra.get("insecure_tls")).lower() == "true",
        "server_cert_path": extra.get("server_cert_path") or None,
        "client_cert_path": extra.get("client_cert_path") or None,
    }
