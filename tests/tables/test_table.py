from datetime import UTC, date, datetime
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from mlgate.errors import CheckError, DataError, UsageError
from mlgate.tables.bins import Bins, Levels
from mlgate.tables.conditions import Where
from mlgate.tables.sources import open_table


def table_of(**columns):
    return open_table(pl.DataFrame(columns))


def test_a_histogram_counts_bins_then_other_then_missing():
    table = table_of(
        x=[1.0, 2.0, 2.5, np.inf, np.nan, None], t=["1", "9", "oops", " ", None, "2"], c=[*"aabz", "", None]
    )

    counts = table.histogram({"x": Bins((1, 2)), "t": Bins((1, 2)), "c": Levels(("a", "b", "q"))})

    assert {name: each.tolist() for name, each in counts.items()} == {
        "x": [1, 1, 2, 0, 2],
        "t": [1, 1, 1, 1, 2],
        "c": [2, 1, 0, 1, 2],
    }


def test_histograms_are_kept_apart_by_group_and_match_levels_across_types():
    table = table_of(x=[1, 2, 2, 3], day=["mon", "mon", None, "tue"])

    counts = table.histograms({"x": Levels(("1", 2.0))}, by=table.column("day"))

    assert {day: each["x"].tolist() for day, each in counts.items()} == {
        "mon": [1, 1, 0, 0],
        None: [0, 1, 0, 0],
        "tue": [0, 0, 1, 0],
    }


def test_a_weighted_histogram_sums_weights_and_their_squares():
    table = table_of(t=["1", "1", "oops", " ", "9"], w=[2, 3, 4, 5, None], day=[1] * 5)

    for bins, sums, squares in [(Bins((1,)), [5, 0, 4, 5], [13, 0, 16, 25]), (Levels(("1",)), [5, 4, 5], [13, 16, 25])]:
        counts = table.histograms({"t": bins}, table.column("day"), table.numbers("w"))
        assert counts[1]["t"].tolist() == [sums, squares]


def test_a_histogram_of_no_rows_is_zeros():
    assert table_of(x=[1.0]).filter(nw.col("x") > 5).histogram({"x": Bins((0,))})["x"].tolist() == [0, 0, 0, 0]


def test_the_commonest_values_come_first():
    assert list(table_of(c=[*"cbbaad", None]).frequent(["c"], 3)["c"].items()) == [("a", 2), ("b", 2), ("c", 1)]


def test_a_stratified_sample_keeps_the_rare_class_and_weighs_back_to_the_table():
    table = table_of(row=np.arange(10_000), fraud=np.arange(10_000) % 500 == 0)

    rows, weights = table.sample(["row", "fraud"], 100, stratify="fraud")

    assert (rows.height, rows["fraud"].sum()) == (100, 20)
    assert weights[rows["fraud"].to_numpy()].sum() == 20
    assert weights.sum() == pytest.approx(10_000)
    assert rows.equals(table.sample(["row", "fraud"], 100, stratify="fraud").rows)


def test_a_plain_sample_is_drawn_from_the_whole_table():
    rows, weights = table_of(row=np.arange(10_000)).sample(["row"], 1000)

    assert rows["row"].mean() == pytest.approx(5000, abs=400)
    assert set(weights) == {10}


def test_a_join_matches_keys_across_types_and_never_repeats_a_row():
    labels = table_of(ID=["1", "1", "2", "2", "9", None], y=[True, True, True, False, True, True])

    joined = table_of(id=[3.0, 2.0, 1.0, None], y=[0, 0, 0, 0]).join(labels, "id", ["y"])

    assert joined.rows(["id", "y"]).rows() == [(3, None), (2, None), (1, True), (None, None)]


@pytest.mark.parametrize(
    ("values", "condition", "kept"),
    [
        ([True, False, None], "Yes", 1),
        (["Yes", "No", "TRUE"], True, 2),
        ([1, 2, 3], ["1", 2.5, "many"], 1),
        ([1, 2, 3], {"not": "many"}, 3),
        (pl.Series([1, 2], dtype=pl.Int8), [1, 1000], 1),
        (["1", "2"], 1, 1),
        (["9", "10", "many"], {"min": 10}, 1),
        (pl.Series([0.1, 0.2], dtype=pl.Float32), 0.1, 1),
        (pl.Series([0.1, 0.2], dtype=pl.Float32), {"max": 0.1}, 1),
        ([Decimal("1.5"), Decimal("2.0")], 2, 1),
        ([date(2024, 1, 1), date(2024, 3, 1)], {"above": "2024-01-01"}, 1),
        ([date(2024, 1, 1), date(2024, 3, 1)], "2024-01-01", 1),
        ([datetime(2024, 1, 1, 5, tzinfo=UTC)], {"min": date(2024, 1, 1)}, 1),
        (pl.Series([datetime(2024, 1, 1, 2, tzinfo=UTC)]).dt.convert_time_zone("EST"), {"min": date(2024, 1, 1)}, 1),
        (pl.Series([datetime(2024, 1, 1, 5)], dtype=pl.Datetime("ns")), "2024-01-01T06:00+01:00", 1),
    ],
)
def test_a_policy_value_is_read_as_the_column_holds_it(values, condition, kept):
    table = table_of(x=values)

    assert table.filter(Where({"x": condition}).matches(table)).row_count == kept


def test_a_bound_of_the_wrong_kind_is_an_error():
    with pytest.raises(CheckError, match="cannot be compared with 'soon'"):
        Where({"x": {"min": "soon"}}).matches(table_of(x=[1]))


def test_every_spelling_of_missing_in_a_pandas_column_is_missing():
    gaps = [None, np.nan, pd.NA, pd.NaT, " "]
    frame = pd.DataFrame({"n": [1, *gaps], "t": ["a", *gaps], "d": [datetime(2024, 1, 1), *gaps]}, dtype=object)

    table = open_table(frame)

    assert table.rows("ntd").null_count().row(0) == (5, 5, 5)
    assert [table.kind(name) for name in "ntd"] == ["int", "text", "datetime"]


def test_a_pandas_frame_may_have_mixed_values_any_names_and_a_repeated_index():
    frame = pd.DataFrame({0: [1, "two"], "c": pd.Categorical([5, None]), "b": pd.cut([1, 2], 2)}, index=[7, 7])

    assert open_table(frame).rows(["0", "c"]).rows() == [("1", 5), ("two", None)]


@pytest.mark.parametrize("frame", [pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], names=["a", "a"])])
def test_a_repeated_column_name_is_refused(frame):
    with pytest.raises(DataError, match="more than one column named 'a'"):
        open_table(frame)


def test_an_arrow_table_is_data_and_a_list_is_not():
    assert open_table(pa.table({"a": [1, 2]})).row_count == 2
    with pytest.raises(UsageError, match="not list"):
        open_table([1, 2])


def test_groups_come_in_order_with_the_missing_one_last():
    table = table_of(g=["b", "", "a", "b"], x=[1, 2, 3, 4])

    sums = table.grouped({"g": table.column("g")}, {"x": nw.col("x").sum()})

    assert sums.rows() == [("a", 3), ("b", 5), (None, 2)]


@pytest.mark.parametrize("start", [0.1, 1.7e15, 1e300])
def test_numbers_that_32_bits_cannot_tell_apart_are_counted_exactly(start):
    values = start * (1 + 1e-12 * np.arange(10))
    table = open_table(pl.DataFrame({"x": [*values, np.inf, np.nan, None]}))

    assert table.histogram({"x": Bins((values[2], values[6]))})["x"].tolist() == [3, 4, 4, 0, 2]


@pytest.mark.parametrize(("odd", "other", "missing"), [("a", 0, 0), (None, 0, 1), (" ", 0, 1), ("z", 1, 0)])
def test_large_groups_are_counted_like_small_ones(odd, other, missing):
    rows = pl.DataFrame({"level": ["a", "b"] * 30_000 + [odd], "x": 1.0, "by": [None, 7] * 30_000 + [7]})

    found = open_table(rows).histograms({"level": Levels(("a", "b")), "x": Bins((0.0,))}, nw.col("by"))

    assert {key: [each.tolist() for each in own.values()] for key, own in found.items()} == {
        None: [[30_000, 0, 0, 0], [0, 30_000, 0, 0]],
        7: [[odd == "a", 30_000, other, missing], [0, 30_001, 0, 0]],
    }
