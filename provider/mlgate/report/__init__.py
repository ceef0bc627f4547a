"""The report, as JSON, text and HTML."""

from mlgate.report.model import DataSummary, ModelSummary, Report, WindowSummary, assert_passes

__all__ = ["DataSummary", "ModelSummary", "Report", "WindowSummary", "assert_passes"]
