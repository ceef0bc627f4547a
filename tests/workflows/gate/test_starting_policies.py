"""The gate under the policies that `init` writes, unedited."""

import numpy as np
import polars as pl
import pytest
import yaml
from scipy.special import expit

import mlgate
from mlgate import Scored
from mlgate.workflows.starting_policy import starting_policy

NEW, OLD = Scored(score="new"), Scored(score="old")


def week(seed=0, *, new=0.0, old=0.0, shift=0.0):
    """Each model sees the true odds through so much noise. About a quarter of the rows are positive."""
    rng = np.random.default_rng(seed)
    odds, noise = rng.normal(-2, 2.5, 2800), rng.normal(size=(2, 2800))
    columns = {"y": (rng.random(2800) < expit(odds)) * 1, "day": np.datetime64("2026-03-02") + np.arange(2800) // 400}
    return pl.DataFrame(columns | {"new": expit(odds + new * noise[0] + shift), "old": expit(odds + old * noise[1])})


def gated(rows, candidate=NEW, champion=OLD, *, retraining=False):
    policy = yaml.safe_load(starting_policy(rows.select("y", "day"), target="y", retraining=retraining))
    return mlgate.gate(candidate, policy, rows, champion=champion)


@pytest.mark.parametrize(("retraining", "champion"), [(False, OLD), (False, None), (True, OLD), (True, None)])
def test_a_model_that_ranks_better_and_flags_everybody_is_refused(retraining, champion):
    sound, by_scores = week(old=1.5), week(old=1.5, shift=12)
    by_labels = sound.with_columns(flag=1), Scored(score="new", prediction="flag")

    assert gated(sound, NEW, champion, retraining=retraining).verdict == "pass"
    assert gated(by_scores, NEW, champion, retraining=retraining).verdict == "fail"
    assert gated(*by_labels, champion, retraining=retraining).verdict == "fail"


def test_a_retrained_model_goes_in_unless_it_measures_worse_by_the_margin():
    a_little_worse, much_worse = week(new=0.5, old=0.3), week(new=2, old=0.3)

    assert gated(a_little_worse).verdict == "fail"
    assert gated(a_little_worse, retraining=True).verdict == "pass"
    assert gated(much_worse, retraining=True).verdict == "fail"


def test_a_retrained_model_must_still_beat_the_baseline():
    backwards = week().with_columns(new=0.25 - pl.col("new") / 100, old=0.25 - pl.col("old") / 100)

    report = gated(backwards, retraining=True)

    assert (report.verdict, "baseline" in report.reason) == ("fail", True)


def test_the_first_model_must_prove_that_it_beats_the_baseline():
    barely = week(new=60).with_columns(pl.col("new", "old").rank() / 2800 / 100 + 0.25).with_columns(old="new")

    assert gated(barely, retraining=True).verdict == "pass"
    assert gated(barely, champion=None, retraining=True).verdict == "hold"


def test_a_week_of_nearly_one_class_only_warns_once_there_is_a_champion():
    lopsided = week(new=0.3, shift=6).with_columns(old="new")

    report = gated(lopsided, retraining=True)

    assert (report.verdict, "warn") in [("pass", each.severity) for each in report.findings if each.status == "fail"]


def test_a_negative_margin_is_told_as_an_allowed_loss():
    found = next(each for each in gated(week(), retraining=True).findings if each.check == "beats_champion")

    assert "is no worse than the allowed loss of 0.03" in found.message
