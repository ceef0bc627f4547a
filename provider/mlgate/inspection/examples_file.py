"""Adding a case to the file that the policy's `examples` check reads."""

from __future__ import annotations

import csv
import io
import json
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from mlgate.checks.behaviour import Examples
from mlgate.errors import CheckError, MlgateError, PolicyError, UnreachableError, UsageError
from mlgate.phrases import listed
from mlgate.policy import Policy
from mlgate.tables.sources import open_table
from mlgate.tables.table import Table
from mlgate.tables.writing import FORMULA

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_TITLE_LINES = 20
_INSTEAD = "A .jsonl file of examples can hold any case."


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
    """Append the case and return how many there are. The file changes only if it then reads back right."""
    try:
        old = path.read_bytes() if path.exists() else b""
        before = open_table(path, policy.read) if old.strip() else None
        count = before.row_count if before else 0
        line = _as_json(case) if path.suffix.lower() == ".jsonl" else _as_cells(case, needed, path, old)
        ending = b"" if old.endswith((b"\n", b"\r")) or not old else _line_end(old).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.resolve().parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(old + ending + line.encode())
            if not _reads_back(draft, before, {name: case[name] for name in needed}, policy):
                raise UsageError(f"The case does not fit the cases that are in {path.name}, so it was not saved.")
            if old:
                shutil.copymode(path, draft)
            draft.replace(path.resolve())
    except OSError as error:
        raise UnreachableError(f"{path} cannot be written: {error.strerror}.") from None
    return count + 1


def _reads_back(draft: Path, before: Table | None, case: Mapping[str, Any], policy: Policy) -> bool:
    """Whether the case comes last, and the others read as they did: 1.5 would spoil a column of decimal commas."""
    try:
        after = open_table(draft, policy.read)
        if after.row_count != (before.row_count if before else 0) + 1:
            return False
        if before and not _texts(after, before.schema).head(-1).equals(_texts(before, before.schema)):
            return False
        cells = {name: cell.strip() if isinstance(cell, str) else cell for name, cell in case.items()}
        same = {name: after.is_in(name, [cell]) for name, cell in cells.items() if cell not in (None, "")}
        return all(after.with_columns(**same).rows(same).row(-1))
    except (MlgateError, CheckError):
        return False


def _texts(table: Table, columns: Iterable[str]) -> pl.DataFrame:
    plain = [name for name in columns if table.kind(name) not in ("duration", "list", "struct", "other")]
    return table.with_columns(**{name: table.text(name) for name in plain}).rows(plain)


def _line_end(old: bytes) -> str:
    return next((end for end in ("\r\n", "\n", "\r") if end.encode() in old), "\n")


def _as_json(case: Mapping[str, Any]) -> str:
    return json.dumps(case, ensure_ascii=False, default=str) + "\n"


def _as_cells(case: Mapping[str, Any], needed: Sequence[str], path: Path, old: bytes) -> str:
    """In the order of the file's own header, or under a new one."""
    if any(isinstance(cell, str) and re.match(FORMULA, cell) for cell in case.values()):
        raise UsageError(f"A spreadsheet would run some text in this case as a formula. {_INSTEAD}")
    written = io.StringIO()
    if old.strip():
        separator, names = _header(path, old, needed)
        cells = {_folded(name): cell for name, cell in case.items()}
        csv.writer(written, delimiter=separator, lineterminator=_line_end(old)).writerow(map(cells.get, names))
    else:
        writer = csv.writer(written, delimiter=_SEPARATORS[path.suffix.lower()], lineterminator="\n")
        writer.writerows([case.keys(), case.values()])
    return written.getvalue()


def _header(path: Path, old: bytes, needed: Sequence[str]) -> tuple[str, list[str]]:
    """The separator and the names of the first line that names every needed column."""
    for line, separator in product(old.decode("utf-8-sig", "replace").splitlines()[:_TITLE_LINES], ",;\t|"):
        names = [_folded(name) for name in next(csv.reader([line], delimiter=separator))]
        if set(map(_folded, needed)) <= set(names):
            return separator, names
    raise UsageError(f"To take a case, {path.name} must be UTF-8 and have the columns {listed(needed)}. {_INSTEAD}")


def _folded(name: str) -> str:
    return name.strip().casefold()
