"""A regular expression as Polars reads it, respelled so that a database reads the same."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import polars as pl

from mlgate.errors import CheckError

_ESCAPE = r"\\b\{|\\x[0-9a-fA-F]{2}|\\."
_TOKEN = re.compile(rf"{_ESCAPE}|\[\^?\]?(?:\\.|[^\]])*\]|\(\?[a-zA-Z-]*[:)]|.", re.DOTALL)
_TOKEN_IN_SET = re.compile(rf"{_ESCAPE}|\[:|&&|--|~~|.", re.DOTALL)

# Some engines take each of these for something else, and do not complain.
_AMBIGUOUS = re.compile(r"\\[<>v]|\\b\{|\(\?[a-zA-Z-]*[msxuUR].*")
_AMBIGUOUS_IN_SET = re.compile(r"\[:?|&&|--|~~|\\v")


@dataclass(frozen=True)
class RegexSyntax:
    """How an engine's regular expressions differ from Polars'. A token with no counterpart maps to None."""

    tokens: Mapping[str, str | None] = field(default_factory=dict)
    tokens_in_sets: Mapping[str, str | None] = field(default_factory=dict)
    flags: str = ""
    group: str = r"\{}"
    """How a replacement names a group."""

    def pattern(self, regex: str) -> str:
        return self.flags + "".join(map(self._token, _TOKEN.findall(regex)))

    def replacement(self, text: str) -> str:
        return re.sub(r"\$\{(\d)\}", lambda found: self.group.format(found[1]), text)

    def _token(self, token: str) -> str:
        if not token.startswith("["):
            return _respelled(token, self.tokens, _AMBIGUOUS)
        members = _TOKEN_IN_SET.findall(token[1:])
        return "[" + "".join(_respelled(each, self.tokens_in_sets, _AMBIGUOUS_IN_SET) for each in members)


def _respelled(token: str, spellings: Mapping[str, str | None], ambiguous: re.Pattern[str]) -> str:
    spelled = spellings.get(token, token)
    if spelled is None or ambiguous.fullmatch(token):
        raise CheckError(f"The database may misread {token} in a regular expression; write the expression without it.")
    return spelled


_WORD, _SPACE = r"\p{L}\p{M}\p{Nd}\p{Pc}", r"\t-\r\x85\p{Z}"
_DIGITS = {r"\d": r"\p{Nd}", r"\D": r"\P{Nd}"}

RE2 = RegexSyntax(
    {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]", r"\s": f"[{_SPACE}]", r"\S": f"[^{_SPACE}]", r"\b": None, r"\B": None}
    | _DIGITS,
    {r"\w": _WORD, r"\W": None, r"\s": _SPACE, r"\S": None, **_DIGITS},
)
"""Its own classes know only ASCII."""

# In these, `$` also matches before a last line break, and `.` may leave out other line breaks.
PERL = RegexSyntax({"$": r"\z", ".": r"[^\n]"})
ICU = RegexSyntax(PERL.tokens, group="${}")
JAVA = RegexSyntax(PERL.tokens, flags="(?U)", group="${}")


@cache
def posix() -> RegexSyntax:
    """POSIX has no classes for Unicode, so their members are written out."""

    def members(name: str) -> str:
        runs = pl.Series([_every_character()]).str.extract_all(f"{name}+")[0]
        return "".join(f"{run[0]}-{run[-1]}" for run in runs)

    classes = {name: members(name) for name in (r"\d", r"\s", r"\w")}
    opposites = {name.upper(): each for name, each in classes.items()}
    tokens = {name: f"[{each}]" for name, each in classes.items()} | {
        name: f"[^{each}]" for name, each in opposites.items()
    }
    others = {"(?:": "(", ".": "[^\n]", **dict.fromkeys([r"\b", r"\B", "(?i)", "(?i:"])}
    return RegexSyntax(tokens | others, classes | dict.fromkeys(opposites))


def _every_character() -> str:
    return "".join(map(chr, (*range(0xD800), *range(0xE000, sys.maxunicode + 1))))
