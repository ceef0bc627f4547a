"""Whether a source is the one that was read before, and where it can be read again."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from mlgate.tables.read.snapshots import snapshot_of
from mlgate.tables.sources import location_of
from mlgate.tables.sql.urls import is_database_url

MAX_ADDRESS_LENGTH = 5000
"""MLflow cuts a longer tag short without a word."""

# Each kind of store has its own name for these.
_SIGNS_OF_CHANGE = ("ETag", "etag", "mtime", "last_modified", "Last-Modified", "created")
# In Azure's addresses, what comes before the @ is the container.
_MAY_HOLD_A_CREDENTIAL = re.compile(r"://.*\?|^(?!(abfs|wasb)s?://[\w-]+@[^@]*$).*://.*@", re.DOTALL)


def stamp_of(data: Any) -> str | None:
    """What tells these files, as they are now, from any others. None unless their store says when they change."""
    location = location_of(data)
    if snapshot := snapshot_of(location or data):
        return snapshot.stamp
    stamps = []
    for file in location.files() if location else ():
        with file.reaching():
            facts = file.filesystem.info(file.path)
        if (change := next((facts[key] for key in _SIGNS_OF_CHANGE if facts.get(key)), None)) is None:
            return None
        # A signed address differs each time, and its name does not.
        stamps.append(f"{file.path if file.is_local else file.name}:{facts['size']}:{change}")
    return "\n".join(stamps) or None


def file_address(given: Any) -> str | None:
    """A path from the root or a URI of files that is safe to keep and to follow: no query, and no credential."""
    text = str(given)
    if not isinstance(given, str | Path) or len(text) > MAX_ADDRESS_LENGTH or _MAY_HOLD_A_CREDENTIAL.search(text):
        return None
    return text if re.match(r"[\w+]+://|/(?!\*)", text) and not is_database_url(text) else None
