import polars as pl
import pytest

from mlgate.errors import PolicyError
from mlgate.workflows.gate.gate import gate
from tests.checks.behaviour.calls import ROWS, finding, run, sound

REVIEWS = pl.DataFrame({"text": ["fine", "not fine"], "y": [1, 0]})


def examples(**options):
    return {"check": "examples", "defaults": {"sex": "f"}, **options}


def test_wrong_cases_are_counted_and_numbered():
    cases = [{"calls": 90, "y": "churn"}, {"calls": "10", "y": "churn"}, {"Calls": 0, "sex": None, "y": "stay"}]

    found = finding(sound, examples(cases=cases))

    assert (found.status, found.value, found.n, found.details["wrong"]) == ("fail", 1 / 3, 3, ["case 2"])
    assert finding(sound, examples(cases=cases, max_share=0.5)).status == "pass"


@pytest.mark.parametrize(
    ("name", "content", "appended"),
    [
        ("cases.csv", "calls,y,note\n90,churn,busy\n", "10,churn,\n"),
        ("cases.jsonl", '{"calls": 90, "y": "churn"}\n', '{"calls": 10, "y": "churn", "sex": "m", "note": "new"}\n'),
    ],
)
def test_a_case_appended_to_the_file_beside_the_policy_is_tested_and_changes_the_rules(
    tmp_path, name, content, appended
):
    policy = tmp_path / "policy.yaml"
    policy.write_text(f"target: y\npositive: churn\ngate: [{{check: examples, file: {name}, defaults: {{sex: f}}}}]")
    (tmp_path / name).write_text(content)
    before = gate(sound, policy, ROWS)
    (tmp_path / name).write_text(content + appended)

    after = gate(sound, policy, ROWS)

    assert (before.verdict, after.findings[0].details["wrong"]) == ("pass", [f"row 2 of {name}"])
    assert before.rules_hash != after.rules_hash


def test_a_template_stands_for_every_combination_of_its_fill_ins(tmp_path):
    entry = {
        "check": "examples",
        "templates": [{"text": "I {negation} {verb} it, {negation} {0.__class__}", "y": 0}],
        "fill": {"negation": ["do not", "never"], "verb": ["like", "love", "{verb}"]},
    }
    path = tmp_path / "wrong.parquet"

    found = finding(lambda rows: ~rows.text.str.contains("not"), entry, rows=REVIEWS, positive=1, counterexamples=path)

    assert (found.n, found.value, found.details["wrong"]) == (6, 0.5, ["template 1"])
    assert pl.read_parquet(path).select("text", "y").rows() == [
        (f"I never {verb} it, never {{0.__class__}}", 0) for verb in ("like", "love", "{verb}")
    ]


def test_a_regression_answer_is_right_within_the_tolerance():
    entry = examples(cases=[{"calls": 10, "y": 21}, {"calls": 10, "y": 23.5}], tolerance=2)

    found = finding(lambda rows: rows.calls * 2.0, entry, task="regression", rows=ROWS.with_columns(y="calls"))

    assert found.details["wrong"] == ["case 2"]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"y": "stay"}, "no value for calls in case 1"),
        ({"calls": 1}, "no value for y in case 1"),
        ({"calls": 1, "sx": "m", "y": "stay"}, "the nearest is 'sex'"),
        ({"calls": "many", "y": "stay"}, "calls in case 1 is not of the test data's type"),
        ({"calls": 1, "y": "leave"}, "y in case 1 is not stay or churn"),
    ],
)
def test_a_case_that_cannot_be_judged_is_an_error(case, cause):
    found = finding(sound, examples(cases=[case]))

    assert found.status == "error"
    assert cause in found.message


def test_a_file_with_no_cases_does_not_pass(tmp_path):
    (tmp_path / "cases.csv").write_text("calls,y\n")

    assert finding(sound, examples(file=tmp_path / "cases.csv")).message == "cases.csv holds no cases."


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs `cases`, `templates` or a `file`"),
        (dict(cases=[{"calls": 1}], where={"sex": "f"}), "takes no `where`"),
        (dict(templates=[{"text": "{verbs}"}], fill={"verb": ["a"]}), "the nearest is 'verb'"),
        (dict(templates=[{"text": "{a}{b}{c}"}], fill=dict.fromkeys("abc", tuple(range(50)))), "limit of 100,000"),
    ],
)
def test_a_mistaken_check_is_refused(options, cause):
    with pytest.raises(PolicyError, match=cause):
        run(sound, examples(**options))
