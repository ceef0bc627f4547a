"""Wait for, and watch for, versions that have not been gated yet."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import Asset, AssetWatcher, BaseSensorOperator, Context, PokeReturnValue, XComArg, task
from airflow.triggers.base import BaseEventTrigger, TriggerEvent
from asgiref.sync import sync_to_async

from mlgate.airflow.assets import model_asset
from mlgate.airflow.base import retrying_only_outages
from mlgate.airflow.hook import MlflowHook
from mlgate.airflow.templated import as_version, given, is_given, only_path_templated, policy_of
from mlgate.errors import MlgateError, UsageError

if TYPE_CHECKING:
    from mlgate.policy import PolicyLike

log = logging.getLogger(__name__)


def new_versions(model: str, alias: str, after: int | None, mlflow_conn_id: str | None) -> list[int]:
    """The ready versions above `after`, or else above the newest one that the ledger or the alias knows."""
    from mlgate.errors import MissingError
    from mlgate.registry.ledger import Ledger

    registry = MlflowHook(mlflow_conn_id).get_conn()
    try:
        champion = registry.model(model).aliases.get(alias, 0)
    except MissingError as missing:
        log.warning("%s Waiting for its first version.", missing)
        return []
    if after is None:
        after = max([champion, *(entry.last_gated or entry.version or 0 for entry in Ledger(registry, model).read())])
    return registry.versions_above(model, after)


class ModelVersionTrigger(BaseEventTrigger):
    """Fires with `{model, versions}` whenever versions are registered, with all that have arrived.

    It keeps no state of its own: after a restart it goes on from the newest version in the ledger.
    """

    def __init__(
        self,
        model: str,
        *,
        alias: str = "champion",
        after: int | None = None,
        mlflow_conn_id: str | None = None,
        poll_interval: float = 60,
    ) -> None:
        super().__init__()
        self.model = model
        self.alias = alias
        self.after = after
        self.mlflow_conn_id = mlflow_conn_id
        self.poll_interval = poll_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        fields = ("model", "alias", "after", "mlflow_conn_id", "poll_interval")
        return f"{__name__}.ModelVersionTrigger", {field: getattr(self, field) for field in fields}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        # Unlike `asyncio.to_thread`, this leads the hook's request for its connection back to the triggerer's loop.
        # Airflow 3.1's triggerer dies if it comes from elsewhere.
        poll, after = sync_to_async(new_versions, thread_sensitive=False), self.after
        while True:
            try:
                versions = await poll(self.model, self.alias, after, self.mlflow_conn_id)
            except MlgateError as error:
                log.warning("%s", error)
            else:
                if versions:
                    yield TriggerEvent({"model": self.model, "versions": versions})
                    after = versions[-1]
            await asyncio.sleep(self.poll_interval)


class ModelVersionSensor(BaseSensorOperator):
    """Wait for versions that have not been gated. Returns their numbers, oldest first, to `.expand()` over.

    :param policy: Names the model and its alias. Without one, give `model`.
    :param after: Wait for versions above this one. By default, the newest that was gated or holds the alias.
    :param deferrable: Wait in the triggerer, without holding a worker.
    """

    template_fields: Sequence[str] = ("policy", "model", "after", "mlflow_conn_id")

    def __init__(
        self,
        *,
        policy: PolicyLike | None = None,
        model: str | None = None,
        after: Any = None,
        mlflow_conn_id: str | None = None,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.policy = only_path_templated(policy)
        self.model = model
        self.after = after
        self.mlflow_conn_id = mlflow_conn_id
        self.deferrable = deferrable

    def _watched(self) -> dict[str, Any]:
        policy, conn_id = given(self.policy), given(self.mlflow_conn_id)
        if not (policy or given(self.model)):
            raise UsageError("ModelVersionSensor needs a `policy` or a `model`.")
        rules = policy_of(self, policy or {}, self.model)
        after = as_version(self.after) if is_given(self.after) else None
        return dict(model=rules.registered_model, alias=rules.alias, after=after, mlflow_conn_id=conn_id)

    def poke(self, context: Context) -> PokeReturnValue:
        with retrying_only_outages():
            versions = new_versions(**self._watched())
        return PokeReturnValue(bool(versions), versions)

    def execute(self, context: Context) -> Any:
        if not self.deferrable:
            return super().execute(context)
        if not (found := self.poke(context)):
            trigger = ModelVersionTrigger(**self._watched(), poll_interval=self.poke_interval)
            self.defer(trigger=trigger, method_name="execute_complete", timeout=timedelta(seconds=self.timeout))
        return found.xcom_value

    def execute_complete(self, context: Context, event: dict[str, Any]) -> list[int]:
        return list(event["versions"])


def versions_asset(model: str, **options: Any) -> Asset:
    """An asset that gets an event when versions are registered. The options are `ModelVersionTrigger`'s."""
    watcher = AssetWatcher(name="mlgate", trigger=ModelVersionTrigger(model, **options))
    return model_asset(model, "versions", watchers=[watcher])


def registered_versions(otherwise: Any = None) -> XComArg:
    """A task that lists the versions whose registration started this run, or `otherwise` on a run started by hand."""
    return task(task_id="registered_versions")(_list_registered)(otherwise)


def _list_registered(otherwise: Any, triggering_asset_events: Any = None) -> list[int]:
    events = [event for events in triggering_asset_events.values() for event in events]
    versions = {version for event in events for version in event.extra.get("payload", {}).get("versions", ())}
    with retrying_only_outages():
        return sorted(versions) or ([as_version(otherwise)] if is_given(otherwise) else [])
