"""What personal identifiers look like, and the checksums that tell them from other numbers."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

PiiKind = Literal["email", "phone", "card", "iban", "national_id"]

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

    def occurs_in(self, text: str) -> bool:
        assert self.is_valid
        found = re.finditer(f"{_BEFORE}(?=({self.shape}){_AFTER})", text)
        return any(self.is_valid(re.sub(r"[^0-9A-Z]", "", each[1].upper())) for each in found)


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
