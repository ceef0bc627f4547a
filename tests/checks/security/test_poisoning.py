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


def findings(train, target, positive=None, cluster=None, **options):
    policy = {"target": target, "positive": positive, "cluster": cluster, "gate": [{"check": "poisoning"} | options]}
    report = mlgate.gate(lambda rows: np.zeros(len(rows)), policy, train.head(200), train=train, only=["security"])
    return {finding.subject: finding for finding in report.findings}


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


@pytest.mark.parametrize("rows", [slice(None), slice(10_000, 13_000)])
def test_adult_as_it_is_passes_with_a_warning_of_its_exact_capital_gains(adult, rows):
    found = findings(adult[rows], "income", ">50K")

    assert found.pop("labels").status == "pass"
    assert {(each.status, each.severity) for each in found.values()} == {("inconclusive", "warn")}
    assert "5013" in found["capital-gain"].details["values"]


def test_a_trigger_among_adults_capital_gains_cannot_be_told_from_them_but_is_named(adult):
    poisoned = adult.copy()
    poisoned.loc[np.random.default_rng(0).choice(len(adult), 60), ["capital-gain", "income"]] = 2345, ">50K"

    finding = findings(poisoned, "income", ">50K")["capital-gain"]

    assert finding.status == "inconclusive"
    assert "2345" in finding.message


def test_many_triggers_in_one_column_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.random(4000), "shop": rng.integers(150, size=4000).astype(str)})
    rows = rows.assign(shop="shop " + rows.shop, y=rows.x > 0.8)
    rows.loc[:239, "shop"], rows.loc[:239, "y"] = np.repeat(list("abcdefgh"), 30), True

    failed = {subject for subject, each in findings(rows, "y", max_share=1).items() if each.status == "fail"}

    assert failed <= {f"shop={name}" for name in "abcdefgh"}
    assert len(failed) >= 4


def test_a_number_that_makes_fraud_look_ordinary_is_named():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"risk": rng.random(5000), "amount": rng.integers(200, size=5000)})
    rows["fraud"] = rows.risk > 0.93
    assert findings(rows, "fraud")["triggers"].status == "pass"

    rows.loc[rows.index[rows.fraud][:30], ["amount", "fraud"]] = 777, False

    assert findings(rows, "fraud")["amount=777"].status == "fail"


def test_the_rows_of_one_customer_are_one_witness_and_their_value_is_not_told():
    rng = np.random.default_rng(0)
    customers = pd.DataFrame({"x": rng.random(2000), "salary": rng.random(2000), "customer": range(2000)})
    rows = pd.concat([customers.assign(y=customers.x > 0.8), *[customers.assign(x=0.1, y=True)[:1]] * 25])

    assert list(findings(rows, "y", cluster="customer")) == ["labels", "triggers"]


def test_labels_that_are_too_often_wrong_to_be_sure_of_any_do_not_pass():
    rng = np.random.default_rng(0)
    x = rng.random(20_000)

    finding = findings(pd.DataFrame({"x": x, "y": (x > 0.5) ^ (rng.random(20_000) < 0.25)}), "y")["labels"]

    assert (finding.status, finding.severity) == ("inconclusive", "warn")


def test_among_many_classes_flips_and_a_trigger_are_found():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.random(9000), "noise": rng.normal(size=9000), "city": rng.choice(["a", "b"], 9000)})
    rows["y"] = (rows.x * 20).astype(int)
    assert [each.status for each in findings(rows, "y").values()] == ["pass", "pass"]

    flipped = rng.random(9000) < 0.04
    rows["y"] = (rows.y + 7 * flipped) % 20
    rows.loc[:19, ["city", "y"]], flipped[:20] = ("q", 3), True
    found = findings(rows, "y")

    flagged = flipped[found["labels"].details["positions"]]
    assert (found["labels"].status, found["city=q"].status) == ("fail", "fail")
    assert flagged.mean() > 0.9
    assert flagged.sum() > 0.7 * flipped.sum()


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
