import csv

import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mlgate.workflows.gate.gate import gate
from tests.checks.adult import NUMBERS, POLICY, boosted, read_adult

KINDS = ["typos", "case", "punctuation", "contractions", "synonyms", "names", "places", "gendered_words"]
TEXT_CHECKS = [
    *({"check": "invariance", "name": kind, "change": {"kind": kind, "column": "text"}} for kind in KINDS),
    {"check": "direction", "name": "negation", "change": {"kind": "negation", "column": "text"}, "expect": "flip"},
    {
        "check": "direction",
        "name": "praise",
        "change": {"kind": "append", "column": "text", "phrase": "It is great, I love it."},
        "expect": "never_down",
        "tolerance": 0.1,
        "max_share": 0.02,
    },
    {
        "check": "robustness",
        "name": "robustness",
        "change": {"kind": "typos", "column": "text", "count": 20},
        "metric": "accuracy",
        "max_drop": 0.02,
    },
    {
        "check": "examples",
        "name": "templates",
        "templates": [{"text": "I {negation} {verb} the {thing}.", "liked": 0}],
        "fill": {"negation": ["don't", "did not"], "verb": ["love", "like"], "thing": ["phone", "film"]},
    },
]


@pytest.mark.parametrize(("features", "verdict"), [([*NUMBERS, "sex"], "fail"), (NUMBERS, "pass")])
def test_on_adult_only_a_model_trained_with_sex_fails_the_swap(real_data, features, verdict):
    entry = {"check": "invariance", "change": {"kind": "swap", "column": "sex"}, "max_share": 0.01}

    assert (
        gate(boosted(real_data, features), {**POLICY, "gate": [entry]}, read_adult(real_data, "test")).verdict
        == verdict
    )


@pytest.mark.parametrize(("constraint", "status"), [({"hours-per-week": 1}, "pass"), (None, "fail")])
def test_on_adult_only_a_monotonic_constraint_passes_direction(real_data, constraint, status):
    entries = [
        {"check": "direction", "expect": "never_down", **how}
        for how in (
            {"change": {"kind": "add", "column": "hours-per-week", "amount": 5}},
            {"sweep": {"column": "hours-per-week"}},
        )
    ]
    model = boosted(real_data, NUMBERS, monotonic_cst=constraint)

    report = gate(model, {**POLICY, "gate": entries}, read_adult(real_data, "test"))

    assert [each.status for each in report.findings] == [status, status]


def reviews(folder, site):
    return pd.read_csv(folder / f"reviews_{site}.tsv", sep="\t", names=["text", "liked"], quoting=csv.QUOTE_NONE)


def by_name(model, rows):
    findings = {each.name: each for each in gate(model, {"target": "liked", "gate": TEXT_CHECKS}, rows).findings}
    assert all(each.n and each.status != "error" for each in findings.values())
    return findings


def test_a_bag_of_words_ignores_case_and_marks_but_trips_on_typos_and_negation(real_data):
    train = reviews(real_data, "amazon")
    words = make_column_transformer((TfidfVectorizer(), "text"))
    model = make_pipeline(words, LogisticRegression()).fit(train[["text"]], train.liked)

    findings = by_name(model, reviews(real_data, "imdb"))

    assert [findings[name].status for name in ("case", "punctuation", "praise")] == ["pass"] * 3
    assert [findings[name].status for name in ("typos", "negation", "robustness")] == ["fail"] * 3


@pytest.mark.slow
@pytest.mark.extras
def test_distilbert_ignores_case_and_mostly_understands_negation(real_data):
    import transformers

    classify = transformers.pipeline(
        "text-classification", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    )

    def model(rows):
        answers = classify(rows.text.tolist())
        return [each["score"] if each["label"] == "POSITIVE" else 1 - each["score"] for each in answers]

    rows = reviews(real_data, "imdb")
    with_names = rows.text.str.contains("Tom|John|America|Italian")

    findings = by_name(model, pd.concat([rows[rows.text.str.len() < 60].head(100), rows[with_names].head(12)]))

    assert [findings[name].status for name in ("case", "praise", "templates")] == ["pass"] * 3
    assert findings["negation"].value < 0.5
    assert findings["robustness"].value > 0.05
