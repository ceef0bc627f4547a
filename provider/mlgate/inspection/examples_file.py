"""Adding a case to, or correcting one in, the file that the policy's `examples` check reads."""

from __future__ import annotations

import csv
import io
import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise, product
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

_Changes = Mapping[int, Mapping[str, Any]]
"""By a case's position, the cells that it is to have."""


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
    """Append the case and return how many there are."""
    with _writing(path):
        old = path.read_bytes() if path.exists() else b""
        before = open_table(path, policy.read) if old.strip() else None
        count = before.row_count if before else 0
        line = _as_json(case) if _is_json(path) else _as_cells(case, needed, path, old)
        ending = b"" if old.endswith((b"\n", b"\r")) or not old else _line_end(old).encode()
        _replace(path, old + ending + line.encode(), before, {count: {name: case[name] for name in needed}}, policy)
    return count + 1


def correct_cases(path: Path, positions: Sequence[int], target: str, answer: Any, policy: Policy) -> None:
    """Give some cases another answer. Their other cells, and all other lines, stay as they are."""
    with _writing(path):
        old, before = path.read_bytes(), open_table(path, policy.read)
        separator, names = ("", []) if _is_json(path) else _header(path, old, [target])
        records = _records(old.decode("utf-8", "surrogateescape"), separator)
        # Whatever comes before the cases, such as a title and a header, they are the last records.
        filled = [at for at, record in enumerate(records) if record.strip(f"{separator} \t\r\n")][-before.row_count :]
        for at in (filled[position] for position in positions):
            if separator:
                _refuse_formulas([answer])
                cells, column = next(csv.reader([records[at]], delimiter=separator)), names.index(_folded(target))
                cells += [""] * (len(names) - len(cells))
                records[at] = _as_line([*cells[:column], answer, *cells[column + 1 :]], separator, _line_end(old))
            else:
                case = json.loads(records[at].lstrip("\ufeff"))
                records[at] = _as_json(case | {before.find(target) or target: answer})
        new = "".join(records).encode("utf-8", "surrogateescape")
        _replace(path, new, before, {position: {target: answer} for position in positions}, policy)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (json.JSONDecodeError, csv.Error):
        raise UsageError(f"To be corrected here, {path.name} must be UTF-8, with one case in each record.") from None
    except OSError as error:
        raise UnreachableError(f"{path} cannot be written: {error.strerror}.") from None


def _replace(path: Path, contents: bytes, before: Table | None, changes: _Changes, policy: Policy) -> None:
    """The file changes only if it then reads back right."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.resolve().parent) as folder:
        draft = Path(folder, path.name)
        draft.write_bytes(contents)
        if not _reads_back(draft, before, changes, policy):
            raise UsageError(f"The case does not fit the cases that are in {path.name}, so it was not saved.")
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path.resolve())


def _reads_back(draft: Path, before: Table | None, changes: _Changes, policy: Policy) -> bool:
    """Whether the changes are there, and the rest reads as it did: 1.5 would spoil a column of decimal commas."""
    try:
        after, count = open_table(draft, policy.read), before.row_count if before else 0
        if after.row_count != max(count, max(changes) + 1):
            return False
        others = [position for position in range(count) if position not in changes]
        if before and not _texts(after, before.schema)[others].equals(_texts(before, before.schema)[others]):
            return False
        return all(_holds(after, position, cells) for position, cells in changes.items())
    except (MlgateError, CheckError):
        return False


def _holds(table: Table, position: int, case: Mapping[str, Any]) -> bool:
    cells = {name: cell.strip() if isinstance(cell, str) else cell for name, cell in case.items()}
    same = {name: table.is_in(name, [cell]) for name, cell in cells.items() if cell not in (None, "")}
    return all(table.with_columns(**same).rows(same).row(position))


def _records(text: str, separator: str) -> list[str]:
    """As they are written. Where there is a separator, a quoted cell may hold line breaks."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=separator or ",")
    ends = [reader.line_num for _ in reader] if separator else range(1, len(lines) + 1)
    return ["".join(lines[start:end]) for start, end in pairwise([0, *ends])]


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".jsonl"


def _texts(table: Table, columns: Iterable[str]) -> pl.DataFrame:
    plain = [name for name in columns if table.kind(name) not in ("duration", "list", "struct", "other")]
    return table.with_columns(**{name: table.text(name) for name in plain}).rows(plain)


def _line_end(old: bytes) -> str:
    return next((end for end in ("\r\n", "\n", "\r") if end.encode() in old), "\n")


def _as_json(case: Mapping[str, Any]) -> str:
    return json.dumps(case, ensure_ascii=False, default=str) + "\n"


def _as_cells(case: Mapping[str, Any], needed: Sequence[str], path: Path, old: bytes) -> str:
    """In the order of the file's own header, or under a new one."""
    _refuse_formulas(case.values())
    if not old.strip():
        return "".join(_as_line(cells, _SEPARATORS[path.suffix.lower()], "\n") for cells in (case, case.values()))
    separator, names = _header(path, old, needed)
    return _as_line(map({_folded(name): cell for name, cell in case.items()}.get, names), separator, _line_end(old))


def _refuse_formulas(cells: Iterable[Any]) -> None:
    if any(isinstance(cell, str) and re.match(FORMULA, cell) for cell in cells):
        raise UsageError(f"A spreadsheet would run some text in this case as a formula. {_INSTEAD}")


def _as_line(cells: Iterable[Any], separator: str, ending: str) -> str:
    written = io.StringIO()
    csv.writer(written, delimiter=separator, lineterminator=ending).writerow(cells)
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
