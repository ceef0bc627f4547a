"""How the candidate responds when its inputs change."""

from mlgate.checks.behaviour.direction import Direction
from mlgate.checks.behaviour.examples import Examples
from mlgate.checks.behaviour.invariance import Invariance
from mlgate.checks.behaviour.robustness import Robustness

__all__ = ["Direction", "Examples", "Invariance", "Robustness"]
