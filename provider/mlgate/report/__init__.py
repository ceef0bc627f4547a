"""The report, as JSON, text and HTML."""

from mlgate.report.report import DataSummary, LabelSummary, ModelSummary, Report, WindowSummary, assert_passes

__all__ = ["DataSummary", "LabelSummary", "ModelSummary", "Report", "WindowSummary", "assert_passes"]
