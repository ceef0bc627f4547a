from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.batch import Batch, DataCheck
from mlgate.errors import CheckError
from mlgate.measurements import Measurement, Rule
from mlgate.options import Several
from mlgate.phrases import percent
from mlgate.roles import ROW_BY_ROW
from mlgate.stats.binning import bins_of, levels_of

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_SAMPLE_ROWS = 20_000
_MAX_BINS, _MAX_CLASSES = 256, 200
"""With more, the sample has too few rows in each."""
_MIN_ROWS = 5
"""In a class or a bin, so that a row left out has others to be predicted from."""


class Leakage(DataCheck):
    """No single feature gives the target away.

    Each row's target is predicted from the other rows in the same bin of one feature, on a sample of 20,000 rows. The
    value runs from 0 (chance) to 1: balanced accuracy above chance, or R² for regression. There is one finding for
    each feature beyond the limit, or else one for the strongest.
    """

    tasks = ROW_BY_ROW | {"ranking"}
    check: Literal["leakage"] = "leakage"
    max: float = Field(0.9, gt=0, lt=1, description="The most that one feature may explain.")
    columns: Several[str] | None = Field(None, description="The columns to try. By default, the features.")
    ignore: tuple[str, ...] = Field((), description="Columns that are known to be this strong, and fair to use.")

    def needs(self) -> Needs:
        return Needs(columns=self.columns or (), every_column=not self.columns, labels=True)

    def measure(self, batch: Batch) -> Iterator[Measurement]:
        table, target = batch.table, batch.target
        ignored = {table.require(name) for name in (target, *self.ignore)}
        names = [name for name in self.columns or batch.features if table.require(name) not in ignored]
        names = [name for name in names if table.kind(name) not in ("list", "struct", "other")]
        if not names:
            raise CheckError("There is no feature left to check.")

        regression = batch.roles.task != "classification"
        table = table.with_columns(**{target: table.numbers(target)}) if regression else table
        known = table.column(target).is_finite() if regression else ~table.column(target).is_null()
        rows = table.filter(known).sample([target, *names], _SAMPLE_ROWS, stratify=None if regression else target).rows
        if not regression:
            common = rows[target].value_counts(name="mlgate size").sort("mlgate size", target, descending=True)
            rows = rows.join(common.filter(common["mlgate size"] >= _MIN_ROWS).head(_MAX_CLASSES), target, "semi")
        if rows.height < 2 * _MIN_ROWS or rows[target].n_unique() < 2:
            raise CheckError(f"{target} has too few rows with differing values to look for leaks.")

        labels: NDArray[Any] = rows[target].to_numpy() if regression else levels_of(rows[target])
        bins = min(_MAX_BINS, rows.height // _MIN_ROWS)
        explained = _explained_variance if regression else _balanced_skill
        strengths = {name: max(explained(bins_of(rows[name], bins), labels), 0.0) for name in names}
        ranked = sorted(names, key=lambda name: -strengths[name])
        for name in [name for name in ranked if strengths[name] > self.max] or ranked[:1]:
            holds = strengths[name] <= self.max
            opening = f"The strongest single feature, {name}," if holds else f"{name} alone"
            message = (
                f"{opening} explains {percent(strengths[name])} of {target}; up to {percent(self.max)} is allowed."
            )
            yield Rule(name, message, holds=holds, value=round(strengths[name], 9), threshold=self.max, n=rows.height)


def _balanced_skill(bins: NDArray[np.intp], labels: NDArray[np.intp]) -> float:
    """Leave-one-out balanced accuracy of a vote in each bin, scaled from chance to 1. Assumes independent rows."""
    import numpy as np

    classes = labels.max()
    counts = np.bincount(bins * classes + labels - 1, minlength=(bins.max() + 1) * classes).reshape(-1, classes)
    sizes = counts.sum(axis=0)
    votes = counts / sizes
    second, first = np.sort(votes, axis=1)[:, -2:].T[..., None]
    rival = np.where(votes == first, second, first)
    recalls = (votes * ((counts - 1) / sizes > rival)).sum(axis=0)
    return float((recalls.mean() - 1 / classes) / (1 - 1 / classes))


def _explained_variance(bins: NDArray[np.intp], values: NDArray[np.float64]) -> float:
    """Leave-one-out R² of each bin's mean. Assumes independent rows."""
    import numpy as np

    centred = values - values.mean()
    others = np.bincount(bins)[bins] - 1
    predicted = (np.bincount(bins, centred)[bins] - centred) / np.maximum(others, 1)
    return float(1 - np.square(centred - predicted).sum() / np.square(centred).sum())
