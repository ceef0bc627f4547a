"""The training rows, and any other table, as a trial of the same candidate."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from mlgate.checks.base import Needs
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.tables.sampling import draw
from mlgate.tables.table import Table

_MAX_BYTES_HELD = 1_000_000_000
"""Of larger training data, a check that takes a sample reads only that."""


def trial_on(trial: Trial, table: Table, columns: Iterable[str] = (), max_bytes: int | None = None) -> Trial:
    """With the same features, whatever other columns the table has. Of those, only `columns` are read."""
    from mlgate.checks.scored_rows import ScoredRows

    roles = trial.roles.model_copy(update={"features": trial.features})
    needs = Needs(columns=(*trial.features, *columns))
    return Trial(ScoredRows(table, roles, [needs], trial.scored.candidate.model, max_bytes=max_bytes))


def training_rows(check: GateCheck, trial: Trial, max_bytes: int | None = None) -> Trial:
    """Those that have a label."""
    if trial.train is None:
        raise CheckError(f"`{check.check}` needs the training data; give it as `train`.")
    training = trial_on(trial, trial.train, check.where.columns if check.where else (), max_bytes)
    if not (len(training) and training.scored.has_labels):
        raise CheckError("The training data has no rows, or lacks the policy's `target`.")
    if not len(training := labelled(training)):
        raise CheckError("No training row has a label.")
    return training


def training_sample(check: GateCheck, trial: Trial, size: int, rng: np.random.Generator) -> Trial:
    """Of the training rows that the check's `where` keeps."""
    training = training_rows(check, trial, _MAX_BYTES_HELD)
    if check.where and not len(training := training.subset(training.matches(check.where))):
        raise CheckError(f"No training row has a label and {check.where}.")
    return plain_sample(training, size, rng)


def labelled(trial: Trial) -> Trial:
    """The rows of a whole table that have a label."""
    known = trial.task.is_known(trial.scored.predictions.labels)
    return trial if known.all() else trial.subset(known)


def plain_sample(trial: Trial, size: int, rng: np.random.Generator) -> Trial:
    """Unlike in `Trial.sample`, the classes keep their shares."""
    size = min(size, trial.scored.max_rows)
    return trial if len(trial) <= size else trial.subset(draw(len(trial), size, rng))
