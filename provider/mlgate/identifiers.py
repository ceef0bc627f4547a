"""What personal identifiers look like, and the pseudonyms that stand for them in all that is stored or sent."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Literal
from unicodedata import normalize

if TYPE_CHECKING:
    import polars as pl

PiiKind = Literal["email", "phone", "card", "iban", "national_id"]

MIN_CARD_NUMBER = 10**13
"""Of all identifiers, only a card's can be stored as a number."""

# Digits that continue a longer number, such as a decimal or a code, are no identifier.
_BEFORE, _AFTER = r"(?:^|[^0-9A-Za-z.,/_+-]|[^0-9][.,/])", r"(?:$|[^0-9A-Za-z.,_-]|[.,](?:$|[^0-9]))"


@dataclass(frozen=True)
class Identifier:
    kind: PiiKind
    shape: str
    """A regular expression that SQL engines take too."""
    is_valid: Callable[[str], bool] | None = None
    """Given its letters and digits alone."""
    by_chance: float = 0
    """The share of other numbers of this shape that pass the checksum, if such numbers are common."""

    @property
    def pattern(self) -> str:
        return self.shape if self.kind == "email" else f"{_BEFORE}(?:{self.shape}){_AFTER}"

    @property
    def whole(self) -> str:
        """Of an address, `shape` matches only enough to know one."""
        return f"{_MAILBOX}*{self.shape}[A-Za-z]*" if self.kind == "email" else self.shape

    @cached_property
    def _finder(self) -> re.Pattern[str]:
        start, end = (f"(?<!{_MAILBOX})", "") if self.kind == "email" else (_BEFORE, _AFTER)
        return re.compile(f"{start}(?=({self.whole}){end})")

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Where each one starts and ends. They may overlap."""
        for found in self._finder.finditer(text):
            if not self.is_valid or self.is_valid(re.sub(r"[^0-9A-Z]", "", found[1].upper())):
                yield found.span(1)

    def occurs_in(self, text: str) -> bool:
        return any(self.spans(text))

    def is_beyond_chance(self, valid: int, alike: int) -> bool:
        """One order number in ten passes Luhn's check. Where few values fail, any that passes counts."""
        if alike - valid < 5:
            return valid > 0
        return valid > alike * self.by_chance + 4 * math.sqrt(alike * self.by_chance * (1 - self.by_chance))


def _luhn(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _iban(code: str) -> bool:
    """The last group may be a short word that follows it."""
    ends = {len(code), (len(code) - 1) // 4 * 4} if code[-1].isalpha() else {len(code)}
    return any(int("".join(str(int(mark, 36)) for mark in code[4:end] + code[:4])) % 97 == 1 for end in ends)


def _social_security(digits: str) -> bool:
    return digits[:3] not in ("000", "666") and digits[0] != "9" and digits[3:5] != "00" and digits[5:] != "0000"


def _spanish(code: str) -> bool:
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(code[:-1].translate(str.maketrans("XYZ", "012"))) % 23] == code[-1]


def _brazilian(digits: str) -> bool:
    def check_digit(count: int) -> int:
        return sum(int(digit) * (count + 1 - place) for place, digit in enumerate(digits[:count])) * 10 % 11 % 10

    return digits[9:] == f"{check_digit(9)}{check_digit(10)}"


def _chinese(code: str) -> bool:
    return sum((10 if mark == "X" else int(mark)) * 2**place for place, mark in enumerate(code[::-1])) % 11 == 1


_LETTERS = "A-Za-zÀ-ÖØ-öø-ž"
_MAILBOX = f"[{_LETTERS}0-9._%+-]"
_GAP = "[ \N{NO-BREAK SPACE}-]"
_CARD = r"(?:4[0-9]{3}|5[1-5][0-9]{2}|2[2-7][0-9]{2}|35[2-8][0-9]|6[0245][0-9]{2})"
_SHORT_CARD = r"3[04678][0-9]{2}"
_BIRTH_DATE = r"(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]"

IDENTIFIERS = (
    # A host of a digit and a letter is a file's name, as in logo@2x.png.
    Identifier(
        "email",
        rf"[{_LETTERS}0-9_%+-]@(?:[{_LETTERS}][{_LETTERS}0-9-]*|[0-9][A-Za-z0-9-]{{2,}})"
        rf"(?:\.[{_LETTERS}0-9-]+)*\.[A-Za-z]{{2}}",
    ),
    Identifier("phone", rf"\+[1-9][0-9]{{0,2}}(?:{_GAP}?\(?[0-9]\)?){{8,12}}"),
    Identifier("phone", r"(?:1[ -])?(?:\([2-9][0-9]{2}\) ?[0-9]{3}[ .-]|[2-9][0-9]{2}[.-][0-9]{3}[.-])[0-9]{4}"),
    Identifier("phone", r"0[1-9][0-9]{1,3} [0-9]{3,4} ?[0-9]{3,4}|0[1-9](?:[ .][0-9]{2}){4}"),
    Identifier("card", rf"{_CARD}(?:{_GAP}[0-9]{{4}}){{3}}|{_SHORT_CARD}{_GAP}[0-9]{{6}}{_GAP}[0-9]{{4,5}}", _luhn),
    Identifier("card", rf"{_CARD}[0-9]{{12}}|{_SHORT_CARD}[0-9]{{10,11}}", _luhn, by_chance=1 / 10),
    Identifier("iban", rf"[A-Z]{{2}}[0-9]{{2}}(?:{_GAP}[A-Z0-9]{{4}}){{2,7}}(?:{_GAP}[A-Z0-9]{{1,4}})?", _iban),
    Identifier("iban", r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}", _iban, by_chance=2 / 97),
    Identifier("national_id", r"[0-9]{3}-[0-9]{2}-[0-9]{4}", _social_security),
    Identifier("national_id", r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?[0-9]{2} ?[0-9]{2} ?[0-9]{2} ?[A-D]"),
    Identifier("national_id", r"[0-9XYZ][0-9]{7}-?[A-Z]", _spanish, by_chance=1 / 23),
    Identifier("national_id", r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}", _brazilian),
    Identifier("national_id", rf"[1-8][0-9]{{5}}{_BIRTH_DATE}[0-9]{{3}}[0-9X]", _chinese, by_chance=1 / 11),
)

_HINT = re.compile(r"@|[0-9](?:[^0-9A-Za-z,]{0,3}[0-9]){5}")
"""Every identifier has this, and most other text has not."""
_PSEUDONYM = re.compile(r"\([a-z ]+ #([0-9a-f]{5})\)")
_GLANCE = 1_000
_NO_TEXT = frozenset({int, float, bool, type(None)})


def pseudonym(value: Any) -> Any:
    """`(email #3fa2c)` for a value that is or holds an identifier. Any other is returned as it is."""
    text = _spelled(value)
    return next((_named(kind, text) for _, _, kind in _found_in(text)), value)


def masked(given: Any) -> Any:
    """Text with a pseudonym in place of each identifier in it. Lists and mappings are masked throughout."""
    if isinstance(given, str):
        return _masked_text(given)
    if isinstance(given, list):
        return given if _NO_TEXT.issuperset(map(type, given)) else list(map(masked, given))
    if isinstance(given, Mapping):
        return {masked(key): item if type(item) in _NO_TEXT else masked(item) for key, item in given.items()}
    return given


@lru_cache(1024)  # The findings of one window, and of the next, repeat their keys and their names of bins.
def _masked_text(given: str) -> str:
    parts, done = [], 0
    for start, end, kind in _found_in(given):
        # In abfss://container@account.example, no person is named.
        if start >= done and not (kind == "email" and given.endswith("://", 0, start)):
            parts += [given[done:start], _named(kind, given[start:end])]
            done = end
    return "".join([*parts, given[done:]])


def tag_of(value: Any) -> str:
    """Twenty bits of a hash: they tell a column's levels apart, but thousands of phone numbers share each tag."""
    return hashlib.sha256(f"mlgate {normalize('NFC', _spelled(value))}".encode(errors="replace")).hexdigest()[:5]


def tag_in(value: Any) -> str | None:
    """The tag of a pseudonym, and None for any other value."""
    return found[1] if isinstance(value, str) and (found := _PSEUDONYM.fullmatch(value)) else None


def named_after(name: str, columns: Iterable[str]) -> str | None:
    """The column that a name such as `score_(email #3fa2c)` stands for."""
    if not (found := _PSEUDONYM.search(name)):
        return None
    start = name[: found.start()]
    return next((each for each in columns if start + pseudonym(each.removeprefix(start)) == name), None)


def are_identifiers(values: pl.Series) -> bool:
    """Whether a column of numbers, or of text that spells them, holds cards or phones and so no amounts."""
    if values.dtype.is_numeric():
        values = values.filter(values.cast(float) >= MIN_CARD_NUMBER)
    if values.is_empty():
        return False
    texts = [_spelled(value) for value in values.drop_nulls().unique(maintain_order=True).head(_GLANCE)]
    hinted = list(filter(_HINT.search, texts))
    for each in IDENTIFIERS:
        alike = list(filter(re.compile(each.pattern).search, hinted))
        if each.is_beyond_chance(sum(map(each.occurs_in, alike)), len(alike)):
            return True
    return False


def without_identifiers(texts: pl.Series) -> pl.Series:
    """With a space for all that is shaped like one, so that no part of it is taken for a word."""
    return texts.str.replace_all("|".join(each.whole for each in IDENTIFIERS), " ")


def _found_in(text: str) -> list[tuple[int, int, PiiKind]]:
    """From the left, and the longest first."""
    if not _HINT.search(text):
        return []
    found = ((*span, each.kind) for each in IDENTIFIERS for span in each.spans(text))
    return sorted(found, key=lambda each: (each[0], -each[1]))


def _named(kind: PiiKind, text: str) -> str:
    return f"({kind.replace('_', ' ')} #{tag_of(text)})"


def _spelled(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
