"""The workflows that keep records in MLflow: results, answers, moves of the alias, windows and alerts."""
