"""Show why a model decides as it does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from mlgate.checks.base import Needs
from mlgate.checks.explanation.probing import probe_of
from mlgate.checks.scored_rows import ScoredRows
from mlgate.checks.training import labelled, trial_on
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError, DataError, UsageError
from mlgate.explanations.influence import influences
from mlgate.explanations.local import explain_row, shown_columns
from mlgate.explanations.overall import dependence, shap_importance
from mlgate.explanations.permutation import SAMPLE_SIZE, as_shares, permutation_drops
from mlgate.explanations.pictures import picture
from mlgate.explanations.probe import Probe
from mlgate.explanations.results import Case, FeatureImportance, TrainingRow
from mlgate.explanations.surrogate import surrogate
from mlgate.extras import import_extra
from mlgate.images import ImageColumn, holds_images
from mlgate.models.model import Python
from mlgate.phrases import counted
from mlgate.policy import Policy, PolicyLike, load_policy
from mlgate.progress import tracked
from mlgate.registry.connection import Registry
from mlgate.registry.models import open_model
from mlgate.report import ModelSummary
from mlgate.report.explanation import Explanation
from mlgate.report.pictures import Pictures
from mlgate.roles import OF_SEVERAL
from mlgate.tables.conditions import Where
from mlgate.tables.sources import open_table
from mlgate.workflows.summaries import summarise

MIN_ROWS = 20
MAX_CASES = 100
_CURVES = 6
_TRAINING_ROWS = 5


def explain(
    model: Any,
    policy: PolicyLike,
    data: Any,
    *,
    rows: Iterable[int] = (),
    ids: Iterable[Any] = (),
    train: Any = None,
    of_class: Any = None,
    model_python: Python | None = None,
    registry: Registry | None = None,
) -> Explanation | Pictures:
    """Explain a model on some data: what it relies on, how its output depends on that, and a few rules that imitate it.

    `rows` (positions from 0) and `ids` choose single rows to explain as well, and with `train` each also gets the
    training rows that it owes most to. `of_class` chooses one among more than two classes. For a PyTorch
    model of images, the chosen rows get Grad-CAM and DeepLift pictures.
    """
    policy = load_policy(policy)
    try:
        trial = open_trial(model, policy, data, model_python=model_python, registry=registry)
        probe, sample = probe_of(trial), shuffled_sample(trial)
        code = None if of_class is None else _code_of(of_class, trial)
        positions = list(dict.fromkeys([*find_rows(trial, rows), *find_ids(trial, ids)]))
        if len(positions) > MAX_CASES:
            raise UsageError(f"At most {MAX_CASES} rows can be explained one by one, not {len(positions):,}.")
        if _reads_images(trial):
            return _pictures(trial, probe, positions, code, train)
        if train is not None and not positions:
            raise UsageError("`train` shows where a prediction comes from, so choose some rows or ids to explain.")
        cases = [
            explain_row(probe, trial.rows[position], sample, name_row(trial, position), code)
            for position in tracked(positions, "Explaining the chosen rows")
        ]
        if train is not None:
            training = trial_on(trial, open_table(train, policy.read))
            cases = list(_with_training_rows(cases, probe, trial.rows[positions], training, code))
        return _overall(trial, probe, sample, code).model_copy(update={"cases": tuple(cases)})
    except UsageError:
        raise
    except CheckError as error:
        raise UsageError(f"The model cannot be explained. {error}") from None


def open_trial(
    model: Any,
    policy: Policy,
    data: Any,
    champion: Any = None,
    *,
    model_python: Python | None = None,
    registry: Registry | None = None,
) -> Trial:
    """The rows, with the models that are to be explained on them."""
    if policy.kind in OF_SEVERAL:
        raise UsageError(
            "A model of several targets cannot be explained at once. Wrap it in a function that gives one."
        )
    source = open_table(data, policy.read)
    opened = partial(open_model, registry=registry, model_python=model_python)
    trial = Trial(ScoredRows(source, policy, [Needs()], opened(model), None if champion is None else opened(champion)))
    if _reads_images(trial):
        return trial
    import_extra("shap", "explain")
    if len(trial) < MIN_ROWS:
        raise DataError(f"{source.source} has {counted(len(trial), 'row')}; an explanation takes {MIN_ROWS}.")
    return trial


def _reads_images(trial: Trial) -> bool:
    inputs = trial.scored.candidate.columns
    return len(inputs) == 1 and holds_images(trial.rows[inputs[0]])


def _pictures(trial: Trial, probe: Probe, positions: Sequence[int], code: int | None, train: Any) -> Pictures:
    if not positions or train is not None:
        raise UsageError("Images are explained one by one, and without `train`: choose some rows or ids.")
    column, model = ImageColumn.of(trial.rows[probe.inputs[0]]), probe.scorer.model
    probe.outputs(trial.rows[positions])  # Together they show whether it gives logits.
    return Pictures(
        model=ModelSummary(name=model.name, version=model.version),
        data=summarise(trial.scored.source, rows=len(trial)),
        pictures=[picture(probe, trial.rows[at], column, name_row(trial, at), code) for at in positions],
    )


def shuffled_sample(trial: Trial) -> pl.DataFrame:
    return trial.rows[np.random.default_rng(0).choice(len(trial), min(len(trial), SAMPLE_SIZE), replace=False)]


def find_rows(trial: Trial, rows: Iterable[int]) -> Iterator[int]:
    for row in [rows] if isinstance(rows, int | np.integer | str) else rows:
        if not isinstance(row, int | np.integer) or not 0 <= row < len(trial):
            raise UsageError(f"There is no row {row!r}: they are numbered from 0 to {len(trial) - 1:,}.")
        yield int(row)


def find_ids(trial: Trial, ids: Iterable[Any]) -> Iterator[int]:
    for wanted in [ids] if isinstance(ids, int | np.integer | str) else ids:
        if not isinstance(trial.roles.id, str):
            raise UsageError("The policy has no `id` of one column, so choose rows by their position.")
        found = np.flatnonzero(trial.matches(Where.model_validate({trial.roles.id: str(wanted)})))
        if not len(found):
            raise UsageError(f"No row has the {trial.roles.id} {wanted!r}.")
        yield from found.tolist()


def name_row(trial: Trial, position: int) -> str:
    own = _id_of(trial, position)
    return f"Row {position}" + ("" if own is None else f" ({trial.roles.id} {own})")


def _id_of(trial: Trial, position: int) -> str | None:
    column = isinstance(trial.roles.id, str) and trial.scored.source.find(trial.roles.id)
    return str(trial.rows[column][position]) if column else None


def _code_of(label: Any, trial: Trial) -> int:
    if len(trial.classes) <= 2:
        raise UsageError("A class can be chosen only among more than two. Of two, the positive one is explained.")
    return trial.task.code(label)


def _overall(trial: Trial, probe: Probe, sample: pl.DataFrame, code: int | None) -> Explanation:
    features, attributions = shap_importance(probe, sample, code)
    shown = int(np.bincount(shown_columns(probe, sample, code)).argmax())
    curves = (dependence(probe, sample, each.feature, shown) for each in features[:_CURVES])
    try:
        metric, features = _with_permutation(features, probe, trial)
        notes = []
    except CheckError as error:
        metric, notes = None, [f"Permutation importance was left out. {error}"]
    model, source = probe.scorer.model, trial.scored.source
    return Explanation(
        model=ModelSummary(name=model.name, version=model.version),
        data=summarise(source, rows=len(trial)),
        target=next(iter(trial.roles.targets), None),
        of_class=probe.class_of(shown),
        metric=metric,
        method=attributions.method,
        scale=attributions.scale,
        importance=features,
        dependence=[curve for curve in curves if curve],
        surrogate=surrogate(probe, sample),
        notes=(*source.notes, *notes),
    )


def _with_permutation(
    features: Sequence[FeatureImportance], probe: Probe, trial: Trial
) -> tuple[str, list[FeatureImportance]]:
    if not trial.scored.has_labels:
        raise CheckError("It needs labels.")
    rng = np.random.default_rng(0)
    sample = labelled(trial).sample(SAMPLE_SIZE, rng)
    if len(sample) < MIN_ROWS:
        raise CheckError(f"Only {counted(len(sample), 'row')} have a label.")
    metric = trial.task.metric_for("skill", has_scores=probe.outputs(sample.rows).scores is not None)
    drops = permutation_drops(probe, sample.rows, sample.truth, metric, rng, population=trial.rows)
    shares = as_shares(drops)
    return metric.title, [
        each.model_copy(update={"permutation": drops[each.feature], "share": shares[each.feature]}) for each in features
    ]


def _with_training_rows(
    cases: Sequence[Case], probe: Probe, rows: pl.DataFrame, training: Trial, code: int | None
) -> Iterator[Case]:
    if not len(training):
        raise CheckError("The training data has no rows.")
    # The training rows may hold classes that the others lack, which would be coded differently.
    taught = Probe(training.scored.candidate, training.task, probe.threshold)
    taught.outputs(training.rows)  # If the model cannot read them, this says so without quoting any.
    asked = rows.select(probe.inputs).rename(dict(zip(probe.inputs, taught.inputs, strict=True)))
    wanted = None if code is None else training.truth.code(probe.classes[code])
    labels = training.truth.values
    pulls = influences(taught, asked, training.rows, labels, shown_columns(taught, asked, wanted))
    for case, own in zip(cases, pulls, strict=True):
        strongest = [row for row in np.argsort(-np.abs(own), kind="stable")[:_TRAINING_ROWS].tolist() if own[row]]
        total = np.abs(own).sum()
        found = (
            TrainingRow(
                row=row, id=_id_of(training, row), label=taught.name_of(labels[row]), influence=own[row] / total
            )
            for row in strongest
        )
        yield case.model_copy(update={"training_rows": tuple(found)})
