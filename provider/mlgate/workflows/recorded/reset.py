"""Start afresh where records are lost."""

from __future__ import annotations

from mlgate.errors import UsageError
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.alias import Alias
from mlgate.registry.connection import Registry
from mlgate.registry.entries import Entry
from mlgate.registry.runs import find_runs


def reset_ledger(registry: Registry, policy: Policy, *, reason: str, actor: Actor | None = None) -> Entry | None:
    """Replace a lost ledger by one that opens with who and why. The alias stays. None means that it was whole."""
    if not reason.strip():
        raise UsageError("The ledger records why, so a reason is needed.")
    model = policy.registered_model
    alias = Alias(registry, model, policy.alias, actor)
    champion = registry.model(model).aliases.get(policy.alias)
    # Monitoring needs the champion's profile, and a version that was rolled back must not look new to the sensor.
    profiles = find_runs(registry, {"kind": "profile", "model": model, "version": str(champion)}, page_size=1)
    profile = next((run.info.run_id for run in profiles), None)
    newer = reversed(registry.versions_above(model, champion or 0))
    gated = next((number for number in newer if "mlgate_report" in registry.version(model, number).tags), None)
    return alias.ledger.reset(alias.entry("reset", champion, reason=reason.strip(), profile=profile, last_gated=gated))
