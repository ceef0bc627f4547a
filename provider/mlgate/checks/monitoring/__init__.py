"""What changed in production."""

from mlgate.checks.monitoring.champion_age import ChampionAge
from mlgate.checks.monitoring.correlation_drift import CorrelationDrift
from mlgate.checks.monitoring.feature_drift import FeatureDrift
from mlgate.checks.monitoring.label_drift import LabelDrift
from mlgate.checks.monitoring.prediction_drift import PredictionDrift

__all__ = ["ChampionAge", "CorrelationDrift", "FeatureDrift", "LabelDrift", "PredictionDrift"]
