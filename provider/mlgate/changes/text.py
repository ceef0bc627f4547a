"""Changes to the form of a text, in any language."""

from __future__ import annotations

import re
from abc import abstractmethod
from random import Random
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from mlgate.changes.base import ColumnChange
from mlgate.errors import CheckError
from mlgate.options import Several
from mlgate.tables.series import holds_text

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
_MARKS = re.compile(r"(?<![.,;:!?…])[.,;:!?…]++(?!\w)")


class TextChange(ColumnChange):
    """A change that rewrites one text at a time. Missing values stay missing."""

    def alter(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        import polars as pl

        if not holds_text(values):
            raise CheckError(f"{self.column} does not hold text, so `{self.policy_name()}` cannot change it.")
        # One draw at a time is far quicker from Python's generator than from NumPy's.
        random = Random(int(rng.integers(2**63)))
        return pl.Series([text and self.rewrite(text, random) for text in values.to_list()], dtype=pl.String)

    @abstractmethod
    def rewrite(self, text: str, random: Random) -> str:
        """The new text, or the same one where the change does not apply."""


class Typos(TextChange):
    """Drop, double or transpose a letter inside a word of four letters or more."""

    kind: Literal["typos"] = "typos"
    count: int = Field(1, ge=1, description="How many words of each text get a typo.")

    def rewrite(self, text: str, random: Random) -> str:
        words = [word.span() for word in _LONG_WORD.finditer(text)]
        for start, end in sorted(random.sample(words, min(self.count, len(words))), reverse=True):
            at = random.randrange(start + 1, end - 1)
            first, second = text[at], text[at + 1]
            slips = [second, first + first + second] + [second + first] * (first != second)
            text = text[:at] + random.choice(slips) + text[at + 2 :]
        return text


class Case(TextChange):
    """Change the case of every letter."""

    kind: Literal["case"] = "case"
    to: Literal["upper", "lower", "title"] = Field("upper", description="The case to write in.")

    def rewrite(self, text: str, random: Random) -> str:
        return {"upper": str.upper, "lower": str.lower, "title": str.title}[self.to](text)

    def __str__(self) -> str:
        return f"{self.to} case in {self.column}"


class Punctuation(TextChange):
    """Take out the marks that end sentences and clauses. A text with none gets a full stop."""

    kind: Literal["punctuation"] = "punctuation"

    def rewrite(self, text: str, random: Random) -> str:
        bare = _MARKS.sub("", text)
        return f"{text.rstrip()}." if bare == text else bare


class Append(TextChange):
    """Add a phrase at the end."""

    kind: Literal["append"] = "append"
    phrase: Several[str] = Field(description="The phrase, or several to draw from.")

    def rewrite(self, text: str, random: Random) -> str:
        return f"{text.rstrip()} {random.choice(self.phrase)}"

    def __str__(self) -> str:
        return f"append to {self.column}"
