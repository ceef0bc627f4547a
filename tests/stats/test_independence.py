import numpy as np
import pytest
from scipy.special import expit

from mlgate.stats.codes import Codes
from mlgate.stats.independence import Residuals, dependence


def residuals(seed, *, size=1_500, base=0.0, change=0.0, model_error=0.0):
    """The window has higher values of `a`. `change` moves the chance by that much, one way for each level of `b`."""
    rng = np.random.default_rng(seed)
    a, b = rng.integers(100, size=size), rng.integers(2, size=size)
    in_window_chance, chance = 0.1 + 0.005 * a, expit(base + (a - 50) / 60)
    in_window = rng.random(size) < in_window_chance
    labels = rng.random(size) < chance + change * in_window * (2 * b - 1)
    expected = chance + model_error * (a - 50) / 50
    return Residuals(
        features=Codes(("a", "b"), np.array([True, False]), np.column_stack([a, b]).astype(np.uint8)),
        in_window=in_window,
        window=in_window - (in_window.mean() if model_error else in_window_chance),
        expected=expected,
        outcome=labels - expected,
        variance=chance * (1 - chance),
        slope=chance * (1 - chance),
        weights=np.ones(size),
    )


@pytest.mark.parametrize(
    "options", [{}, {"base": -5}, {"model_error": 0.25}], ids=["plain", "rare", "both models wrong"]
)
def test_with_no_change_small_p_values_are_no_commoner_than_they_should_be(options):
    p_values = np.array([dependence(residuals(seed, **options), 0.001).p_value for seed in range(100)])

    assert np.mean(p_values < 0.1) <= 0.15
    assert p_values.min() > 0.001


def test_the_size_is_the_change_over_the_typical_error():
    rows = residuals(0, size=40_000, change=0.1)
    typical_error = 2 * rows.variance[~rows.in_window].mean()

    found = dependence(rows, 0.001)

    assert found.features == ("b",)
    assert found.size == pytest.approx(0.1 / typical_error, rel=0.1)
