"""The operator that brings a version from a development registry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from airflow.sdk import Context

from mlgate.airflow.base import PolicyOperator
from mlgate.airflow.hook import MlflowHook
from mlgate.airflow.templated import given


class CopyModelVersionOperator(PolicyOperator):
    """Copy a version into the policy's model, where it has yet to be gated. A retry finds the same copy.

    Returns `{model, version, origin, changed}`, so `task.output["version"]` is what to gate.

    :param from_version: `NAME/VERSION` or `NAME@ALIAS`.
    :param from_conn_id: The MLflow that has it. By default, the same as `mlflow_conn_id`.
    """

    template_fields: Sequence[str] = (*PolicyOperator.template_fields, "from_version", "from_conn_id")

    def __init__(self, *, from_version: str, from_conn_id: str | None = None, **kwargs: Any) -> None:
        kwargs["multiple_outputs"] = True
        super().__init__(**kwargs)
        self.from_version = from_version
        self.from_conn_id = from_conn_id

    def run(self, context: Context) -> dict[str, Any]:
        from mlgate.jobs.releasing import Copy

        source = MlflowHook(self.from_conn_id).get_conn() if given(self.from_conn_id) else None
        copied = self.perform(Copy(original=self.from_version, **self.request(context)), source=source)
        self.log.info("%s", copied)
        self.link_to(context, self.url_of_model())
        return asdict(copied)
