"""Columns that had a type of their own before Polars held them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from mlgate.images import as_frame
from mlgate.tables.series import as_plain_text

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

Form = Literal["pandas", "value", "text", "verbatim"]
"""How a model is given a column: as pandas holds or reads it; as the numbers, times or trimmed text that it spells;
as the cells were typed, with marks such as NA missing; or as they were typed, marks and all. A column with a type of
its own is the same in each."""


class Original:
    """Turns a column's values, as they are or altered, back into what the user has."""

    @property
    def is_doubtful(self) -> bool:
        """Whether pandas leaves it in a form that many would convert before a model saw it."""
        return False

    @property
    def is_read_as_numbers(self) -> bool:
        """Whether pandas makes numbers of its text."""
        return False

    def restore(self, values: pl.Series, form: Form) -> pd.Series[Any]:
        return as_frame(values.to_frame()).iloc[:, 0]

    def cells(self, form: Form) -> pl.LazyFrame | None:
        """Text that rows must hold in place of the values, where those do not tell which cell each came from."""
        return None

    @property
    def reading(self) -> pl.Expr:
        """From `cells` to the values."""
        raise NotImplementedError

    def specimens(self, size: int) -> pl.Series | None:
        """Cells from all over the column, if they say more than its values do."""
        return None


AS_IT_IS = Original()
"""For columns that Polars gives back as they were, which it does quickest all together."""

Origin = Callable[[Sequence[str], Collection[str]], Mapping[str, Original]]
"""For those of the named columns that need one, an Original. Of the second names, a model may want the text."""


class Typed(Original):
    """Of a pandas type that Polars lacks, such as nullable numbers, periods and times in whole seconds."""

    def __init__(self, dtype: Any) -> None:
        self._dtype = dtype

    def restore(self, values: pl.Series, form: Form) -> pd.Series[Any]:
        import pandas as pd

        if isinstance(self._dtype, pd.PeriodDtype | pd.IntervalDtype) and not values.dtype.is_temporal():
            dtype: Any = self._dtype
            return pd.Series(dtype.__from_arrow__(values.to_arrow()))  # From the numbers that Arrow stores.
        is_exact = not isinstance(self._dtype, np.dtype) and values.dtype.is_integer()  # Floats would round large ids.
        column = values.to_pandas(use_pyarrow_extension_array=is_exact)
        with suppress(TypeError, ValueError):  # A change of the user's own may give values of another type.
            return column.astype(self._dtype)
        return values.to_pandas()


class Categories(Original):
    """With all their levels, in order. A value that a change made up becomes a further level, after the others."""

    def __init__(self, dtype: pd.CategoricalDtype, held: pl.Series) -> None:
        """`held` is each level as the table holds it."""
        self._dtype, self._held = dtype, as_plain_text(held)

    def restore(self, values: pl.Series, form: Form) -> pd.Series[Any]:
        import pandas as pd

        dtype, held, values = self._dtype, self._held, as_plain_text(values)
        values = values.cast(held.dtype, strict=False) if len(held) else values
        held = held.cast(values.dtype)
        if len(new := values.filter(~values.is_in(held.implode())).unique().sort()):
            dtype = pd.CategoricalDtype(dtype.categories.append(pd.Index(new.to_list())), dtype.ordered)
            held = pl.concat([held, new])
        codes = values.replace_strict(held, range(len(held)), default=-1, return_dtype=pl.Int32)
        return pd.Series(pd.Categorical.from_codes(codes.to_numpy(), dtype=dtype))


class Boxed(Original):
    """Python's objects, such as texts, dates, decimals or lists, with one mark for those that are missing."""

    def __init__(self, mark: Any, *, is_doubtful: bool = False) -> None:
        self._mark, self._is_doubtful = mark, is_doubtful

    @property
    def is_doubtful(self) -> bool:
        return self._is_doubtful

    def restore(self, values: pl.Series, form: Form) -> pd.Series[Any]:
        import pandas as pd

        if self.is_doubtful and form == "value":
            return super().restore(values, form)
        objects: NDArray[Any] = np.fromiter(values.to_list(), object, len(values))
        objects[values.is_null().to_numpy()] = self._mark
        return pd.Series(objects, dtype=object)


class Uuids(Original):
    """The table holds them as text."""

    def restore(self, values: pl.Series, form: Form) -> pd.Series[Any]:
        import pyarrow as pa

        cells = values.str.replace_all("-", "").str.decode("hex").to_list()
        column: pd.Series[Any] = pa.array(cells, pa.uuid()).to_pandas()
        return column


class Mixed(Original):
    """Objects of several types, or with several marks for a missing one, all of which a model can tell apart.

    Intervals too, since the table holds those as text.
    """

    def __init__(self, column: pd.Series[Any], held: pl.Series) -> None:
        cells: dict[tuple[type, str], str] = {}
        objects: dict[Any, Any] = {value: value for value in column if isinstance(value, str)}
        spelled = []
        for value, is_missing in zip(column, column.isna(), strict=True):
            if not isinstance(value, str) and (type(value), str(value)) not in cells:
                cell = "" if is_missing else str(value)
                while cell in objects:
                    cell += " "
                cells[type(value), str(value)], objects[cell] = cell, value
            spelled.append(value if isinstance(value, str) else cells[type(value), str(value)])
        self._dtype, self._cells = column.dtype, pl.Series(held.name, spelled, pl.String)
        self._pairs = pl.DataFrame({"cell": self._cells, "value": held}).unique("cell")
        self._is_merged = self._pairs["value"].n_unique() < len(self._pairs)
        self._objects = objects if self._is_merged else {value: objects[cell] for cell, value in self._pairs.rows()}
        self._objects.setdefault(None, next(iter(column[column.isna()]), None))

    def restore(self, values: pl.Series, form: Form) -> pd.Series[Any]:
        import pandas as pd

        return pd.Series([self._objects.get(value, value) for value in values.to_list()], dtype=self._dtype)

    def cells(self, form: Form) -> pl.LazyFrame | None:
        return self._cells.to_frame().lazy() if self._is_merged else None

    @property
    def reading(self) -> pl.Expr:
        cells = pl.col(self._cells.name)
        return cells.replace_strict(self._pairs["cell"], self._pairs["value"], default=None)
