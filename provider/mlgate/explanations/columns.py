"""What a column holds, as far as an explanation cares: numbers, a few levels, or free text."""

from __future__ import annotations

import re
from typing import Any

import polars as pl

from mlgate.phrases import figure

WORD = re.compile(r"\w+(?:'\w+)?")
FEWEST_ROWS = 5
"""A level or a word that is rarer than this may identify someone, and is never shown."""
_LONGEST_VALUE = 60


def is_free_text(values: pl.Series) -> bool:
    """Mostly several words, and seldom repeated."""
    if values.dtype != pl.String or not len(texts := values.drop_nulls()):
        return False
    return texts.n_unique() > max(len(texts) / 10, 10) and bool((texts.str.contains(r"\w\W+\w").sum()) > len(texts) / 2)


def common(values: pl.Series, most: int) -> list[Any]:
    counts = values.drop_nulls().alias("level").value_counts().filter(pl.col("count") >= FEWEST_ROWS)
    return counts.sort("count", "level", descending=[True, False])["level"].head(most).to_list()


def spelled(value: Any) -> str:
    if value is None or value != value:
        return "missing"
    text = figure(value) if isinstance(value, float) else str(value)
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
