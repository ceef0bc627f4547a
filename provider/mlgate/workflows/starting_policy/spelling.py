"""A policy's lines, as YAML."""

from __future__ import annotations

import json
import re
from typing import Any


def entry(check: str, **options: Any) -> str:
    return f"  - {spell({'check': check, **options})}"


def spell(value: Any) -> str:
    """As YAML on one line. Text is bare only where it cannot be taken for anything else."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[A-Za-z_]([A-Za-z0-9_ -]*[A-Za-z0-9_])?", value):
        return json.dumps(value) if value.lower() in ("true", "false", "null", "yes", "no", "on", "off") else value
    return json.dumps(value, default=str, ensure_ascii=not str(value).isprintable())
