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
        extra = connection.extra_dejson
        return Registry(
            _tracking_uri(connection),
            registry_uri=extra.get("registry_uri"),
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

        self.get_conn().ping()  # MLflow's own calls take minutes to give up.
        if (connection := self._connection) is None:
            yield
            return
        with patch.dict(os.environ):
            for setting, value in _access(connection).items():
                os.environ.pop(f"MLFLOW_TRACKING_{setting.upper()}", None)
                if value:
                    os.environ[f"MLFLOW_TRACKING_{setting.upper()}"] = str(value)
            mlflow.set_tracking_uri(_tracking_uri(connection))
            mlflow.set_registry_uri(connection.extra_dejson.get("registry_uri") or _tracking_uri(connection))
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
    if "://" not in host and not host.startswith("databricks"):
        # Unless the user says so, a password does not cross the network in the clear.
        private = not any(_access(connection).values()) or host.split(":")[0] in ("localhost", "127.0.0.1")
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
        "insecure_tls": str(extra.get("insecure_tls")).lower() == "true",
        "server_cert_path": extra.get("server_cert_path") or None,
        "client_cert_path": extra.get("client_cert_path") or None,
    }
