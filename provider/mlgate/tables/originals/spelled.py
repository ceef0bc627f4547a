"""A text file's cells: as they were typed, as `pandas.read_csv` reads them, or as what they mean."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from mlgate.errors import CheckError
from mlgate.tables.options import ReadOptions
from mlgate.tables.originals.columns import Form, Original
from mlgate.tables.read.cells import Reading

if TYPE_CHECKING:
    import pandas as pd

_MISSING_TO_PANDAS = (
    *("", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "null", "NULL", "None"),
    *("NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
)
_MAX_LOOKED_UP = 20_000
"""With more different cells, to look each value up would cost more than to carry the cells along."""
_OFFSET = r":\d\d(?:\.\d+)? ?(Z|[+-]\d\d(?::?\d\d)?)\s*$"
_AROUND_A_NUMBER = re.compile(r"([\s$€£¥]*)-?[\d.,]+([\s$€£¥]*)")
_FIRST_CELLS = 100


class Spelled(Original):
    """Rows hold the values, which changes can work on, for as long as each value has just one spelling."""

    def __init__(self, cells: pl.LazyFrame, reading: Reading, options: ReadOptions, *, is_converted: bool) -> None:
        """`is_converted` says that whoever reads the file has the values too, as with a workbook's dates."""
        [self._name] = cells.collect_schema()
        self._cells, self._reading, self._is_converted = cells, reading, is_converted
        self._dtype = cells.select(reading.values).collect_schema().dtypes()[0]
        self._marks = [*_MISSING_TO_PANDAS, *(options.missing or ())]
        self._stays_text = options.stays_text(self._name)
        self._is_untouched = reading.values.meta.eq(pl.col(self._name))

    @property
    def is_doubtful(self) -> bool:
        is_plain_text = self._is_untouched and self._type_in_pandas == pl.String and not self._has_marks
        return not (is_plain_text or self._stays_text or self._settled("pandas") == "value")

    @property
    def is_read_as_numbers(self) -> bool:
        return self._type_in_pandas != pl.String

    @property
    def reading(self) -> pl.Expr:
        return self._reading.values

    def cells(self, form: Form) -> pl.LazyFrame | None:
        is_unneeded = self._is_untouched or (self._settled(form) == "value" and self._dtype != pl.String)
        return None if is_unneeded or self._lookup is not None else self._cells

    def specimens(self, size: int) -> pl.Series:
        """A mark and a cell that is no number come first, since one of those may be all that a model refuses."""
        step = self._cells.select(pl.len()).collect().item() // size + 1
        is_odd = ~self._is_mark(pl.first()) & pl.first().str.strip_chars().cast(pl.Float64, strict=False).is_null()
        first = (self._cells.filter(each).head(1) for each in (self._is_mark(pl.first()), is_odd))
        cells = pl.concat([*first, self._cells.gather_every(step)]).collect(engine="streaming")
        return (cells if self._holds_cells(cells.to_series()) else cells.select(self.reading)).to_series()

    def restore(self, values: pl.Series, form: Form) -> pd.Series[Any]:
        form, values = self._settled(form), values.alias(self._name)
        if form == "value":
            return self._as_values(values)
        cells = self._spelled(values)
        if form != "verbatim":
            cells = cells.to_frame().select(pl.when(~self._is_mark(pl.first())).then(pl.first())).to_series()
        if form == "pandas" and self._type_in_pandas != pl.String:
            return cells.str.strip_chars().cast(self._type_in_pandas, strict=False).to_pandas()
        return _with_nan(cells)

    def _settled(self, form: Form) -> Form:
        if self._stays_text:
            return "verbatim"
        is_number = self._dtype.is_numeric()
        if form == "pandas" and (self._is_converted or self._dtype == pl.Boolean):
            return "value"
        return "value" if form == "pandas" and is_number and self._type_in_pandas != pl.String else form

    def _is_mark(self, cells: pl.Expr) -> pl.Expr:
        return cells.is_in(self._marks)

    @cached_property
    def _has_marks(self) -> bool:
        return bool(self._cells.select(self._is_mark(pl.first()).any()).collect(engine="streaming").item())

    @cached_property
    def _type_in_pandas(self) -> pl.DataType:
        cell = pl.when(~self._is_mark(pl.first())).then(pl.first().str.strip_chars())
        floats, integers = (cell.cast(dtype, strict=False).count() == cell.count() for dtype in (pl.Float64, pl.Int64))
        if not self._cells.head(_FIRST_CELLS).select(floats).collect().item():
            return pl.String()
        are_floats, are_integers, are_digits, has_gaps = (
            self._cells.select(a=floats, b=integers, c=cell.str.contains(r"^[+-]?\d+$").all(), d=cell.has_nulls())
            .collect(engine="streaming")
            .row(0)
        )
        if not are_floats or (are_digits and not are_integers):
            return pl.String()
        return pl.Int64() if are_integers and not has_gaps else pl.Float64()

    @cached_property
    def _lookup(self) -> pl.DataFrame | None:
        """Each `value` with its `cell`, if it has just one and there are few."""
        if self._cells.select(pl.first().approx_n_unique()).collect(engine="streaming").item() > _MAX_LOOKED_UP:
            return None
        pairs = self._cells.unique().select(cell=pl.first(), value=self.reading).collect(engine="streaming")
        if self._dtype != pl.String:
            pairs = pairs.filter(pl.col("value").is_not_null() | ~self._is_mark(pl.col("cell")))
        has_blanks = pairs.filter(pl.col("value").is_null())["cell"].count()
        return None if has_blanks or pairs["value"].is_duplicated().any() else pairs.drop_nulls().sort("value")

    def _holds_cells(self, values: pl.Series) -> bool:
        if values.dtype != pl.String:
            return False
        return self._is_untouched or self._dtype != pl.String or self._lookup is None

    def _spelled(self, values: pl.Series) -> pl.Series:
        """A value that a change made up is spelled like the column's others."""
        if self._holds_cells(values):
            return values
        if values.dtype.is_temporal() and self._reading.time_format:
            made_up = values.dt.to_string(re.sub("%#?z", "Z", self._reading.time_format))
        else:
            made_up = values.cast(pl.String)
        if self._lookup is None or self._lookup.is_empty():
            return made_up
        if values.dtype.is_numeric() and (around := _AROUND_A_NUMBER.fullmatch(self._lookup["cell"][-1])):
            made_up = around[1] + made_up + around[2]
        if values.dtype != self._dtype:
            return made_up
        known = values.replace_strict(self._lookup["value"], self._lookup["cell"], default=None, return_dtype=pl.String)
        return known.fill_null(made_up)

    def _as_values(self, values: pl.Series) -> pd.Series[Any]:
        import pandas as pd

        if self._holds_cells(values):
            values = values.to_frame().select(self.reading).to_series()
        column = _with_nan(values)
        if self._has_gaps:
            column = column.astype(float if self._dtype.is_integer() else object)
        if values.dtype != pl.Datetime or not self._offsets:
            return column
        zones = {pd.Timestamp(f"2000-01-01T00:00{offset}").tz for offset in self._offsets}
        if len(zones) > 1:
            raise CheckError(
                f"The model may need {self._name} as times, but the file has several offsets from UTC and so does "
                "not say in which zone. Give the data as Parquet or as a frame."
            )
        return pd.Series(pd.DatetimeIndex(column, tz="UTC").tz_convert(zones.pop()))

    @cached_property
    def _has_gaps(self) -> bool:
        if not (self._dtype.is_integer() or self._dtype == pl.Boolean):
            return False
        return bool(self._cells.select(self.reading.has_nulls()).collect(engine="streaming").item())

    @cached_property
    def _offsets(self) -> list[str]:
        offsets = self._cells.select(pl.first().str.extract(_OFFSET)).drop_nulls().unique()
        return offsets.collect(engine="streaming").to_series().to_list()


def _with_nan(values: pl.Series) -> pd.Series[Any]:
    """Among objects, Polars marks a missing one as None and pandas' reader as NaN."""
    column = values.to_pandas()
    return column.where(column.notna(), np.nan) if column.dtype == object else column
