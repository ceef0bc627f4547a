"""The parts of an estimator that get its columns as they come, and what those remember of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .refusals import Refusal

_HOLDERS = ("best_estimator_", "regressor_", "estimator_", "calibrated_classifiers_")
_KEEP_THE_VALUES = ("SimpleImputer",)
_SAME_ROWS = ("Voting", "Stacking", "OneVsRest")
"""Ensembles whose members each get the whole frame."""


def library_of(estimator: Any) -> str:
    """A user's subclass belongs to its parent's library."""
    roots = [kind.__module__.split(".")[0] for kind in type(estimator).__mro__]
    return next((root for root in roots if root in ("lightgbm", "xgboost", "catboost")), roots[0])


def booster_of(estimator: Any) -> Any:
    if library_of(estimator) not in ("lightgbm", "xgboost"):
        return None
    return estimator.get_booster() if hasattr(estimator, "get_booster") else getattr(estimator, "booster_", estimator)


def names_of(estimator: Any) -> list[str] | None:
    """The columns that it was fitted on, whichever library recorded them. Some make up names for an array's."""
    booster = booster_of(estimator)
    if hasattr(booster, "feature_name"):
        names = booster.feature_name()
    elif library_of(estimator) == "catboost":
        names = estimator.feature_names_
    else:
        names = getattr(estimator, "feature_names_in_", getattr(booster, "feature_names", None))
    if names is None:
        return next(filter(None, map(names_of, _first_parts(estimator))), None)
    names = [str(name) for name in names]
    is_made_up = any(names == [f"{prefix}{place}" for place in range(len(names))] for prefix in ("", "Column_"))
    return None if is_made_up else names


def readers(estimator: Any, columns: Sequence[Any]) -> Iterator[tuple[Any, Sequence[Any]]]:
    """Each part that is given some of these columns with their values unchanged, and which."""
    yield estimator, columns
    for _, part, chosen in getattr(estimator, "transformers_", ()):
        yield from readers(part, _picked(columns, chosen))
    for part in _first_parts(estimator):
        yield from readers(part, columns)


def later_readers(part: Any) -> Iterator[tuple[Any, Sequence[Any]]]:
    """Each part of a pipeline that is given named columns. Earlier steps may have changed their values."""
    for _, step in getattr(part, "steps", ())[1:]:
        yield from readers(step, names_of(step) or ())


def _first_parts(estimator: Any) -> list[Any]:
    kind = type(estimator).__name__
    if hasattr(estimator, "steps"):
        steps = [step for _, step in estimator.steps if step is not None and not isinstance(step, str)]
        ends = [place for place, step in enumerate(steps, 1) if type(step).__name__ not in _KEEP_THE_VALUES]
        return steps[: ends[0]] if ends else steps
    if hasattr(estimator, "transformer_list"):
        return [part for _, part in estimator.transformer_list]
    if kind.startswith(_SAME_ROWS):
        return list(getattr(estimator, "estimators_", ()))
    if kind in ("_CalibratedClassifier", "FrozenEstimator"):
        return [estimator.estimator]
    held = next((vars(estimator)[name] for name in _HOLDERS if name in getattr(estimator, "__dict__", ())), None)
    is_template = hasattr(estimator, "estimators_") or hasattr(estimator, "support_")
    return [] if held is None or is_template else held[:1] if isinstance(held, list) else [held]


def _picked(columns: Sequence[Any], chosen: Any) -> list[Any]:
    """A ColumnTransformer picks by names, positions, a mask or a slice."""
    labelled = pd.Series(list(columns), index=list(columns), dtype=object)
    chosen = chosen if isinstance(chosen, slice) else np.atleast_1d(chosen).tolist()
    ends = [chosen.start, chosen.stop] if isinstance(chosen, slice) else chosen
    try:
        return list(labelled.loc[chosen] if any(isinstance(end, str) for end in ends) else labelled.iloc[chosen])
    except (LookupError, TypeError):
        return []


def levels_of(part: Any, columns: Sequence[Any]) -> dict[Any, list[Any]]:
    """The levels that an encoder or a booster knows for each of its columns."""
    booster = booster_of(part)
    if hasattr(booster, "pandas_categorical"):
        places, levels = _declared_categories(booster), booster.pandas_categorical or ()
        # Ordered categories have levels, but are not declared.
        return {columns[at]: list(each) for at, each in zip(places, levels)} if len(places) == len(levels) else {}  # noqa: B905
    if hasattr(booster, "get_categories") and "c" in (booster.feature_types or ()):
        stored = booster.get_categories(export_to_arrow=True)
        pairs = () if stored.empty() else zip(columns, stored.to_arrow())  # noqa: B905
        return {name: levels.to_pylist() for name, (_, levels) in pairs if levels is not None}
    categories = getattr(part, "categories_", None)
    if not isinstance(categories, list) or len(categories) != len(columns):
        return {}
    return {name: pd.Series(levels).dropna().tolist() for name, levels in zip(columns, categories)}  # noqa: B905


def _declared_categories(booster: Any) -> list[int]:
    return list(booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ())


def categories_among(booster: Any, frame: pd.DataFrame) -> dict[Any, list[Any] | None]:
    """Which of a booster's columns were pandas categories in training, which files forget, and their levels."""
    names = list(frame.columns)
    if not hasattr(booster, "pandas_categorical"):
        levels = levels_of(booster, names)
        return {name: levels.get(name) for name, kind in zip(names, booster.feature_types or ()) if kind == "c"}  # noqa: B905

    lists = booster.pandas_categorical or ()
    if not lists:
        return {}
    sure = {name for name in names if frame[name].dtype.kind not in "biuf"}
    declared = {names[place] for place in _declared_categories(booster)}
    fitting = {name for name in names if any(frame[name].dropna().isin(levels).all() for levels in lists)}
    for more in (set(), declared & fitting, declared, fitting):
        if len(sure | more) == len(lists):
            return dict(zip([name for name in names if name in sure | more], lists))  # noqa: B905
    raise Refusal(
        f"it was fitted on {len(lists):,} pandas categories, and the data does not show which columns those are; "
        "give it as a frame in which they are categories"
    )


def as_category(values: pd.Series[Any], levels: Sequence[Any] | None) -> pd.Series[Any]:
    """With the levels of training first, so that each has the code that it had then."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values
    if levels is None:
        raise Refusal(
            f"it takes {values.name} as a category whose levels it did not record; give the data as a frame or as "
            "Parquet, with that column as the category that it was in training"
        )
    known, values = pd.Index(levels), as_levels(values, levels)
    others = pd.Index(values[values.notna() & ~values.isin(known)].unique())
    return values.astype(pd.CategoricalDtype(known.append(others) if len(others) else known))


def as_levels(values: pd.Series[Any], levels: Sequence[Any]) -> pd.Series[Any]:
    """A text file can only spell levels such as intervals and dates."""
    if not len(levels) or is_plain(levels[0]) or pd.api.types.infer_dtype(values) != "string":
        return values
    spelled = {spelling: level for level in levels for spelling in spellings(level)}
    return values.astype(object).map(lambda cell: spelled.get(cell, cell))


def spelled(levels: dict[Any, list[Any]]) -> dict[Any, list[Any]]:
    """Each column's levels, in every way that a table may hold them."""
    return {name: [each for level in known for each in spellings(level)] for name, known in levels.items()}


def spellings(level: Any) -> list[Any]:
    """pandas writes an interval's whole ends as floats if the column has a gap."""
    if not isinstance(level, pd.Interval) or not isinstance(level.left, Real):
        return [plain(level)]
    ends = float(level.left), float(level.right)
    whole = [int(end) if end.is_integer() else end for end in ends]
    return [str(level), *(str(pd.Interval(left, right, level.closed)) for left, right in (ends, whole))]


def is_plain(level: Any) -> bool:
    return isinstance(level, (str, int, float))


def plain(level: Any) -> Any:
    """A level in a form that any interpreter can compare."""
    level = level.item() if isinstance(level, np.generic) else level
    return level if is_plain(level) else str(level)
