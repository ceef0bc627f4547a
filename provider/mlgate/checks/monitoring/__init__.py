"""What changed in production."""

from mlgate.checks.monitoring.champion_age import ChampionAge
from mlgate.checks.monitoring.concept_drift import ConceptDrift
from mlgate.checks.monitoring.correlation_drift import CorrelationDrift
from mlgate.checks.monitoring.estimated_performance import EstimatedPerformance
from mlgate.checks.monitoring.evidently_metric import Evidently
from mlgate.checks.monitoring.feature_drift import FeatureDrift
from mlgate.checks.monitoring.label_drift import LabelDrift
from mlgate.checks.monitoring.performance import Performance
from mlgate.checks.monitoring.prediction_drift import PredictionDrift
from mlgate.checks.monitoring.volume import Volume

__all__ = [
    "ChampionAge",
    "ConceptDrift",
    "CorrelationDrift",
    "EstimatedPerformance",
    "Evidently",
    "FeatureDrift",
    "LabelDrift",
    "Performance",
    "PredictionDrift",
    "Volume",
]
