import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import mlgate
from mlgate.errors import DataError, PolicyError, UnreachableError, UsageError
from mlgate.models import Scored
from mlgate.policy import load_policy
from mlgate.profiles import Profile
from mlgate.workflows.monitoring.monitor import monitor
from mlgate.workflows.profile import as_profile, lacks_outputs, open_reference, profile
from tests.checks.monitoring.traffic import about, policy, problems, traffic

FORMAT_1 = Path(__file__).with_name("format_1")
"""Saved from `two_weeks()` under POLICY. Never write it again: a new format gets a folder of its own."""

POLICY = policy(
    "feature_drift",
    "prediction_drift",
    "label_drift",
    "correlation_drift",
    {"check": "performance", "metric": "roc_auc", "max_drop": 0.03},
    {"check": "feature_drift", "name": "pro", "where": {"plan": "pro"}},
)
INPUTS = ["noise", "age", "usage"]


def two_weeks():
    return pl.concat(traffic(100, seed=day, day=day, shift=0.6 * (day % 7 >= 5)) for day in range(14))


def test_a_saved_profile_is_json_and_parquet_and_gives_the_same_findings(tmp_path):
    built, window = profile(two_weeks(), POLICY), traffic(500, seed=20, shift=1)
    built.save(tmp_path)

    assert {path.suffix for path in tmp_path.rglob("*") if path.is_file()} == {".json", ".parquet"}
    assert Profile.load(tmp_path).key == built.key
    assert monitor(window, POLICY, tmp_path).findings == monitor(window, POLICY, built).findings


def test_a_profile_in_format_1_still_opens_and_tells_a_weekend_from_drift():
    stored = Profile.load(FORMAT_1)

    assert (stored.format, stored.rows) == (1, 1400)
    assert problems(monitor(traffic(1000, seed=20, day=19, shift=0.6), POLICY, stored)) == []
    assert "usage" in problems(monitor(traffic(1000, seed=20, shift=2), POLICY, stored))


def test_a_newer_damaged_or_absent_profile_is_refused(tmp_path):
    with pytest.raises(UnreachableError, match="cannot be read"):
        Profile.load(tmp_path)
    (tmp_path / "profile.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(UsageError, match="format 3, which needs a newer mlgate"):
        Profile.load(tmp_path)
    (tmp_path / "profile.json").write_bytes((FORMAT_1 / "profile.json").read_bytes()[:500])
    with pytest.raises(DataError, match="damaged"):
        Profile.load(tmp_path)


def test_saving_over_a_profile_leaves_none_of_its_labels(tmp_path):
    profile(two_weeks(), POLICY).save(tmp_path)
    profile(two_weeks().drop("churn"), POLICY).save(tmp_path)

    assert Profile.load(tmp_path).sample is None


def test_a_profile_holds_no_id_rare_category_or_text(tmp_path):
    rows = traffic(500, seed=1).with_columns(
        id=pl.format("private-{}", "id"),
        email=pl.format("private{}@example.org", "id"),
        note=pl.format("please ring private{} back", "id"),
        plan=pl.when(pl.int_range(500) < 4).then(pl.lit("private")).otherwise("plan"),
    )
    profile(rows, POLICY).save(tmp_path)

    assert "private" not in (tmp_path / "profile.json").read_text()
    assert "private" not in str(pl.read_parquet_metadata(tmp_path / "sample.parquet"))
    assert all(dtype.is_numeric() for dtype in pl.read_parquet(tmp_path / "sample.parquet").dtypes)


class TestWithAModel:
    ROWS = traffic(2000, seed=1).drop("score")
    MODEL = LogisticRegression().fit(ROWS[INPUTS].to_pandas(), ROWS["churn"])
    POLICY = policy("feature_drift", "prediction_drift", {"check": "performance", "metric": "f1", "max_drop": 0.05})

    def logged(self, rows):
        inputs = rows[INPUTS].to_pandas()
        return rows.with_columns(
            score=self.MODEL.predict_proba(inputs)[:, 1], prediction=pl.Series(self.MODEL.predict(inputs).tolist())
        )

    def test_its_inputs_are_the_features_and_are_ranked_by_their_effect(self):
        built = profile(self.ROWS, self.POLICY, self.MODEL)

        assert built.features == tuple(INPUTS)
        assert built.importance["usage"] > built.importance["age"] > 5 * built.importance["noise"]

    def test_its_outputs_replace_any_that_were_logged(self):
        stale = self.ROWS.with_columns(score=0.0, prediction=pl.lit("No"))
        built, logged = profile(stale, self.POLICY, self.MODEL), profile(self.logged(self.ROWS), self.POLICY)

        assert (built.prediction, built.score) == (logged.prediction, logged.score)
        assert monitor(self.logged(traffic(1000, seed=2)), self.POLICY, built).verdict == "pass"

    def test_features_and_labels_are_counted_in_every_row_though_it_scores_a_sample(self, monkeypatch):
        monkeypatch.setattr("mlgate.profiles.reference.MAX_SCORED_ROWS", 500)
        wheres = [{"check": "label_drift", "where": where} for where in ({"plan": "pro"}, {"prediction": "Yes"})]

        built = profile(self.ROWS, self.POLICY | {"monitor": wheres}, self.MODEL)

        assert (built.rows, sum(built.columns["age"][0].counts), sum(built.score.counts)) == (2000, 2000, 500)
        assert built.label.counts[1] == (self.ROWS["churn"] == "Yes").sum()
        pro, flagged = built.segments.values()
        assert (pro.rows, flagged.rows) == ((self.ROWS["plan"] == "pro").sum(), built.prediction.counts[1])

    def test_production_may_log_ones_and_zeros_for_words(self):
        window = self.logged(traffic(1000, seed=2)).with_columns(prediction=(pl.col("prediction") == "Yes").cast(int))

        assert monitor(window, self.POLICY, profile(self.ROWS, self.POLICY, self.MODEL)).verdict == "pass"

    def test_a_pinned_reference_is_scored_only_if_it_logged_nothing(self):
        rules = load_policy(self.POLICY)

        assert lacks_outputs(open_reference(self.ROWS, rules), rules)
        assert not lacks_outputs(open_reference(self.logged(self.ROWS), rules), rules)
        assert as_profile(self.ROWS, rules, self.MODEL).score is not None
        assert as_profile(self.logged(self.ROWS), rules).score is not None

    def test_outputs_that_are_already_columns(self):
        rows = traffic(500, seed=1)

        built = profile(rows.rename({"score": "risk"}), self.POLICY, Scored(score="risk"))

        assert "risk" not in built.features
        assert built.score == profile(rows, self.POLICY).score

    def test_a_top_share_fixes_the_threshold(self):
        built = profile(self.ROWS, self.POLICY | {"threshold": {"top": 0.1}}, self.MODEL)

        assert built.prediction.counts == (1800, 200, 0, 0)
        assert built.threshold == pytest.approx(np.sort(self.logged(self.ROWS)["score"])[1800])

    def test_a_regression(self):
        rules = {"task": "regression", "target": "score", "score": "unused", "monitor": [{"check": "prediction_drift"}]}
        rows, window = traffic(1000, seed=1), traffic(500, seed=2, shift=1)
        model = LinearRegression().fit(rows[INPUTS].to_pandas(), rows["score"])

        logged = window.with_columns(prediction=model.predict(window[INPUTS].to_pandas()))

        assert "moved up" in about(monitor(logged, rules, profile(rows, rules, model)), "prediction").message

    def test_several_classes(self):
        rules = {"target": "plan", "monitor": [{"check": "prediction_drift"}, {"check": "label_drift"}]}
        model = LogisticRegression().fit(self.ROWS[INPUTS].to_pandas(), self.ROWS["plan"])

        built = profile(self.ROWS, rules, model)

        assert built.classes == ("basic", "plus", "pro")
        assert problems(monitor(traffic(500, seed=2).with_columns(prediction="plan"), rules, built)) == ["prediction"]

    def test_one_that_cannot_score_the_reference_is_refused(self):
        with pytest.raises(DataError, match="needs a column that the data lacks"):
            profile(self.ROWS.drop("age"), self.POLICY, self.MODEL)


def test_a_reference_with_scores_and_no_labels_still_watches_the_flagged_share():
    rules, rows = policy("prediction_drift"), traffic(1000, seed=2)
    built = profile(traffic(2000, seed=1).drop("churn"), rules)

    assert problems(monitor(rows.with_columns(prediction="churn"), rules, built)) == []
    assert problems(monitor(rows.with_columns(prediction=pl.lit("Yes")), rules, built)) == ["prediction"]


@pytest.mark.parametrize(
    ("rows", "keys", "error", "cause"),
    [
        (0, {}, DataError, "has no rows"),
        (50, {"features": ["agee"]}, DataError, "the nearest is 'age'"),
        (50, {"positive": "yes!"}, DataError, "`positive` is 'yes!'"),
        (50, {"positive": None}, PolicyError, "needs `positive`"),
    ],
)
def test_a_reference_that_does_not_fit_the_policy_is_refused(rows, keys, error, cause):
    with pytest.raises(error, match=cause):
        profile(traffic(rows, seed=1), POLICY | keys)


@pytest.mark.parametrize("shape", [(2, 4), (1, 8, 8)])
def test_a_column_of_tensors_is_profiled_and_has_the_length_of_its_first_axis(shape):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"image": rng.random((300, *shape)), "x": rng.random(300)})
    policy = {"monitor": [{"check": "feature_drift", "columns": ["x"]}]}
    policy["data"] = [{"check": "length", "column": "image", "min": shape[0], "max": shape[0]}]

    assert mlgate.monitor(rows, policy, mlgate.profile(rows, policy)).verdict == "pass"
    assert mlgate.validate(rows, policy).verdict == "pass"
