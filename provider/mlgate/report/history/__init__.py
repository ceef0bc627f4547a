"""Monitoring over time. A model's page, a backtest's, a card and a window's report all draw it from here."""

from mlgate.report.history.figures import Figures, Window
from mlgate.report.history.view import Episode, History, Rollout

__all__ = ["Episode", "Figures", "History", "Rollout", "Window"]
