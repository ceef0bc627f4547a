"""Decide whether a candidate may replace the champion."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any

from mlgate.checks.base import Needs
from mlgate.checks.behaviour.counterexamples import gathered
from mlgate.checks.performance import Overlap
from mlgate.checks.scored_rows import ScoredRows
from mlgate.checks.training import labelled
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError, UnmeasurableError, UsageError
from mlgate.judge import Finding
from mlgate.measurements import Errored, Measurement, Skipped, Unmeasured
from mlgate.models import Scored
from mlgate.models.model import Model, Python
from mlgate.models.scorer import Scorer
from mlgate.options import read_beside_policy
from mlgate.phrases import listed
from mlgate.policy import Policy, PolicyLike, load_policy
from mlgate.predictions.history import SeriesHistory
from mlgate.registry.connection import Registry
from mlgate.registry.models import open_model, open_version
from mlgate.report import ModelSummary, Report
from mlgate.roles import TaggedThreshold
from mlgate.tables.destinations import Destination
from mlgate.tables.sources import open_table
from mlgate.tables.splitting import EachValue, positions_by_value
from mlgate.tables.writing import write_rows, writer_for
from mlgate.workflows.each import Values, corrected, run_each
from mlgate.workflows.gate.fingerprint import fingerprint
from mlgate.workflows.gate.labels import with_labels
from mlgate.workflows.gate.refit import ORIGINAL, NoWorseThanOriginal, Original, needs_unseen_rows
from mlgate.workflows.gate.times import notes_on_time, stale_test_rows, time_columns, unless_blocks_overturn
from mlgate.workflows.running import require_measurement, run_checks
from mlgate.workflows.summaries import summarise

MAX_BYTES_HELD = 400_000_000
"""Larger test data is scored in batches, and only labels and outputs are kept. That leaves room on a 2 GB worker."""


def gate(
    candidate: Any,
    policy: PolicyLike,
    data: Any,
    champion: Any = None,
    train: Any = None,
    attempt: int = 1,
    *,
    labels: Any = None,
    refit_of: Any = None,
    only: Iterable[str] | None = None,
    model_python: Python | None = None,
    registry: Registry | None = None,
    tables: Mapping[str, Any] | None = None,
    counterexamples: Destination | None = None,
) -> Report:
    """Run the policy's `gate:` checks on test data.

    A model is an MLflow URI, a fitted estimator, a function or `Scored(...)`. `attempt` counts the candidates tried
    on this data. `labels` are joined to it by id. `refit_of` is the model that the candidate repeats, trained before
    it saw this data. `model_python` is the interpreter for models that are given by URI.
    """
    policy = load_policy(policy)
    if counterexamples is not None:
        writer_for(counterexamples)
    only = only if only is None or isinstance(only, str) else list(only)
    given = policy, open_table(data, policy.read), champion, train
    run = partial(GateRun, labels=labels, only=only, model_python=model_python, registry=registry, tables=tables)
    original = None
    if refit_of is not None:
        gated = run(refit_of, *given).report(attempt)
        refusal = f"That model failed the gate. {gated.reason}" if gated.verdict == "fail" else None
        original = Original(refit_of, "the original", gated.findings, refusal)
    return run(candidate, *given, original=original).report(attempt, counterexamples)


class GateRun:
    """The models and data of one gate, opened. Nothing is measured until the attempt on these rows is known."""

    def __init__(
        self,
        candidate: Any,
        policy: Policy,
        data: Any,
        champion: Any = None,
        train: Any = None,
        *,
        labels: Any = None,
        original: Original | None = None,
        only: Iterable[str] | None = None,
        model_python: Python | None = None,
        registry: Registry | None = None,
        tables: Mapping[str, Any] | None = None,
        also_read: Iterable[str] = (),
    ) -> None:
        self._started, self._policy = time.perf_counter(), policy
        checks = policy.checks("gate", only)
        # Training rows among the test rows spoil every figure, so they are looked for even if the policy does not ask.
        is_unasked = train is not None and only is None and not any(isinstance(check, Overlap) for check in checks)
        unasked = [Overlap(severity="warn")] if is_unasked and not original else []
        self._inherited = tuple(original.carried_over(checks)) if original else ()
        if original:
            no_worse = [NoWorseThanOriginal.under(policy, original)] if policy.target or policy.task == "graded" else []
            checks = (*no_worse, *filterfalse(needs_unseen_rows, checks))
        needs = [_needs(check) for check in (*checks, *unasked)]
        self._checks, self._unasked = checks, unasked
        source = open_table(data, policy.read)
        if labels is not None:
            source = with_labels(source, open_table(labels, policy.read), policy)
        self._labels_may_lack, self._times = labels is not None and bool(policy.targets), time_columns(source, policy)

        def opened(model: Any) -> Model:
            return open_for(policy, model, registry, model_python)

        pinned = (name for need in needs for name in need.models)
        others = {name: f"models:/{policy.registered_model}/{name}" if name.isdecimal() else name for name in pinned}
        others |= {ORIGINAL: original.model} if original else {}
        self.scored = ScoredRows(
            source,
            policy,
            [*needs, Needs(columns=(*also_read, *self._times))],
            opened(candidate),
            None if champion is None else opened(champion),
            {name: opened(model) for name, model in others.items()},
            max_bytes=MAX_BYTES_HELD,
        )
        named: dict[str | Path, Any] = {path: path for need in needs for path in need.tables if isinstance(path, Path)}
        named.update((tables or {}).items())
        train = None if train is None else open_table(train, policy.read)
        self._trial = Trial(
            self.scored,
            train=train,
            history=train and SeriesHistory(train, self.scored.units),
            tables={name: open_table(table, policy.read) for name, table in named.items()},
            documents={path: read_beside_policy(path) for need in needs for path in need.documents},
        )
        self.fingerprint = fingerprint(self.scored)

    def report(self, attempt: int, counterexamples: Destination | None = None) -> Report:
        if not isinstance(attempt, int) or attempt < 1:
            raise UsageError(f"`attempt` counts candidates from 1, so it cannot be {attempt!r}.")
        trial, scored, policy = replace(self._trial, attempt=attempt), self.scored, self._policy

        findings = [*self._inherited]
        for check in self._checks:
            findings += unless_blocks_overturn(check, trial, self._times, self._run)
        if counterexamples is not None:
            write_rows(gathered(trial), counterexamples)
        findings += [found for check in self._unasked for found in self._run(check, trial) if found.status == "fail"]
        findings += stale_test_rows(trial, self._times)
        return Report(
            stage="gate",
            findings=tuple(findings),
            rules_hash=policy.rules_hash("gate"),
            data=summarise(scored.source, rows=len(trial), fingerprint=self.fingerprint),
            model=policy.model,
            candidate=_summarise_model(scored.candidate, scored),
            champion=_summarise_model(scored.champion, scored) if scored.champion else None,
            attempt=attempt,
            notes=(*scored.source.notes, *notes_on_time(trial), *_notes_on_requirements(scored)),
            seconds=time.perf_counter() - self._started,
        )

    def _run(self, check: GateCheck, trial: Trial) -> Sequence[Finding]:
        def rows() -> Trial:
            return labelled(trial) if self._labels_may_lack and check.needs().labels else trial

        def split(column: str) -> dict[EachValue, Trial]:
            kept = _kept(check, rows())
            return {value: kept.subset(at) for value, at in positions_by_value(kept.table, column).items()}

        def run(value: EachValue, own: Trial, values: Values) -> Sequence[Finding]:
            measure = partial(corrected, values=len(values), measure=partial(_measure, trial=own))
            return run_checks([check.for_value(value)], measure)

        if check.each:
            return run_each(check, split, run)
        return run_checks([check], lambda check: _measure(check, _kept(check, rows())))


def _needs(check: GateCheck) -> Needs:
    needs = check.needs()
    return replace(needs, columns=(*needs.columns, *check.chosen_by))


def open_for(policy: Policy, model: Any, registry: Registry | None, python: Python | None) -> Model:
    if isinstance(model, Scored) and model.version and isinstance(policy.threshold, TaggedThreshold):
        return open_version(
            registry or Registry.from_environment(), policy.registered_model, model.version, scored=model
        )
    return open_model(model, registry=registry, model_python=python)


def _measure(check: GateCheck, trial: Trial) -> Iterator[Measurement]:
    trial.samples.clear()
    for measured in map(require_measurement, _measure_rows(check, trial)):
        if trial.samples and not isinstance(measured, Errored | Skipped):
            remark = "The check used a sample of {:,} of {:,} rows.".format(*min(trial.samples))
            yield replace(measured, message=f"{measured.message} {remark}")
        else:
            yield measured


def _kept(check: GateCheck, trial: Trial) -> Trial:
    if check.where and len(trial):
        trial = trial.subset(trial.matches(check.where))
    if not len(trial):
        raise CheckError(f"No test row has {check.where}." if check.where else "The test data has no rows.")
    return trial


def _measure_rows(check: GateCheck, trial: Trial) -> Iterator[Measurement]:
    try:
        if check.needs().labels and not trial.truth.units:
            raise CheckError("Every row has a weight of 0.")
        yield from check.measure(trial)
    except UnmeasurableError as error:
        yield Unmeasured(check.subject, str(error))
    except CheckError as error:
        yield Errored(check.subject, str(error))


def _summarise_model(scorer: Scorer, scored: ScoredRows) -> ModelSummary:
    model = scorer.model
    return ModelSummary(
        name=model.name,
        version=model.version,
        threshold=scored.threshold(scorer),
        mismatched_requirements=model.mismatched_requirements,
    )


def _notes_on_requirements(scored: ScoredRows) -> Iterator[str]:
    for role, scorer in (("candidate", scored.candidate), ("champion", scored.champion)):
        if scorer and (mismatches := scorer.model.mismatched_requirements):
            yield f"The {role} was saved with other libraries than it was scored with: {listed(mismatches)}."
