"""How well the candidate predicts."""

from mlgate.checks.performance.beats_baseline import BeatsBaseline
from mlgate.checks.performance.beats_champion import BeatsChampion
from mlgate.checks.performance.bias import Bias
from mlgate.checks.performance.calibration import Calibration
from mlgate.checks.performance.metric import MetricCheck
from mlgate.checks.performance.negative_flips import NegativeFlips
from mlgate.checks.performance.overlap import Overlap
from mlgate.checks.performance.valid_output import ValidOutput

__all__ = [
    "BeatsBaseline",
    "BeatsChampion",
    "Bias",
    "Calibration",
    "MetricCheck",
    "NegativeFlips",
    "Overlap",
    "ValidOutput",
]
