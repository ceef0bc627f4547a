"""What one Airflow user may see. Routes reach MLflow and XComs only through this."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache, cached_property, partial

from airflow.configuration import conf
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session

from mlgate.airflow.base import REPORT_KEY
from mlgate.airflow.hook import MlflowHook
from mlgate.errors import MissingError, UsageError
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.entries import Entry, shown
from mlgate.registry.ledger import Ledger
from mlgate.registry.names import current_names
from mlgate.registry.overview import Overview, overview, overviews
from mlgate.registry.runs import StoredReport, dags_with_records, describe_report, find_reports, load_report
from mlgate.report import Report
from mlgate.report.history import History
from mlgate.workflows.histories import ON_A_REPORT, Histories
from mlgate.workflows.promotion.card import Card, gather_card
from mlgate.workflows.status import OpenAlert, Status, gravest_first

MAX_VALIDATIONS = 30
"""Each takes MLflow 3 ms to find."""


class HiddenError(Exception):
    """It does not exist, or this user may not see it. Which of the two is not told."""


@dataclass
class ModelView:
    status: Status
    may_acknowledge: Callable[[OpenAlert], bool]
    ledger: list[Entry]
    """This and the other lists have the latest first."""
    validations: list[StoredReport]

    @property
    def name(self) -> str:
        return self.status.name


class Reader:
    def __init__(self, dag_ids: Collection[str], editable: Callable[[], Collection[str]]) -> None:
        self._dag_ids = dag_ids
        self._editable = cache(editable)

    @cached_property
    def registry(self) -> Registry:
        return MlflowHook(conf.get("mlgate", "mlflow_conn_id", fallback=None)).get_conn()

    def models(self) -> list[Status]:
        if not self._dag_ids:
            return []
        now = datetime.now(UTC)
        own = (each for each in overviews(self.registry) if self._reads_any(each.actors) or self._knows(each))
        return gravest_first([Status(each, now, self._may_see) for each in own])

    def status(self, name: str) -> Status:
        found = overview(self.registry, name)
        if not self._reads_any(found.actors):
            self._require_a_dag_of(name)
        return Status(found, datetime.now(UTC), self._may_see)

    def model(self, name: str) -> ModelView:
        status = self.status(name)
        return ModelView(
            status,
            may_acknowledge=partial(self.may_acknowledge, status),
            ledger=[entry for entry in reversed(shown(status.overview.entries)) if self._may_see(entry.actor)],
            validations=self._visible(find_reports(self.registry, stage="data", model=name, limit=MAX_VALIDATIONS)),
        )

    def histories(self, status: Status, report_url: Callable[[str], str], last: int) -> Histories:
        ledger = [entry for entry in shown(status.overview.entries) if self._may_see(entry.actor)]
        return Histories(self.registry, status.name, self._may_see, ledger, report_url, last)

    def may_acknowledge(self, status: Status, alert: OpenAlert) -> bool:
        """It takes the right to edit the DAG that raised it or, if none did, one that handles the model."""
        own = alert.problem.actor
        actors = [own] if own and own.dag_id else status.overview.actors
        return any(each.dag_id in self._dag_ids and each.dag_id in self._editable() for each in actors)

    def card(self, name: str, version: int) -> Card:
        self._require_a_dag_of(name)
        return gather_card(self.registry, name, version, may_see=self._may_see)

    def report(self, run_id: str, report_url: Callable[[str], str]) -> tuple[Report, StoredReport, History | None]:
        """A report, its record and, if it is about a window, the windows up to that one."""
        stored = describe_report(self.registry, run_id)
        if not self._may_see(stored.actor):
            raise HiddenError
        if stored.model:
            stored = replace(stored, model=current_names(self.registry).get(stored.model, stored.model))
        if stored.actor.dag_id is None:
            self._require_a_dag_of(stored.model or "")
        history = None
        if stored.model and stored.window and stored.stage == "monitor":
            histories = Histories(self.registry, stored.model, self._may_see, report_url=report_url, last=ON_A_REPORT)
            history = histories.of(stored.tags.get("timeline", ""), up_to=stored.window)
        try:
            return load_report(self.registry, run_id), stored, history
        except MissingError as lost:
            # This user may know that the record exists, and so why it cannot be shown.
            raise UsageError(str(lost)) from None

    def task_report(self, task: Actor) -> Report:
        """A report that is not in MLflow, from the XCom of the task that made it."""
        if task.dag_id not in self._dag_ids or not (task.run_id and task.task_id):
            raise HiddenError
        query = XComModel.get_many(
            key=REPORT_KEY, dag_ids=task.dag_id, run_id=task.run_id, task_ids=task.task_id, map_indexes=task.map_index
        )
        with create_session() as session:
            if (xcom := session.scalars(query).first()) is None:
                raise HiddenError
            # Airflow's own way of reading would build any object that the value names.
            return Report.from_json(xcom.value)

    def _require_a_dag_of(self, name: str) -> None:
        """Raises unless the user may read a DAG that handles the model."""
        if any(dag_id in self._dag_ids for dag_id in dags_with_records(self.registry, name)):
            return
        with suppress(UsageError):
            if self._reads_any(entry.actor for entry in Ledger(self.registry, name).read()):
                return
        raise HiddenError

    def _knows(self, found: Overview) -> bool:
        """Of a model whose lost records may have named the user's DAG."""
        return bool(found.faults) and any(
            each in self._dag_ids for each in dags_with_records(self.registry, found.name)
        )

    def _reads_any(self, actors: Iterable[Actor]) -> bool:
        return any(actor.dag_id in self._dag_ids for actor in actors)

    def _may_see(self, actor: Actor) -> bool:
        """Given that the user may see the model."""
        return actor.dag_id is None or actor.dag_id in self._dag_ids

    def _visible(self, reports: Iterable[StoredReport]) -> list[StoredReport]:
        return [stored for stored in reports if self._may_see(stored.actor)]
