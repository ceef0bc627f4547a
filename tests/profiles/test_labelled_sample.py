import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from mlgate.errors import DataError
from mlgate.profiles import Profile
from mlgate.profiles.labelled_sample import FILE
from tests.checks.case import SECRET
from tests.checks.monitoring import known_concepts as known


@pytest.mark.parametrize(
    ("task", "metric"), [("two classes", "f1"), ("three classes", "roc_auc"), ("regression", "r2")]
)
def test_a_saved_profile_gives_the_same_findings(tmp_path, task, metric):
    built, window = known.profile(known.rows(500, 0, task), task=task), known.rows(300, 1, task)
    check = {"check": "performance", "metric": metric}

    built.save(tmp_path)

    loaded = known.finding(check, window, Profile.load(tmp_path), task=task)
    assert loaded.status == "pass"
    assert loaded == known.finding(check, window, built, task=task)


def test_the_stored_rows_hold_no_id_no_feature_value_and_no_order(tmp_path):
    rows = known.rows(500, 0).with_columns(id=pl.format(SECRET + "{}", pl.int_range(pl.len())))
    rows = rows.with_columns(note=pl.format("a note about {}", "id"), shop=pl.format("{}", pl.col("id").str.tail(1)))

    known.profile(rows, id="id", cluster="shop", features=[*known.EFFECTS, "note"]).save(tmp_path)

    stored = pl.read_parquet(tmp_path / FILE)
    assert set(stored.select("^feature.*$").dtypes) == {pl.UInt8}
    assert all(dtype.is_numeric() for dtype in stored.dtypes)
    assert SECRET not in str(pl.read_parquet_metadata(tmp_path / FILE))
    assert sorted(stored["score"]) == sorted(rows["score"])
    assert list(stored["score"]) != list(rows["score"])


def test_a_large_reference_keeps_every_rare_positive_and_their_true_share():
    rows = known.rows(150_000, 0, "rare")

    truth = known.profile(rows, task="rare").sample.rows.truth

    assert (len(truth), truth.values.sum()) == (100_000, rows["y"].sum())
    assert np.average(truth.values, weights=truth.weights) == pytest.approx(rows["y"].mean())


def test_a_window_gets_the_same_codes_however_its_columns_are_stored():
    rows = known.rows(500, 0).with_columns(pl.col("x0").round(0) / 10, pl.col("x1").cast(pl.Int64))
    stored = rows.cast({"x0": pl.Float32, "x1": pl.String, "plan": pl.Categorical, "y": pl.Boolean})
    check = {"check": "performance", "metric": "f1"}

    assert known.finding(check, stored, rows) == known.finding(check, rows, rows)


def test_a_damaged_sample_is_refused(tmp_path):
    known.profile(known.rows(100, 0)).save(tmp_path)
    (tmp_path / FILE).write_bytes((tmp_path / FILE).read_bytes()[:-20])

    with pytest.raises(DataError, match="damaged"):
        Profile.load(tmp_path)


def test_building_a_profile_fits_nothing():
    script = (
        "import sys; from tests.checks.monitoring import known_concepts as known;"
        "assert known.profile(known.rows(100, 0)).sample; assert 'sklearn' not in sys.modules"
    )

    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
