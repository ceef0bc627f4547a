"""Gate a registered version against the champion, and record the result. The alias stays where it is."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from mlgate.errors import UsageError
from mlgate.models import Scored
from mlgate.models.model import Model, Python, Unloadable
from mlgate.policy import Policy
from mlgate.registry.actor import Actor
from mlgate.registry.connection import Registry
from mlgate.registry.faults import DeniedError
from mlgate.registry.models import open_under
from mlgate.registry.rules import Standing
from mlgate.tables.destinations import Destination
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.tables.writing import writer_for
from mlgate.workflows.gate.fingerprint import sketch
from mlgate.workflows.gate.gate import GateRun
from mlgate.workflows.gate.recording import Recording
from mlgate.workflows.gate.refit import Original, recorded_original
from mlgate.workflows.profile import profiled_columns
from mlgate.workflows.promotion.standing import Candidacy
from mlgate.workflows.results import Checked


def gate_version(
    registry: Registry,
    policy: Policy,
    version: int,
    *,
    data: Any,
    train: Any = None,
    labels: Any = None,
    refit_of: int | Scored | None = None,
    only: Iterable[str] | None = None,
    candidate: Scored | None = None,
    champion: Scored | None = None,
    model_python: Python | None = None,
    tables: Mapping[str, Any] | None = None,
    counterexamples: Destination | None = None,
    actor: Actor | None = None,
) -> Checked:
    """Run the gate, or the families in `only`. `candidate` and `champion` name outputs that are already in the data.

    `refit_of` is the gated version that this one repeats, as a number or as `Scored(..., version=7)`.
    """
    only = only if only is None or isinstance(only, str) else list(only)
    recording = Recording(Candidacy(registry, policy, version, actor), only)
    try:
        if counterexamples is not None:
            writer_for(counterexamples)
        table = open_table(data, policy.read)
        model = open_under(policy, registry, recording.version, candidate, model_python)
        rival = _open_champion(registry, policy, recording.rival, champion, model_python) if recording.rival else None
        gated, original = _open_original(recording.candidacy, refit_of, model_python) if refit_of else (None, None)
        run = GateRun(
            model,
            policy,
            table,
            rival,
            train,
            labels=labels,
            original=original,
            only=only,
            model_python=model_python,
            registry=registry,
            tables=tables,
            also_read=profiled_columns(policy),
        )
        if gated:
            attempt = recording.stand_on(gated, run.fingerprint)
        else:
            attempt = recording.claim_attempt(run.fingerprint, sketch(run.scored))
        report = run.report(attempt, counterexamples)
        # A model that ran here is not run again for its profile.
        reference = _without_outputs(run.scored.source, of=champion, keep=candidate) if candidate else run.scored
        return recording.finish(report, model, reference)
    except Exception as error:
        recording.fail(error)
        raise


def _open_original(refit: Candidacy, given: int | Scored, python: Python | None) -> tuple[Standing, Original]:
    version, scored = (given.version, given) if isinstance(given, Scored) else (given, None)
    if version is None:
        raise UsageError("`refit_of` must say which version the outputs are of, as in Scored(score=..., version=7).")
    gated, refusal = recorded_original(refit, version)
    model = open_under(refit.policy, refit.alias.registry, version, scored, python)
    return gated, Original(model, f"version {version}", gated.findings, refusal)


def _open_champion(
    registry: Registry, policy: Policy, version: int, scored: Scored | None, python: Python | None
) -> Model:
    try:
        return open_under(policy, registry, version, scored, python)
    except UsageError as error:
        if scored or isinstance(error, DeniedError):
            raise
        # A champion whose files are gone must still be replaceable, by a person who approves the hold.
        return Model(policy.registered_model, Unloadable(str(error).rstrip(".")), version)


def _without_outputs(table: Table, *, of: Scored | None, keep: Scored | None) -> Table:
    """The champion's outputs would be taken for features, and then be missed in production."""
    theirs = {table.find(name) for name in (of.columns if of else ())}
    unwanted = theirs - {table.find(name) for name in (keep.columns if keep else ())}
    return replace(table, frame=table.frame.drop(*filter(None, unwanted))) if any(unwanted) else table
