"""A table's rows as models are given them."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np
import polars as pl

from mlgate.column_names import unquoted
from mlgate.errors import DataError
from mlgate.images import as_frame
from mlgate.phrases import listed
from mlgate.tables.frames import Rows
from mlgate.tables.originals.columns import AS_IT_IS, Categories, Form, Original
from mlgate.tables.originals.typed import with_gaps
from mlgate.tables.table import ROW_NUMBER, Table

if TYPE_CHECKING:
    import pandas as pd

_SPECIMENS = 500


class Originals:
    """Shared by the models that score one table. Each says with `prepare` and `keep` what it will ask for."""

    def __init__(self, table: Table) -> None:
        self._table, self.columns = table, list(table.schema)
        self._originals: dict[str, Original] = {}
        self._prepared: set[str] = set()
        self._as_text: set[str] = set()
        self._cells: dict[str, pl.LazyFrame] = {}
        decimals = {name: dtype for name, dtype in table.schema.items() if isinstance(dtype, nw.Decimal)}
        self._decimals = {name: pl.Decimal(38, dtype.scale) for name, dtype in decimals.items()}
        """Checks read and alter these as floats."""

    @property
    def advice(self) -> str:
        """What to give a model that raises, where the source may have lost the types of its inputs."""
        is_lossy = self._table.inferred or self._table.in_database
        return " If it needs categories or other types that this source lacks, give the rows as a frame." * is_lossy

    def label(self, name: str) -> Hashable:
        """What the user's own column is called."""
        return self._table.labels.get(name, unquoted(name))

    def holds_text(self, name: str) -> bool:
        return self._table.kind(name) == "text"

    def note_codes(self, name: str) -> None:
        """Of a column that is given as pandas reads it: only the user knows whether `007` was 7 in training."""
        if self.holds_text(name) and self._originals[name].is_read_as_numbers:
            self._table.note(
                f"A model was given {name} as numbers, as pandas reads it. If it takes the text, set "
                f"`read: {{text: [{name}]}}`."
            )

    def prepare(self, names: Iterable[str], as_text: Collection[str] = ()) -> None:
        """Learn what these columns were, all in one go. Only those `as_text` can be had as they were typed."""
        new = [name for name in names if name not in self._prepared or (name in as_text and name not in self._as_text)]
        if not new:
            return
        self._prepared.update(new)
        self._as_text.update(as_text)
        self._originals.update(self._table.origin(new, as_text) if self._table.origin else {})
        if not self._table.in_database:
            self._originals.update(self._whole_columns([name for name in new if name not in self._originals]))

    def _whole_columns(self, names: list[str]) -> dict[str, Original]:
        """What would otherwise depend on which rows happen to be in a batch."""
        import pandas as pd

        rows: pl.LazyFrame = self._table.frame.to_native()
        schema, facts, found = rows.collect_schema(), [], dict[str, Original]()
        for name in names:
            column = pl.col(name)
            if schema[name].is_integer() or schema[name] == pl.Boolean:
                facts.append(column.null_count())
            elif isinstance(dtype := schema[name], pl.Enum):
                found[name] = Categories(pd.CategoricalDtype(dtype.categories.to_list(), True), dtype.categories)
            elif schema[name] == pl.Categorical:
                facts.append(column.drop_nulls().unique(maintain_order=True).cast(pl.String).implode())
        for fact in self._table.engine.collect(nw.from_native(rows.select(facts))) if facts else ():
            if fact.dtype == pl.List:
                found[fact.name] = Categories(pd.CategoricalDtype(fact[0].to_list()), fact[0])
            elif fact[0]:
                found[fact.name] = with_gaps(schema[fact.name])
        return found

    def is_doubtful(self, name: str) -> bool:
        """Whether its `pandas` form differs from its `value`."""
        return name in self._originals and self._originals[name].is_doubtful

    def specimens(self, names: Sequence[str]) -> dict[str, pl.Series]:
        """Of each column, a few hundred cells from all over it."""
        own = {name: self._originals[name].specimens(_SPECIMENS) for name in names if name in self._originals}
        found = {name: cells for name, cells in own.items() if cells is not None}
        others = [name for name in names if name not in found]
        return found | (self._table.sample(others, _SPECIMENS).rows.to_dict() if others else {})

    def trial_rows(self, names: Sequence[str]) -> pl.DataFrame:
        """A few rows on which to find out which forms a model takes."""
        rows = self._table.engine.collect(self._table.frame.select(names).head(_SPECIMENS))
        odd = (self._originals[name].specimens(_SPECIMENS) for name in names if self.is_doubtful(name))
        return rows.with_columns(cells[np.arange(len(rows)) % len(cells)] for cells in odd if cells is not None)

    def keep(self, forms: Mapping[str, Form]) -> None:
        """Have `with_cells` keep whatever these forms need."""
        for name in forms.keys() & self._originals.keys():
            if (cells := self._originals[name].cells(forms[name])) is not None:
                self._cells[name] = cells

    def with_cells(self) -> Table:
        """The table that models' rows are read from. Where `1.1` and `1.10` would be one value, it has the text."""
        if not self._cells:
            return self._table
        rows: pl.LazyFrame = self._table.frame.to_native()
        cells = pl.concat(self._cells.values(), how="horizontal")
        if _digest(rows, list(self._cells)) != _digest(self.with_values(cells), list(self._cells)):
            raise DataError(
                f"The model needs {listed(self._cells)} as it was typed, which cannot be had for a part of "
                f"{self._table.source}. Give these rows as a file of their own."
            )
        both = pl.concat([rows.drop(*self._cells), cells], how="horizontal")
        return replace(self._table, frame=nw.from_native(both).select(self.columns))

    def with_values(self, rows: Rows) -> Rows:
        """Rows of `with_cells` as checks read them."""
        names = self._cells.keys() & rows.collect_schema().keys()
        return rows.with_columns(self._originals[name].reading.alias(name) for name in names) if names else rows

    def restore(self, rows: pl.DataFrame, forms: Mapping[str, Form]) -> pd.DataFrame:
        """A column with no form is given as its values."""
        import pandas as pd

        own = {name: each for name in rows.columns if (each := self._originals.get(name, AS_IT_IS)) is not AS_IT_IS}
        for name in self._decimals.keys() & rows.columns:
            is_exact = name in own and forms.get(name, "value") != "value"
            rows = rows.cast({name: self._decimals[name] if is_exact else pl.Float64}, strict=False)
        if not own:
            return as_frame(rows)
        restored = pd.DataFrame(
            {name: each.restore(rows[name], forms.get(name, "value")) for name, each in own.items()}
        )
        if len(own) == rows.width:
            return restored
        return pd.concat([as_frame(rows.drop(*own)), restored], axis=1)[rows.columns]


def _digest(rows: pl.LazyFrame, names: list[str]) -> int:
    """Of these columns' values and their order."""
    numbered = rows.select(names).with_row_index(ROW_NUMBER)
    return int(numbered.select(pl.struct(pl.all()).hash().sum()).collect(engine="streaming").item())
