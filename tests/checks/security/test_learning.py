import numpy as np

from mlgate.checks.security.learning import without_noise


def test_every_related_column_is_kept_and_most_noise_is_not():
    rng = np.random.default_rng(0)
    labels, features = rng.integers(3, size=3000), rng.normal(size=(3000, 200))
    features[:, :25] += labels[:, None] / 2
    features[:, 25] *= 1 + labels
    features[(labels == 1) & (rng.random(3000) < 0.2), 26] = np.nan
    features[:, 27] = (labels == 2) & (rng.random(3000) < 0.05)

    kept = without_noise(features, labels)

    np.testing.assert_array_equal(kept[:, :28], features[:, :28])
    assert kept.shape[1] < 35
