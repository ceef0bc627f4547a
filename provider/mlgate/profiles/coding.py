"""How each feature's values become the one-byte codes of the labelled sample."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from mlgate.phrases import figure, listed
from mlgate.profiles.columns.binning import Binning
from mlgate.stats.codes import NULL, Codes
from mlgate.stats.rows import class_name
from mlgate.tables.bins import Levels
from mlgate.tables.table import Table

_EDGES = 126
"""A code on each edge and one in each gap, with one for missing, fit in a byte."""
_ROWS_BEYOND_EDGES = 5


class Coding(BaseModel):
    """Numbers by where they fall among `edges`, and anything else by its place among `levels`."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    column: str
    edges: tuple[float, ...] = ()
    levels: tuple[bool | int | float | str, ...] = ()

    def encode(self, table: Table, rows: pl.DataFrame) -> NDArray[np.uint8]:
        """`rows` are read from `table`. A column that is not there is missing in every row."""
        if self.column not in rows.columns:
            return np.full(len(rows), NULL, dtype=np.uint8)
        values = rows[self.column]
        if self.edges:
            return self._encode_numbers(_as_numbers(values))
        codes = table.level_codes(self.column, Levels(self.levels))
        placed = values.replace_strict(codes, default=len(self.levels), return_dtype=pl.UInt8)
        return np.where(values.is_null().to_numpy(), NULL, placed.to_numpy()).astype(np.uint8)

    def describe(self, codes: Sequence[int], among: NDArray[np.uint8]) -> str:
        """Such as "plan is basic or pro" or "age is at least 30". Of numbers, the codes are a run `among` others."""
        if not self.edges or NULL in codes:
            names = dict(enumerate([*map(class_name, self.levels), "a rarer value"])) | {NULL: "missing"}
            return f"{self.column} is {listed((names[code] for code in codes), most=5, joiner='or')}"
        first, last, bounds = min(codes), max(codes), []
        if first == last and first % 2:
            return f"{self.column} is {figure(self.edges[first // 2])}"
        if first > among.min():
            bounds.append(f"{'at least' if first % 2 else 'above'} {figure(self.edges[(first - 1) // 2])}")
        if last < among[among != NULL].max():
            bounds.append(f"{'at most' if last % 2 else 'below'} {figure(self.edges[last // 2])}")
        return f"{self.column} is {' and '.join(bounds) or 'not missing'}"

    def _encode_numbers(self, numbers: NDArray[np.float32]) -> NDArray[np.uint8]:
        """A value on an edge has a code of its own, so that a frequent value is told from its neighbours."""
        edges = np.array([*self.edges, np.nan], dtype=np.float32)
        places = np.searchsorted(edges[:-1], numbers)
        return np.where(np.isnan(numbers), NULL, 2 * places + (edges[places] == numbers)).astype(np.uint8)


def choose_coding(binning: Binning, values: pl.Series) -> Coding:
    """Edges are evenly spaced in normal scores: finer in the tails than quantiles, since a shift crowds rows there."""
    if binning.layout == "levels":
        return Coding(column=binning.column, levels=binning.levels)
    numbers = _as_numbers(values)
    numbers = np.sort(numbers[np.isfinite(numbers)])
    if not len(numbers):
        return Coding(column=binning.column, edges=(0.0,))
    normal = NormalDist()
    reach = -normal.inv_cdf(min(_ROWS_BEYOND_EDGES / len(numbers), 0.25))
    shares = np.array([normal.cdf(score) for score in np.linspace(-reach, reach, _EDGES)])
    return Coding(column=binning.column, edges=np.unique(numbers[(shares * len(numbers)).astype(int)]).tolist())


def encode(codings: Sequence[Coding], table: Table) -> Codes:
    """`table` is a sample, in memory."""
    rows = table.engine.collect(table.frame)
    values = np.empty((len(rows), len(codings)), dtype=np.uint8, order="F")
    for index, coding in enumerate(codings):
        values[:, index] = coding.encode(table, rows)
    return codes_of(codings, values)


def codes_of(codings: Sequence[Coding], values: NDArray[np.uint8]) -> Codes:
    ordered = np.array([bool(coding.edges) for coding in codings], dtype=bool)
    return Codes(tuple(coding.column for coding in codings), ordered, values)


def _as_numbers(values: pl.Series) -> NDArray[np.float32]:
    """In single precision, so that a value keeps its code however it was stored. Missing is NaN."""
    return values.cast(pl.Float32, strict=False).to_numpy()
