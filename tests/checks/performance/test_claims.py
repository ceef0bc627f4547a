import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

import mlgate
from mlgate import Scored
from mlgate.errors import PolicyError

NEW, OLD = Scored(prediction="new"), Scored(prediction="old")


def finding(entry, rows, candidate=NEW, champion=OLD, attempt=1, **roles):
    policy = {"target": "y", "gate": [entry], **roles}
    (found,) = mlgate.gate(candidate, policy, data=rows, champion=champion, attempt=attempt).findings
    return found


def disagreeing(mended, broken, rows=2000):
    """Both are right but for the rows that the candidate mends, and those that it breaks."""
    index, y = np.arange(rows), np.arange(rows) % 2
    return pd.DataFrame({"y": y, "old": y ^ (index < mended), "new": y ^ (index >= rows - broken)})


@pytest.fixture
def forecasts():
    """The models are equally good, and the candidate is a little lucky in its days."""
    rng = np.random.default_rng(0)
    day, y = np.repeat(np.arange(30), 48), rng.normal(100, 10, 1440)
    off = rng.normal(0, 5, 30)
    return pd.DataFrame({"day": day, "y": y, "new": y + 0.85 * off[day], "old": y + rng.permutation(off)[day]})


def test_the_published_delong_interval(real_data):
    entry, models = {"check": "beats_champion", "metric": "roc_auc"}, (Scored(score="wfns"), Scored(score="s100b"))

    found = finding(entry, real_data / "asah.csv", *models, target="outcome", positive="Poor")

    assert found.interval == pytest.approx((0.010406, 0.174214), abs=1e-6)
    assert (found.details["candidate"], found.details["champion"]) == pytest.approx((0.8237, 0.7314), abs=1e-4)


@pytest.mark.parametrize(("mended", "status"), [(140, "pass"), (105, "inconclusive"), (100, "fail"), (60, "fail")])
def test_a_gain_must_be_more_than_noise(mended, status):
    found = finding({"check": "beats_champion", "metric": "accuracy"}, disagreeing(mended, 100))

    assert (found.status, found.subject) == (status, "accuracy")
    assert found.value == pytest.approx((mended - 100) / 2000)


def test_a_gain_that_passes_at_first_does_not_on_the_tenth_attempt():
    found = finding({"check": "beats_champion", "metric": "accuracy"}, disagreeing(140, 100), attempt=10)

    assert found.status == "inconclusive"
    assert "attempt 10" in found.message
    assert "fresh rows" in found.message


@pytest.mark.parametrize(("by", "status"), [(0, "fail"), (-0.001, "pass"), ("-2%", "pass")])
def test_a_copy_of_the_champion_gains_nothing(by, status):
    found = finding({"check": "beats_champion", "metric": "f1", "by": by}, disagreeing(9, 9, rows=50), champion=NEW)

    assert (found.status, found.value, found.interval) == (status, 0, (0, 0))


@pytest.mark.parametrize(("metric", "peer", "sign"), [("r2", sk.r2_score, 1), ("mae", sk.mean_absolute_error, -1)])
def test_a_gain_is_positive_for_the_better_model_even_over_a_negative_metric(forecasts, metric, peer, sign):
    rows = forecasts.assign(old=forecasts.y + 50)
    ours, theirs = peer(rows.y, rows.new), peer(rows.y, rows.old)

    found = finding({"check": "beats_champion", "metric": metric, "by": "10%"}, rows, task="regression")

    assert found.status == "pass"
    assert (found.value, found.threshold) == pytest.approx((sign * (ours - theirs), 0.1 * abs(theirs)))


def test_a_few_large_errors_keep_a_loss_from_passing_narrowly():
    errors = np.random.default_rng(0).lognormal(size=2000)
    entry = {"check": "metric", "metric": "mae", "max": errors.mean() + 2.02 * stats.sem(errors)}

    found = finding(
        entry, pd.DataFrame({"y": np.arange(2000), "new": np.arange(2000) + errors}), champion=None, task="regression"
    )

    assert found.status == "inconclusive"
    assert found.value - found.interval[0] == pytest.approx(1.96 * stats.sem(errors), rel=0.01)


def test_a_champion_whose_metric_is_zero_can_be_beaten():
    found = finding({"check": "beats_champion", "metric": "f1", "by": "5%"}, disagreeing(0, 0).assign(old=0))

    assert (found.status, found.value, found.threshold) == ("pass", 1, 0)


@pytest.mark.parametrize(
    ("roles", "status"), [({}, "pass"), ({"cluster": "day"}, "inconclusive"), ({"id": "day"}, "inconclusive")]
)
def test_rows_that_share_a_cluster_or_an_id_are_one_unit(forecasts, roles, status):
    assert finding({"check": "beats_champion", "metric": "mae"}, forecasts, task="regression", **roles).status == status


def test_too_few_clusters_are_inconclusive(forecasts):
    rows = forecasts.assign(new=forecasts.y, day=forecasts.day % 4)

    found = finding({"check": "beats_champion", "metric": "mae"}, rows, task="regression", cluster="day")

    assert found.status == "inconclusive"
    assert "only 4 clusters" in found.message


def test_weights_and_where_decide_which_rows_count():
    rows = disagreeing(0, 500).assign(w=np.arange(2000) + 1.0)
    kept = rows[rows.w > 1000]

    found = finding({"check": "metric", "metric": "f1", "min": 0.1, "where": {"w": {"above": 1000}}}, rows, weight="w")

    assert (found.value, found.n) == (pytest.approx(sk.f1_score(kept.y, kept.new, sample_weight=kept.w)), 1000)


@pytest.mark.parametrize(
    ("metric", "baseline", "expected"),
    [
        ("mae", None, lambda rows: sk.mean_absolute_error(rows.y, 0 * rows.y + rows.y.median())),
        ("rmse", None, lambda rows: rows.y.std(ddof=0)),
        ("mae", "mean", lambda rows: (rows.y - rows.y.mean()).abs().mean()),
        ("mae", {"column": "old"}, lambda rows: sk.mean_absolute_error(rows.y, rows.old)),
    ],
)
def test_regression_baselines(forecasts, metric, baseline, expected):
    entry = {"check": "beats_baseline", "metric": metric, "baseline": baseline}

    found = finding(entry, forecasts, champion=None, task="regression")

    assert found.details["baseline"] == pytest.approx(expected(forecasts))


@pytest.mark.parametrize(("metric", "expected"), [("accuracy", 0.8), ("roc_auc", 0.5), ("brier", 0.16), ("f1", 0)])
def test_the_most_frequent_baseline(metric, expected):
    rows = pd.DataFrame({"y": [1, 0, 0, 0, 0] * 40, "score": [0.9, 0.1, 0.2, 0.3, 0.6] * 40})

    found = finding({"check": "beats_baseline", "metric": metric}, rows, Scored(), None)

    assert found.details["baseline"] == pytest.approx(expected)


def test_one_class_is_an_error_for_roc_auc_but_not_for_recall():
    rows = pd.DataFrame({"y": ["Yes"] * 100, "score": np.linspace(0.255, 0.995, 100)})

    auc, recall = (
        finding({"check": "metric", "metric": name, "min": 0.5}, rows, Scored(), None, positive="Yes")
        for name in ("roc_auc", "recall")
    )

    assert (auc.status, "only one class" in auc.message) == ("error", True)
    assert recall.value == (rows.score >= 0.5).mean()


@pytest.mark.parametrize(
    ("metric", "expected"), [({"name": "recall", "class": "c"}, 0), ("precision", (1 + 0.5 + 0) / 3)]
)
def test_a_class_that_is_never_predicted(metric, expected):
    rows = pd.DataFrame({"y": list("abc") * 30, "new": list("abb") * 30})

    assert finding({"check": "metric", "metric": metric, "min": 0.9}, rows, champion=None).value == expected


@pytest.mark.parametrize("check", [{"check": "metric", "min": 0.5}, {"check": "beats_champion"}])
def test_labels_never_give_an_auc(check):
    found = finding({**check, "metric": "roc_auc"}, disagreeing(9, 9), champion=None)

    assert (found.status, "labels only" in found.message) == ("error", True)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"check": "metric", "metric": "f1"}, "needs `min`"),
        ({"check": "beats_champion", "metric": "f1", "by": "two"}, "percentage such as"),
        ({"check": "beats_baseline", "metric": "f1", "baseline": {"column": "a", "version": 1}}, "one of"),
        ({"check": "bias", "max": "-1%"}, "cannot be negative"),
    ],
)
def test_mistaken_options_are_refused(entry, said):
    with pytest.raises(PolicyError, match=said):
        mlgate.load_policy({"gate": [entry]})
