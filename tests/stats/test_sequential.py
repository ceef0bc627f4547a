import numpy as np
import pytest
from scipy import integrate, stats

from mlgate.stats.sequential import level_of_one_look, mixture_quantile, units_to_narrow


@pytest.mark.parametrize("units", [5, 12, 40])
def test_at_the_boundary_the_mixture_is_ten_times_as_likely_as_no_effect(units):
    t = mixture_quantile(0.95, units)

    mixed, _ = integrate.quad(lambda d: stats.nct.pdf(t, units - 1, d * units**0.5) * stats.norm.pdf(d), -2, 6)

    assert mixed / stats.t.pdf(t, units - 1) == pytest.approx(10, rel=1e-3)
    assert stats.t.interval(level_of_one_look(0.95, units), units - 1)[1] == pytest.approx(t)


def test_no_effect_crosses_it_in_under_five_percent_of_years_of_daily_looks():
    days, count = np.random.default_rng(0).normal(size=(2000, 365)), np.arange(1, 366)
    means, squares = days.cumsum(axis=1) / count, np.square(days).cumsum(axis=1) / count
    t = means[:, 1:] / np.sqrt((squares - means**2)[:, 1:] / (count[1:] - 1))

    crossed = (t > [mixture_quantile(0.95, units) for units in count[1:]]).any(axis=1)

    assert 0.02 < crossed.mean() < 0.05


def test_halving_a_long_interval_takes_a_little_over_four_times_the_days():
    assert 3 * 80 < units_to_narrow(0.95, 80, 0.5) < 4 * 80
    assert units_to_narrow(0.95, 80, 0.01) is None
