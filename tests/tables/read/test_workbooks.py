from datetime import date

import pytest
from xlsxwriter import Workbook

from mlgate import validate
from mlgate.errors import DataError
from mlgate.tables.options import ReadOptions
from mlgate.tables.sources import open_table
from tests.tables.read.fees import NAMES, ROWS


def test_a_workbook_may_have_notes_a_title_and_an_offset(tmp_path):
    with Workbook(tmp_path / "batch.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write("A1", "Read me")
        sheet = book.add_worksheet("Fees")
        for down, row in enumerate([["Fees"], [], NAMES, *ROWS, ("010", 1.5e-12, date(2024, 2, 3))], 1):
            sheet.write_row(down, 1, row)

    table = open_table(tmp_path / "batch.xlsx")

    assert table.rows(NAMES).rows() == [*ROWS, ("010", 1.5e-12, date(2024, 2, 3))]
    with pytest.raises(DataError, match="the nearest is 'Fees'"):
        open_table(tmp_path / "batch.xlsx", ReadOptions(sheet="Fee"))


def test_several_sheets_with_data_are_ambiguous_unless_the_others_are_hidden(tmp_path):
    for name in ("both", "hidden"):
        with Workbook(tmp_path / f"{name}.xlsx") as book:
            book.add_worksheet("today").write_column(0, 0, ["fee", -1])
            (archive := book.add_worksheet("archive")).write_column(0, 0, ["fee", 1, 2, 3])
            if name == "hidden":
                archive.hide()

    with pytest.raises(DataError, match="sheets 'today' and 'archive'"):
        open_table(tmp_path / "both.xlsx")
    assert open_table(tmp_path / "both.xlsx", ReadOptions(sheet="today")).row_count == 1
    assert open_table(tmp_path / "hidden.xlsx").row_count == 1
    assert open_table(tmp_path / "hidden.xlsx", ReadOptions(sheet="archive")).row_count == 3


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#N/A"])
def test_an_error_cell_counts_as_it_does_in_a_csv(tmp_path, error):
    (tmp_path / "batch.csv").write_text(f"id,fee\n1,2.5\n2,{error}\n3,4\n4,5\n")
    with Workbook(tmp_path / "batch.xlsx") as book:
        sheet = book.add_worksheet()
        for down, row in enumerate([("id", "fee"), (1, 2.5), (2,), (3, 4), (4, 5)], 2):
            sheet.write_row(down, 1, row)
        sheet.write_formula(4, 2, "=1/0", None, error)
    files = [tmp_path / "batch.csv", tmp_path / "batch.xlsx"]

    verdicts = {validate(file, {"data": [{"check": "schema", "columns": {"fee": "float"}}]}).verdict for file in files}

    assert verdicts == {"pass" if error == "#N/A" else "fail"}
    assert len({tuple(open_table(file).rows(["fee"])["fee"]) for file in files}) == 1
