import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from mlgate.stats.shift import ShiftTest, jensen_shannon_distance

SHARES = {
    "even ranges": ("ranges", [*[1 / 40] * 40, 0, 0]),
    "nearly constant": ("values", [0.99, 0.007, 0.003, 0, 0]),
    "a long tail of levels": ("levels", [*(0.9 / np.arange(1, 101) / 5.18737751763962), 0.09, 0.01]),
}


@pytest.mark.parametrize("rows", [50, 500])
@pytest.mark.parametrize("name", SHARES)
def test_p_values_are_honest_when_nothing_changed(name, rows):
    layout, shares = SHARES[name]
    rng = np.random.default_rng(0)

    p_values = np.concatenate(
        [
            ShiftTest(reference, layout).compare(rng.multinomial(rows, shares, 100).astype(float)).p_value
            for reference in rng.multinomial(5000, shares, 100).astype(float)
        ]
    )

    assert (p_values < 0.01).mean() <= 0.01
    assert (p_values < 0.001).mean() <= 0.0015


def test_a_levels_z_score_is_the_root_of_the_g_statistic():
    reference, window = np.array([900.0, 100, 0, 0]), np.array([160.0, 40, 0, 0])
    g = stats.chi2_contingency([reference[:2], window[:2]], correction=False, lambda_="log-likelihood").statistic

    shift = ShiftTest(reference, "levels").compare(window)

    assert shift.z[:2] == pytest.approx([-np.sqrt(g), np.sqrt(g)])
    assert shift.size == pytest.approx(0.1)


def test_the_jensen_shannon_distance_agrees_with_scipy():
    reference, window = np.array([5.0, 3, 2, 0]), np.array([1.0, 0, 7, 4])

    assert jensen_shannon_distance(reference, window) == pytest.approx(jensenshannon(reference, window, base=2))
