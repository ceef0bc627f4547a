"""A connection to MLflow's tracking server and model registry."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from mlgate.errors import MissingError, MlgateError, UsageError
from mlgate.registry.access import Access, censored, without_login
from mlgate.registry.faults import RejectedError, explain
from mlgate.registry.services import is_web, service_at

if TYPE_CHECKING:
    from mlgate.registry.stores import Stores

log = logging.getLogger(__name__)

VERSIONS_PER_PAGE = 1000
_LIVE_STAGES = ("Staging", "Production")
_PROMPT_TAG = "mlflow.prompt.is_prompt"
"""MLflow stores a prompt as a registered model with this tag, which each of its versions has too."""
_ONLY_PROMPTS = f"tag.`{_PROMPT_TAG}` = 'true'"
"""A search finds either prompts or models, and models unless it has this term."""


@dataclass(frozen=True)
class RegisteredModel:
    name: str
    aliases: Mapping[str, int]
    """Look one up by its name, since Unity Catalog spells them all in lower case."""
    stages: dict[str, int]
    """What came before aliases: the newest version in Staging and in Production."""
    tags: dict[str, str]
    created: int
    is_prompt: bool = False


@dataclass(frozen=True)
class ModelVersion:
    number: int
    tags: dict[str, str]
    ready: bool

    @property
    def is_prompt(self) -> bool:
        return self.tags.get(_PROMPT_TAG) == "true"


@dataclass(frozen=True)
class RegistrySettings:
    """What a `Registry` was made from, so that another process can make the same."""

    tracking_uri: str = field(repr=False)
    registry_uri: str | None = field(repr=False)
    access: Access | None
    experiment: str
    artifact_location: str | None


class Registry:
    """One MLflow, reached with one set of credentials. Nothing is contacted until it is needed.

    Without `access`, the credentials are those in MLflow's environment variables. Only registry calls that Unity
    Catalog also allows are made.
    """

    def __init__(
        self,
        tracking_uri: str,
        *,
        registry_uri: str | None = None,
        access: Access | None = None,
        experiment: str = "mlgate",
        artifact_location: str | None = None,
    ) -> None:
        self.settings = RegistrySettings(tracking_uri, registry_uri, access, experiment, artifact_location)
        self.service = service_at(tracking_uri, registry_uri, access)
        self.address = without_login(self.service.tracking_uri)
        self.registry_address = without_login(self.service.registry_uri)
        self.artifact_location = artifact_location
        self.recorded_names: dict[str, str] = {}
        """What `names.recorded_name` has looked up."""
        self._experiment: Any = None

    @classmethod
    def from_environment(cls) -> Registry:
        """The registry that MLflow's own client would use."""
        import mlflow

        if not mlflow.is_tracking_uri_set():
            raise UsageError("Set MLFLOW_TRACKING_URI to the address of your MLflow server.")
        return cls(
            mlflow.get_tracking_uri(),
            registry_uri=mlflow.get_registry_uri(),
            experiment=os.environ.get("MLGATE_EXPERIMENT") or "mlgate",
            artifact_location=os.environ.get("MLGATE_ARTIFACT_LOCATION") or None,
        )

    def __repr__(self) -> str:
        return f"Registry({self.address!r})"

    @property
    def experiment(self) -> str:
        """Checked when it is needed, as a registry that is only copied from has none of our records."""
        return self.service.experiment_name(self.settings.experiment)

    @property
    def is_file_store(self) -> bool:
        return self.service.is_file_store

    @cached_property
    def stores(self) -> Stores:
        if self.service.kind == "databricks":
            from mlgate.registry.databricks import DatabricksStores

            return DatabricksStores(self.service)
        from mlgate.registry.sagemaker import SageMakerStores
        from mlgate.registry.stores import Stores

        return (SageMakerStores if self.service.kind == "sagemaker" else Stores)(self.service)

    @cached_property
    def tracking(self) -> Any:
        """MLflow's tracking store, for use within `calling`."""
        return self.stores.tracking()

    @cached_property
    def models(self) -> Any:
        """MLflow's model registry store, for use within `calling`."""
        return self.stores.models()

    def artifacts(self, uri: str) -> Any:
        """MLflow's artifact store at a URI, for use within `calling`."""
        return self.stores.artifacts(uri)

    @contextmanager
    def calling(self, *, missing: str | None = None, failed: str | None = None) -> Iterator[None]:
        """Turn what MLflow raises into a sentence without credentials.

        `missing` is the one for "not found". `failed` goes before any other, to say what could not be done.
        """
        try:
            yield
        except MlgateError:
            raise
        except Exception as error:
            server = f"MLflow at {' or '.join(dict.fromkeys([self.address, self.registry_address]))}"
            censor = partial(censored, accesses=(self.service.tracking_access, self.service.registry_access))
            fault = explain(error, server=server, missing=missing, censor=censor)
            is_whole = not failed or (missing and isinstance(fault, MissingError))
            raise (fault if is_whole else type(fault)(f"{failed} {fault}")) from None

    def ping(self) -> None:
        """Raise unless both the tracking server and the registry answer."""
        with self.calling():
            self.tracking.search_experiments(max_results=1)
            self.models.search_registered_models(max_results=1)

    def model(self, name: str) -> RegisteredModel:
        with self.calling(missing=f"There is no registered model {name!r} at {self.registry_address}."):
            found = self.models.get_registered_model(name)
        from requests.structures import CaseInsensitiveDict

        staged = [version for version in found.latest_versions or () if version.current_stage in _LIVE_STAGES]
        aliases = _aliases(found)
        return RegisteredModel(
            name,
            aliases=CaseInsensitiveDict(aliases) if self.service.is_unity_catalog else aliases,
            stages={version.current_stage: int(version.version) for version in staged},
            tags=found.tags,
            created=found.creation_timestamp,
            is_prompt=found._is_prompt(),  # Its `tags` leave that one out.
        )

    def every_model(self, needs_tags: Callable[[int], bool]) -> list[RegisteredModel]:
        """Models and prompts, without their stages.

        Unity Catalog's search leaves out tags and aliases, so there they are fetched if `needs_tags(created)`.
        """
        with self.calling():
            search = partial(self.models.search_registered_models, max_results=1000)
            found = list(pages(search))
            if not self.service.registry_uri.startswith("databricks"):
                found += pages(partial(search, _ONLY_PROMPTS))
        if not self.service.is_unity_catalog:
            return [
                RegisteredModel(one.name, _aliases(one), {}, one.tags, one.creation_timestamp, one._is_prompt())
                for one in found
            ]
        return [self.model(model.name) for model in found if needs_tags(model.creation_timestamp)]

    def version(self, name: str, number: int) -> ModelVersion:
        with self.calling(missing=f"The registry has no version {number} of a model {name!r}."):
            found = self.models.get_model_version(name, str(number))
        return ModelVersion(int(found.version), found.tags, found.status == "READY")

    def versions_above(self, name: str, number: int) -> list[int]:
        """The ready versions above a number, in order, up to the first that is still being registered."""
        status = {int(each.version): each.status for each in self.search_versions(name) if int(each.version) > number}
        unfinished = [version for version in status if status[version] == "PENDING_REGISTRATION"]
        end = min(unfinished, default=float("inf"))
        return sorted(version for version in status if status[version] == "READY" and version < end)

    def search_versions(self, name: str) -> list[Any]:
        """As MLflow's search gives them, and perhaps some twice."""
        quoted = f'"{name}"' if "'" in name else f"'{name}'"
        wanted = f"name={quoted} AND {_ONLY_PROMPTS}" if self.model(name).is_prompt else f"name={quoted}"
        with self.calling():
            search = partial(self.models.search_model_versions, wanted, VERSIONS_PER_PAGE)
            found = list(pages(search))
            if len(found) > VERSIONS_PER_PAGE:
                # The order is by last change, so a version that changes meanwhile can slip between two pages.
                found += pages(search)
        return found

    def delete_version(self, name: str, number: int) -> None:
        with suppress(MissingError), self.calling():
            self.models.delete_model_version(name, str(number))

    def tag_version(self, name: str, number: int, tags: Mapping[str, str]) -> None:
        """Show something in MLflow's UI. Nothing depends on it, so a tag that is refused is only logged."""
        from mlflow.entities.model_registry import ModelVersionTag

        for key, value in tags.items():
            try:
                # Unity Catalog takes no space at either end.
                self._set("set_model_version_tag", name, str(number), ModelVersionTag(key, value.strip()))
            except UsageError as refusal:
                log.warning("Version %s of %s is shown without its tag %s. %s", number, name, key, refusal)

    def tag_model(self, name: str, key: str, value: str) -> None:
        from mlflow.entities.model_registry import RegisteredModelTag

        self._set("set_registered_model_tag", name, RegisteredModelTag(key, value))

    def set_alias(self, name: str, alias: str, number: int | None) -> None:
        """Point an alias at a version, or remove it. Only the ledger should call this."""
        if number is None:
            self._set("delete_registered_model_alias", name, alias)
        else:
            self._set("set_registered_model_alias", name, alias, str(number))

    def _set(self, call: str, *arguments: object) -> None:
        # When two set a new tag or alias at once, both insert and one is rejected. Its second try is an update.
        with suppress(RejectedError), self.calling():
            getattr(self.models, call)(*arguments)
            return
        with self.calling():
            getattr(self.models, call)(*arguments)

    def find_experiment(self, name: str) -> Any:
        """The experiment of that name, deleted or not, or None."""
        with self.calling():
            return self.tracking.get_experiment_by_name(name)

    def ensure_experiment(self, name: str, tags: Mapping[str, str] = {}) -> Any:
        """The experiment of that name. When several create it at once, all get the one that came first."""
        from mlflow.entities import ExperimentTag

        if found := self.find_experiment(name):
            return found
        try:
            with self.calling():
                self.tracking.create_experiment(name, self.artifact_location, [ExperimentTag(*t) for t in tags.items()])
        except RejectedError:
            if not self.find_experiment(name):
                raise
        return self.find_experiment(name)

    @cached_property
    def experiment_id(self) -> str:
        """The experiment that holds all our runs, made on first use."""
        found = self._experiment = self._experiment or self.ensure_experiment(self.experiment)
        if found.lifecycle_stage != "active":
            self._experiment = None
            raise UsageError(f"The MLflow experiment {self.experiment!r} was deleted; restore it, with its ledgers.")
        return str(found.experiment_id)

    def experiments_to_search(self) -> list[str]:
        """Ours, or none before anything was stored. Reading makes no experiment."""
        self._experiment = self._experiment or self.find_experiment(self.experiment)
        return [self._experiment.experiment_id] if self._experiment else []

    def run_url(self, run_id: str, experiment_id: str | None = None) -> str | None:
        """A run's page in MLflow's UI, if there is one."""
        if not is_web(self.address):
            return None
        page = f"{self.address}/{'ml' if self.service.kind == 'databricks' else '#'}/experiments"
        workspace = self.service.tracking_access and self.service.tracking_access.workspace
        return f"{page}/{experiment_id or self.experiment_id}/runs/{run_id}" + (
            f"?workspace={workspace}" if workspace else ""
        )


def _aliases(model: Any) -> dict[str, int]:
    return {alias: int(version) for alias, version in model.aliases.items()}


def pages(search: Callable[..., Any]) -> Iterator[Any]:
    """All that one of MLflow's searches finds, fetched as it is needed."""
    token = None
    while True:
        page = search(page_token=token)
        yield from page
        if not (token := page.token):
            return
