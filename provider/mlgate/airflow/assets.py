"""The assets that other DAGs can be scheduled on."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset


def champion_asset(model: str) -> Asset:
    """Gets an event, with `{model, version, previous, changed}`, when the alias that serving reads has moved."""
    return model_asset(model, "champion")


def alias_asset(model: str, alias: str) -> Asset:
    """Gets that event in its place when a challenger's alias has moved."""
    return model_asset(model, f"aliases/{quote(alias, safe='')}")


def drift_asset(model: str) -> Asset:
    """Gets an event, with `{model, version, window, checks, url}`, when retraining could mend a blocking problem."""
    return model_asset(model, "drift")


def model_asset(model: str, topic: str, **options: Any) -> Asset:
    path = f"{quote(model, safe='')}/{topic}"
    return Asset(name=f"mlgate/{path}", uri=f"x-mlgate://models/{path}", group="model", **options)
