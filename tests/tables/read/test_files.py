import csv
import gzip
import io
import json
import random
from datetime import date, datetime

import polars as pl
import pytest
from xlsxwriter import Workbook

from mlgate import validate
from mlgate.errors import CheckError, DataError, UnreachableError, UsageError
from mlgate.tables import spool
from mlgate.tables.options import ReadOptions
from mlgate.tables.read import delimited, json_lines, regular, sniffing
from mlgate.tables.sources import open_table

CLEAN = "id,fee,day\n007,1234.5,2024-01-31\n008,,2024-02-01\n009,-2.25,2024-02-02\n"
ROWS = [("007", 1234.5, date(2024, 1, 31)), ("008", None, date(2024, 2, 1)), ("009", -2.25, date(2024, 2, 2))]
NAMES = ["id", "fee", "day"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="batch.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(tmp_path / name, ReadOptions(**options))

    return read


SAVED_AGAIN = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "padded and quoted": CLEAN.replace(",", ", ").replace("1234.5", '"1,234.5"'),
    "title": "Fees for January\n\n" + CLEAN,
    "title in a cell": "Fees,,\n,,\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("31\n", "31\n\n  \n") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "day first": "id,fee,day\n007,1234.5,31/01/2024\n008,NA,1/2/2024\n009,-2.25,02/02/2024\n",
    "month first": "id,fee,day\n007,1234.5,1/31/24\n008,N/A,2/1/24\n009,-2.25,2/2/24\n",
    "month name": "id,fee,day\n007,1234.5,31 Jan 2024\n008,null,1 Feb 2024\n009,-2.25,2 February 2024\n",
}


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same_rows(read, way):
    table = read(SAVED_AGAIN[way])

    assert list(table.schema) == NAMES
    assert table.rows(NAMES).rows() == ROWS


@pytest.mark.parametrize(
    ("content", "cause", "option"),
    [
        (CLEAN.encode("utf-16"), "encoding", {"encoding": "utf-16"}),
        (("Café\n" + CLEAN).encode("cp1252"), "encoding", {"encoding": "cp1252"}),
        (CLEAN.partition("\n")[2], "no header", {"columns": NAMES}),
        (CLEAN + "Total,1232.25,\n", "skip_last_rows", {"skip_last_rows": 1}),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, content, cause, option):
    with pytest.raises(DataError, match=cause):
        read(content)
    assert read(content, **option).rows(NAMES).rows() == ROWS


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["4,857", "93,2"], [4.857, 93.2]),
        (["1,234,567", "12"], [1234567, 12]),
        (["Yes", "No"], ["Yes", "No"]),
        (["NA", "ZA"], ["NA", "ZA"]),
        (["None", "Gold"], ["None", "Gold"]),
        (["007", "12"], ["007", "12"]),
        (["TRUE", "false"], [True, False]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["1.5", "inf", "NaN"], [1.5, float("inf"), None]),
        (["1,5", "2,5", "NA", "oops"], ["1.5", "2.5", None, "oops"]),
        (["$12", "-$1,234.50", "($3.00)", "$ 4", "NA"], [12, -1234.5, -3, 4, None]),
        (["12,5 €", "1.200,00 €"], [12.5, 1200]),
        (["$", "$$"], ["$", "$$"]),
        (["9,223,372,036,854,775,808", "1,000,000"], ["9,223,372,036,854,775,808", "1,000,000"]),
        (["9223372036854775808", "1"], ["9223372036854775808", "1"]),
        (["1.2.3", "1.10.0"], ["1.2.3", "1.10.0"]),
        (["2024-01-31T10:00:00+02:00", "2024-01-31 09:30"], [datetime(2024, 1, 31, 8), datetime(2024, 1, 31, 9, 30)]),
        (["31/01/2024", "01/02/2024", "soon"], ["2024-01-31", "2024-02-01", "soon"]),
    ],
)
def test_cells_become_what_they_spell(read, cells, values):
    table = read("n;x\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells)))

    assert table.rows(["x"])["x"].to_list() == values


@pytest.mark.parametrize(
    ("cells", "option", "first"),
    [
        ("4,857\n2;1,200", {"decimal": ","}, 4.857),
        ("01/02/2024\n2;03/04/2024", {"date_format": "%d/%m/%Y"}, date(2024, 2, 1)),
    ],
)
def test_a_column_that_reads_in_two_ways_asks_for_the_option(read, cells, option, first):
    content = f"n;x\n1;{cells}\n"

    with pytest.raises(CheckError, match=next(iter(option))):
        read(content).numbers("x")
    assert read(content, **option).rows(["x"])["x"][0] == first


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("$1\n2;€2", "mixes amounts in"),
        ("12%\n2;5%", "holds percentages"),
        ("1\n2;(5)", "negative"),
    ],
)
def test_amounts_that_are_not_plain_numbers_are_told_by_their_cause(read, cells, cause):
    with pytest.raises(CheckError, match=cause):
        read(f"n;x\n1;{cells}\n").numbers("x")


def test_day_numbers_may_have_a_time_of_day(read):
    table = read("n,at\n1,45322.75\n2,\n", serial_dates="at")

    assert table.rows(["at"])["at"].to_list() == [datetime(2024, 1, 31, 18), None]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_CHARACTERS", 2000)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 0)
    monkeypatch.setattr(regular, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(json_lines, "_BATCH_CHARACTERS", 2000)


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


def test_a_shape_that_is_taken_as_evident_is_the_one_that_duckdb_finds():
    rng, options, taken = random.Random(0), ReadOptions(), 0
    cells = ["1", "a b", "", "it's", '"a,b"', '"a;b"', '"a""b"', '"a\nb"', "'a,b'", "a;b", '5"']
    for _ in range(80):
        separator, some = rng.choice(",;\t|"), rng.sample(cells, 3)
        text = "".join(f"x{separator}{separator.join(rng.choices(some, k=2))}\n" for _ in range(4))
        if shape := sniffing._evident_shape(text, options):
            taken += 1
            assert shape == sniffing._sniffed_shape(text, options, 1000), text
    assert 20 < taken < 70


def test_polars_parses_only_what_pythons_parser_reads_alike():
    rng, taken = random.Random(0), 0
    cells = ["x^2", "b c", "", '""', '"a,b"', '"a""b"', '"a"'] * 6 + ['"', 'a"b', '"a"b', "\r", "\n", '"a\nb"', ","]
    for _ in range(400):
        text = "".join(",".join(rng.choices(cells, k=3)) + rng.choice(["\n", "\r\n"]) for _ in range(3))
        [rows] = regular.regular_blocks(io.BytesIO(text.encode()), ["x", "y", "z"], ",", '"', 100)
        if rows is not None:
            taken += 1
            expected = csv.reader(io.StringIO(text, newline=None), strict=True)
            assert rows.rows() == [tuple(cell or None for cell in row) for row in expected], text
    assert 50 < taken < 350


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


def test_keys_and_list_items_that_first_appear_in_a_later_batch_are_kept(read, small_batches):
    table = read('{"a": [], "b": null}\n' * 200 + '{"a": [1], "b": 2, "c": true}\n', "batch.jsonl")

    assert table.rows("abc").row(-1) == ([1], 2, True)


def test_options_name_missing_marks_and_text_columns(read):
    table = read("zip,job\n1234,?\n5678,cook\n", missing="?", text="zip")

    assert table.rows(["zip", "job"]).rows() == [("1234", None), ("5678", "cook")]


def test_a_late_cell_of_another_type_is_not_lost(read):
    table = read("n,x\n" + "1,2\n" * 50_000 + '1.5,"a, b"\n')

    assert table.rows(["n", "x"]).row(-1) == (1.5, "a, b")


@pytest.mark.parametrize("before", [3, 30_000])
@pytest.mark.parametrize("tail", ['1,"great\n0,poor\n1,fine\n', '1,"great\n0,poor\n1,a 5" nail\n0,bad\n'])
def test_a_stray_quote_never_swallows_rows_in_silence(read, before, tail):
    content = "label,review\n" + "1,good\n" * before + tail

    with pytest.raises(DataError, match="quote"):
        read(content)
    assert read(content, quote="none").row_count == before + tail.count("\n")


def test_a_quoted_cell_may_span_lines(read):
    assert read('n,note\n1,"two\nlines"\n2,one\n').rows(["note"])["note"].to_list() == ["two\nlines", "one"]


@pytest.mark.parametrize("odd", ["s3cr3t,1", "s3cr3t,1,2,3"])
@pytest.mark.parametrize("place", [1, 5, 9])
def test_a_row_of_another_length_is_refused_and_not_quoted(read, odd, place):
    lines = ["a,b,c", *["x,1,2"] * 8]
    lines.insert(place, odd)

    with pytest.raises(DataError, match=r"cells where|differ in length") as refusal:
        read("\n".join(lines))
    assert "s3cr3t" not in str(refusal.value)


def test_a_repeated_name_is_refused(read):
    with pytest.raises(DataError, match="more than one column named 'a'"):
        read("a,b,a\n1,2,3\n")


def test_a_file_too_large_for_memory_gives_the_same_rows(read, monkeypatch):
    monkeypatch.setattr(spool, "MAX_BYTES_IN_MEMORY", 0)

    assert read(gzip.compress(CLEAN.encode()), "batch.csv.gz").rows(NAMES).rows() == ROWS


def test_json_lines_may_have_a_mark_blank_lines_and_numbers_as_text(read):
    content = (
        '\ufeff{"id": "007", "fee": 1234.5, "day": "2024-01-31"}\r\n\r\n'
        '{"day": "2024-02-01", "id": "008", "fee": NaN}\r\n{"id": "009", "fee": "-2.25", "day": "2024-02-02"}'
    )

    assert read(content, "batch.jsonl").rows(NAMES).rows() == ROWS
    assert read(content.replace(', "fee": NaN', ""), "batch.jsonl").rows(NAMES).rows() == ROWS
    with pytest.raises(DataError, match="Line 3 "):
        read(content.replace("NaN", "oops"), "batch.jsonl")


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


def test_a_folder_of_parts_is_one_table_with_its_partitions_as_columns(tmp_path):
    folder = tmp_path / "batch [1]"
    pl.DataFrame({"x": [1, 2], "year": [2023, 2024]}).write_parquet(folder, partition_by="year")
    (folder / "_SUCCESS").touch()

    assert open_table(folder).rows(["x", "year"]).rows() == [(1, 2023), (2, 2024)]


def test_a_glob_picks_files_whose_columns_must_agree(tmp_path):
    for name, content in {"a1.csv": "x,y\n1,2\n", "a2.csv": "y;x\n4;3.5\n", "b.csv": "x,z\n1,2\n"}.items():
        (tmp_path / name).write_text(content)

    assert open_table(tmp_path / "a*.csv").rows("xy").rows() == [(1, 2), (3.5, 4)]
    with pytest.raises(DataError, match=r"b\.csv .* columns y and z"):
        open_table(tmp_path)


@pytest.mark.parametrize("name", ["absent.csv", "absent/*.parquet"])
def test_a_missing_file_is_unreachable(tmp_path, name):
    with pytest.raises(UnreachableError, match="There is no file"):
        open_table(tmp_path / name)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql:/ana:s3cr3t@db/x#t",
        "user=ana password=s3cr3t#t",
        "nosuch://key:a/s3cr3t@b/x",
        "jdbc:x://db;pwd=s3cr3t",
    ],
)
def test_a_mistyped_address_does_not_show_its_password(address):
    with pytest.raises(UnreachableError) as refusal:
        open_table(address)
    assert "s3cr3t" not in str(refusal.value)


def test_a_database_file_is_told_from_text(read):
    with pytest.raises(UsageError, match="duckdb:///FILE#TABLE"):
        read(b"\xff", "batch.duckdb")


@pytest.mark.parametrize("name", ["batch.parquet", "batch.xlsx", "batch.csv.gz"])
def test_a_file_that_is_not_what_its_name_says_is_refused(read, name):
    with pytest.raises(DataError, match="is not"):
        read(CLEAN, name)


ADULT, REVIEW = [f"field {place}" for place in range(15)], ["review", "label"]


@pytest.mark.parametrize(
    ("name", "rows", "columns"),
    [
        ("telco_churn.csv", 7043, None),
        ("adult.data", 32_561, ADULT),
        ("adult.test", 16_281, ADULT),
        ("compas.csv", 7214, None),
        ("census_reference.parquet", 68_785, None),
        ("census_production.parquet", 208_892, None),
        ("census_labels.parquet", 208_892, None),
        ("bike_hour.csv", 17_379, None),
        ("electricity.csv", 45_312, None),
        ("wine_red.csv", 1599, None),
        ("reviews_amazon.tsv", 1000, REVIEW),
        ("reviews_imdb.tsv", 1000, REVIEW),
        ("asah.csv", 113, None),
        ("suites/demo.csv", 10, None),
        ("suites/countries.csv", 204, None),
        ("suites/hr.csv", 1470, None),
    ],
)
def test_each_public_file_has_its_published_row_count(real_data, name, rows, columns):
    table = open_table(real_data / name, ReadOptions(columns=columns))

    assert table.rows(table.schema).height == rows


def test_lines_that_cannot_be_split_are_not_taken_for_one_column(read):
    with pytest.raises(DataError, match="differ in length"):
        read(f"```\n{CLEAN}```\n")
    assert read('name\n"Lee, A"\n"Ng, B"\n').row_count == 2


def test_full_width_digits_are_numbers_and_other_scripts_are_never_lost(read):
    assert read("fee,x\n\uff11\uff12,a\n3,b\n4,c\n").rows(["fee"])["fee"].to_list() == [12, 3, 4]
    assert read("fee,x\n\u0663,a\n3,b\n4,c\n").rows(["fee"])["fee"].to_list() == ["\u0663", "3", "4"]


def test_a_row_of_units_is_not_taken_for_data(read):
    content = "id,fee,weight\n,$,kg\na,1,2\nb,3,4\nc,5,6\n"

    with pytest.raises(DataError, match="seems to hold units"):
        read(content)
    assert read(content, skip_rows=2, columns=["id", "fee", "weight"]).rows(["fee"])["fee"].to_list() == [1, 3, 5]
    assert read(content, header=True).row_count == 4


def test_a_column_that_later_parquet_parts_add_is_missing_in_earlier_ones(tmp_path):
    for day, rows in {1: {"x": [1]}, 2: {"x": [2], "tier": ["gold"]}}.items():
        pl.DataFrame(rows).write_parquet(tmp_path / f"day={day}" / "part.parquet", mkdir=True)

    report = validate(tmp_path, {"data": [{"check": "row_count", "min": 2}]})

    assert open_table(tmp_path).rows(["day", "x", "tier"]).rows() == [(1, 1, None), (2, 2, "gold")]
    assert "only some of the 2 files" in report.notes[0]
    assert report.notes[0].endswith("tier (in 1).")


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


def test_json_objects_keep_their_fields_across_batches_unless_they_share_few(read, small_batches):
    records = [{"home": {}, "seen": {f"p{n}": n}, "tags": []} for n in range(300)]
    records.append({"home": {"town": "Ely", "floor": 2}, "seen": {}, "tags": [{"a": 1.5}]})

    table = read("\n".join(map(json.dumps, records)), "batch.jsonl")

    rows = table.rows(["home", "seen", "tags"])
    assert (rows["home"][-1], rows["tags"][-1].to_list()) == (records[-1]["home"], records[-1]["tags"])
    assert [json.loads(text) for text in rows["seen"]] == [record["seen"] for record in records]
    assert table.notes == ["The objects in seen share few of their keys, so they are left as JSON text."]


def test_json_numbers_keep_their_digits_and_their_kind(read):
    assert read('{"id": 123456789012345678901234567890}\n{"id": 1}', "a.jsonl").rows(["id"]).item(0, 0) == (
        "123456789012345678901234567890"
    )
    assert read('{"x": 1.0}\n{"x": Infinity}\n{}', "a.jsonl").rows(["x"])["x"].to_list() == [1, float("inf"), None]
    assert read('{"x": 1.0}\n{"x": 2.0}', "a.jsonl").kind("x") == "float"


@pytest.mark.parametrize("line", ["[1]", "null", '{"a": 1},{"a": 2}', '{"a": 1,}', '{"a": 1'])
def test_a_line_that_is_not_one_json_object_is_named(read, line):
    with pytest.raises(DataError, match="Line 3 "):
        read(f'{{"a": 1}}\n\n{line}\n{{"a": 1}}\n', "batch.jsonl")
