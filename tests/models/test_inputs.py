"""A model is given the user's own columns, on every path that calls it."""

import sys
from datetime import date
from decimal import Decimal
from io import StringIO
from typing import ClassVar
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import mlgate
from tests.models.test_adapter import NUMBERS, X, Y, expected, figures, findings

pytestmark = pytest.mark.filterwarnings("ignore")

DAYS = pd.date_range("2024-03-30", periods=4)
STORABLE = pd.DataFrame(
    {
        "x": [0.5, np.nan, 2.0, 3.0],
        "ordered": pd.Categorical(["high", None, "low", "high"], ["low", "mid", "high"], ordered=True),
        "unsorted": pd.Categorical(["a", "z", "a", "m"], ["z", "unused", "m", "a"]),
        "nullable": pd.array([2**60 + 1, None, 2, 3], "Int64"),
        "small": np.array([1, 2, 3, 4], "int8"),
        "flag": pd.array([True, None, False, True], "boolean"),
        "string": pd.array(["a", None, " ", "NA"], "string"),
        "zoned": DAYS.tz_localize("Europe/Berlin"),
        "offset": DAYS.tz_localize("+05:30"),
        "month": DAYS.to_period("M"),
        "day": [date(2024, 1, 1), None, date(2024, 1, 2), date(2024, 1, 3)],
        "price": [Decimal("1.10"), Decimal("2.25"), None, Decimal("3.00")],
        "wait": pd.to_timedelta([1, 2, None, 4], "s"),
    }
)
HELD = STORABLE.assign(
    whole=pd.Categorical([3, None, 1, 3], [3, 2, 1]),
    interval=pd.cut([1, 7, np.nan, 2], [0, 5, 10, 15]),
    seconds=DAYS.as_unit("s"),
    span=pd.interval_range(0, 4),
    key=[UUID(int=each) for each in range(4)],
    none=pd.Series(["a", None, "b", ""], dtype=object),
    nan=pd.Series(["a", np.nan, "b", "c"], dtype=object),
    marks=pd.Series(["a", np.nan, "b", pd.NA], dtype=object),
    mixed=pd.Series([1, "1", 2.5, None], dtype=object),
    maybe=pd.Series([True, np.nan, False, True], dtype=object),
)
CSV = """x,days,prices,padded,both,codes,gappy,flags,country,times,spaces
1.10,01/15/2024,$10, north, a,007,1,true,NA,2024-01-15T10:00:00+02:00,1.5
2.5,02/15/2024,"$1,000,000", south,a,010,,FALSE,DE,2024-07-15T10:00:00+03:00,\x20
,,$20, north,b ,7,3,true,FR,2024-01-15T08:00:00Z,2.5
4,03/15/2024,$10,,b,011,4,,DE,2024-01-15T10:00:00+02:00,3
"""


class Spy:
    """A model that keeps what it is given."""

    trained_on: ClassVar = []

    def __init__(self):
        self.frames = []

    def __call__(self, frame):
        self.frames.append(frame)
        return (frame.x.fillna(0) / 10).clip(0, 1)


def train_a_spy(features, labels, seed):
    Spy.trained_on.append(model := Spy())
    model.frames.append(features)
    return model


def repeated(rows, times=25):
    return pd.concat([rows] * times, ignore_index=True).assign(y=[0, 0, 1, 1] * times)


def cells(frame):
    plain = {name: values.cat.codes if values.dtype == "category" else values for name, values in frame.items()}
    return {name: list(map(repr, values.tolist())) for name, values in plain.items()}


@pytest.fixture(params=["frame", "parquet", "arrow", "csv"])
def source(request, tmp_path):
    """The data, and its features as pandas holds or reads them."""
    path, (header, *lines) = tmp_path / f"test.{request.param}", CSV.splitlines()
    if request.param == "csv":
        labelled = [f"{line},{place % 2}" for place, line in enumerate(lines)]
        path.write_text("\n".join([f"{header},y", *labelled * 25]))
        return path, pd.read_csv(path).drop(columns="y")
    if request.param == "parquet":
        repeated(STORABLE).to_parquet(path, row_group_size=30)
        return path, pd.read_parquet(path).drop(columns="y")
    if request.param == "arrow":
        return (table := pa.table(repeated(STORABLE))), table.to_pandas().drop(columns="y")
    return repeated(HELD), repeated(HELD).drop(columns="y")


def assert_all_like(frames, own):
    """The same types, and no cell that the user's columns lack."""
    known = {name: set(spelled) for name, spelled in cells(own).items()}
    assert frames
    for frame in frames:
        assert frame.dtypes.map(repr).to_dict() == own.dtypes.map(repr).to_dict()
        assert {name: new for name, spelled in cells(frame).items() if (new := set(spelled) - known[name])} == {}


def test_the_gate_gives_the_columns_as_pandas_has_them(source):
    (data, own), spy = source, Spy()

    findings(spy, data)

    assert_frame_equal(spy.frames[-1], own)
    assert cells(spy.frames[-1]) == cells(own)


def test_batches_and_altered_rows_keep_their_types(source, monkeypatch):
    monkeypatch.setattr("mlgate.models.scorer.ROWS_PER_BATCH", 99)
    (data, own), spy = source, Spy()
    changes = [{"kind": "swap", "column": name} for name in own]
    checks = [{"check": "invariance", "change": change} for change in changes]
    checks += [{"check": "importance", "max_share": 1}]

    report = mlgate.gate(spy, {"target": "y", "gate": checks}, data)

    assert [each.message for each in report.findings if each.status == "error"] == []
    assert_all_like(spy.frames, own)


def test_a_profile_and_an_explanation_give_the_same_columns(source):
    (data, own), spy = source, Spy()
    policy = {"target": "y", "monitor": [{"check": "feature_drift"}]}
    some = list(own.columns.intersection(["ordered", "month", "price", "days", "prices"]))

    mlgate.profile(data, policy, model=spy)
    mlgate.explain(explained := Spy(), policy | {"features": ["x", *some]}, data, rows=[0])

    assert_all_like(spy.frames, own)
    assert_all_like([frame[some] for frame in explained.frames], own[some])


def test_a_model_is_trained_again_on_the_same_columns(source, monkeypatch):
    monkeypatch.setattr(Spy, "trained_on", [])
    data, own = source
    check = {"check": "cross_validation", "metric": "roc_auc", "min": 0, "trainer": f"{__name__}.train_a_spy"}

    mlgate.gate(Spy(), {"target": "y", "gate": [check]}, data, train=data)

    assert_all_like([frame for model in Spy.trained_on for frame in model.frames], own)


def test_another_interpreter_is_given_the_same_columns(tmp_path):
    import mlflow

    seen = tmp_path / "seen.pickle"

    class Keeper(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            model_input.to_pickle(seen)
            return np.zeros(len(model_input))

    mlflow.pyfunc.save_model(tmp_path / "m", python_model=Keeper(), pip_requirements=[])
    rows = repeated(HELD)

    findings(tmp_path / "m", rows, model_python=sys.executable)

    assert_frame_equal(pd.read_pickle(seen), rows.drop(columns="y"))
    assert cells(pd.read_pickle(seen)) == cells(rows.drop(columns="y"))


def test_polars_categories_have_the_same_levels_in_every_batch(monkeypatch):
    monkeypatch.setattr("mlgate.models.scorer.ROWS_PER_BATCH", 2)
    rows, spy = pl.DataFrame({"x": [1, None, 3, 4], "a": list("zzab"), "b": list("zzab"), "y": [0, 0, 1, 1]}), Spy()
    rows = rows.cast({"a": pl.Categorical, "b": pl.Enum(list("bzca"))})

    findings(spy, rows)

    assert_frame_equal(pd.concat(spy.frames, ignore_index=True), rows.drop("y").to_pandas())


@pytest.mark.parametrize(
    ("column", "change", "given"),
    [
        ("prices", {"kind": "add", "amount": 5}, "$15"),
        ("days", {"kind": "set", "value": "2024-12-31"}, "12/31/2024"),
        ("padded", {"kind": "swap", "to": {"north": "south"}}, " south"),
    ],
)
def test_a_changed_cell_is_spelled_like_the_files_others(tmp_path, column, change, given):
    pd.read_csv(StringIO(CSV)).assign(y=[0, 0, 1, 1]).to_csv(tmp_path / "test.csv", index=False)
    check, spy = {"check": "invariance", "change": change | {"column": column}}, Spy()

    mlgate.gate(spy, {"target": "y", "gate": [check]}, tmp_path / "test.csv")

    assert spy.frames[-1][column][0] == given


def test_a_made_up_level_follows_the_real_ones():
    check, spy = {"check": "invariance", "change": {"kind": "set", "column": "ordered", "value": "top"}}, Spy()

    mlgate.gate(spy, {"target": "y", "gate": [check]}, repeated(STORABLE))

    assert spy.frames[-1].ordered.dtype == pd.CategoricalDtype(["low", "mid", "high", "top"], ordered=True)


def encoding(column):
    return make_pipeline(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [column])), LogisticRegression()
    )


@pytest.mark.parametrize("levels", [["NA", "None", "DE"], ["+44", "44", "+1"], ["1.0", "1", "1.00"]])
def test_an_encoder_gets_the_spelling_that_it_knows_and_checks_still_get_the_value(tmp_path, levels):
    rows = X.assign(plan=X.plan.map(dict(zip("abc", levels, strict=True))))
    rows.assign(y=Y).to_csv(tmp_path / "test.csv", index=False)
    model, where = encoding("plan").fit(rows, Y), {"plan": levels[0]}
    check = {"check": "metric", "metric": "accuracy", "min": 0, "where": where}

    (part,) = mlgate.gate(model, {"target": "y", "gate": [check]}, tmp_path / "test.csv").findings

    assert figures(model, tmp_path / "test.csv") == expected(model.predict_proba(rows)[:, 1])
    assert part.n == X.plan.isin({"NA": ["a"], "+44": ["a", "b"], "1.0": ["a", "b", "c"]}[levels[0]]).sum()


@pytest.mark.parametrize("prepare", [None, lambda frame: frame.map(lambda code: f"{int(code) + 1}")])
def test_an_encoder_behind_a_step_of_the_users_own_is_heeded_but_proves_no_fault(tmp_path, prepare):
    rows = X[["plan"]].replace({"a": "007", "b": "010", "c": "020"})
    rows.assign(y=Y).to_csv(tmp_path / "test.csv", index=False)
    model = make_pipeline(FunctionTransformer(prepare), encoding("plan")).fit(rows, Y)

    assert figures(model, tmp_path / "test.csv") == expected(model.predict_proba(rows)[:, 1])


def test_the_report_says_when_codes_reach_a_model_as_numbers(tmp_path):
    pd.read_csv(StringIO(CSV), dtype=str).assign(y=[0, 1, 0, 1]).to_csv(tmp_path / "test.csv", index=False)
    policy, spy = {"target": "y", "gate": [{"check": "metric", "metric": "roc_auc", "min": 0}]}, Spy()

    as_numbers = mlgate.gate(spy, policy, tmp_path / "test.csv")
    as_text = mlgate.gate(spy, policy | {"read": {"text": "codes"}}, tmp_path / "test.csv")

    assert [sum("read: {text: [codes]}" in note for note in each.notes) for each in (as_numbers, as_text)] == [1, 0]
    assert spy.frames[-1].codes.tolist() == ["007", "010", "7", "011"]


def test_a_model_that_needs_what_a_text_file_has_lost_is_told_what_to_give(tmp_path):
    X.assign(y=Y).to_csv(tmp_path / "test.csv", index=False)

    assert "as a frame" in figures(lambda frame: frame.plan.cat.codes / 2, tmp_path / "test.csv")[0]


def test_numbered_columns_keep_their_labels():
    rows = NUMBERS.set_axis([0, 1], axis=1)

    assert figures(lambda frame: expit(frame[1]), rows.assign(y=Y)) == expected(expit(rows[1]))


def test_one_column_is_text_for_the_candidate_and_a_number_for_the_champion(tmp_path):
    rows = pd.DataFrame({"version": X.plan.map({"a": "1.10", "b": "1.1", "c": "1.2"})})
    rows.assign(y=Y).to_csv(tmp_path / "test.csv", index=False)
    champion, policy = Spy(), {"target": "y", "gate": [{"check": "beats_champion", "metric": "roc_auc"}]}

    mlgate.gate(
        encoding("version").fit(rows, Y), policy, tmp_path / "test.csv", lambda f: champion(f.assign(x=f.version))
    )

    assert champion.frames[-1].version.tolist() == rows.version.astype(float).tolist()


def test_what_pandas_leaves_as_text_is_converted_for_a_model_that_refuses_it(tmp_path):
    rows = X.assign(age=X.age * 20.0, day=DAYS[X.age % 4])
    typed = rows.assign(age=rows.age.map("{:,.1f}".format), plan=" " + rows.plan, y=Y).sort_values(
        "age", ascending=False
    )
    typed.to_csv(tmp_path / "test.csv", index=False)
    scaled = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows[["age"]], Y)

    def model(frame, space=" "):
        return scaled.predict_proba(frame[["age"]])[:, 1] / frame.day.dt.day + (frame.plan == space + "a") / 2

    assert figures(model, tmp_path / "test.csv") == expected(model(rows, ""))


@pytest.mark.parametrize(("zone", "is_known"), [("+05:30", True), ("Europe/Berlin", False)])
def test_times_keep_their_offset_or_the_error_says_what_to_give(tmp_path, zone, is_known):
    rows = pd.DataFrame({"at": DAYS.tz_localize(zone)[X.age % 4] + pd.to_timedelta(Y * 12, "h").to_numpy(), "y": Y})
    rows.to_csv(tmp_path / "test.csv", index=False)

    got = figures(lambda frame: frame["at"].dt.hour / 22, tmp_path / "test.csv")

    assert got == [1, 1] if is_known else "Give the data as Parquet" in got[0]


@pytest.mark.parametrize("plan", [X.plan.str.upper(), X.plan.map({"a": 1, "b": 2, "c": 3})])
def test_values_that_are_mostly_none_of_the_models_levels_are_an_error(plan):
    (finding, _) = findings(encoding("plan").fit(X, Y), X.assign(plan=plan, y=Y))

    assert finding.status == "error"
    assert "100% of the values in plan are none of the levels" in finding.message


def test_a_formula_gets_its_levels_back_from_a_text_file(tmp_path):
    from statsmodels.formula.api import logit

    rows = X.assign(plan=X.plan.map({"a": "NA", "b": "DE", "c": "FR"}), age=pd.cut(X.age, [0, 40, 200]), y=Y)
    rows.to_csv(tmp_path / "test.csv", index=False)
    model = logit("y ~ C(plan, Sum) + Q('age')", rows).fit(disp=0)

    assert figures(model, tmp_path / "test.csv") == expected(model.predict(rows))


def test_a_few_new_levels_are_for_the_model_to_deal_with():
    model, rows = encoding("plan").fit(X, Y), X.replace({"plan": {"c": "new"}})

    assert figures(model, rows.assign(y=Y)) == expected(model.predict_proba(rows)[:, 1])


@pytest.mark.parametrize("as_read", [lambda plan: plan, lambda plan: plan.map({"a": 7, "b": 9, "c": 8})])
def test_lightgbm_gets_an_ordered_category_back_from_a_file(tmp_path, as_read):
    from lightgbm import LGBMClassifier

    levels = pd.CategoricalDtype(as_read(pd.Series(["c", "a", "b"])), ordered=True)
    rows = X.assign(plan=as_read(X.plan).astype(levels))
    rows.assign(y=Y).to_csv(tmp_path / "test.csv", index=False)
    model = make_pipeline(LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)).fit(rows, Y)

    assert figures(model, tmp_path / "test.csv") == expected(model.predict_proba(rows)[:, 1])


def unnamed():
    import catboost
    import lightgbm
    import xgboost

    yield LogisticRegression()
    yield lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    yield make_pipeline(lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1))
    yield xgboost.XGBClassifier(n_estimators=3, n_jobs=1)
    yield catboost.CatBoostClassifier(iterations=3, verbose=0, thread_count=1, allow_writing_files=False)


def test_an_order_that_was_not_recorded_is_asked_for_and_one_that_was_is_kept():
    rows = NUMBERS.assign(y=Y).iloc[:, ::-1]
    for model in unnamed():
        scores = model.fit(NUMBERS.to_numpy(), Y).predict_proba(NUMBERS.to_numpy())[:, 1]
        assert "List them in the policy's `features`" in findings(model, rows)[0].message
        assert figures(model, rows, features=list(NUMBERS)) == expected(scores)

    for model in unnamed():
        scores = model.fit(NUMBERS, Y).predict_proba(NUMBERS)[:, 1]
        assert figures(model, rows, features=list(NUMBERS)[::-1]) == expected(scores)
