"""A metric from a window's counts, beside scikit-learn's on the rows themselves."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from mlgate.errors import CheckError
from mlgate.outcomes import realised, rounding
from mlgate.predictions.predictions import Predictions
from mlgate.predictions.task import Task
from mlgate.roles import Roles
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Outputs
from mlgate.tables import sampling
from mlgate.tables.sources import open_table
from tests.stats.test_metrics import PEERS

ROWS = 21_000
# The bounds that docs/reference/concept-drift.md states.
WITHIN = {"roc_auc": 5e-4, "average_precision": 1e-3, "recall_at_fpr": 2e-3, "log_loss": 7e-4, "brier": 1.4e-3}
WITHIN_A_SHARE = {"rmse": 1e-6, "mape": 4e-3, "r2": 2e-3}


def draw(classes, rows=ROWS, seed=0):
    """The table, its labels and its outputs."""
    rng = np.random.default_rng(seed)
    if not classes:
        labels = rng.lognormal(3, 1, rows)
        outputs = Outputs(labels + 10 * rng.standard_t(3, rows))
        return pl.DataFrame({"y": labels, "prediction": outputs.predictions}), labels, outputs
    odds = 2 * rng.normal(size=(rows, classes)) - np.arange(classes)
    scores, labels = softmax(odds, axis=1), np.argmax(odds + rng.gumbel(size=odds.shape), axis=1)
    logged = {"score": scores[:, 1]} if classes == 2 else {f"score_{code}": each for code, each in enumerate(scores.T)}
    outputs = Outputs(odds.argmax(axis=1), scores[:, 1] if classes == 2 else scores)
    return pl.DataFrame({"y": labels, "prediction": outputs.predictions, **logged}), labels, outputs


def realise(metric, rows, classes=2, **roles):
    logged = Predictions(open_table(rows), Roles(target="y", **roles), Task.of(range(classes)))
    return realised.realise(Metric.model_validate(metric), logged)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", PEERS)
def test_every_metric_is_within_its_bound_and_has_the_interval_of_the_rows(classes, weighted):
    rows, labels, outputs = draw(classes)
    weights = np.random.default_rng(1).lognormal(size=ROWS) if weighted else None
    truth = Task.of(range(classes)).truth(labels, weights)
    for name, peer in PEERS[classes]:
        metric = Metric.model_validate(name)
        ours = realise(name, rows.with_columns(w=weights), classes, weight="w" if weighted else None).at(0.95)

        expected = peer(
            labels, outputs.scores if metric.reads == "scores" else outputs.predictions, sample_weight=weights
        )
        size = 1 - expected if name == "r2" else expected
        bound = WITHIN.get(metric.name, 1e-9) + WITHIN_A_SHARE.get(metric.name, 1e-9) * size
        assert ours.value == pytest.approx(expected, abs=bound), name
        exact = metric.estimate(truth, outputs)
        widest = 2 if classes > 2 and metric.reads == "scores" else 1.02
        assert 0.98 < (ours.high - ours.low) / (exact.high - exact.low) < widest, name


SCORES = {
    "crowded near one half": lambda odds: 0.5 + odds / 1e5,
    "crowded near 0 and 1": lambda odds: expit(12 * odds),
    "a few values": lambda odds: np.round(expit(odds), 1),
    "margins": lambda odds: 600 + 20 * odds,
    "with zeros and ones": lambda odds: np.clip(0.5 + odds / 2, 0, 1),
}


@pytest.mark.parametrize("kind", SCORES)
def test_rounding_keeps_the_order_of_any_scores(kind):
    rng = np.random.default_rng(0)
    odds = rng.normal(size=ROWS)
    rows = pl.DataFrame({"y": rng.random(ROWS) < expit(2 * odds), "score": SCORES[kind](odds)})

    assert realise("roc_auc", rows).at(0.95).value == pytest.approx(roc_auc_score(*rows), abs=5e-5)


def test_r2_is_right_where_labels_hardly_differ():
    rows = draw(0)[0] + 1e9

    assert realise("r2", rows, 0).at(0.95).value == pytest.approx(r2_score(*rows), abs=1e-4)


def test_one_class_among_many_and_one_that_the_reference_lacks():
    rows, labels, outputs = draw(4)

    one = realise({"name": "roc_auc", "class": 2}, rows, 4)
    with_new = realise("roc_auc", rows.with_columns(pl.col("y").replace(3, 9)), 4)

    each = [roc_auc_score(labels == code, outputs.scores[:, code]) for code in range(3)]
    assert one.at(0.95).value == pytest.approx(each[2], abs=5e-5)
    assert with_new.at(0.95).value == pytest.approx(np.mean([*each, 0.5]), abs=5e-5)


def test_rows_without_a_usable_score_or_any_weight_are_left_out():
    rows = draw(2)[0].with_columns(w=pl.int_range(pl.len()).clip(upper_bound=1))
    rows[[1, 2, 3], "score"] = [None, np.nan, np.inf]

    measured = realise("roc_auc", rows, weight="w")

    assert measured.rows == ROWS - 4
    assert measured.at(0.95).value == pytest.approx(roc_auc_score(rows[4:, "y"], rows[4:, "score"]), abs=5e-5)


def test_broken_weights_and_endless_labels_are_refused(monkeypatch):
    rows = draw(2, 50)[0].with_columns(w=pl.int_range(pl.len()) - 2)
    monkeypatch.setattr(rounding, "MAX_COUNTS", 10)

    with pytest.raises(CheckError, match="missing or negative in 2 rows"):
        realise("f1", rows, weight="w")
    with pytest.raises(CheckError, match="over 10 combinations"):
        realise("f1", rows.with_columns(y="w"))


def test_what_needs_rows_takes_a_sample_and_says_so(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_ROWS", 500)
    rows = draw(2, 25_000)[0].sort(pl.col("y") == pl.col("prediction")).with_columns(day=pl.int_range(pl.len()) // 500)

    own, plain = realise("sklearn.metrics.accuracy_score", rows), realise("accuracy", rows)
    clustered = realise("accuracy", rows, cluster="day")

    assert (own.rows, "sample of 500" in own.remark, plain.remark) == (500, True, "")
    assert (clustered.rows, "interval is from a sample of 500" in clustered.remark) == (25_000, True)
    wide, narrow = clustered.at(0.95), plain.at(0.95)
    assert wide.value == narrow.value == pytest.approx(accuracy_score(rows["y"], rows["prediction"]))
    assert wide.high - wide.low > 8 * (narrow.high - narrow.low)
