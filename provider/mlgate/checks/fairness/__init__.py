"""Whom the candidate serves worse."""

from mlgate.checks.fairness.fairness import Fairness
from mlgate.checks.fairness.monitored import MonitoredFairness
from mlgate.checks.fairness.slices import Slices

__all__ = ["Fairness", "MonitoredFairness", "Slices"]
