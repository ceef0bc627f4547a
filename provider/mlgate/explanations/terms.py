"""Columns as the numbers that a tree can split on, each of which can say in words what a split means."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from mlgate.explanations.columns import common, is_free_text, spelled, words_in
from mlgate.identifiers import are_identifiers, pseudonym, without_identifiers
from mlgate.phrases import figure
from mlgate.stats.rows import Array

_LEVELS, _WORDS = 30, 300
_MAX_NUMBER = 1e30  # Trees work in single precision, and refuse infinity.


@dataclass(frozen=True)
class Term:
    """A column's numbers, or whether it has one level, or whether it contains one word."""

    column: str
    level: Any = None
    word: str | None = None
    is_whole: bool = False

    def spell(self, above: float, up_to: float, *, or_missing: bool) -> str:
        """That the term is in a range."""
        if self.word is not None:
            return f"{self.column} {'contains' if above > 0 else 'lacks'} “{self.word}”"
        if self.level is not None:
            return f"{self.column} {'is' if above > 0 else 'is not'} {spelled(pseudonym(self.level))}"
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
    matrix = np.zeros((len(rows), len(terms) + 1), np.float32, order="F")
    places_of_words: dict[str, dict[str, int]] = defaultdict(dict)
    for place, term in enumerate(terms):
        if term.word is None:
            values = rows[term.column] if term.level is None else rows[term.column].eq_missing(term.level)
            matrix[:, place] = values.cast(pl.Float64).to_numpy().clip(-_MAX_NUMBER, _MAX_NUMBER)
        else:
            places_of_words[term.column][term.word] = place
    for column, places in places_of_words.items():
        found = words_in(rows[column]).filter(pl.col("word").is_in(list(places)))
        matrix[found["row"], found["word"].replace_strict(places, return_dtype=pl.Int64)] = 1
    return matrix


def _terms(values: pl.Series) -> Iterator[Term]:
    if values.dtype.is_numeric() and not are_identifiers(values):
        yield Term(values.name, is_whole=values.dtype.is_integer())
    elif is_free_text(values):
        words = words_in(without_identifiers(values)).unique()["word"]
        yield from (Term(values.name, word=word) for word in common(words, _WORDS))
    elif not values.dtype.is_nested():
        yield from (Term(values.name, level=level) for level in common(values, _LEVELS))
