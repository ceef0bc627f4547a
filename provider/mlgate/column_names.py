"""Column names that Polars takes for patterns: `*`, and any name between ^ and $.

Even a lone Series cannot be named so. Tables and policies therefore put such a name in quotes as they are read, and
models, written files and a finding's subject get it back without them. Anywhere else it shows with its quotes, and a
policy may name it either way.
"""

from typing import Any

NAMING_KEYS = (
    *("target", "id", "group", "features", "time", "weight", "cluster", "prediction", "score", "scored_by"),
    *("column", "columns", "by", "bands", "against", "ignore", "allow", "each", "known", "fixed"),
    *("must_matter", "must_not_matter"),
)
"""The keys under which a policy names columns whose rows may be read into memory."""


def quoted(name: str) -> str:
    return f"“{name}”" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def unquoted(name: str) -> str:
    return name[1:-1] if quoted(name[1:-1]) == name else name


def all_quoted(given: Any) -> Any:
    """The value of one of NAMING_KEYS: a name, several, or the keys of a mapping."""
    if isinstance(given, dict):
        return {all_quoted(name): value for name, value in given.items()}
    if type(given) is tuple:
        return tuple(map(all_quoted, given))
    return quoted(given) if isinstance(given, str) else given
