"""Reports and profiles, each kept as a run in the connection's experiment."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

from mlgate.checks.base import Stage
from mlgate.errors import DataError, MissingError, MlgateError, UsageError
from mlgate.judge import Verdict
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry, pages
from mlgate.registry.names import PREFIX as PREFIX
from mlgate.registry.names import as_recorded, tag_filter
from mlgate.report import Report

if TYPE_CHECKING:
    from mlgate.profiles import Profile

RUNS_PER_PAGE = 200


class Files(NamedTuple):
    """Where a run keeps them."""

    run_id: str
    uri: str

    @classmethod
    def of(cls, run: Any) -> Files:
        return cls(run.info.run_id, run.info.artifact_uri)


@dataclass(frozen=True)
class StoredReport:
    """What is known of a report without downloading it."""

    run_id: str
    time: datetime
    stage: Stage
    verdict: Verdict
    reason: str
    model: str | None
    """Its recorded name, which `names.current_names` turns into today's."""
    version: int | None
    window: str | None
    actor: Actor
    tags: dict[str, str]
    metrics: dict[str, float]
    files: Files

    @property
    def is_live(self) -> bool:
        """Of a window: it has a say in the alerts."""
        return self.tags.get("backfill") == "False"


def save_report(
    registry: Registry,
    report: Report,
    actor: Actor,
    *,
    tags: Mapping[str, str] = {},
    metrics: Mapping[str, float] = {},
    run_id: str | None = None,
    finish: bool = True,
) -> str:
    """Store a report as JSON and as a page, in a new run or over the one in `run_id`. Returns the run's id.

    No search finds a run until it is finished.
    """
    version = report.candidate and report.candidate.version
    summary = {
        "kind": "report",
        "stage": report.stage,
        "verdict": report.verdict,
        "reason": report.reason[:1000],
        "model": report.model,
        "version": version,
        "window": report.window and report.window.key,
        "rules_hash": report.rules_hash,
    }
    name = " ".join(str(part) for part in (report.stage, report.model, version and f"v{version}") if part)
    with TemporaryDirectory() as folder:
        Path(folder, "report.json").write_text(report.to_json(), encoding="utf-8")
        Path(folder, "report.html").write_text(report.to_html(), encoding="utf-8")
        return store_files(registry, name, {**tags, **summary}, actor, folder, metrics, run_id, finish)


def load_report(registry: Registry, run: str | Files) -> Report:
    """Raises `MissingError` if the run or its file is gone or damaged, and `UnreachableError` in an outage."""
    with downloaded(registry, run, "report.json") as path:
        return Report.from_json(path.read_bytes())


def describe_report(registry: Registry, run_id: str) -> StoredReport:
    run = get_run(registry, run_id)
    if _own_tags(run).get("kind") != "report":
        raise MissingError(f"The MLflow run {run_id} is not a report.")
    return stored_report(run)


def find_reports(registry: Registry, *, limit: int = 100, **tags: str) -> list[StoredReport]:
    """The newest reports with these tags, such as `model`, `stage` or `dag_id`, newest first."""
    return list(map(stored_report, islice(find_runs(registry, {**tags, "kind": "report"}, page_size=limit), limit)))


def dags_with_records(registry: Registry, model: str) -> Iterator[str]:
    """The DAGs that have stored anything about a model. Each costs one search, made when it is asked for."""
    # A filter on a tag also leaves out the runs that lack it, which are those made outside Airflow.
    others = [f"tags.`{PREFIX}dag_id` LIKE '%'"]
    while run := next(find_runs(registry, {"model": model}, where=others, page_size=20), None):
        yield (dag_id := run.data.tags[f"{PREFIX}dag_id"])
        if not re.fullmatch(r"[\w.-]+", dag_id):
            return
        others.append(f"tags.`{PREFIX}dag_id` != '{dag_id}'")


def tag_run(registry: Registry, run_id: str, tags: Mapping[str, str]) -> None:
    with registry.calling(failed=f"The MLflow run {run_id} could not be changed."):
        registry.tracking.log_batch(run_id, [], [], _run_tags(tags))


def log_on_run(
    registry: Registry, run_id: str, *, metrics: Mapping[str, float] = {}, parameters: Mapping[str, str] = {}
) -> None:
    from mlflow.entities import Metric, Param

    values = [Metric(key, value, _now(), 0) for key, value in metrics.items()]
    if values or parameters:
        with registry.calling(failed=f"The MLflow run {run_id} could not be changed."):
            registry.tracking.log_batch(run_id, values, [Param(*item) for item in parameters.items()], [])


def save_profile(registry: Registry, profile: Profile, actor: Actor, *, model: str, version: int | None) -> str:
    """Store a version's profile. Returns the run's id."""
    with TemporaryDirectory() as folder:
        Path(folder, "profile").mkdir()
        profile.save(Path(folder, "profile"))
        tags = {"kind": "profile", "model": model, "version": version}
        return store_files(registry, f"profile {model} v{version}", tags, actor, folder)


def load_profile(registry: Registry, run_id: str) -> Profile:
    """Raises as `load_report` does."""
    from mlgate.profiles import Profile

    with downloaded(registry, run_id, "profile") as folder:
        if not Profile.is_saved_in(folder):
            raise DataError("The profile is not whole.")
        return Profile.load(folder)


def start_run(registry: Registry, name: str, tags: Mapping[str, object], user: str = "mlgate") -> Any:
    tags = as_recorded(registry, tags)
    with registry.calling():
        return registry.tracking.create_run(registry.experiment_id, user, _now(), _run_tags(tags), name[:250]).info


def finish_run(registry: Registry, run_id: str) -> None:
    from mlflow.entities import RunStatus

    with registry.calling():
        registry.tracking.update_run_info(run_id, RunStatus.FINISHED, _now(), None)


def get_run(registry: Registry, run_id: str) -> Any:
    gone = f"MLflow has no run {run_id}; it may have been deleted."
    with registry.calling(missing=gone, failed=f"The MLflow run {run_id} could not be read."):
        return registry.tracking.get_run(run_id)


def get_runs(registry: Registry, run_ids: Sequence[str]) -> dict[str, Any]:
    """By searches, which may lag and leave out what was deleted. So fetch any that is not among them by itself."""
    quoted, found = [f"'{run_id}'" for run_id in run_ids if run_id.isalnum()], dict[str, Any]()
    for start in range(0, len(quoted), RUNS_PER_PAGE // 2):
        where = f"attributes.run_id IN ({', '.join(quoted[start : start + RUNS_PER_PAGE // 2])})"
        found |= {run.info.run_id: run for run in find_runs(registry, {}, where=[where])}
    return found


def find_runs(
    registry: Registry,
    tags: Mapping[str, str],
    *,
    where: Sequence[str] = (),
    order_by: Sequence[str] = (),
    page_size: int = RUNS_PER_PAGE,
) -> Iterator[Any]:
    """The finished runs with these tags that meet the filter terms in `where`, newest first unless ordered."""
    from mlflow.entities import ViewType

    if not (experiments := registry.experiments_to_search()):
        return
    tags = as_recorded(registry, tags)
    terms = ["attributes.status = 'FINISHED'", *(tag_filter(key, value) for key, value in tags.items())]
    with registry.calling():
        query = experiments, " and ".join([*terms, *where]), ViewType.ACTIVE_ONLY
        for run in pages(partial(registry.tracking.search_runs, *query, page_size, list(order_by))):
            if tags.items() <= _own_tags(run).items():
                yield run


def store_files(
    registry: Registry,
    name: str,
    tags: Mapping[str, object],
    actor: Actor,
    folder: str,
    metrics: Mapping[str, float] = {},
    run_id: str | None = None,
    finish: bool = True,
) -> str:
    from mlflow.entities import Metric

    tags = {**tags, **actor.model_dump(), "key": actor.key}
    run = get_run(registry, run_id).info if run_id else start_run(registry, name, tags, actor.user)
    upload(registry, Files(run.run_id, run.artifact_uri), folder)
    if metrics or run_id:
        values = [Metric(key, value, _now(), 0) for key, value in metrics.items()]
        with registry.calling(failed=f"The MLflow run {run.run_id} could not be changed."):
            registry.tracking.log_batch(run.run_id, values, [], _run_tags(as_recorded(registry, tags)))
    # Only finished runs are ever found, so a crash on the way leaves nothing half-written in sight.
    if finish:
        finish_run(registry, run.run_id)
    return str(run.run_id)


def upload(registry: Registry, place: Files, folder: str) -> None:
    with registry.calling(failed=f"The files of the MLflow run {place.run_id} could not be uploaded."):
        registry.artifacts(place.uri).log_artifacts(folder)


@contextmanager
def downloaded(registry: Registry, run: str | Files, name: str) -> Iterator[Path]:
    """A run's file or folder. What the block raises as it reads is told of the run, and not of this copy."""
    run_id, uri = Files.of(get_run(registry, run)) if isinstance(run, str) else run
    file, gone = f"The {name} of the MLflow run {run_id}", f"The MLflow run {run_id} has no {name}."
    fetching = partial(registry.calling, missing=gone, failed=f"{file} could not be downloaded.")
    with TemporaryDirectory() as folder:
        try:
            with fetching():
                path = registry.artifacts(uri).download_artifacts(name, folder)
        except MlgateError:
            # Many stores fail on a missing file as they do in an outage. Only a listing tells which it is.
            with fetching():
                names = [found.path for found in registry.artifacts(uri).list_artifacts()]
            if name in names:
                raise
            raise MissingError(gone) from None
        if Path(path).is_dir() and not any(Path(path).iterdir()):
            raise MissingError(gone)
        try:
            yield Path(path)
        except DataError:
            raise MissingError(f"{file} is damaged.") from None
        except UsageError:
            raise UsageError(f"{file} has a format that needs a newer mlgate.") from None


def stored_report(run: Any) -> StoredReport:
    tags = _own_tags(run)
    return StoredReport(
        run_id=run.info.run_id,
        time=datetime.fromtimestamp(run.info.start_time / 1000, UTC),
        stage=tags["stage"],
        verdict=tags["verdict"],
        reason=tags["reason"],
        model=tags.get("model"),
        version=int(tags["version"]) if "version" in tags else None,
        window=tags.get("window"),
        actor=Actor.model_validate(tags),
        tags=tags,
        metrics=run.data.metrics,
        files=Files.of(run),
    )


def _own_tags(run: Any) -> dict[str, Any]:
    return {key.removeprefix(PREFIX): value for key, value in run.data.tags.items() if key.startswith(PREFIX)}


def _run_tags(tags: Mapping[str, object]) -> list[Any]:
    from mlflow.entities import RunTag

    return [RunTag(PREFIX + key, str(value)) for key, value in tags.items() if value is not None]


def _now() -> int:
    return time.time_ns() // 1_000_000
