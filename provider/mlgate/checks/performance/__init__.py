"""How well the candidate predicts."""

from mlgate.checks.performance.beats_baseline import BeatsBaseline
from mlgate.checks.performance.beats_champion import BeatsChampion
from mlgate.checks.performance.metric import MetricCheck
from mlgate.checks.performance.valid_output import ValidOutput

__all__ = ["BeatsBaseline", "BeatsChampion", "MetricCheck", "ValidOutput"]
