"""Adding a case to the file that the policy's `examples` check reads."""

from __future__ import annotations

import csv
import io
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlgate.checks.behaviour import Examples
from mlgate.errors import MlgateError, PolicyError, UnreachableError, UsageError
from mlgate.policy import Policy
from mlgate.tables.sources import open_table
from mlgate.tables.writing import FORMULA

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def examples_file(policy: Policy) -> Path:
    """That of the first check that can stop a model, else of the first that warns."""
    checks = sorted((each for each in policy.gate if isinstance(each, Examples)), key=lambda each: each.severity)
    for path in (check.file for check in checks):
        if path and path.suffix.lower() in (".jsonl", *_SEPARATORS) and policy.target:
            return path
    raise PolicyError(
        "To save cases, the policy needs a `target` and, under `gate:`, {check: examples, file: examples.jsonl}. "
        "The file may also be CSV or TSV."
    )


def add_case(path: Path, case: Mapping[str, Any], needed: Sequence[str], policy: Policy) -> int:
    """Append the case and return how many there are. The file changes only if it then reads back with one more."""
    try:
        old = path.read_bytes() if path.exists() else b""
        count = open_table(path, policy.read).row_count if old.strip() else 0
        line = _as_json(case) if path.suffix.lower() == ".jsonl" else _as_cells(case, needed, path, old)
        ending = b"" if old.endswith(b"\n") or not old else _line_end(old).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(old + ending + line.encode())
            if _count(draft, policy) != count + 1:
                raise UsageError(f"The case does not fit the cases that are in {path.name}, so it was not saved.")
            if old:
                shutil.copymode(path, draft)
            draft.replace(path.resolve())
    except OSError as error:
        raise UnreachableError(f"{path} cannot be written: {error.strerror}.") from None
    return count + 1


def _count(path: Path, policy: Policy) -> int | None:
    try:
        table = open_table(path, policy.read)
        return len(table.rows(table.schema))
    except MlgateError:
        return None


def _line_end(old: bytes) -> str:
    return "\r\n" if b"\r\n" in old else "\n"


def _as_json(case: Mapping[str, Any]) -> str:
    return json.dumps(case, ensure_ascii=False, default=str) + "\n"


def _as_cells(case: Mapping[str, Any], needed: Sequence[str], path: Path, old: bytes) -> str:
    """In the order of the file's own header, or under a new one."""
    instead = "A .jsonl file of examples can hold any case."
    if any(isinstance(cell, str) and re.match(FORMULA, cell) for cell in case.values()):
        raise UsageError(f"A spreadsheet would run some text in this case as a formula. {instead}")
    try:
        header = old.decode("utf-8-sig").strip().partition("\n")[0].strip()
    except UnicodeDecodeError:
        raise UsageError(f"{path.name} is not saved as UTF-8, so no case can be added to it.") from None
    separator = max((_SEPARATORS[path.suffix.lower()], ";"), key=header.count)
    names = [name.strip().casefold() for name in next(csv.reader([header], delimiter=separator))]
    if header and (absent := [name for name in needed if name.strip().casefold() not in names]):
        raise UsageError(f"{path.name} has no column for {absent[0]}, so the case cannot be saved there. {instead}")
    cells, written = {name.strip().casefold(): cell for name, cell in case.items()}, io.StringIO()
    writer = csv.writer(written, delimiter=separator, lineterminator=_line_end(old))
    writer.writerows([[cells.get(name) for name in names]] if header else [case.keys(), case.values()])
    return written.getvalue()
