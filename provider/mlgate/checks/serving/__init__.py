"""What the candidate is like to serve: true to its source, quick, small and frugal."""

from mlgate.checks.serving.energy import Energy
from mlgate.checks.serving.latency import Latency
from mlgate.checks.serving.parity import Parity

__all__ = ["Energy", "Latency", "Parity"]
