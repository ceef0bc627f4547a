import numpy as np
import pytest
from scipy import stats

from mlgate.measurements import Estimate
from mlgate.stats.groups import Sums, lesser_ratio, mean_interval, rate_interval, ratio_interval, unsigned_gap


def sums_of(values):
    values, rows = np.asarray(values, float), len(values)
    return Sums(rows, rows, rows, values.sum(), rows, values.sum(), (values**2).sum())


def rate(hits, rows):
    return rate_interval(Sums(rows, rows, rows, hits, rows, hits, hits), 0.95)


@pytest.mark.parametrize(("hits", "rows"), [(0, 5), (5, 5), (81, 263), (1, 29)])
def test_a_rate_of_plain_rows_has_wilsons_interval(hits, rows):
    expected = stats.binomtest(hits, rows).proportion_ci(method="wilson")

    assert (rate(hits, rows).low, rate(hits, rows).high) == pytest.approx(tuple(expected))


def test_a_mean_of_plain_rows_has_students_interval():
    values = [3.1, 4.7, 2.2, 8.9, 5.0]

    mean = mean_interval(sums_of(values), 0.95)

    assert (mean.low, mean.high) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


def test_a_few_equal_rows_are_taken_to_vary_like_the_rest():
    mean = mean_interval(sums_of([0] * 4), 0.95, like=sums_of([-1, 1] * 50))

    assert mean.high == pytest.approx(stats.t.ppf(0.975, 3) / 2)


@pytest.mark.parametrize(("rows", "first", "second"), [(30, 0.3, 0.3), (200, 0.02, 0.3), (1000, 0.18, 0.3)])
def test_a_ratios_interval_holds_the_truth_about_as_often_as_it_says(rows, first, second):
    rng = np.random.default_rng(0)
    draws = zip(rng.binomial(rows, first, 2000), rng.binomial(1000, second, 2000), strict=True)

    ratios = [ratio_interval(rate(top, rows), rate(bottom, 1000)) for top, bottom in draws]

    assert 0.93 < np.mean([ratio.low <= first / second <= ratio.high for ratio in ratios]) < 0.98


def test_a_ratio_to_a_rate_of_zero_is_finite():
    assert ratio_interval(rate(0, 100), rate(0, 100)) == Estimate(1, 0, 1, 200)


def test_contrasts_that_count_either_way_do_not_depend_on_the_order():
    assert unsigned_gap(Estimate(-0.2, -0.3, -0.1, 9)) == Estimate(0.2, 0.1, 0.3, 9)
    assert unsigned_gap(Estimate(0.1, -0.3, 0.2, 9)) == Estimate(0.1, 0, 0.3, 9)
    assert lesser_ratio(rate(60, 100), rate(30, 100)) == lesser_ratio(rate(30, 100), rate(60, 100))
    assert lesser_ratio(rate(60, 100), rate(30, 100)).value == 0.5
