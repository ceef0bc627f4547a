"""An append-only list of entries for each model, kept in MLflow.

A run's parameter can be written only once. So entry N is the parameter `seq.N`, and of several writers who read the
same entries, exactly one gets to add the next. Entries are kept a page to a run, and a full page's `next` parameter
names its successor in the same way.
"""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from pydantic import BaseModel, ConfigDict

from mlgate.errors import MissingError, UnreachableError, UsageError
from mlgate.registry.connection import RegisteredModel, Registry
from mlgate.registry.entries import OF_FORMAT_2, Entries, Entry, last_move, unfinished
from mlgate.registry.names import NAME_TAG, POINTER, election_name, recorded_name
from mlgate.registry.once import MAX_PARAMETER_BYTES, elect, keep, write_once
from mlgate.registry.runs import find_runs, finish_run, get_run, get_runs, log_on_run, start_run

FORMAT = 2
"""A ledger keeps format 1 until it holds an action that the first release does not know, such as a rollout's."""
PAGE_SIZE = 100
"""Small enough to read at each step, and far below the 1,600 parameters that Databricks allows a run."""
MAX_REASON_LENGTH = 1000
NEWEST = math.inf
"""As `about`, asks only for where each alias stands."""


class LostLedgerError(UsageError):
    """A page is gone or damaged, so that the ledger cannot be read to its end."""

    def __init__(self, fault: str, run_id: str) -> None:
        super().__init__(f"{fault} `mlgate reset --policy FILE --reason TEXT` starts a new ledger.")
        self.run_id = run_id


class Opening(BaseModel):
    """What a page says of those before it, so that most readers need not fetch them."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: int = 1
    previous: str | None = None
    first: int = 1
    size: int
    highest_version: int = 0


@dataclass(frozen=True)
class Page:
    run_id: str
    opening: Opening
    carried: list[Entry]
    """Copies from earlier pages: each alias's last move, and the last entry."""
    entries: list[Entry]
    next: str | None

    @property
    def next_seq(self) -> int:
        return self.opening.first + len(self.entries)

    @property
    def format(self) -> int:
        return 2 if any(entry.action in OF_FORMAT_2 for entry in self.entries) else self.opening.format

    @property
    def is_full(self) -> bool:
        """An opening cannot be changed, so a page also ends with an entry that needs a newer format."""
        has_room = len(self.entries) < self.opening.size and self.format == self.opening.format
        return not (has_room or unfinished(self.entries))


class Ledger:
    """One model's ledger. Reading writes nothing."""

    def __init__(
        self, registry: Registry, model: str, registered: RegisteredModel | None = None, runs: Mapping[str, Any] = {}
    ) -> None:
        """`registered` and `runs` were fetched already, for a reader who need not see the very latest."""
        self.registry = registry
        self.model = model
        self._runs = runs
        self.registered = registered or registry.model(model)
        if name := self.registered.tags.get(NAME_TAG):
            registry.recorded_names.setdefault(model, name)
        self._start = self.registered.tags.get(POINTER)
        self._head: Page | None = None
        self._full_pages: dict[str, Page] = {}

    def read(self, about: float = 0) -> list[Entry]:
        """All entries, oldest first; or recent ones, with all about a version and the last move of each alias."""
        run_id = self._head.run_id if self._head else self._start or self._elected()
        if run_id is None:
            return []
        page = self._page(run_id)
        while page.next:
            page = self._page(page.next)
        self._head = page

        if not about and page.opening.previous and page.opening.previous not in self._full_pages:
            self._fetch_full_pages()
        chain = [page]
        while page.opening.previous and page.opening.highest_version >= about:
            chain.append(page := self._page(page.opening.previous))
        return [*page.carried, *(entry for page in reversed(chain) for entry in page.entries)]

    def append(self, entry: Entry, *, after: Entries) -> Entry | None:
        """Add an entry that was decided on the entries last read. None means that someone else wrote first."""
        _require_short(entry.reason)
        entry = entry.model_copy(update={"seq": after[-1].seq + 1 if after else 1})
        page = self._head or self._page(self._elect())
        if page.is_full:
            page = self._page(self._turn(page))
        self._head = page
        if page.next_seq != entry.seq:
            return None
        self._point_to(page)
        # Writing the same value twice succeeds, so each writer's must differ.
        value = _spell(entry, nonce=uuid4().hex[:12])
        if write_once(self.registry, page.run_id, f"seq.{entry.seq}", value) != value:
            return None
        page.entries.append(entry)
        if page.is_full and page.format > page.opening.format:
            # An older reader starts at the pointer, where it is told to upgrade. The next writer would see to it too.
            with suppress(UnreachableError):
                self._head = self._page(self._turn(page))
                self._point_to(self._head)
        return entry

    def reset(self, entry: Entry) -> Entry | None:
        """If the ledger is lost, start another with this entry, and return its first. One that is whole is left."""
        _require_short(entry.reason)
        start = None
        while lost := self._lost_page():
            # All who miss the same page agree on what follows it.
            mine = self._new_page(Opening(size=PAGE_SIZE), seq=[entry.model_copy(update={"seq": 1})])
            start = elect(self.registry, f"{self.registry.experiment}-reset-{lost}", POINTER, mine, {})
            self._start, self._head = start, None
        if not (start and self._head):
            return None
        self._point_to(self._head)
        return self._page(start).entries[0]

    def _lost_page(self) -> str | None:
        try:
            self.read()
        except LostLedgerError as lost:
            return lost.run_id
        return None

    def _point_to(self, page: Page) -> None:
        """Tag the model with where its records are, so that they are found under any name."""
        tags = self.registered.tags
        name = tags.get(NAME_TAG) or recorded_name(self.registry, self.model)
        for key, value in {NAME_TAG: name, POINTER: page.run_id}.items():
            if tags.get(key) != value:
                self.registry.tag_model(self.model, key, value)
                tags[key] = value

    def _page(self, run_id: str) -> Page:
        if run_id in self._full_pages:
            return self._full_pages[run_id]
        deleted = f"The ledger of {self.model!r} was deleted"
        try:
            run = self._runs.get(run_id) or get_run(self.registry, run_id)
        except MissingError:
            raise LostLedgerError(f"{deleted} for good, with the MLflow run {run_id}.", run_id) from None
        if run.info.lifecycle_stage != "active":
            raise LostLedgerError(f"{deleted}. Restore the MLflow run {run_id} to go on. If you cannot,", run_id)
        return self._parse(run)

    def _fetch_full_pages(self) -> None:
        """One search in place of a call for each page. A search may lag, but a full page never changes."""
        for run in find_runs(self.registry, {"kind": "ledger", "model": self.model}):
            if "next" in run.data.params:
                # It may be of a ledger from before a reset. If it is not, reading it in its turn will tell.
                with suppress(LostLedgerError):
                    self._parse(run)

    def _parse(self, run: Any) -> Page:
        run_id, params = run.info.run_id, run.data.params

        def entries(prefix: str) -> list[Entry]:
            found = [Entry.model_validate_json(value) for key, value in params.items() if key.startswith(prefix)]
            return sorted(found, key=lambda entry: entry.seq)

        try:
            if (written_in := json.loads(params["opening"])["format"]) > FORMAT:
                raise UsageError(f"The ledger of {self.model!r} has format {written_in}; upgrade mlgate to use it.")
            opening = Opening.model_validate_json(params["opening"])
            page = Page(run_id, opening, entries("carried."), entries("seq."), params.get("next"))
        except (KeyError, ValueError):
            fault = f"The ledger of {self.model!r} cannot be read in the MLflow run {run_id}."
            raise LostLedgerError(fault, run_id) from None
        if page.next:
            self._full_pages[run_id] = page
        return page

    def _elected(self) -> str | None:
        election = self.registry.find_experiment(election_name(self.registry, self.registered))
        return str(election.tags[POINTER]) if election else None

    def _elect(self) -> str:
        """Agree on a first page. Runs have no unique names, but only one caller can create an experiment."""
        mine = self._new_page(Opening(size=PAGE_SIZE))
        tags = {"mlgate_kind": "ledger", "mlgate_model": self.model}
        return elect(self.registry, election_name(self.registry, self.registered), POINTER, mine, tags)

    def _turn(self, page: Page) -> str:
        known = [*page.carried, *page.entries]
        last_moves = filter(None, (last_move(known, alias) for alias in {entry.alias for entry in known}))
        named = [version or 0 for entry in page.entries for version in (entry.version, entry.previous)]
        highest = max(page.opening.highest_version, *named)
        opening = Opening(
            format=page.format, previous=page.run_id, first=page.next_seq, size=PAGE_SIZE, highest_version=highest
        )
        mine = self._new_page(opening, carried=[*last_moves, known[-1]])
        return keep(self.registry, write_once(self.registry, page.run_id, "next", mine), mine)

    def _new_page(self, opening: Opening, **held: Entries) -> str:
        name = f"ledger {self.model} from {opening.first}"
        run_id = str(start_run(self.registry, name, {"kind": "ledger", "model": self.model}).run_id)
        params = {f"{prefix}.{entry.seq}": _spell(entry) for prefix, entries in held.items() for entry in entries}
        params["opening"] = opening.model_dump_json()
        log_on_run(self.registry, run_id, parameters=params)
        finish_run(self.registry, run_id)
        return run_id


def recent_entries(registry: Registry, models: Collection[RegisteredModel]) -> dict[str, list[Entry] | UsageError]:
    """Each ledger's last page and, while that is short, the one before. It takes two searches for each hundred."""
    runs = get_runs(registry, [model.tags[POINTER] for model in models if POINTER in model.tags])
    found: dict[str, list[Entry] | UsageError] = {}
    short: dict[str, tuple[Ledger, Page]] = {}
    for model in models:
        ledger = Ledger(registry, model.name, model, runs)
        try:
            found[model.name] = ledger.read(NEWEST)
        except UsageError as fault:
            found[model.name] = fault
        if (head := ledger._head) and head.opening.previous and len(head.entries) < PAGE_SIZE // 4:
            short[head.opening.previous] = ledger, head
    runs |= get_runs(registry, list(short))
    for run_id, (ledger, head) in short.items():
        try:
            before = ledger._page(run_id)
            found[ledger.model] = [*before.carried, *before.entries, *head.entries]
        except UsageError as fault:
            found[ledger.model] = fault
    return found


def _require_short(reason: str) -> None:
    if len(reason) > MAX_REASON_LENGTH:
        raise UsageError(f"The reason is too long for the ledger, which takes {MAX_REASON_LENGTH:,} characters.")


def _spell(entry: Entry, **extra: str) -> str:
    fields = entry.model_dump(mode="json", exclude_none=True)
    text = json.dumps(fields | extra, ensure_ascii=False, separators=(",", ":"))
    if len(text.encode()) > MAX_PARAMETER_BYTES:
        raise UsageError("The entry is too long for the ledger; shorten its reason.")
    return text
