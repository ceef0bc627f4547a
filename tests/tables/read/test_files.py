import polars as pl
import pytest

from mlgate import validate
from mlgate.errors import DataError, UnreachableError, UsageError
from mlgate.tables.options import ReadOptions
from mlgate.tables.sources import open_table
from tests.tables.read.fees import CLEAN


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


def test_a_column_that_later_parquet_parts_add_is_missing_in_earlier_ones(tmp_path):
    for day, rows in {1: {"x": [1]}, 2: {"x": [2], "tier": ["gold"]}}.items():
        pl.DataFrame(rows).write_parquet(tmp_path / f"day={day}" / "part.parquet", mkdir=True)

    report = validate(tmp_path, {"data": [{"check": "row_count", "min": 2}]})

    assert open_table(tmp_path).rows(["day", "x", "tier"]).rows() == [(1, 1, None), (2, 2, "gold")]
    assert "only some of the 2 files" in report.notes[0]
    assert report.notes[0].endswith("tier (in 1).")
