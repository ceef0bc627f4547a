import csv
import io
import random
from datetime import date, datetime

import pytest

from mlgate.errors import CheckError, DataError
from mlgate.tables.options import ReadOptions
from mlgate.tables.read import regular, sniffing
from tests.tables.read.fees import CLEAN, NAMES, ROWS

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
