"""Checks on why a model decides, and on whether a retrain would behave the same."""

from mlgate.checks.explanation.agreement import Agreement
from mlgate.checks.explanation.attribution_drift import AttributionDrift
from mlgate.checks.explanation.cross_validation import CrossValidation
from mlgate.checks.explanation.importance import Importance
from mlgate.checks.explanation.seed_stability import SeedStability

__all__ = ["Agreement", "AttributionDrift", "CrossValidation", "Importance", "SeedStability"]
