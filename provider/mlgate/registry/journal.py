"""A small document in MLflow that several writers can change at once, without losing each other's changes.

As in the ledger, change N is the parameter `seq.N`, which only one writer can set. It holds what differs from the
document before. A page is a run: it opens with the whole document, and when it is full it names the next page.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any
from uuid import uuid4

from mlgate.errors import MissingError
from mlgate.registry.connection import Registry
from mlgate.registry.names import as_recorded, elections
from mlgate.registry.once import MAX_PARAMETER_BYTES, elect, keep, write_once
from mlgate.registry.runs import Files, finish_run, get_run, get_runs, log_on_run, start_run

Document = dict[str, dict[str, Any]]
"""Sections of values by key. A key keeps the place at which it was added."""

PAGE_SIZE = 50
_PAGE = "mlgate_page"
"""The election's tag that names a recent page."""


@dataclass
class _Page:
    files: Files
    document: Document
    changes: int = 0
    next: str | None = None

    @property
    def run_id(self) -> str:
        return self.files.run_id


class Journal:
    """`first` gives the document of a journal that was never written to. Reading writes nothing."""

    def __init__(self, registry: Registry, name: str, tags: Mapping[str, str], first: Callable[[], Document]) -> None:
        self._registry = registry
        self._name = f"{registry.experiment}-{name}"
        self._tags = tags
        self._first = first
        self._page: _Page | None = None

    @property
    def files(self) -> Files | None:
        """Those of the page that was last seen."""
        return self._page.files if self._page else None

    def read(self) -> Document:
        """Raises `MissingError` if its page was deleted or is damaged."""
        if self._page:
            run_id = self._page.run_id
        elif election := self._registry.find_experiment(self._name):
            run_id = election.tags[_PAGE]
        else:
            return self._first()
        self._page = _last_page(self._registry, run_id)
        return self._page.document

    def write(self, document: Document, *, after: Document) -> bool:
        """Replace the document that was last read. False means that someone else wrote first."""
        if self._page is None:
            tags = {f"mlgate_{key}": value for key, value in as_recorded(self._registry, self._tags).items()}
            self._page = _last_page(self._registry, elect(self._registry, self._name, _PAGE, self._open(after), tags))
        if self._page.changes >= PAGE_SIZE:
            mine = self._open(self._page.document)
            following = keep(self._registry, write_once(self._registry, self._page.run_id, "next", mine), mine)
            self._point_to(following)
            self._page = _last_page(self._registry, following)
        if (page := self._page).document != after:
            return False
        # Writing the same value twice succeeds, so each writer's must differ.
        nonce = uuid4().hex[:12]
        start, *rest = _pieces(nonce + json.dumps(_difference(after, document)))
        log_on_run(self._registry, page.run_id, parameters={f"{nonce}.{at}": piece for at, piece in enumerate(rest)})
        if write_once(self._registry, page.run_id, f"seq.{page.changes}", start) != start:
            return False
        page.document, page.changes = document, page.changes + 1
        return True

    def start_afresh(self, document: Document) -> None:
        """In place of a page that is gone."""
        self._page = _last_page(self._registry, self._open(document))
        self._point_to(self._page.run_id)

    def _open(self, document: Document) -> str:
        run_id = str(start_run(self._registry, " ".join(self._tags.values()), self._tags).run_id)
        pieces = enumerate(_pieces(json.dumps(document)))
        log_on_run(self._registry, run_id, parameters={f"opening.{place}": piece for place, piece in pieces})
        finish_run(self._registry, run_id)
        return run_id

    def _point_to(self, run_id: str) -> None:
        from mlflow.entities import ExperimentTag

        election = self._registry.find_experiment(self._name)
        with self._registry.calling():
            self._registry.tracking.set_experiment_tag(election.experiment_id, ExperimentTag(_PAGE, run_id))


def read_all(
    registry: Registry, kind: str, model: str | None
) -> Iterator[tuple[dict[str, str], Document | MissingError]]:
    """The tags and the document of every journal of a kind, or of one model's, in a few calls."""
    found = [each for each in elections(registry, kind) if model in (None, each.tags["mlgate_model"])]
    runs = get_runs(registry, [each.tags[_PAGE] for each in found])
    for election in found:
        tags = {key.removeprefix("mlgate_"): value for key, value in election.tags.items()}
        try:
            yield tags, _last_page(registry, election.tags[_PAGE], runs).document
        except MissingError as fault:
            yield tags, fault


def _last_page(registry: Registry, run_id: str, fetched: Mapping[str, Any] = {}) -> _Page:
    while (page := _parse(fetched.get(run_id) or get_run(registry, run_id))).next:
        run_id = page.next
    return page


def _parse(run: Any) -> _Page:
    run_id, parameters = run.info.run_id, run.data.params

    def numbered(prefix: str) -> Iterator[str]:
        return takewhile(bool, (parameters.get(f"{prefix}.{place}") for place in count()))

    if run.info.lifecycle_stage != "active":
        raise MissingError(f"The MLflow run {run_id} was deleted.")
    with suppress(ValueError, LookupError, AttributeError):
        page = _Page(Files.of(run), json.loads("".join(numbered("opening"))), next=parameters.get("next"))
        for start in numbered("seq"):
            nonce, brace, text = start.partition("{")
            _apply(json.loads(brace + text + "".join(numbered(nonce))), page.document)
            page.changes += 1
        return page
    raise MissingError(f"The MLflow run {run_id} is damaged.")


def _difference(before: Document, after: Document) -> Document:
    """New values, and None for a key that is gone."""
    changes: Document = {}
    for name, section in after.items():
        old = before.get(name, {})
        changed = {key: section.get(key) for key in old | section if old.get(key) != section.get(key)}
        if changed or name not in before:
            changes[name] = changed
    return changes


def _apply(changes: Document, document: Document) -> None:
    for name, section in changes.items():
        document[name] = {key: value for key, value in (document.get(name, {}) | section).items() if value is not None}


def _pieces(text: str) -> list[str]:
    return [text[start : start + MAX_PARAMETER_BYTES] for start in range(0, len(text), MAX_PARAMETER_BYTES)]
