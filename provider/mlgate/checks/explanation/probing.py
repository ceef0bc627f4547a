"""From a trial's models to what the explainers take."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlgate.checks.base import Needs
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.explanations.probe import Probe
from mlgate.roles import TopShare
from mlgate.tables.table import Table

if TYPE_CHECKING:
    from mlgate.models.scorer import Scorer


def probe_of(trial: Trial, scorer: Scorer) -> Probe:
    """All the test rows are scored only where the threshold depends on them."""
    if not scorer.can_rescore:
        raise CheckError("This must run the model, and only its stored outputs were given.")
    depends_on_rows = isinstance(trial.roles.threshold, TopShare)
    return Probe(scorer, trial.classes, trial.scored.outputs(scorer).threshold if depends_on_rows else None)


def trial_on(trial: Trial, table: Table) -> Trial:
    """The same candidate on other rows, with the same features whatever other columns they have."""
    from mlgate.checks.scored_rows import ScoredRows

    roles = trial.roles.model_copy(update={"features": trial.features})
    return Trial(ScoredRows(table, roles, [Needs(every_column=True)], trial.scored.candidate.model))
