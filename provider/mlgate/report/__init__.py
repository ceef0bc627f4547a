"""The report, as JSON, text and HTML."""

from mlgate.report.contents import DataSummary, LabelSummary, ModelSummary, WindowSummary
from mlgate.report.report import Report, assert_passes

__all__ = ["DataSummary", "LabelSummary", "ModelSummary", "Report", "WindowSummary", "assert_passes"]
