import gzip

import pytest

from mlgate import validate
from mlgate.errors import DataError
from mlgate.tables import spool
from tests.tables.read.fees import CLEAN, NAMES, ROWS


@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        ("10", "1.5", [10, 1.5]),
        ("1.50", "oops", ["1.50", "oops"]),
        ("10", "007", ["10", "007"]),
        ("10", " 11 ", [10, 11]),
        ("", "3", [None, 3]),
        ("1200", "1,5", [1200, 1.5]),
    ],
)
@pytest.mark.parametrize("name", ["batch.csv", "batch.jsonl"])
def test_a_cell_in_a_later_batch_decides_the_type_of_the_whole_column(read, small_batches, name, early, late, values):
    line = "1;{}\n" if name == "batch.csv" else '{{"n": 1, "x": "{}"}}\n'
    header = "n;x\n" if name == "batch.csv" else ""

    cells = read(header + line.format(early) * 2000 + line.format(late) + line.format(early) * 2000, name).rows(["x"])

    assert cells["x"].to_list() == [values[0]] * 2000 + [values[1]] + [values[0]] * 2000


@pytest.mark.parametrize("late", ["3", "3,4,5", '"3,4"'])
def test_a_row_of_another_length_is_named_however_far_down_it_is(read, small_batches, late):
    with pytest.raises(DataError, match="Row 30,002 of"):
        read("n,x\n" + "1,\n" * 30_000 + f"{late}\n" + "1,2\n" * 100)


@pytest.mark.parametrize("cell", ["a\nb", 'a ""b""\n\nc'])
@pytest.mark.parametrize("padding", range(0, 12, 2))
def test_a_long_file_may_have_a_cell_of_several_lines_in_every_row(read, cell, padding):
    table = read("n,x\n" + f'1,"{cell}"\n' * 100 + f'2,"{" " * padding}c"\n' + f'1,"{cell}"\n' * 9000)

    assert table.rows(["x"])["x"].to_list()[101:] == [cell.replace('""', '"')] * 9000


@pytest.mark.parametrize(
    ("text", "column", "kinds"),
    [
        ("a;b;c\n1;x;2.5\n", "c", {"a": "unread", "b": "unread", "c": "float"}),
        ("a;b;c\n1;x;2.5\n", "C", {"a": "int", "b": "text", "c": "float"}),
        ("a;b;c\n1,5;x;2.500\n", "c", {"a": "float", "b": "text", "c": "text"}),
    ],
)
def test_a_large_files_other_columns_are_typed_only_if_they_could_matter(tmp_path, monkeypatch, text, column, kinds):
    monkeypatch.setattr("mlgate.tables.inference.LARGE_BYTES", 0)
    (path := tmp_path / "rows.csv").write_text(text)

    assert validate(path, {"data": [{"check": "not_null", "column": column}]}).data.columns == kinds


def test_a_footer_may_span_batches(read, small_batches):
    assert read("n,x\n" + "1,2\n" * 3000, skip_last_rows=1200).row_count == 1800


def test_a_file_too_large_for_memory_gives_the_same_rows(read, monkeypatch):
    monkeypatch.setattr(spool, "MAX_BYTES_IN_MEMORY", 0)

    assert read(gzip.compress(CLEAN.encode()), "batch.csv.gz").rows(NAMES).rows() == ROWS
