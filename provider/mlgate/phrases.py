"""The parts that messages are made of."""

from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches


def significant(value: float, digits: int) -> float:
    """Rounded to so many significant digits."""
    return float(f"{value:.{digits}g}")


def figure(value: float) -> str:
    """A number as a person would quote it: 7,043 or 19.25 or 0.846 or 0.00004."""
    if abs(value) >= 1e15 or value != value:
        return f"{value:.3g}"
    if abs(value) >= 1000 or value == int(value):
        return f"{round(value):,}"
    if abs(value) >= 0.001:
        return f"{value:.3f}".rstrip("0").rstrip(".")
    return f"{value:.1g}" if abs(value) < 1e-6 else f"{significant(value, 2):.7f}".rstrip("0")


def percent(share: float) -> str:
    """A share as 13% or 0.35%, never rounded to all or nothing."""
    if 0.99 < share < 1:
        return f"{min(share * 100, 99.99):.4g}%"
    return f"{figure(significant(share * 100, 2)) if abs(share) < 0.1 else f'{share * 100:,.0f}'}%"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A count with its noun: 1 row, 7,043 rows."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def ago(elapsed: timedelta) -> str:
    """5 minutes ago, 30 hours ago, 52 days ago."""
    minutes = elapsed // timedelta(minutes=1)
    if minutes < 1:
        return "just now"
    unit, length = ("minute", 1) if minutes < 60 else ("hour", 60) if minutes < 2 * 1440 else ("day", 1440)
    return f"{counted(minutes // length, unit)} ago"


def listed(names: Iterable[object], *, most: int = 8, joiner: str = "and") -> str:
    """Names in a sentence: a, b and c. A long list is cut short."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}" if len(words) > 1 else "".join(words)


def sentences(*parts: str) -> str:
    """One after another, without those that are empty."""
    return " ".join(filter(None, parts))


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """A sentence saying that a name is not known, with the nearest one that is."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(str(name).casefold(), folded, n=1, cutoff=0)
    hint = f"; the nearest is {folded[nearest[0]]!r}" if nearest else ""
    return f"There is no {what} {name!r}{hint}."


def one_line(text: str) -> str:
    """Without the line breaks and control codes by which a user's text could forge a log line or drive a terminal."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def cut(text: str, most: int) -> str:
    """To so many bytes, since a service may count those."""
    return text if len(text.encode()) <= most else f"{text.encode()[: most - 3].decode(errors='ignore')}…"
