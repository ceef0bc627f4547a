import numpy as np
import pytest
from scipy.signal import lfilter

from mlgate.stats.variation import Reading, Usual, pooled


def readings(rng, windows, between=0.0, persistence=0.0, error=0.01):
    steps = rng.normal(0, between * np.sqrt(1 - persistence**2), windows + 50)
    levels = lfilter([1], [1, -persistence], steps)[50:]
    return [Reading(value, error) for value in levels + rng.normal(0, error, windows)]


def test_the_sums_give_numpys_mean_and_deviation_in_one_piece_or_two():
    series = readings(np.random.default_rng(0), 40, between=0.1)
    values = [each.value for each in series]

    for usual in (Usual.of(series), Usual.of(series[:9]).then(Usual.of(series[9:])).then(Usual())):
        assert (usual.mean, usual.deviation) == pytest.approx((np.mean(values), np.std(values, ddof=1)))


def test_a_pool_is_the_mean_of_all_its_rows():
    assert pooled([Reading(1, 0.2, 100), Reading(2, 0.2 / np.sqrt(3), 300)]) == pytest.approx((1.75, 0.1, 400))


def test_sampling_error_alone_is_no_variation_even_with_a_slow_decay():
    rng = np.random.default_rng(0)
    decay = [each._replace(value=each.value + place / 1000) for place, each in enumerate(readings(rng, 100))]

    assert np.mean([Usual.of(readings(rng, 20)).varies for _ in range(500)]) < 0.03
    assert Usual.of(decay).chance([Reading(0.1, 0.01)]) == 0


@pytest.mark.parametrize("persistence", [0, 0.6])
@pytest.mark.parametrize("run", [1, 8])
def test_ordinary_runs_are_as_rare_as_their_chance_says(run, persistence):
    rng = np.random.default_rng(0)

    def chance():
        return Usual.of(readings(rng, 60, 0.1, persistence)).chance(readings(rng, run, 0.1, persistence))

    assert np.mean([chance() < 0.1 for _ in range(400)]) == pytest.approx(0.1, abs=0.04)


def test_the_luck_of_whole_weeks_is_seldom_taken_for_a_loss():
    rng = np.random.default_rng(0)

    def chance():
        values = np.repeat(rng.normal(0, 0.05, 9), 7) + rng.normal(0, 0.1, 63)
        days = [Reading(value, 0.01) for value in values]
        return Usual.of(days[:56]).chance(days[56:], days=1)

    assert np.mean([chance() < 0.002 for _ in range(2000)]) < 0.005
