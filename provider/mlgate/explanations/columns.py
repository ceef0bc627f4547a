"""What a column holds, as far as an explanation cares: numbers, a few levels, or free text."""

from __future__ import annotations

import re
from typing import Any

import polars as pl

from mlgate.phrases import figure
from mlgate.tables.series import commonest

WORD = re.compile(r"\w+(?:'\w+)?")
MIN_ROWS = 5
"""A level or a word that is rarer than this may identify someone, and is never shown."""
_MAX_LETTERS = 60


def is_free_text(values: pl.Series) -> bool:
    """Mostly several words, and seldom repeated."""
    if values.dtype != pl.String or not len(texts := values.drop_nulls()):
        return False
    return texts.n_unique() > max(len(texts) / 10, 10) and bool((texts.str.contains(r"\w\W+\w").sum()) > len(texts) / 2)


def common(values: pl.Series, most: int) -> list[Any]:
    return commonest(values, most, MIN_ROWS).to_list()


def words_in(texts: pl.Series) -> pl.DataFrame:
    """Each `word` in lower case, with the position of its `row`."""
    found = texts.str.to_lowercase().str.extract_all(WORD.pattern).alias("word")
    return found.to_frame().with_row_index("row").filter(pl.col("word").list.len() > 0).explode("word")


def spelled(value: Any) -> str:
    value = value.to_list() if isinstance(value, pl.Series) else value
    if value is None or value != value:
        return "missing"
    text = figure(value) if isinstance(value, float) else str(value)
    return text if len(text) <= _MAX_LETTERS else text[: _MAX_LETTERS - 1] + "…"
