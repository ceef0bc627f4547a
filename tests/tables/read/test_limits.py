"""Small files that would take gigabytes are read or refused within 2 GB."""

import gzip
import json
import subprocess
import sys

import pandas as pd
import pytest
from xlsxwriter import Workbook

import mlgate

CHILD = """
import json, os, resource, sys
if os.fork():  # A process that is merely started inherits its parent's peak of memory.
    sys.exit(os.wait()[1])
import mlgate
for path in sys.argv[1:]:
    try:
        report = mlgate.validate(path, {"data": [{"check": "not_null", "column": "id"}]})
        said = f"{report.verdict} on {report.data.rows} rows"
    except mlgate.MlgateError as error:
        said = str(error)
    used = resource.getrusage(resource.RUSAGE_SELF)
    print(json.dumps([said, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)]), flush=True)
"""


def lines(records):
    return lambda path: path.write_text("\n".join(map(json.dumps, records)))


def zipped(start, filling):
    """A gigabyte, in members of a megabyte."""
    return lambda path: path.write_bytes(gzip.compress(start) + gzip.compress(filling * (2**20 // len(filling))) * 1000)


def workbook(cells, sheets=1, **settings):
    def write(path):
        with Workbook(path, settings) as book:
            for sheet in [book.add_worksheet() for _ in range(sheets)]:
                for cell in [(0, 0, "id"), *cells]:
                    sheet.write(*cell)

    return write


FILES = {
    "keyed by product.jsonl": (lines({"id": n, "seen": {f"p{n}": 1}} for n in range(8000)), "pass on 8000 rows"),
    "listed by product.jsonl": (lines([{"id": 1, "seen": [{f"p{n}": 1} for n in range(20_000)]}]), "pass on 1 rows"),
    "a key for each line.jsonl": (lines({"id": n, f"p{n}": 1} for n in range(8000)), "limit of 4 cells"),
    "wide.jsonl": (lines([{f"p{n}": 1 for n in range(20_000)}]), "limit of 10,000 different keys"),
    "deep.jsonl": (lambda path: path.write_text('{"id": 1, "a": ' + '{"a": ' * 1000 + "1" + "}" * 1001), "32 levels"),
    "deep lists.jsonl": (lambda path: path.write_text('{"a": ' + "[" * 10**6 + "]" * 10**6 + "}"), "32 levels"),
    "wide.csv": (lambda path: path.write_text("id" + ",a" * 200_000), "limit of 50,000 columns"),
    "one line.csv.gz": (zipped(b"id", b"a"), "limit of 2,000,000 characters"),
    "one late line.csv.gz": (zipped(b"id\n" + b"1\n" * 10**5, b"a"), "limit of"),
    "one line.jsonl.gz": (zipped(b'{"id": "', b"a"), "limit of 16,000,000 characters"),
    "one row again.csv.gz": (zipped(b"id\n", b"1\n"), "limit of 200 times its size"),
    "one row again.jsonl.gz": (zipped(b"", b'{"id":1}\n'), "limit of 200 times its size"),
    "zipped twice.xlsx.gz": (zipped(b"PK", b"a"), "limit of 200 times its size"),
    "far cell.xlsx": (workbook([(1_048_575, 16_383, 1)]), "column XFD and row 1,048,576"),
    "cell just near enough.xlsx": (workbook([(1, 0, 1), (49_999, 99, 1)]), "fail on 2 rows"),
    "many sparse sheets.xlsx": (workbook([(49_999, 99, 1)], sheets=200), "limit of 5,000,000 empty"),
    "shared text.xlsx": (workbook((n, 0, text) for text in ["a" * 32_000] for n in range(1, 30_000)), "of 200 MB"),
    "text just short enough.xlsx": (
        workbook((n, 0, text) for text in ["a" * 32_000] for n in range(1, 6000)),
        "pass on 5999 rows",
    ),
    "inline text.xlsx": (
        workbook(((n, 0, "a" * 32_000) for n in range(1, 1100)), constant_memory=True),
        "limit of 200 times its size",
    ),
}


def test_a_frames_dicts_that_share_few_keys_are_not_given_a_column_for_each():
    rows = pd.DataFrame(
        {"id": range(3000), "seen": [{"by": {f"p{n}": 1}} for n in range(3000)], "home": [{"a": 1}] * 3000}
    )

    report = mlgate.validate(rows, {"data": [{"check": "not_null", "columns": ["seen", "home.a"]}]})

    assert (report.verdict, report.data.columns["seen"]) == ("pass", "text")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """In a child process, since such files could abort this one."""
    folder = tmp_path_factory.mktemp("files")
    for name, (write, _) in FILES.items():
        write(folder / name)
    child = subprocess.run([sys.executable, "-c", CHILD, *FILES], cwd=folder, capture_output=True, text=True)
    return dict(zip(FILES, map(json.loads, child.stdout.splitlines()), strict=False))


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_would_exhaust_memory_is_read_or_refused_by_a_stated_limit(outcomes, name):
    said, most_bytes = outcomes[name]

    assert FILES[name][1] in said
    assert most_bytes < 2e9
