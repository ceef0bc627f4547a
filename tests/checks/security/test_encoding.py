import numpy as np
import polars as pl

from mlgate.checks.security.encoding import as_columns, most_related


def test_every_related_column_is_kept_and_most_noise_is_not():
    rng = np.random.default_rng(0)
    labels, features = rng.integers(3, size=3000), rng.normal(size=(3000, 200))
    features[:, :25] += labels[:, None] / 2
    features[:, 25] *= 1 + labels
    features[(labels == 1) & (rng.random(3000) < 0.2), 26] = np.nan
    features[:, 27] = (labels == 2) & (rng.random(3000) < 0.05)

    kept = most_related(as_columns(pl.DataFrame(features)), [labels])

    np.testing.assert_array_equal(kept[:, :28], features[:, :28])
    assert kept.shape[1] < 35


def test_lists_and_structs_are_taken_apart_and_categories_are_coded():
    rows = pl.DataFrame(
        {
            "embedding": [[1.0, 2.0], [3.0], [4.0, np.inf]] * 5,
            "address": [{"floor": 1}, {"floor": None}, {"floor": 3}] * 5,
            "plan": pl.Series(["rare", "usual", "usual"] * 5, dtype=pl.Categorical),
            "tags": [["a", "b"], ["a", "b"], []] * 5,
            "empty": None,
        }
    )

    *numbers, plan, tags = np.array(as_columns(rows))[:, :3]

    np.testing.assert_array_equal(numbers, [[1, 3, 4], [2, np.nan, np.nan], [1, np.nan, 3]])
    assert plan[0] != plan[1] == plan[2]
    assert tags[0] == tags[1] != tags[2]
