"""The report, as JSON, text and HTML."""

from mlgate.report.contents import DataSummary, LabelSummary, ModelSummary, ReferenceSummary, WindowSummary
from mlgate.report.report import Report, assert_passes

__all__ = [
    "DataSummary",
    "LabelSummary",
    "ModelSummary",
    "ReferenceSummary",
    "Report",
    "WindowSummary",
    "assert_passes",
]
