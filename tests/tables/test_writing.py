import csv
from datetime import UTC, date, datetime
from zipfile import ZipFile

import polars as pl
import pytest

from mlgate import validate
from mlgate.errors import UsageError
from mlgate.tables.writing import write_rows

INERT = ["+44 20", "+44 20 7946 0958", "+1 (555) 010-9999", "-", "--", "-1.5", "-1,5", "-5%", "-$12", "a=b", "\tnote"]
FORMULAS = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "+44 20+cmd|' /C calc'!A0", "-A1", "\uff1d1"]


@pytest.mark.parametrize(("name", "separator"), [("rows.csv", ","), ("rows.tsv", "\t")])
def test_only_what_could_run_as_a_formula_is_escaped(tmp_path, name, separator):
    write_rows(pl.DataFrame({"=note": INERT + FORMULAS}), tmp_path / name)

    with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
        written = [cell for (cell,) in csv.reader(file, delimiter=separator)]
    assert written == ["'=note", *INERT, *(f"'{text}" for text in FORMULAS)]


def test_a_workbook_holds_text_as_text_and_values_as_they_are(tmp_path):
    text = ["=1+1", "{=1+1}", "007", "https://example.org"]
    rows = pl.DataFrame({"=a": text, "fee": 1234.56789, "FEE": -7, "day": date(2024, 1, 31), "ok": True})
    at = datetime(2024, 1, 31, 8, 30)

    write_rows(rows.with_columns(at=at.replace(tzinfo=UTC)), tmp_path / "rows.xlsx")

    assert pl.read_excel(tmp_path / "rows.xlsx").to_dicts() == rows.with_columns(at=at).to_dicts()
    xml = ZipFile(tmp_path / "rows.xlsx").read("xl/worksheets/sheet1.xml")
    assert b"<f" not in xml
    assert b"hyperlink" not in xml


def test_the_report_says_how_many_rows_are_not_clean_and_why(tmp_path):
    rows = pl.DataFrame({"fee": [-1, 1] * 50, "town": [None, *["Ely"] * 99]})
    checks = [
        {"check": "range", "column": "fee", "min": 0, "mostly": 0.4},
        {"check": "not_null", "column": "town", "severity": "warn"},
    ]

    report = validate(rows, {"data": checks}, clean_rows=tmp_path / "clean.parquet")

    assert (report.verdict, pl.read_parquet(tmp_path / "clean.parquet").height) == ("pass", 50)
    [note] = report.notes
    assert "leave out 50 of 100 rows" in note
    assert note.endswith("range: fee (50) and not_null: town (1).")


@pytest.mark.parametrize(
    "rows", [{"x": range(1_048_576)}, {"x": ["a" * 32_768]}, dict.fromkeys(map(str, range(16_385)), 1)]
)
def test_rows_that_a_sheet_cannot_hold_are_refused_and_nothing_is_written(tmp_path, rows):
    with pytest.raises(UsageError, match=r"write rows\.csv instead"):
        write_rows(pl.DataFrame(rows), tmp_path / "rows.xlsx")
    assert not any(tmp_path.iterdir())
