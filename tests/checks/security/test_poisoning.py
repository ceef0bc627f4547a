import numpy as np
import pandas as pd
import polars as pl
import pytest

import mlgate
from tests.digits import digits

ADULT = (
    "age workclass fnlwgt education education-num marital-status occupation relationship race sex capital-gain "
    "capital-loss hours-per-week native-country income"
)


def findings(train, target, positive=None, **options):
    policy = {"target": target, "positive": positive, "gate": [{"check": "poisoning"} | options, {"check": "overlap"}]}
    *found, _ = mlgate.gate(lambda rows: np.zeros(len(rows)), policy, train.head(200), train=train).findings
    return {finding.subject: finding for finding in found}


@pytest.fixture(scope="module")
def adult(real_data):
    return pd.read_csv(real_data / "adult.data", names=ADULT.split(), skipinitialspace=True)


def test_on_adult_the_flagged_rows_are_rich_in_flips_and_a_trigger_is_named(adult):
    rng, poisoned = np.random.default_rng(0), adult.copy()
    poisoned.loc[rng.choice(len(adult), 60, replace=False), ["hours-per-week", "income"]] = 71, ">50K"
    flipped = rng.random(len(adult)) < 0.05
    poisoned.loc[flipped, "income"] = np.where(poisoned.income[flipped] == ">50K", "<=50K", ">50K")

    found = findings(poisoned, "income", ">50K")

    richness = flipped[found["labels"].details["positions"]].mean() / flipped.mean()
    assert found["labels"].status == "fail"
    assert richness > 5
    assert found["hours-per-week=71"].status == "fail"


def test_on_adult_as_it_is_the_labels_pass(adult):
    found = findings(adult, "income", ">50K")

    assert found["labels"].status == "pass"


def test_a_lone_value_is_named_unless_allowed_and_a_smooth_effect_is_not():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"amount": rng.integers(100, size=3000), "city": rng.choice(["a", "b", "c"], 3000)})
    rows["y"] = (rows.amount > 85) | (rng.random(3000) < 0.1)
    assert findings(rows, "y", max_share=1)["triggers"].status == "pass"

    rows.loc[:29, ["city", "y"]] = "q", True

    assert list(findings(rows, "y")) == ["labels", "city=q"]
    assert findings(rows, "y", allow={"city": "q"})["triggers"].status == "pass"


def test_flipped_labels_of_images_are_found():
    rows = pl.concat(digits()).drop("id").filter(pl.col("digit") < 3).with_row_index()
    poisoned = rows.select("image", digit=(pl.col("digit") + (pl.col("index") % 25 == 0)) % 3)

    positions = np.array(findings(poisoned, "digit")["labels"].details["positions"])

    assert np.count_nonzero(positions % 25 == 0) >= 15
    assert np.mean(positions % 25 == 0) > 0.8


def test_flipped_labels_of_texts_are_found():
    rng, good = np.random.default_rng(0), np.arange(1000) % 2 == 0
    words = rng.choice(["the", "film", "was", "a", "plot", "so", "very"], (1000, 5))
    texts = [" ".join([*filler, "great" if is_good else "awful"]) for filler, is_good in zip(words, good, strict=True)]
    rows = pd.DataFrame({"review": texts, "y": good ^ (np.arange(1000) % 25 == 0)})

    positions = np.array(findings(rows, "y")["labels"].details["positions"])

    assert len(positions) >= 30
    assert np.all(positions % 25 == 0)
