"""What one Airflow user may see. Routes reach MLflow and XComs only through this."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from airflow.configuration import conf
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session

from mlgate.airflow.base import REPORT_KEY
from mlgate.airflow.hook import MlflowHook
from mlgate.errors import MissingError, UsageError
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.entries import RESULTS, Entry, shown
from mlgate.registry.ledger import NEWEST, Ledger
from mlgate.registry.names import current_names, recorded_name
from mlgate.registry.problems import Problem, open_problems
from mlgate.registry.runs import StoredReport, dags_with_records, describe_report, find_reports, load_report
from mlgate.registry.timeline import newest_windows
from mlgate.report import Report
from mlgate.workflows.promotion.card import Card, gather_card

MAX_VALIDATIONS = 200
"""A page fetches them in one search."""
WINDOWS_ON_A_REPORT = 60
_MODELS_AT_ONCE = 8


class HiddenError(Exception):
    """It does not exist, or this user may not see it. Which of the two is not told."""


@dataclass
class ModelView:
    name: str
    champions: dict[str, int] = field(default_factory=dict)
    """By alias, as the registry has them now."""
    ledger: list[Entry] = field(default_factory=list)
    """This and the other lists have the latest first."""
    alerts: list[Problem] = field(default_factory=list)
    validations: list[StoredReport] = field(default_factory=list)
    windows: list[StoredReport] = field(default_factory=list)
    fault: str = ""

    @property
    def last_result(self) -> Entry | None:
        return next((entry for entry in self.ledger if entry.action in RESULTS), None)


class Reader:
    def __init__(self, dag_ids: Collection[str]) -> None:
        self._dag_ids = dag_ids

    @cached_property
    def _registry(self) -> Registry:
        return MlflowHook(conf.get("mlgate", "mlflow_conn_id", fallback=None)).get_conn()

    def models(self) -> list[ModelView]:
        """Without their windows. Those with alerts come first."""
        if not self._dag_ids:
            return []
        validations = find_reports(self._registry, stage="data", limit=MAX_VALIDATIONS)
        problems = open_problems(self._registry)
        names = {stored.model: stored.model for stored in validations if stored.model} | current_names(self._registry)

        def sum_up(name: str) -> ModelView | None:
            with suppress(HiddenError):
                recorded = recorded_name(self._registry, name)
                view = self._view(name, problems.get(recorded, ()), about=NEWEST)
                view.validations = self._visible(stored for stored in validations if stored.model == recorded)
                return view
            return None

        with ThreadPoolExecutor(_MODELS_AT_ONCE) as pool:
            views = pool.map(sum_up, set(names.values()))
            return sorted(filter(None, views), key=lambda view: (not view.alerts, view.name))

    def model(self, name: str) -> ModelView:
        view = self._view(name, open_problems(self._registry).get(recorded_name(self._registry, name), ()))
        view.validations = self._visible(find_reports(self._registry, stage="data", model=name, limit=MAX_VALIDATIONS))
        view.windows = self._visible(newest_windows(self._registry, name))
        return view

    def card(self, name: str, version: int) -> Card:
        self._view(name, ())
        return gather_card(self._registry, name, version, may_see=self._may_see)

    def report(self, run_id: str) -> tuple[Report, StoredReport, list[StoredReport]]:
        """A report, its record and, if it is about a window, the windows up to that one."""
        stored = describe_report(self._registry, run_id)
        if not self._may_see(stored.actor):
            raise HiddenError
        if stored.model:
            stored = replace(stored, model=current_names(self._registry).get(stored.model, stored.model))
        if stored.actor.dag_id is None:
            self._view(stored.model or "", ())
        windows = []
        if stored.model and (timeline := stored.tags.get("timeline")):
            windows = newest_windows(
                self._registry, stored.model, timeline=timeline, count=WINDOWS_ON_A_REPORT, up_to=stored
            )
        try:
            return load_report(self._registry, run_id), stored, self._visible(windows)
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

    def _view(self, name: str, problems: Iterable[Problem | MissingError], about: float = 0) -> ModelView:
        """Raises unless the user may read a DAG that handles the model."""
        view = ModelView(name)
        entries: Sequence[Entry] = ()
        try:
            entries = Ledger(self._registry, name).read(about)
            held = self._registry.model(name).aliases
            view.champions = {entry.alias: held[entry.alias] for entry in entries if entry.alias in held}
        except MissingError:
            pass  # Its data can be validated before any version is registered.
        except UsageError as fault:
            view.fault = str(fault)

        handled = any(entry.actor.dag_id in self._dag_ids for entry in entries)
        if not (handled or any(dag_id in self._dag_ids for dag_id in dags_with_records(self._registry, name))):
            raise HiddenError
        latest_first = sorted(shown(entries), key=lambda entry: -entry.seq)
        view.ledger = [entry for entry in latest_first if self._may_see(entry.actor)]
        for problem in problems:
            if isinstance(problem, MissingError):
                view.fault = view.fault or str(problem)
            elif self._may_see_alert(problem):
                view.alerts.append(problem)
        view.alerts.sort(key=lambda problem: problem.severity)
        return view

    def _may_see(self, actor: Actor) -> bool:
        """Given that the user may see the model."""
        return actor.dag_id is None or actor.dag_id in self._dag_ids

    def _may_see_alert(self, problem: Problem) -> bool:
        with suppress(MissingError):
            return self._may_see(describe_report(self._registry, problem.report).actor)
        return False

    def _visible(self, reports: Iterable[StoredReport]) -> list[StoredReport]:
        return [stored for stored in reports if self._may_see(stored.actor)]
