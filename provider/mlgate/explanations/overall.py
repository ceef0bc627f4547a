"""What moves the model's output across many rows: SHAP importance, and partial dependence."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np
import polars as pl

from mlgate.explanations import shapley
from mlgate.explanations.columns import common, is_free_text, spelled
from mlgate.explanations.local import shown_columns
from mlgate.explanations.probe import Probe
from mlgate.explanations.results import Dependence, Effect, FeatureImportance
from mlgate.identifiers import are_identifiers, pseudonym
from mlgate.stats.rows import Array
from mlgate.tables.series import blurred

_EXACT_ROWS = 300
_KERNEL_ROWS = 20, 100
_KERNEL_CELLS = 50_000_000
_CLEAR_CORRELATION = 0.5
_ROWS_FOR_AN_EFFECT = 3
_CURVE_ROWS, _CURVES_SHOWN = 500, 30
_POINTS, _LEVELS = 20, 10


def shap_importance(
    probe: Probe, sample: pl.DataFrame, code: int | None
) -> tuple[list[FeatureImportance], shapley.ShapValues]:
    """Largest first. `sample` is in random order. Of many classes, `code` or else each row's prediction."""
    rows = sample.tail(_EXACT_ROWS)
    if not (found := shapley.exact(probe, rows, sample)):
        rows = sample.tail(np.clip(_KERNEL_CELLS // shapley.kernel_cells(len(probe.inputs)), *_KERNEL_ROWS))
        found = shapley.by_kernel(probe, rows, sample)
    amounts = found.values[np.arange(len(rows)), :, shown_columns(probe, rows, code)]
    sizes = np.abs(amounts).mean(axis=0)
    if len(probe.classes) <= 2:
        columns: dict[str | None, int] = {None: 0}
    else:
        columns = {name: column for column, name in enumerate(probe.classes) if code in (None, column)}
    features = []
    for index, (name, size) in enumerate(zip(probe.inputs, sizes, strict=True)):
        by_class = {each: found.values[:, index, column] for each, column in columns.items()}
        effects = _effects(rows[name], sample[name], by_class) if size > 1e-6 * sizes.max() else []
        direction = _direction(rows[name], amounts[:, index]) if effects and len(columns) == 1 else 0
        features.append(FeatureImportance(feature=name, shap=size, direction=direction, effects=effects))
    return sorted(features, key=lambda each: -each.shap), found


def _effects(values: pl.Series, population: pl.Series, by_class: Mapping[str | None, Array]) -> list[Effect]:
    """The strongest that raises a score, and the strongest that lowers one."""
    pushes: list[tuple[float, str | None, str | None]] = []
    for of_class, amounts in by_class.items():
        if values.dtype.is_numeric() or values.dtype == pl.Boolean:
            pushes.append((_direction(values, amounts) * np.abs(amounts).mean(), None, of_class))
        elif not (values.dtype.is_nested() or values.dtype.is_temporal() or is_free_text(population)):
            for level in common(population, _LEVELS):
                if len(own := amounts[values.eq_missing(level).to_numpy()]) >= _ROWS_FOR_AN_EFFECT:
                    pushes.append(((own - amounts.mean()).sum(), spelled(pseudonym(level)), of_class))
    pushes.sort(key=lambda push: -push[0])
    ends = [each for each in pushes[:1] if each[0] > 0] + [each for each in pushes[-1:] if each[0] < 0]
    return [Effect(level=level, raises=bool(size > 0), of_class=of_class) for size, level, of_class in ends]


def _direction(values: pl.Series, amounts: Array) -> Literal[-1, 0, 1]:
    if not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        return 0
    pairs = pl.DataFrame({"value": values.cast(pl.Float64).fill_nan(None), "amount": amounts}).drop_nulls()
    # Ranks say little of a column that is mostly one value, such as 0.
    both = pairs.select(ranks=pl.corr("value", "amount", method="spearman"), values=pl.corr("value", "amount"))
    correlation = max(both.fill_nan(0).fill_null(0).row(0), key=abs)
    return 1 if correlation >= _CLEAR_CORRELATION else -1 if correlation <= -_CLEAR_CORRELATION else 0


def dependence(probe: Probe, sample: pl.DataFrame, name: str, shown: int) -> Dependence | None:
    """Friedman's partial dependence, with ICE curves. It assumes that any row could have any of the values."""
    grid, rows = _grid(sample[name]), sample.head(_CURVE_ROWS)
    if len(grid) < 2:
        return None
    changed = pl.concat(rows.with_columns(grid.gather(np.full(len(rows), point))) for point in range(len(grid)))
    curves = probe.numbers(changed)[:, shown].reshape(len(grid), len(rows))
    return Dependence(
        feature=name,
        values=grid.cast(pl.Float64).to_list() if _are_amounts(grid) else [spelled(pseudonym(each)) for each in grid],
        mean=curves.mean(axis=1).tolist(),
        rows=curves.T[:_CURVES_SHOWN].tolist(),
    )


def _are_amounts(values: pl.Series) -> bool:
    return values.dtype.is_numeric() and not are_identifiers(values)


def _grid(values: pl.Series) -> pl.Series:
    if not _are_amounts(values):
        levels = [] if is_free_text(values) or values.dtype.is_nested() else sorted(common(values, _LEVELS))
        return pl.Series(values.name, levels, values.dtype)
    numbers = values.cast(pl.Float64).to_numpy()
    points = np.unique(numbers := numbers[np.isfinite(numbers)])
    if len(points) > _POINTS:
        points = np.quantile(numbers, np.linspace(0.025, 0.975, _POINTS), method="nearest")
        if values.n_unique() > 5 * _POINTS and np.ptp(points):
            points = blurred(points)
    return pl.Series(values.name, np.unique(points)).cast(values.dtype, strict=False).drop_nulls()
