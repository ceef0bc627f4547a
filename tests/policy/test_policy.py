import json
import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

import mlgate
from mlgate.checks import FAMILIES, NotNull, RowCount
from mlgate.checks.batch import DataCheck
from mlgate.checks.trial import GateCheck
from mlgate.errors import PolicyError
from mlgate.policy.linting import lint_policies
from mlgate.policy.schema import policy_schema
from tests.airflow_fixtures import ROOT

CLEAN = """\
model: churn
target: Churn
positive: Yes
data:
  - {check: row_count, min: 1000}
  - check: in_set
    column: Région
    values: [No, 007, None]
gate:
  - {check: beats_champion, metric: roc_auc, name: better}
monitor:
  - {check: feature_drift}
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="policy.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def refusal(policy):
    with pytest.raises(PolicyError) as caught:
        mlgate.load_policy(policy)
    return str(caught.value)


def test_words_and_codes_stay_text(write):
    policy = mlgate.load_policy(write(CLEAN))

    assert (policy.positive, policy.data[1].values) == ("Yes", ("No", "007", "None"))


def test_a_path_a_dict_and_classes_give_the_same_policy(write):
    from_file = mlgate.load_policy(write("data: [{check: row_count, min: 5}, {check: not_null, columns: age}]"))
    from_dict = mlgate.load_policy(
        {"data": [{"check": "row_count", "min": 5}, {"check": "not_null", "columns": ["age"]}]}
    )

    assert from_file == from_dict == mlgate.Policy(data=[RowCount(min=5), NotNull(columns=["age"])])


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("---\n# Our rules\n\n" + CLEAN.replace("\n", "  \n")).encode(),
    ],
    ids=["crlf", "bom", "utf-16", "comments and padding"],
)
def test_a_policy_saved_another_way_reads_the_same(write, saved):
    assert mlgate.load_policy(write(saved, "saved.yaml")) == mlgate.load_policy(write(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("target:", "traget:", "line 2: There is no key 'traget'; the nearest is 'target'."),
        ("row_count", "rowcount", "line 5: There is no data check 'rowcount'; the nearest is 'row_count'."),
        ("    column:", "    colum:", "line 7: There is no key 'colum'; the nearest is 'column'."),
        ("roc_auc", "rocauc", "line 10: There is no metric 'rocauc'; the nearest is 'roc_auc'."),
        ("1000", "many", "line 5: `min`: Input should be a valid number"),
        ("    values: [No, 007, None]\n", "", "line 6: The key 'values' is required."),
        ("feature_drift", "row_count", "line 12: The check 'row_count' belongs under `data:`, not `monitor:`."),
        ("feature_drift", "ours.Drift", "line 12: 'ours.Drift' cannot be imported"),
        ("    column", "\tcolumn", "line 7: This is not valid YAML: found a tab; indent with spaces."),
        ("model: ", "model:\N{NO-BREAK SPACE}", "line 1 has a no-break space"),
        ("min: 1000}", "min: 1000", "line 5: This is not valid YAML"),
        ("monitor:", "data:", 'line 11: This is not valid YAML: found duplicate key "data"'),
        ("Yes", "!!python/object/apply:os.getcwd []", "line 3: This is not valid YAML"),
        ("Région", "\N{LEFT DOUBLE QUOTATION MARK}Région\N{RIGHT DOUBLE QUOTATION MARK}", "line 7: The quotes"),
    ],
)
def test_a_mistake_is_told_with_its_line(write, old, new, expected):
    assert expected in refusal(write(CLEAN.replace(old, new)))


def test_a_file_in_another_encoding_is_refused_by_name(write):
    assert "save it as UTF-8" in refusal(write(CLEAN.encode("cp1252")))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("# " + "x" * 1_000_000, "1,000,000 bytes"),
        ("data: " + "[" * 5000, "32 levels"),
        ("a: &a [*a]", "32 levels"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "200,000 values"),
    ],
    ids=["size", "nesting", "recursion", "aliases"],
)
def test_a_policy_past_a_limit_is_refused(write, text, limit):
    assert limit in refusal(write(text))


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({}, "no `gate:` checks"),
        ({"gate": [{"check": "valid_output", "severity": "warn"}]}, "only a warning"),
        ({"gate": [{"check": "beats_champion", "metric": "f1"}]}, "needs a `target`"),
    ],
)
def test_a_gate_that_could_stop_nothing_is_refused(policy, expected):
    with pytest.raises(PolicyError, match=expected):
        mlgate.load_policy(policy).checks("gate")


def test_a_policy_lays_its_own_rules_over_the_shared_ones(write):
    write(CLEAN + "promotion: {approval: always}\n", "shared/base.yaml")
    own = """
extends: shared/base.yaml
model: fraud
promotion: {expires: 2d}
gate:
  - {check: valid_output}
  - {check: beats_champion, metric: f1, name: better}
"""
    policy = mlgate.load_policy(write(own))

    assert (policy.model, policy.target, policy.promotion.approval) == ("fraud", "Churn", "always")
    assert [check.check for check in policy.gate] == ["beats_champion", "valid_output"]
    assert policy.gate[0].metric.name == "f1"


def test_a_circle_of_shared_files_is_refused(write):
    assert "circle" in refusal(write("extends: policy.yaml"))


def test_only_the_gates_own_rules_change_its_hash(write):
    def hashed(text):
        return mlgate.load_policy(write(text)).rules_hash("gate")

    assert hashed(CLEAN) == hashed(CLEAN.replace("feature_drift", "concept_drift").replace("1000", "5"))
    assert hashed(CLEAN) != hashed(CLEAN.replace("roc_auc", "f1"))
    assert hashed(CLEAN) != hashed(CLEAN + "threshold: 0.3")


def test_lint_lets_only_a_shared_file_be_incomplete(write):
    shared = write("gate: [{check: beats_champion, metric: f1}]", "shared.yaml")
    own = write("{extends: shared.yaml, target: y}")

    assert [type(outcome) for outcome in lint_policies([shared, own]).values()] == [mlgate.Policy] * 2
    assert "needs a `target`" in str(lint_policies([shared])[shared])


def test_the_json_schema_takes_good_policies_and_refuses_typos():
    schema = jsonschema.Draft202012Validator(json.loads(json.dumps(policy_schema())))
    shorthand = "data: [{check: not_null, columns: a, where: {b: 1, c: [x, y], d: {below: 3}}}]"

    for text in (CLEAN, shorthand, *(path.read_text() for path in (ROOT / "dags" / "policies").iterdir())):
        schema.validate(YAML(typ="safe", pure=True).load(text))
    assert not schema.is_valid({"data": [{"check": "row_count", "mni": 1}]})
    assert not schema.is_valid({"data": [{"min": 1}]})


def test_data_in_the_policys_place_is_named():
    with pytest.raises(PolicyError, match="not list"):
        mlgate.load_policy([{"tenure": 3}])


class UnfinishedData(DataCheck):
    pass


class UnfinishedGate(GateCheck):
    pass


@pytest.mark.parametrize(("stage", "name"), [("data", "UnfinishedData"), ("gate", "UnfinishedGate")])
def test_a_check_of_ones_own_that_cannot_measure_is_refused_with_the_policy(stage, name):
    with pytest.raises(PolicyError, match="no `measure` method"):
        mlgate.load_policy({stage: [{"check": f"{__name__}.{name}"}]})


def test_text_in_a_numbers_place_is_refused_in_few_words():
    with pytest.raises(PolicyError, match="should be a valid number, not '40%'"):
        mlgate.load_policy({"gate": [{"check": "metric", "metric": "recall", "min": "40%"}]})


@pytest.mark.parametrize(
    ("policy", "needed"),
    [({"data": [{"check": "row_count", "min": 1}]}, "data"), ({"monitor": [{"check": "feature_drift"}]}, "monitoring")],
)
def test_a_policy_imports_only_the_families_that_it_needs(policy, needed):
    script = f"import mlgate, sys; mlgate.load_policy({policy}); print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert [family for family in FAMILIES if f"mlgate.checks.{family}" in loaded] == [needed]


@pytest.mark.parametrize("condition", [None, {"not": None}, {}])
def test_a_condition_that_would_keep_every_row_is_refused(condition):
    with pytest.raises(PolicyError, match="missing: true"):
        mlgate.load_policy({"data": [{"check": "row_count", "min": 1, "where": {"region": condition}}]})
