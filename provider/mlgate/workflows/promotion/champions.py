"""Which versions have been champion, since when, and with what profile."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from mlgate.errors import MissingError, UsageError
from mlgate.models import Scored
from mlgate.models.model import Model, Python
from mlgate.phrases import listed
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.alias import Alias
from mlgate.registry.connection import Registry
from mlgate.registry.entries import Entry, champion_in, moves, profile_in, shown
from mlgate.registry.ledger import NEWEST, Ledger
from mlgate.registry.models import open_under
from mlgate.registry.runs import load_profile, save_profile

if TYPE_CHECKING:
    from mlgate.profiles import Profile


class NoProfileError(UsageError):
    """No profile was ever recorded for a version."""


@dataclass(frozen=True)
class Champion:
    """A version that is or was the champion."""

    version: int
    since: datetime | None
    """When it last took the alias, if the ledger saw that."""
    profile_run: str | None

    def load_profile(self, registry: Registry) -> Profile:
        if self.profile_run is None:
            raise NoProfileError(f"Version {self.version} has no reference profile; record one with `mlgate adopt`.")
        try:
            return load_profile(registry, self.profile_run)
        except MissingError as lost:
            advice = "If it is the champion, `mlgate adopt` records another."
            raise MissingError(f"The reference profile of version {self.version} is lost. {lost} {advice}") from None


def history(registry: Registry, policy: Policy, *, actor: Actor | None = None) -> list[Entry]:
    """All that has happened to the model, oldest first."""
    return shown(Alias(registry, policy.registered_model, policy.alias, actor).observe())


def champion(registry: Registry, policy: Policy, version: int | None = None, *, actor: Actor | None = None) -> Champion:
    """The version that serving reads now, or the one asked for."""
    alias = Alias(registry, policy.registered_model, policy.alias, actor)
    # Where the alias was a moment ago says how far back to read.
    about = alias.ledger.registered.aliases.get(policy.alias, NEWEST) if version is None else int(version)
    entries = alias.observe(about)
    version = _live_version(alias) if version is None else int(version)
    if version < about:
        entries = alias.observe(version)
    installed = [move for move in moves(entries, policy.alias) if move.version == version and move.action != "found"]
    return Champion(version, installed[-1].time if installed else None, profile_in(entries, version))


def recorded_profile(registry: Registry, policy: Policy) -> Profile:
    """That of the last champion that the ledger knows of. Unlike `champion`, this never writes."""
    entries = Ledger(registry, policy.registered_model).read()
    if (version := champion_in(entries, policy.alias)) is None:
        raise NoProfileError(f"{policy.registered_model} has no recorded champion; record one with `mlgate adopt`.")
    return Champion(version, None, profile_in(entries, version)).load_profile(registry)


def adopt(
    registry: Registry,
    policy: Policy,
    *,
    reference: Any,
    scored: Scored | None = None,
    model_python: Python | None = None,
    actor: Actor | None = None,
) -> Entry:
    """Record the version that is in production, with a profile made from `reference`. Nothing moves.

    `scored` names the version's outputs in the reference, in place of running it. The entry's `reason` says so if
    the version is no better there than a constant.
    """
    from mlgate.outcomes.baseline import doubt_about
    from mlgate.workflows.profile import profile

    alias = Alias(registry, policy.registered_model, policy.alias, actor)
    entries = alias.settle()
    version = _live_version(alias)
    for entry in entries:
        if (entry.action, entry.version) == ("adopt", version) and alias.actor.is_retry_of(entry.actor):
            return entry
    model = open_under(policy, registry, version, scored, model_python)
    built = profile(reference, policy, model=model)
    run = save_profile(registry, built, alias.actor, model=alias.model.name, version=version)
    reason = f"Its reference profile was recorded. {doubt_about(built) or ''}".strip()
    return alias.record(alias.entry("adopt", version, profile=run, reason=reason))


def store_profile(alias: Alias, policy: Policy, model: Model, reference: Any) -> str:
    """Profile a registered version on the reference, and return the run that holds it."""
    from mlgate.workflows.profile import profile

    built = profile(reference, policy, model=model)
    return save_profile(alias.registry, built, alias.actor, model=alias.model.name, version=model.version)


def _live_version(alias: Alias) -> int:
    if alias.name not in alias.model.aliases:
        others = listed(map(repr, sorted(alias.model.aliases)), joiner="or")
        hint = f"; if serving reads {others}, set `alias` in the policy" if others else ""
        raise UsageError(f"No version of {alias.model.name} holds the alias {alias.name!r}{hint}.")
    return alias.model.aliases[alias.name]
