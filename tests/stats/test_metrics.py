from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy import stats
from sklearn import metrics as sk

from mlgate.errors import CheckError
from mlgate.stats.groups import Sums, rate_interval
from mlgate.stats.intervals import confidence_at_attempt, newcombe
from mlgate.stats.metric_table import METRICS
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs, Truth

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
metric = Metric.model_validate


def recall_at_fpr(actual, scores, sample_weight):
    rates, recalls, _ = sk.roc_curve(actual, scores, sample_weight=sample_weight, drop_intermediate=False)
    return recalls[rates <= 0.2 + 1e-12].max()


def cost(actual, predicted, sample_weight):
    matrix = sk.confusion_matrix(actual, predicted, sample_weight=sample_weight, normalize="all")
    return matrix[0, 1] + 5 * matrix[1, 0]


def wape(actual, predicted, sample_weight):
    error = partial(sk.mean_absolute_error, actual, sample_weight=sample_weight)
    return error(predicted) / error(0 * actual)


ANY_CLASSES = [
    ("accuracy", sk.accuracy_score),
    ("balanced_accuracy", sk.balanced_accuracy_score),
    ("mcc", sk.matthews_corrcoef),
    ("log_loss", sk.log_loss),
    ("brier", sk.brier_score_loss),
    *(
        (f"{name}_{average}", partial(getattr(sk, f"{name}_score"), average=average))
        for name in ("precision", "recall", "f1")
        for average in ("macro", "weighted")
    ),
    ({"name": "fbeta", "beta": 0.5, "class": 0}, partial(sk.fbeta_score, beta=0.5, labels=[0], average="macro")),
]
PEERS = {
    2: [
        *ANY_CLASSES,
        ("precision", sk.precision_score),
        ("recall", sk.recall_score),
        ("f1", sk.f1_score),
        ({"name": "fbeta", "beta": 2}, partial(sk.fbeta_score, beta=2)),
        ("roc_auc", sk.roc_auc_score),
        ("average_precision", sk.average_precision_score),
        ({"name": "recall_at_fpr", "fpr": 0.2}, recall_at_fpr),
        ({"name": "cost", "costs": {"false_positive": 1, "false_negative": 5}}, cost),
        ({"name": "cost", "costs": {0: {1: 1}, 1: {0: 5}}}, cost),
    ],
    4: [
        *ANY_CLASSES,
        ("f1", partial(sk.f1_score, average="macro")),
        ("roc_auc", partial(sk.roc_auc_score, multi_class="ovr")),
        ("roc_auc_weighted", partial(sk.roc_auc_score, multi_class="ovr", average="weighted")),
        ("average_precision", sk.average_precision_score),
    ],
    0: [
        ("mae", sk.mean_absolute_error),
        ("rmse", sk.root_mean_squared_error),
        ("mape", sk.mean_absolute_percentage_error),
        ("wape", wape),
        ("r2", sk.r2_score),
    ],
}


def draw(seed, classes, rows=60, weighted=False):
    """Scores are heavily tied, and a class may never be predicted."""
    rng = np.random.default_rng(seed)
    weights = rng.random(rows) + 0.1 if weighted else None
    if not classes:
        actual = rng.normal(3, 2, rows)
        return Truth(actual, weights=weights, task="regression"), Outputs(actual + rng.normal(size=rows))
    actual = np.concatenate([np.arange(classes), rng.integers(classes, size=rows - classes)])
    odds = rng.integers(1, 5, (rows, classes)) + 2 * np.eye(classes)[actual]
    scores = odds / odds.sum(axis=1, keepdims=True)
    predicted = np.minimum(scores.argmax(axis=1), rng.integers(classes - 2, classes + 2))
    truth = Truth(actual, tuple(map(str, range(classes))), weights)
    return truth, Outputs(predicted, scores[:, 1] if classes == 2 else scores)


def test_every_metric_has_a_peer():
    in_tests_of_tasks = {"mean_grade", "mean_judge_grade", "mase", "pinball", "coverage", "ndcg", "mrr", "map"}

    assert {metric(name).name for peers in PEERS.values() for name, _ in peers} == set(METRICS) - in_tests_of_tasks


@given(st.integers(0, 10_000), st.sampled_from(list(PEERS)), st.integers(8, 200), st.booleans())
def test_values_equal_scikit_learns(seed, classes, rows, weighted):
    truth, outputs = draw(seed, classes, rows, weighted)
    for name, peer in PEERS[classes]:
        given = outputs.scores if metric(name).reads == "scores" else outputs.predictions
        expected = peer(truth.values, given, sample_weight=truth.weights)
        assert metric(name).value(truth, outputs) == pytest.approx(expected, abs=1e-10), name


@pytest.mark.parametrize("classes", PEERS)
def test_influence_is_the_derivative_by_a_rows_weight(classes):
    truth, outputs = draw(1, classes, rows=400, weighted=True)
    for each in (metric(name) for name, _ in PEERS[classes]):
        figure = each.linearised(truth, outputs)
        for row in range(4) if each.name != "recall_at_fpr" else ():
            heavier = replace(truth, weights=truth.weights * (1 + 1e-6 * (np.arange(400) == row)))
            slope = (each.value(heavier, outputs) - figure.value) / 1e-6
            assert figure.influence[row] == pytest.approx(slope, rel=0.01, abs=1e-5), each


@pytest.mark.parametrize("classes", PEERS)
def test_a_tally_of_alike_rows_gives_the_interval_of_the_rows_themselves(classes):
    truth, outputs = draw(2, classes, rows=12, weighted=True)
    counts = np.random.default_rng(0).integers(1, 9, 12)
    tallied, rows = (
        replace(truth, weights=truth.weights * counts, counts=counts),
        np.repeat(range(12), counts),
    )
    for each in (metric(name) for name, _ in PEERS[classes]):
        ours, theirs = each.estimate(tallied, outputs), each.estimate(truth[rows], outputs[rows])
        assert (ours.value, ours.low, ours.high) == pytest.approx((theirs.value, theirs.low, theirs.high)), each


@pytest.mark.parametrize(("caught", "positives"), [(0, 5), (5, 5), (3, 7), (81, 263)])
def test_recall_has_wilsons_interval(caught, positives):
    rows = np.arange(500)
    estimate = metric("recall").estimate(Truth((rows < positives) * 1, ("0", "1")), Outputs((rows < caught) * 1))

    expected = tuple(stats.binomtest(caught, positives).proportion_ci(method="wilson"))
    assert (estimate.low, estimate.high) == pytest.approx(expected)


def test_newcombes_published_example():
    gap = newcombe(*(rate_interval(Sums(n, n, n, hits, n, hits, hits), 0.95) for hits, n in ((56, 70), (48, 80))))

    assert (gap.low, gap.high) == pytest.approx((0.0524, 0.3339), abs=5e-5)


def test_a_gain_in_mean_loss_is_the_paired_t_interval():
    truth, new = draw(1, 0, rows=5000)
    old = Outputs(truth.values + np.random.default_rng(2).normal(0, 1.2, 5000))

    gain = metric("mae").gain(truth, new, old)

    expected = stats.ttest_rel(*(np.abs(each.predictions - truth.values) for each in (old, new))).confidence_interval()
    assert (gain.low, gain.high) == pytest.approx(tuple(expected), rel=1e-3)


@pytest.mark.parametrize("unit", [None, "clusters", "blocks", "groups"])
def test_a_skewed_loss_reaches_further_up_by_johnsons_correction(unit):
    of_units = np.random.default_rng(0).gamma(2, size=400)
    units = np.repeat(np.arange(400), 5 if unit else 1)
    truth = Truth(np.zeros(len(units)), task="regression", **({unit: units} if unit else {}))

    found = metric("mae").estimate(truth, Outputs(of_units[units]), skewed=True)

    lean = stats.skew(of_units) / 20 * (2 * 1.96**2 + 1) / 6 * stats.sem(of_units)
    down, up = found.value - found.low, found.high - found.value
    assert down == pytest.approx(1.96 * stats.sem(of_units), rel=0.01)
    assert up - down == pytest.approx(lean, rel=0.01)


@pytest.mark.parametrize("name", ["mae", "sklearn.metrics.mean_absolute_error"])
def test_copies_of_rows_in_one_cluster_add_no_certainty(name):
    truth, outputs = draw(1, 0, rows=200)
    copies = np.repeat(np.arange(200), 9)

    once = metric(name).estimate(truth, outputs)
    repeated = metric(name).estimate(replace(truth[copies], clusters=copies), outputs[copies])

    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high), rel=0.005)


def test_a_functions_bootstrap_agrees_with_the_built_in_interval():
    (truth, new), (_, old) = draw(3, 2, rows=800), draw(3, 2, rows=800)
    old = Outputs(old.predictions, np.roll(old.scores, 1))

    own = metric({"name": "sklearn.metrics.brier_score_loss", "on_scores": True, "better": "lower"}).gain(
        truth, new, old
    )
    built_in = metric("brier").gain(truth, new, old)

    assert own.value == pytest.approx(built_in.value)
    assert own.high - own.low == pytest.approx(built_in.high - built_in.low, rel=0.15)


@pytest.mark.parametrize("name", ["recall", "f1", "roc_auc", "average_precision", "balanced_accuracy"])
@pytest.mark.parametrize("positives", [1, 2, 3])
def test_catching_a_handful_of_positives_proves_nothing(name, positives):
    actual = (np.arange(1000) < positives) * 1
    perfect, blind = Outputs(actual, actual * 1.0), Outputs(0 * actual, 0.0 * actual)

    assert metric(name).gain(Truth(actual, ("0", "1")), perfect, blind).low <= 0


def test_the_error_rates_of_all_attempts_stay_under_seven_percent():
    assert confidence_at_attempt(0.95, 1) == pytest.approx(0.95)
    assert sum((1 - confidence_at_attempt(0.95, attempt)) / 2 for attempt in range(1, 10_000)) < 0.07


def test_mape_refuses_a_target_of_zero():
    with pytest.raises(CheckError, match="target is 0, as it is in 1 row; use wape"):
        metric("mape").value(Truth(np.array([0.0, 1]), task="regression"), Outputs(np.ones(2)))


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("rocauc", "the nearest is 'roc_auc'"),
        ("fbeta", "needs `beta`"),
        ({"name": "mase", "average": "macro"}, "takes no `average`"),
        ({"name": "f1", "better": "lower"}, "takes no `better`"),
        ({"name": "f1", "average": "macro", "class": "a"}, "not both"),
        ({"name": "cost", "costs": {"false_positives": 1}}, "the nearest is 'false_positive'"),
        ("nowhere.profit", "cannot be imported"),
    ],
)
def test_a_mistyped_metric_is_explained(given, said):
    with pytest.raises(ValidationError, match=said):
        metric(given)


@pytest.mark.parametrize("name", ["mae", "sklearn.metrics.mean_absolute_error"])
def test_an_interval_on_forecasts_allows_for_what_series_share_and_for_what_days_share(name):
    rng, size = np.random.default_rng(0), 30
    series, days = np.divmod(np.arange(size * size), size)
    of_series, of_days = rng.normal(size=(2, size))
    truth = Truth(np.zeros(size * size), task="regression", groups=series, blocks=days)

    found = metric(name).estimate(truth, Outputs(10 + of_series[series] + of_days[days]), 0.95)

    # The mean error is the mean of the series' plus the mean of the days', which are independent.
    error = np.sqrt((of_series.var(ddof=1) + of_days.var(ddof=1)) / size)
    assert found.high - found.value == pytest.approx(2.045 * error, rel=0.1)
