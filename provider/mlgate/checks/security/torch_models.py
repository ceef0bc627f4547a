"""For the checks that must look inside the candidate."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlgate.checks.trial import Trial
from mlgate.errors import CheckError
from mlgate.extras import import_extra

if TYPE_CHECKING:
    from mlgate.models.networks import Network


def torch_network(trial: Trial, what: str, otherwise: str = "") -> Network:
    """The candidate, once it has shown that it can score the test rows."""
    from mlgate.models.networks import Network
    from mlgate.models.runtimes import TorchRuntime

    import_extra("torch", "vision")
    source = trial.scored.candidate.model.source
    if len(trial.candidate) and isinstance(source, Network) and isinstance(source.runtime, TorchRuntime):
        return source
    raise CheckError(f"{what} needs a PyTorch model that runs in this interpreter.{otherwise}")
