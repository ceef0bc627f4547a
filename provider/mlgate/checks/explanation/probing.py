"""From a trial's models to what the explainers take."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlgate.checks.trial import Trial
from mlgate.explanations.probe import Probe
from mlgate.roles import TopShare

if TYPE_CHECKING:
    from mlgate.models.scorer import Scorer


def probe_of(trial: Trial, scorer: Scorer | None = None) -> Probe:
    """By default of the candidate. All the test rows are scored only where the threshold depends on them."""
    scorer = (scorer or trial.scored.candidate).runnable()
    depends_on_rows = isinstance(trial.roles.threshold, TopShare)
    return Probe(scorer, trial.task, trial.scored.outputs(scorer).threshold if depends_on_rows else None)
