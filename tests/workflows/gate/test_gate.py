import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import mlgate
from mlgate import Scored
from mlgate.checks.row_hashes import content_hash
from mlgate.errors import DataError, UnreachableError, UsageError
from mlgate.registry.connection import Registry
from mlgate.tables.sources import open_table
from tests.checks.case import SECRET
from tests.registry_fixtures import add_version
from tests.servers import free_port

_rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"id": [f"{SECRET}{n}" for n in range(600)], "a": _rng.normal(size=600), "b": _rng.normal(size=600)}
)
ROWS["y"] = (ROWS.a + 0.3 * ROWS.b + 0.5 * _rng.normal(size=600) > 0) * 1
GOOD, POOR = (LogisticRegression().fit(ROWS[[name]], ROWS.y) for name in "ab")
POLICY = {"model": "churn", "target": "y", "id": "id", "gate": [{"check": "beats_champion", "metric": "roc_auc"}]}
ON_VALUES = [{"check": "beats_champion", "metric": "rmse"}]


def quoting_a_row(rows):
    raise ValueError(ROWS.id[0])


def test_each_model_gets_its_own_columns():
    assert mlgate.gate(GOOD, POLICY, data=ROWS, champion=POOR).verdict == "pass"


@pytest.mark.parametrize("champion", [POOR, quoting_a_row, lambda rows: rows.a * np.nan, lambda rows: rows.a > 0])
def test_a_champion_that_cannot_score_is_a_hold(champion, caplog):
    report = mlgate.gate(GOOD, POLICY, data=ROWS.drop(columns="b"), champion=champion)

    assert (report.verdict, report.findings[0].status, report.findings[0].subject) == (
        "hold",
        "inconclusive",
        "roc_auc",
    )
    assert SECRET not in report.to_json() + caplog.text


def test_a_candidate_that_raises_is_an_error_whatever_the_champion_does():
    (found,) = mlgate.gate(quoting_a_row, POLICY, data=ROWS, champion=quoting_a_row).findings

    assert (found.status, found.message) == ("error", "The model cannot score these rows: it raised ValueError.")


def test_a_model_scores_the_rows_once_in_batches_and_never_sees_a_role(monkeypatch):
    monkeypatch.setattr("mlgate.models.scorer.ROWS_PER_BATCH", 250)
    calls = []

    def model(rows):
        calls.append((len(rows), list(rows)))
        return rows.a > 0

    checks = [{"check": "valid_output"}, {"check": "metric", "metric": "f1", "min": 0.5, "where": {"b": {"min": 0}}}]

    assert mlgate.gate(model, POLICY | {"gate": checks}, data=ROWS).verdict == "pass"
    assert calls == [(250, ["a", "b"]), (250, ["a", "b"]), (100, ["a", "b"])]


@pytest.mark.parametrize(
    ("rows", "roles", "said"),
    [
        (ROWS.assign(y=ROWS.y.where(ROWS.index > 2)), {}, "y is missing in 3 of 600 test rows"),
        (ROWS.assign(y=None), {}, "y is missing in 600 of 600 test rows"),
        (ROWS.rename(columns={"y": "yy"}), {}, "the nearest is 'yy'"),
        (ROWS, {"weight": "b"}, "missing or negative"),
        (ROWS.assign(w=0), {"weight": "w"}, "weight of 0"),
        (ROWS, {"cluster": "day"}, "no column 'day'"),
        (ROWS.assign(day=None), {"cluster": "day"}, "day, is missing in 600 rows"),
        (ROWS, {"threshold": {"tag": "cut"}}, "the tag 'cut'"),
        (ROWS, {"task": "regression", "gate": ON_VALUES}, "task: "),
    ],
)
def test_faults_in_the_test_rows_are_errors(rows, roles, said):
    (found,) = mlgate.gate(GOOD, POLICY | roles, data=rows, champion=POOR).findings

    assert (found.status, said in found.message) == ("error", True), found.message


def fingerprint(rows, **roles):
    return mlgate.gate(Scored(), POLICY | roles, data=rows).data.fingerprint


@pytest.mark.parametrize("roles", [{}, {"id": None}])
def test_the_fingerprint_follows_content_not_order_or_format(tmp_path, roles):
    ROWS.to_csv(tmp_path / "rows.csv", index=False)
    same = [ROWS[::-1].iloc[:, ::-1], ROWS.astype({"y": float}), ROWS.assign(score=1), tmp_path / "rows.csv"]
    different = [ROWS, ROWS[1:], pd.concat([ROWS, ROWS]), ROWS.assign(y=np.roll(ROWS.y, 1))]

    assert {fingerprint(rows, **roles) for rows in same} == {fingerprint(pl.from_pandas(ROWS), **roles)}
    assert len({fingerprint(rows, **roles) for rows in different}) == 4
    assert (fingerprint(ROWS.assign(b=0), **roles) == fingerprint(ROWS, **roles)) == (not roles)


@pytest.mark.parametrize(
    ("rows", "roles", "output"),
    [
        (ROWS, {}, lambda: _rng.random(600)),
        (ROWS, {}, lambda: _rng.normal(size=600)),
        (ROWS, {}, lambda: _rng.random(600) < 0.5),
        (ROWS.assign(y=ROWS.y.map({0: "No", 1: "Yes"})), {"positive": "Yes"}, lambda: _rng.choice(["No", "Yes"], 600)),
        (ROWS.assign(y=ROWS.a), {"task": "regression", "gate": ON_VALUES}, lambda: _rng.normal(size=600)),
        (ROWS, {"features": ["a", "b"]}, lambda: _rng.normal(size=600)),
    ],
    ids=["probabilities", "margins", "booleans", "labels", "values", "named features"],
)
def test_without_an_id_each_candidate_may_add_its_outputs_to_the_same_test_set(rows, roles, output):
    def known_as(rows, column):
        model = Scored(score=column) if rows[column].dtype == float else Scored(prediction=column)
        return mlgate.gate(model, POLICY | {"id": None, **roles}, data=rows).data.fingerprint

    first = rows.assign(v1=output())
    second = first.assign(v2=output())

    assert known_as(first, "v1") == known_as(second, "v2") == known_as(second.assign(v2=output())[::-1], "v2")
    assert known_as(first.assign(y=np.roll(first.y, 1)), "v1") != known_as(first, "v1")


def test_without_an_id_a_model_that_runs_is_not_given_a_new_count_by_a_column_of_scores():
    tried = [(GOOD, ROWS), (POOR, ROWS.assign(old=_rng.random(600)))]

    assert len({mlgate.gate(model, POLICY | {"id": None}, rows).data.fingerprint for model, rows in tried}) == 1


def test_test_data_of_nothing_but_labels_and_scores_is_told_to_get_an_id():
    (note,) = mlgate.gate(Scored(), POLICY | {"id": None}, ROWS[["y"]].assign(score=0.5)).notes

    assert "known only by the counts of its labels" in note


def test_the_fingerprint_tells_every_byte_of_an_id_whatever_is_beside_it():
    ids = ["x" * at + end + "x" * more for at in (0, 7, 8, 63, 64) for end in "\0ab" for more in (0, 9)]
    ids += [str(2**60), str(2**60 + 1), "x" * 8 + "y" * 8, "y" * 8 + "x" * 8]
    table = open_table(pl.DataFrame({"id": ids}))

    alone = [content_hash(table.filter(nw.col("id") == each), ["id"]) for each in ids]
    in_batches = pl.concat([pl.DataFrame({"id": [each] * 20_000}) for each in ids])

    assert len(set(alone)) == len(ids)
    assert (
        len(
            {
                content_hash(open_table(rows), ["id"])
                for rows in (in_batches, in_batches.sample(fraction=1, shuffle=True, seed=0))
            }
        )
        == 1
    )


def test_the_fingerprint_never_changes_because_ledgers_hold_it():
    ids = ["ä", None, "7", "customer-123456", "long " * 20]
    rows = pd.DataFrame({"id": ids, "b": [0.25, 2, np.nan, -0.0, 2.0**60], "y": [0, 1, 1, 0, 0]})

    assert fingerprint(rows, id=None) == "22000b0d27e7df75"


def test_a_missing_id_is_refused():
    with pytest.raises(DataError, match="lacks the policy's `id`"):
        fingerprint(ROWS.drop(columns="id"))


def test_a_later_attempt_has_a_smaller_error_rate():
    report = mlgate.gate(GOOD, POLICY, data=ROWS, champion=POOR, attempt=4)

    assert (report.attempt, report.findings[0].details["confidence"]) == (4, pytest.approx(1 - 0.05 / 8))


def test_registered_versions_bring_their_own_thresholds_and_can_be_the_baseline(registry):
    add_version(registry, "churn", POOR, alias="champion", tags={"cut": "0.45"})
    add_version(registry, "churn", GOOD, tags={"cut": "0.7"})
    checks = [
        {"check": "beats_champion", "metric": "f1"},
        {"check": "beats_baseline", "metric": "f1", "baseline": {"version": 1}},
    ]
    policy = POLICY | {"threshold": {"tag": "cut"}, "gate": checks}
    rows = ROWS.assign(p=GOOD.predict_proba(ROWS[["a"]])[:, 1])
    gain = f1_score(ROWS.y, rows.p >= 0.7) - f1_score(ROWS.y, POOR.predict_proba(ROWS[["b"]])[:, 1] >= 0.45)

    for candidate in ("models:/churn/2", Scored(score="p", version=2)):
        report = mlgate.gate(candidate, policy, data=rows, champion="models:/churn@champion")

        assert [finding.value for finding in report.findings] == pytest.approx([gain, gain])
        assert [(model.version, model.threshold) for model in (report.candidate, report.champion)] == [
            (2, 0.7),
            (1, 0.45),
        ]


@pytest.mark.parametrize("uri", ["models:/chrun@champion", "models:/churn@champoin", "models:/churn/9"])
def test_a_mistyped_champion_is_not_no_champion(registry, uri):
    add_version(registry, "churn", alias="champion")

    with pytest.raises(UsageError):
        mlgate.gate(GOOD, POLICY, data=ROWS, champion=uri)


@pytest.mark.slow
def test_a_registry_that_is_down_is_not_no_champion():
    with pytest.raises(UnreachableError):
        mlgate.gate(GOOD, POLICY, ROWS, "models:/churn@champion", registry=Registry(f"http://127.0.0.1:{free_port()}"))


@pytest.mark.parametrize(
    "check",
    [{"check": "beats_champion"}, {"check": "slices", "against": "champion", "max_drop": 0.05}],
    ids=lambda check: check["check"],
)
@pytest.mark.parametrize(
    "loss", [{"name": "sklearn.metrics.zero_one_loss"}, {"name": "sklearn.metrics.brier_score_loss", "on_scores": True}]
)
def test_a_loss_of_ones_own_that_is_taken_for_a_score_does_not_promote_the_worse_model(check, loss):
    def status(metric):
        policy = POLICY | {"gate": [check | {"metric": metric}]}
        return mlgate.gate(POOR, policy, data=ROWS, champion=GOOD).findings[0]

    assert (status(loss).status, "better: lower" in status(loss).message) == ("error", True)
    assert status(loss | {"better": "lower"}).status == "fail"


def test_the_target_cannot_pass_for_a_models_output():
    policy = {"target": "y", "gate": [{"check": "metric", "metric": "accuracy", "min": 0.5}]}

    (finding,) = mlgate.gate(Scored(prediction="y"), policy, data=ROWS).findings

    assert (finding.status, finding.message) == ("error", "y is the target, so it cannot also be a model's output.")
