"""Columns as the numbers that a tree can split on, each of which can say in words what a split means."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from mlgate.explanations.columns import WORD, common, is_free_text, spelled
from mlgate.phrases import figure
from mlgate.stats.rows import Array

_LEVELS, _WORDS = 30, 300
_LARGEST = 1e30  # Trees work in single precision, and refuse infinity.


@dataclass(frozen=True)
class Term:
    """A column's numbers, or whether it has one level, or whether it contains one word."""

    column: str
    level: Any = None
    word: str | None = None
    is_whole: bool = False

    def of(self, rows: pl.DataFrame) -> Array:
        values = rows[self.column]
        if self.word is not None:
            values = values.str.contains(rf"(?i)\b{re.escape(self.word)}\b").fill_null(False)
        elif self.level is not None:
            values = values.eq_missing(self.level)
        return values.cast(pl.Float64).to_numpy().clip(-_LARGEST, _LARGEST)

    def spell(self, above: float, up_to: float, *, or_missing: bool) -> str:
        """That the term is in a range."""
        if self.word is not None:
            return f"{self.column} {'contains' if above > 0 else 'lacks'} “{self.word}”"
        if self.level is not None:
            return f"{self.column} {'is' if above > 0 else 'is not'} {spelled(self.level)}"
        if above == math.inf:
            return f"{self.column} is missing"
        low, high = (self._bound(bound) for bound in (above, up_to))
        span = f"{low} < {self.column} ≤ {high}" if low and high else ""
        span = span or (f"{self.column} > {low}" if low else f"{self.column} ≤ {high}" if high else "")
        return f"{span} or missing" if span and or_missing else span or f"{self.column} is present"

    def _bound(self, bound: float) -> str:
        if math.isinf(bound):
            return ""
        return str(math.floor(bound)) if self.is_whole else figure(bound) if abs(bound) >= 1 else f"{bound:.3g}"


def terms_of(rows: pl.DataFrame) -> list[Term]:
    return [term for column in rows for term in _terms(column)]


def as_matrix(terms: Sequence[Term], rows: pl.DataFrame) -> Array:
    """With a last column of zeros, so that there is one even where there are no terms."""
    return np.column_stack([*(term.of(rows) for term in terms), np.zeros(len(rows))])


def _terms(values: pl.Series) -> Iterator[Term]:
    if values.dtype.is_numeric():
        yield Term(values.name, is_whole=values.dtype.is_integer())
    elif is_free_text(values):
        words = values.str.to_lowercase().str.extract_all(WORD.pattern).list.unique().explode()
        yield from (Term(values.name, word=word) for word in common(words, _WORDS))
    elif not values.dtype.is_nested():
        yield from (Term(values.name, level=level) for level in common(values, _LEVELS))
