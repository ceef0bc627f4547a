"""What Airflow learns of the provider through its entry point."""

from typing import Any

from mlgate.extras import FULL, SKINNY


def _field(label: str, kind: str = "string") -> dict[str, Any]:
    return {"label": label, "schema": {"type": [kind, "null"]}}


def get_provider_info() -> dict[str, Any]:
    return {
        "package-name": FULL,
        "name": "mlgate",
        "description": "Validate data, gate MLflow promotions and monitor for drift, from one policy file.",
        "extra-links": ["mlgate.airflow.base.ReportLink"],
        "connection-types": [
            {
                "connection-type": "mlflow",
                "hook-class-name": "mlgate.airflow.hook.MlflowHook",
                "hook-name": "MLflow",
                "conn-fields": {
                    "registry_uri": _field("Registry URI, if it differs"),
                    "workspace": _field("Workspace, if the server has them"),
                    "experiment": _field("Experiment for mlgate's records"),
                    "artifact_location": _field("That experiment's artifact location"),
                    "server_cert_path": _field("CA bundle (path)"),
                    "client_cert_path": _field("Client certificate (path)"),
                    "insecure_tls": _field("Skip TLS verification", "boolean"),
                },
                "ui-field-behaviour": {
                    "hidden-fields": ["schema", "port"],
                    "relabeling": {"host": "Tracking URI", "login": "User", "password": "Password, or token"},
                    "placeholders": {"host": "https://mlflow.example.com", "login": "Leave empty to use a token"},
                },
            }
        ],
    }


def get_skinny_provider_info() -> dict[str, Any]:
    """Airflow refuses a provider whose name is not its distribution's."""
    return get_provider_info() | {"package-name": SKINNY}
