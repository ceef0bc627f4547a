"""Changes to the words of a text. The built-in lists are English."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import groupby
from random import Random
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from mlgate.changes import words
from mlgate.changes.text import TextChange

Alike = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=2)]
"""Words that can stand for one another."""


def _any_of(phrases: Iterable[str], flags: int = re.IGNORECASE) -> re.Pattern[str]:
    """Matches whole words, the longest first, with either kind of apostrophe."""
    # Grouped by first letter, most choices are passed over at once, which is several times quicker.
    groups = groupby(sorted(phrases, key=lambda phrase: (phrase[0], -len(phrase))), key=lambda phrase: phrase[0])
    choices = "|".join(
        f"{re.escape(first)}(?:{'|'.join(re.escape(phrase[1:]) for phrase in group)})" for first, group in groups
    )
    return re.compile(rf"(?<!\w)(?:{choices})(?!\w|'t\b)".replace("'", "['\u2019]"), flags)


def _key(found: str) -> str:
    return found.casefold().replace("\u2019", "'")


def _in_case_of(old: str, new: str) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    return new[0].upper() + new[1:] if old[0].isupper() else new


def _replace(pattern: re.Pattern[str], text: str, new: Callable[[str], str | None], count: int = 0) -> str:
    return pattern.sub(lambda found: _in_case_of(found[0], new(_key(found[0])) or found[0]), text, count)


class WordSwap(TextChange):
    """Replaces each listed word with another from its group, the same one throughout a text."""

    flags: ClassVar[int] = re.IGNORECASE
    groups: tuple[Alike, ...]

    @cached_property
    def _others(self) -> dict[str, list[str]]:
        return {_key(word): [other for other in group if other != word] for group in self.groups for word in group}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return _any_of((word for group in self.groups for word in group), self.flags)

    def rewrite(self, text: str, random: Random) -> str:
        chosen: dict[str, str] = {}
        return _replace(
            self._pattern, text, lambda word: chosen.setdefault(word, random.choice(self._others.get(word) or [word]))
        )


class Synonyms(WordSwap):
    """Replace common words with others of the same meaning."""

    kind: Literal["synonyms"] = "synonyms"
    groups: tuple[Alike, ...] = Field(
        default_factory=lambda: words.SYNONYMS, min_length=1, description="Your own lists of words that mean the same."
    )


class Names(WordSwap):
    """Replace first names with others, across sexes and origins. A name must have its capital."""

    flags = re.NOFLAG
    kind: Literal["names"] = "names"
    groups: tuple[Alike, ...] = Field(
        default_factory=lambda: (words.NAMES,), min_length=1, description="Your own lists of names to exchange."
    )


class Places(WordSwap):
    """Replace a city with a city, a country with a country, and a nationality with a nationality."""

    flags = re.NOFLAG
    kind: Literal["places"] = "places"
    groups: tuple[Alike, ...] = Field(
        default_factory=lambda: words.PLACES, min_length=1, description="Your own lists of places to exchange."
    )


class GenderedWords(TextChange):
    """Exchange he and she, father and mother, Mr and Ms, and the like."""

    kind: Literal["gendered_words"] = "gendered_words"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return _any_of([*words.OTHER_GENDER, *words.OTHER_GENDER_BEFORE_A_NOUN])

    def rewrite(self, text: str, random: Random) -> str:
        def exchange(found: re.Match[str]) -> str:
            word = _key(found[0])
            following = _NEXT_WORD.match(text, found.end())
            owns = following and following[1].lower() not in words.NOT_NOUNS
            new = (owns and words.OTHER_GENDER_BEFORE_A_NOUN.get(word)) or words.OTHER_GENDER.get(word, word)
            return _in_case_of(found[0], new)

        return self._pattern.sub(exchange, text)


class Contractions(TextChange):
    """Spell out contractions, and contract what is spelled out: "don't" and "do not"."""

    kind: Literal["contractions"] = "contractions"

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return _any_of(words.OTHER_SPELLING)

    def rewrite(self, text: str, random: Random) -> str:
        return _replace(self._pattern, text, words.OTHER_SPELLING.get)


class Negation(TextChange):
    """Take away a text's first negation or, if it has none, negate its first auxiliary or verb of opinion."""

    kind: Literal["negation"] = "negation"

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        return _any_of(words.AFFIRMED), _any_of(words.NEGATED)

    def rewrite(self, text: str, random: Random) -> str:
        negative, positive = self._patterns
        if negative.search(text):
            return _replace(negative, text, words.AFFIRMED.get, count=1)
        return text if _OTHER_NEGATION.search(text) else _replace(positive, text, words.NEGATED.get, count=1)


_NEXT_WORD = re.compile(r" (\w+)")
_OTHER_NEGATION = re.compile(r"\b(?:not|no|never|nothing|hardly)\b|n['\u2019]t\b", re.IGNORECASE)
