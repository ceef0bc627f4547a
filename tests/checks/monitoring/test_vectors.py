import numpy as np
import polars as pl
import pytest

import mlgate
from mlgate.workflows.starting_policy import starting_policy
from tests.checks.monitoring import reviews
from tests.checks.monitoring.traffic import DAY, MONDAY, about, problems
from tests.engines.hosts import DuckDBHost

POLICY = {"monitor": [{"check": "feature_drift"}]}
SIZE = 96
_TOPICS = np.random.default_rng(0).normal(size=(12, SIZE)) + np.random.default_rng(1).normal(size=SIZE)


def vectors(rows, seed, topics=range(10)):
    """Of length 1, around a few topics, as sentence embeddings are."""
    rng = np.random.default_rng(seed)
    drawn = _TOPICS[rng.choice(topics, rows)] + 1.5 * rng.normal(size=(rows, SIZE))
    return drawn / np.linalg.norm(drawn, axis=1, keepdims=True)


def frame(values):
    return pl.DataFrame({"text": values})


def finding(window, reference=None):
    return about(mlgate.monitor(frame(window), POLICY, PROFILE if reference is None else frame(reference)), "text")


PROFILE = mlgate.profile(frame(vectors(1000, 1)), POLICY)


def test_new_topics_in_a_fifth_of_the_rows_are_named():
    found = finding(np.vstack([vectors(400, 2), vectors(100, 3, [10, 11])]))

    assert found.status == "fail"
    assert found.message.startswith("The likeness of text to the reference's vectors has moved down")


def test_so_is_another_mix_of_the_old_topics():
    assert finding(np.vstack([vectors(350, 2), vectors(150, 3, [0])])).status == "fail"


@pytest.mark.parametrize("draw", [vectors, lambda rows, seed: np.random.default_rng(seed).normal(size=(rows, 300))])
def test_directions_do_not_flatter_the_small_reference_that_they_come_from(draw):
    assert finding(draw(10_000, 2), draw(300, 1)).status == "pass"


def test_vectors_that_come_again_are_no_drift_in_another_precision():
    known, chances = vectors(400, 1), 1 / np.arange(1, 401) ** 1.2
    before, after = (known[np.random.default_rng(seed).choice(400, 3000, p=chances / chances.sum())] for seed in (1, 2))

    assert finding(after.round(7), before.astype(np.float32)).status == "pass"


def spoilt(rows, value):
    return [value if place < rows else each for place, each in enumerate(vectors(500, 2).tolist())]


@pytest.mark.parametrize(
    ("window", "said"),
    [
        (spoilt(20, None), "is missing, or is not 96 finite numbers, in 4% of rows"),
        (spoilt(20, [np.nan] * SIZE), "is not 96 finite numbers, in 4% of rows"),
        (vectors(500, 2)[:, :64], "is not 96 finite numbers, in 100% of rows"),
        (spoilt(20, [0.0] * SIZE), "is zero in 4% of rows"),
        (spoilt(500, vectors(1, 5)[0].tolist()), "is stuck"),
        (vectors(500, 2) * 20, "20 times larger"),
        (vectors(500, 2)[:, ::-1].copy(), "from another model"),
        (["[0.1]"] * 500, "now holds String values"),
    ],
)
def test_a_break_is_named(window, said):
    found = finding(window)

    assert found.status == "fail"
    assert found.details["broken"]
    assert said in found.message


def test_small_windows_are_pooled():
    history = []
    for seed in range(8):
        window = frame(np.vstack([vectors(40, 10 + seed), vectors(10, 30 + seed, [10, 11])]))
        history.append(mlgate.monitor(window, POLICY, PROFILE, history=history))

    assert (problems(history[0]), problems(history[-1])) == ([], ["text"])


@pytest.mark.parametrize("form", ["parquet", "jsonl", "pandas", "duckdb"])
def test_the_starting_policy_watches_them_from_any_source(form, tmp_path):
    def source(values, name):
        rows = frame(values.astype(np.float32)).with_columns(y=pl.int_range(pl.len()) % 2)
        if form == "pandas":
            return rows.to_pandas()
        if form == "duckdb":
            return DuckDBHost().put(rows)
        (rows.write_parquet if form == "parquet" else rows.write_ndjson)(path := tmp_path / f"{name}.{form}")
        return path

    reference = source(vectors(600, 1), "reference")
    (policy := tmp_path / "policy.yaml").write_text(starting_policy(reference, target="y"))
    mlgate.profile(reference, policy).save(tmp_path / "profile")
    windows = source(vectors(400, 2), "same"), source(vectors(400, 3, [0, 1, 10]), "other")

    same, other = (about(mlgate.monitor(each, policy, tmp_path / "profile"), "text") for each in windows)

    assert (same.status, other.status) == ("pass", "fail")
    assert mlgate.validate(windows[0], policy).verdict == "pass"


def test_a_backtest_of_a_model_on_weighted_vectors_in_time_tells_of_the_day_that_they_change():
    def logged(values, first, days):
        at = MONDAY + (first + np.arange(len(values)) * days / len(values)) * DAY
        return frame(values).with_columns(at=at, weight=1 + pl.int_range(pl.len()) % 2, y=values[:, 0] > 0)

    policy = POLICY | {"time": "at", "weight": "weight", "target": "y"}
    reference = mlgate.profile(logged(vectors(2800, 1), 0, 14), policy, lambda rows: np.stack(rows["text"])[:, 0] > 0)
    history = logged(np.vstack([vectors(900, 2), vectors(300, 3, [0, 1, 10])]), 14, 4)

    result = mlgate.backtest(history, policy, reference)

    assert [(each.window, list(each.subjects)) for each in result.alerts] == [(result.reports[3].window.key, ["text"])]


def test_no_stored_direction_is_a_rows_own_vector():
    stored = np.array([axis for each in PROFILE.columns["text"] for axis in each.binning.directions])

    assert np.abs(vectors(1000, 1) @ stored.T).max() < 0.8


@pytest.mark.slow
@pytest.mark.extras
def test_film_reviews_among_product_reviews_are_named(real_data):
    products, films = reviews.embedded(real_data)

    for seed in range(5):
        assert [each.status for each in reviews.watched(products, films, seed)] == ["pass", "fail"]
