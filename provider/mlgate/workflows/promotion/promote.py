"""The two ways in which the alias moves: promotion and rollback."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from mlgate.errors import UnreachableError, UsageError
from mlgate.models import Scored
from mlgate.models.model import Python
from mlgate.phrases import listed
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.alias import Alias
from mlgate.registry.connection import Registry
from mlgate.registry.entries import Action, Entries, Entry, champion_in, earlier_champions, last_move, moves, profile_in
from mlgate.registry.ledger import MAX_REASON_LENGTH
from mlgate.registry.models import open_under
from mlgate.registry.rules import NotAllowedError, Standing
from mlgate.workflows.promotion.champions import store_profile
from mlgate.workflows.promotion.standing import Candidacy
from mlgate.workflows.results import Move


def promote(
    registry: Registry,
    policy: Policy,
    version: int,
    *,
    reference: Any = None,
    scored: Scored | None = None,
    model_python: Python | None = None,
    actor: Actor | None = None,
) -> Move:
    """Make a version the champion, or raise `NotAllowedError`.

    Its profile is made from `reference`, or else is the one that its gate made from the test data.
    """
    require_database(registry)
    bid = Bid(Candidacy(registry, policy, version, actor), reference, scored, model_python)
    while True:
        found, entries = bid.look()
        if found.decision == "champion":
            return as_it_stands(bid.candidacy.alias, entries)
        if found.decision != "allowed":
            raise NotAllowedError(found.reason, found)
        if bid.candidacy.alias.move(bid.entry_on(found, "promote"), after=entries):
            return Move(found.model, policy.alias, found.version, found.champion, changed=True)


def require_database(registry: Registry) -> None:
    if registry.is_file_store:
        raise UsageError(
            "Promotion is refused on MLflow's file store, where two promotions at once can both win."
            " Keep MLflow's records in a database; SQLite will do."
        )


@dataclass
class Bid:
    """A version's request to go on from the gate, with the profile that it would be monitored with."""

    candidacy: Candidacy
    reference: Any = None
    scored: Scored | None = None
    model_python: Python | None = None
    _profile: str | None = field(default=None, init=False)

    def look(self) -> tuple[Standing, list[Entry]]:
        found, entries = self.candidacy.look()
        if self.reference is None or self._profile or found.decision not in ("allowed", "stageable"):
            return found, entries
        alias, python = self.candidacy.alias, self.model_python
        model = open_under(self.candidacy.policy, alias.registry, found.version, self.scored, python)
        self._profile = store_profile(alias, self.candidacy.policy, model, self.reference)
        # That may have taken minutes, in which a person may have moved the alias.
        return self.candidacy.look()

    def entry_on(self, found: Standing, action: Action) -> Entry:
        profile = self._profile or profile_in([*found.entries, *filter(None, [found.admission])], found.version)
        if self.candidacy.policy.monitor and profile is None:
            raise NotAllowedError(
                f"Version {found.version} of {found.model} has no profile to be monitored with, because its test data"
                " could not be profiled. Give the promotion a reference."
            )
        entry = self.candidacy.entry_on(found, action, found.reason[:MAX_REASON_LENGTH])
        return entry.model_copy(update={"previous": found.champion, "profile": profile})


def rollback(
    registry: Registry, policy: Policy, *, to: int | None = None, reason: str = "", actor: Actor | None = None
) -> Move:
    """Put the previous champion back, or the earlier one in `to`. Another try of the same task does nothing more."""
    alias = Alias(registry, policy.registered_model, policy.alias, actor)
    to = None if to is None else registry.version(policy.registered_model, to).number
    while True:
        entries = alias.settle()
        champion = champion_in(entries, policy.alias)
        if _has_rolled_back(alias, entries, to) or (to is not None and to == champion):
            return as_it_stands(alias, entries)

        earlier = earlier_champions(entries, policy.alias)
        if not earlier:
            raise UsageError(f"The ledger of {policy.model} has no earlier champion to roll back to.")
        if to is not None and to not in earlier:
            choices = listed(reversed(earlier), joiner="or")
            raise UsageError(f"A rollback can return to version {choices} of {policy.model}; {to} must pass the gate.")
        version = registry.version(policy.registered_model, to or earlier[-1]).number
        try:
            if alias.move(alias.entry("rollback", version, previous=champion, reason=reason), after=entries):
                return Move(policy.registered_model, policy.alias, version, champion, changed=True)
        except UnreachableError as outage:
            advice = f"The rollback may have been made. `mlgate rollback --to {version}` is safe to repeat."
            raise UnreachableError(f"{outage} {advice}") from None


def _has_rolled_back(alias: Alias, entries: Entries, to: int | None) -> bool:
    """Whether this request is met already, by an earlier try or by a rollback that was under way when it came."""
    own = alias.own(entries)
    return any(
        move.seq in own or (move.seq in alias.found_unfinished and to in (None, move.version))
        for move in moves(entries, alias.name)
        if move.action == "rollback"
    )


def as_it_stands(alias: Alias, entries: Entries) -> Move:
    move = last_move(entries, alias.name)
    assert move is not None
    changed = move.seq in alias.finished
    repeated = not changed and move.seq in alias.own(entries)
    return Move(alias.model.name, alias.name, move.version, move.previous, changed, repeated)
