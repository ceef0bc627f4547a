"""Whatever the model and the source, mlgate's outputs are those that the user gets by calling the model."""

import zlib
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.models.test_adapter import figures

pytestmark = pytest.mark.filterwarnings("ignore")

SEED, ROWS = 0, 240
CATEGORIES = {
    "ordered": pd.CategoricalDtype(["low", "unused", "mid", "high"], ordered=True),
    "unsorted": pd.CategoricalDtype(["z", "unused", "a", "m"]),
    "whole": pd.CategoricalDtype([30, 40, 10, 20]),
    "interval": pd.CategoricalDtype(pd.interval_range(0, 20, 4), ordered=True),
}
TEXTS = {
    "days": ["01/15/2024", "02/15/2024", "03/15/2024"],
    "versions": ["1.1", "1.10", "1.2"],
    "prices": ["$10", "$20", "$1,000"],
    "flags": ["true", "TRUE", "false"],
    "padded": [" north", "north", " south"],
    "codes": ["007", "7", "010"],
    "times": ["2024-01-15T10:00:00+02:00", "2024-01-15T08:00:00Z", "2024-01-16T10:00:00+02:00"],
}
GAPS = {"float64": np.nan, "Float64": pd.NA, "Int64": pd.NA}
TEXT_GAPS = [(object, None), (object, np.nan), ("string", pd.NA)]
CLASSES = [[0, 1], [1, 2, 10], ["1", "2", "10"]]


def pick(turn, options):
    """Over its nine turns each library meets every option, and one of three with every source and wrapping."""
    return list(options)[(turn + turn // 3 if len(options) == 3 else turn) % len(options)]


def draw(rng, turn, *, gaps):
    """Features that all bear on the target. `gaps` names the columns that have missing values."""
    codes, number_type = rng.integers(3, size=(4, ROWS)), pick(turn, GAPS)
    category = CATEGORIES[pick(turn, CATEGORIES)]
    rows = pd.DataFrame(
        {
            "x": rng.normal(size=ROWS).round(3),
            "count": pd.Series(codes[0] * 5, dtype=number_type),
            "level": pd.Categorical.from_codes(np.array([0, 2, 3])[codes[1]], dtype=category),
            "text": np.array(TEXTS[pick(turn, TEXTS)])[codes[2]],
        }
    )
    dtype, mark = pick(turn, TEXT_GAPS)
    rows["text"] = rows.text.astype(dtype)
    for name in gaps:
        rows.loc[rng.random(ROWS) < 0.1, name] = {"count": GAPS[number_type], "text": mark}.get(name, np.nan)
    signal = rows.x + (codes[:3] == 1).sum(axis=0) + rng.normal(size=ROWS) / 2
    return rows, signal.rank(pct=True).to_numpy()


def encoder():
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["level", "text"]), remainder=SimpleImputer(), sparse_threshold=0
    )


def pipeline(rows, y):
    return make_pipeline(encoder(), LogisticRegression()).fit(rows, y)


def search(rows, y):
    return GridSearchCV(pipeline(rows, y), {"logisticregression__C": [1]}, cv=2).fit(rows, y)


def lightgbm(rows, y):
    from lightgbm import LGBMClassifier

    options = dict(n_estimators=4, min_child_samples=5, min_data_per_group=5, verbose=-1, n_jobs=1)
    return LGBMClassifier(**options).fit(rows, y)


def lightgbm_in_a_search(rows, y):
    return GridSearchCV(make_pipeline(lightgbm(rows, y)), {}, cv=2).fit(rows, y)


def xgboost(rows, y):
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=4, enable_categorical=True, n_jobs=1).fit(rows, y)


def catboost(rows, y):
    from catboost import CatBoostClassifier

    options = dict(iterations=4, verbose=0, thread_count=1, allow_writing_files=False)
    return CatBoostClassifier(cat_features=["level", "text"], **options).fit(rows, y)


def formula(rows, y):
    from statsmodels.api import families
    from statsmodels.formula.api import glm

    return glm("y ~ x + C(level) + text", rows.assign(y=y), family=families.Binomial()).fit()


def matrix(rows, y):
    from statsmodels.api import Logit, add_constant

    return Logit(y.to_numpy(), add_constant(rows)).fit(disp=0)


def function(rows, y):
    """Any difference in a column's type, levels, spelling or missing marks changes its answer."""

    def hashed(frame):
        kinds = repr([frame[name].dtype for name in rows])
        cells = zip(*(frame[name].tolist() for name in rows), strict=True)
        return np.array([zlib.crc32(f"{kinds}{row!r}".encode()) / 2**32 for row in cells])

    return hashed


FLAVOURS = {
    pipeline: "sklearn",
    search: "sklearn",
    lightgbm: "lightgbm",
    lightgbm_in_a_search: "sklearn",
    xgboost: "xgboost",
    catboost: "catboost",
    formula: "statsmodels",
    matrix: "statsmodels",
    function: "pyfunc",
}


def as_its_library_takes(fit, rows):
    """What a user does before fitting, because the library would refuse the rows otherwise."""
    is_interval = isinstance(rows.level.dtype, pd.CategoricalDtype) and rows.level.cat.categories.dtype == "interval"
    if is_interval and fit in (lightgbm, lightgbm_in_a_search, xgboost, catboost):
        rows = rows.assign(level=rows.level.cat.rename_categories(str))
    if fit in (lightgbm, lightgbm_in_a_search, xgboost):
        return rows.astype({"text": object}).astype({"level": "category", "text": "category"})
    if fit in (pipeline, search):
        return rows.astype({"count": float}).assign(text=rows.text.astype(object).where(rows.text.notna(), np.nan))
    if fit is catboost:
        return rows.astype({"count": float})
    return rows[["count", "x"]].astype(float) if fit is matrix else rows


def stored(rows, source, folder):
    """The data for mlgate, and what pandas reads of it."""
    if source == "frame":
        return rows, rows
    path = folder / f"test.{source}"
    if source == "csv":
        rows.to_csv(path, index=False)
        return path, pd.read_csv(path)
    rows.to_parquet(path)
    return path, pd.read_parquet(path)


def saved(fit, model, example, path):
    import mlflow

    options = {"signature": None if example is None else mlflow.models.infer_signature(example), "pip_requirements": []}
    if fit is function:

        class Wrapper(mlflow.pyfunc.PythonModel):
            def predict(self, context, model_input, params=None):
                return model(model_input)

        mlflow.pyfunc.save_model(path, python_model=Wrapper(), **options)
    elif FLAVOURS[fit] == "sklearn":
        mlflow.sklearn.save_model(model, path, serialization_format="cloudpickle", **options)
    else:
        getattr(mlflow, FLAVOURS[fit]).save_model(model, path, **options)
    return mlflow.pyfunc.load_model(path)


def as_served(rows):
    """A signature has no categories, no nullable types, and times in nanoseconds only."""
    text = {name: rows[name].astype(str).astype(object).where(rows[name].notna()) for name in ("level", "text")}
    is_whole = pd.api.types.is_integer_dtype(np.asarray(rows.level.dropna()))
    rows = rows.astype({"count": float, "seen": "datetime64[ns]"})
    return rows.assign(**text | ({"level": rows.level.astype(float)} if is_whole else {}))


CASES = list(product(FLAVOURS, ["bare", "mlflow", "signed"], ["frame", "parquet", "csv"]))


@pytest.mark.parametrize(("fit", "wrapping", "source"), CASES)
def test_outputs_are_the_models_own(fit, wrapping, source, tmp_path):
    turn = SEED + CASES.index((fit, wrapping, source))
    rng = np.random.default_rng(turn)
    gaps = {formula: [], matrix: [], catboost: ["count"]}.get(fit, ["count", "level", "text"])
    rows, rank = draw(rng, turn, gaps=gaps)
    if fit is function:
        rows["seen"] = pd.to_datetime(rng.choice(["2024-01-15", "2024-02-15", None], ROWS))
    if source != "frame" and rows.level.cat.categories.dtype == "interval" and (source, fit) not in SPELL_INTERVALS:
        rows["level"] = rows.level.cat.rename_categories(str)  # Parquet cannot hold them.
    rows = as_its_library_takes(fit, rows)
    classes = pick(turn, CLASSES) if fit in (pipeline, search, lightgbm, lightgbm_in_a_search, catboost) else [0, 1]
    y = pd.Series(np.array(classes)[np.minimum(rank * len(classes), len(classes) - 1).astype(int)])
    if fit is function and wrapping == "signed":
        rows = as_served(rows)

    test = rows.assign(y=y, extra="x").sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    data, read = stored(test, source, tmp_path)
    # These keep no record of what a file forgets, so all that they can be given is what pandas reads.
    is_fitted_as_read = fit in (function, formula, matrix)
    rows, y = (read if is_fitted_as_read else test)[list(rows)], test.y
    model = fit(rows, y)
    if source == "parquet" and fit in (pipeline, search):
        rows = rows.assign(text=read.text)  # Before version 3, pandas reads missing text as None, whatever it was.
    if fit is function:
        scores = model(rows)
    else:
        scores = model.predict(rows.assign(const=1)[model.params.index]) if fit is matrix else own_scores(model, rows)
    example = None if wrapping == "mlflow" else rows if is_fitted_as_read and fit is not formula else signable(rows)
    given = model if wrapping == "bare" else saved(fit, model, example, tmp_path / "model")

    loss = sk.log_loss(y, scores) if len(classes) == 2 else -np.log(true_class_scores(model, scores, y)).mean()
    assert figures(given, data, ["log_loss"]) == pytest.approx([loss], rel=1e-6)


SPELL_INTERVALS = {("csv", pipeline), ("csv", search)}


def own_scores(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows)


def true_class_scores(model, scores, y):
    return scores[np.arange(len(y)), [list(model.classes_).index(label) for label in y]]


def signable(rows):
    """MLflow infers a signature from plain types only."""
    cells = {name: values.dropna().tolist()[0] for name, values in rows.items()}
    return pd.DataFrame({name: [str(cell) if isinstance(cell, pd.Interval) else cell] for name, cell in cells.items()})
