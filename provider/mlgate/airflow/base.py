"""What every operator does: load the policy, reach MLflow, show the report, and tell refusals from outages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from urllib.parse import urlencode

from airflow.providers.common.compat.sdk import AirflowFailException, conf
from airflow.sdk import Asset, AssetAlias, BaseOperator, BaseOperatorLink, Context, ObjectStoragePath

from mlgate.airflow.hook import MlflowHook
from mlgate.airflow.metrics import count_verdict
from mlgate.airflow.notifying import Notice, Notifiers, channels, route, send_to
from mlgate.airflow.templated import (
    find_policy,
    given,
    is_given,
    local_path,
    only_path_templated,
    policy_of,
)
from mlgate.errors import MlgateError, UnreachableError, UsageError, without_message
from mlgate.extras import FULL, is_skinny
from mlgate.garbage import collected_seldom

if TYPE_CHECKING:
    from mlgate.jobs.interpreter import Interpreter
    from mlgate.jobs.job import Job, Source
    from mlgate.policy import Policy, PolicyLike
    from mlgate.registry.actor import Actor
    from mlgate.registry.connection import Registry
    from mlgate.registry.problems import Alert
    from mlgate.report import Report
    from mlgate.tables.logins import Login
    from mlgate.workflows.results import Checked

T = TypeVar("T")

LINK_KEY = "mlgate_report_url"
REPORT_KEY = "mlgate_report"
PAGE = "/mlgate"


class ReportLink(BaseOperatorLink):
    """The button on a task that opens its report."""

    @property
    def name(self) -> str:
        return "Report"

    @property
    def xcom_key(self) -> str:
        return LINK_KEY

    def get_link(self, operator: BaseOperator, *, ti_key: Any) -> str:
        return getattr(operator, "report_url", "")


class PolicyOperator(BaseOperator):
    """The base of mlgate's operators.

    :param policy: A path, a dict or a `Policy`. A relative path is looked for beside the DAG file first.
    :param model: In place of the registered model that the policy names.
    :param mlflow_conn_id: See `MlflowHook`.
    :param data_conn_id: The connection through which all of the task's data is read.
    :param notifiers: Who is told, as a list, or routed as `{"block": [...], "warn": [...]}`.
    :param python: An interpreter that has the same version of mlgate, in which the work is done.
    """

    template_fields: Sequence[str] = ("policy", "model", "mlflow_conn_id", "data_conn_id", "python")
    operator_extra_links = (ReportLink(),)
    ui_color = "#d9ecff"

    emits: ClassVar[AssetAlias | None] = None
    """Which model an event is about is known only at run time, and an alias is what allows that."""

    def __init__(
        self,
        *,
        policy: PolicyLike,
        model: str | None = None,
        mlflow_conn_id: str | None = None,
        data_conn_id: str | None = None,
        notifiers: Notifiers = None,
        python: str | Path | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.policy = only_path_templated(policy)
        self.model = model
        self.mlflow_conn_id = mlflow_conn_id
        self.data_conn_id = data_conn_id
        self.notifiers = notifiers
        self.python = python
        self.report_url = ""
        self._interpreter: Interpreter | None = None
        self._logins: dict[Source, Login | None] = {}
        self._inputs: list[Any] = []
        self._report: Report | None = None
        route(notifiers, "block")
        if self.emits and self.emits not in self.outlets:
            self.outlets = [*self.outlets, self.emits]

    @classmethod
    def partial(cls, **kwargs: Any) -> Any:
        # A mapped task's outlets are read when the DAG is parsed, before any operator is built.
        if cls.emits:
            kwargs["outlets"] = [*kwargs.get("outlets", ()), cls.emits]
        return super().partial(**kwargs)

    def execute(self, context: Context) -> Any:
        with self.working():
            return self.run(context)

    @contextmanager
    def working(self) -> Iterator[None]:
        """The Jobs in this block share one interpreter, which ends with it."""
        try:
            with collected_seldom(), retrying_only_outages():
                if not is_given(self.python) and is_skinny():
                    raise UsageError(
                        f"Airflow has only the skinny mlgate, so give this task `python=`, an interpreter with {FULL}."
                    )
                yield
        finally:
            interpreter, self._interpreter = self._interpreter, None
            if interpreter:
                interpreter.close()

    def on_kill(self) -> None:
        if self._interpreter:
            self._interpreter.stop()

    def run(self, context: Context) -> Any:
        raise NotImplementedError

    @cached_property
    def rules(self) -> Policy:
        """The policy without its checks, which only Jobs read."""
        return policy_of(self, self.policy, self.model)

    @cached_property
    def hook(self) -> MlflowHook:
        return MlflowHook(given(self.mlflow_conn_id))

    @cached_property
    def registry(self) -> Registry:
        return self.hook.get_conn()

    def source(self, location: Any) -> Any:
        """Where rows are read from."""
        self._inputs.append(source := self._connected(location))
        return source

    def destination(self, location: Any) -> Any:
        """A file to write. Beside a database's connection, a plain name is still a file, and not a table."""
        return (
            self._connected(location)
            if isinstance(location, ObjectStoragePath) or "://" in str(location)
            else given(location)
        )

    def _connected(self, location: Any) -> Any:
        """A location as a Job holds it. Its connection is looked up here, and stays out of the Job."""
        from mlgate.airflow.sources import login_for
        from mlgate.jobs.job import Source

        conn_id = given(self.data_conn_id)
        if isinstance(location, ObjectStoragePath):
            # Airflow 3.1 keeps the connection among the storage options.
            own = getattr(location, "conn_id", None) or location.storage_options.get("conn_id")
            location, conn_id = f"{location.protocol or 'file'}://{location.path}", own or conn_id
        if not (conn_id and isinstance(given(location), str)):
            return given(location)
        source = Source(location=location, connection=conn_id)
        self._logins[source] = login_for(source, portable=is_given(self.python))
        return source

    def sources(self, locations: Mapping[str, Any] | None) -> dict[str, Any]:
        return {name: self.source(location) for name, location in (locations or {}).items()}

    def request(self, context: Context, *, approver: str | None = None) -> dict[str, Any]:
        """What every Job on a policy is given."""
        actor = self.actor(context, approver=approver)
        return {"policy": find_policy(self, self.policy), "model": given(self.model), "actor": actor}

    def perform(self, job: Job[T], *, with_mlflow: bool = True, source: Registry | None = None) -> T:
        from mlgate.jobs.interpreter import Interpreter
        from mlgate.jobs.job import Connections

        connections = Connections(self.registry if with_mlflow else None, self._logins, source)
        if not is_given(self.python):
            return job.run(connections)
        self._interpreter = self._interpreter or Interpreter(local_path(self.python), self.log.log)
        return self._interpreter.run(job, connections)

    def actor(self, context: Context, *, approver: str | None = None) -> Actor:
        from mlgate.registry.actor import Actor

        ti = context["ti"]
        return Actor(
            user=approver or getattr(context["dag_run"], "triggering_user_name", None) or "airflow",
            authenticated=approver is not None,
            dag_id=ti.dag_id,
            run_id=ti.run_id,
            task_id=ti.task_id,
            map_index=ti.map_index,
        )

    @property
    def _is_on_the_page(self) -> bool:
        """The page inside Airflow shows one MLflow."""
        shown: str = conf.get("mlgate", "mlflow_conn_id", fallback=MlflowHook.default_conn_name)
        return self.hook.mlflow_conn_id == shown

    def url_of(self, run_id: str) -> str:
        return _page_url(f"reports/{run_id}") if self._is_on_the_page else self.registry.run_url(run_id) or ""

    def url_of_model(self) -> str:
        return _page_url(f"model?{urlencode({'name': self.rules.registered_model})}") if self._is_on_the_page else ""

    def link_to(self, context: Context, url: str) -> None:
        # Pushed at once, so that the link works on a task that goes on to fail.
        self.report_url = url
        context["ti"].xcom_push(LINK_KEY, url)

    def publish(self, context: Context, outcome: Checked) -> dict[str, Any]:
        """Log a report and link to it. Returns its summary, which a task that fails also leaves behind."""
        ti, report, run_id = context["ti"], outcome.report, outcome.run_id
        self.log.info("%s", report.to_text())
        self._report = report
        count_verdict(report, unnamed=ti.dag_id)
        if run_id:
            self.link_to(context, self.url_of(run_id))
        else:
            ti.xcom_push(REPORT_KEY, report.to_json())
            task = {"dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": ti.task_id, "map_index": ti.map_index}
            self.link_to(context, _page_url(f"task-report?{urlencode(task)}"))
        summary = {
            "stage": report.stage,
            "verdict": report.verdict,
            "reason": report.reason,
            "model": report.model,
            "version": report.candidate and report.candidate.version,
            "champion": report.champion and report.champion.version,
            "failed": list(dict.fromkeys(found.name or found.check for found in report.findings if found.is_problem)),
            "rows": report.data.rows,
            "run_id": run_id,
            "url": self.report_url,
        }
        ti.xcom_push("return_value", summary)
        return summary

    def get_openlineage_facets_on_complete(self, task_instance: Any) -> Any:
        """OpenLineage's provider also asks this of a task that failed."""
        from mlgate.airflow.lineage import lineage

        return lineage(self._inputs, self._logins, self._connected(getattr(self, "data", None)), self._report)

    def notify(self, context: Context, title: str, summary: str, severity: str = "block", topic: str = "") -> None:
        notice = self.notice(context, title, summary, severity, topic)
        if failures := send_to(channels(self.notifiers, severity), notice, context):
            raise UnreachableError(" ".join(failures.values()))

    def notice(self, context: Context, title: str, summary: str, severity: str, topic: str) -> Notice:
        """A task that has several things to tell gives each a `topic`, or a pager would take them for one."""
        ti, suffix = context["ti"], topic and f"/{topic}"
        key = f"mlgate/{ti.dag_id}/{ti.run_id}/{ti.task_id}/{ti.map_index}"[: 255 - len(suffix)] + suffix
        return Notice(dedup_key=key, severity=severity, title=title, summary=f"{title}. {summary}", url=self.report_url)

    def notice_of(self, alert: Alert) -> Notice:
        fields = alert.model_dump(include={"action", "severity", "title", "summary", "version"})
        url = self.url_of(alert.report) if alert.report else self.url_of_model()
        return Notice(dedup_key=alert.key, url=url, check=alert.title_of_check, statistics=alert.parts[-1], **fields)

    def emit(self, context: Context, asset: Asset, extra: dict[str, Any]) -> None:
        assert self.emits
        context["outlet_events"][self.emits].add(asset, extra)


@contextmanager
def retrying_only_outages() -> Iterator[None]:
    """Our errors are whole sentences. What caused them may quote rows or credentials, and stays out of the log."""
    try:
        yield
    except UsageError as error:
        raise AirflowFailException(str(error)) from None
    except MlgateError as error:
        raise error from None
    except Exception as error:
        if type(error).__module__.startswith("airflow."):
            raise
        raise without_message(error).with_traceback(error.__traceback__) from None


def _page_url(path: str) -> str:
    base = conf.get("api", "base_url", fallback="") or f"http://localhost:{conf.get('api', 'port', fallback='8080')}"
    return f"{base.rstrip('/')}{PAGE}/{path}"
