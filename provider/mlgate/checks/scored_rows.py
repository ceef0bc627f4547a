"""The test rows, and each model's outputs for them, computed once for all checks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import narwhals as nw
import numpy as np
import polars as pl

from mlgate.checks.base import Needs
from mlgate.errors import CheckError
from mlgate.models import Scored
from mlgate.models.classes import find_classes
from mlgate.models.model import Model, adapt
from mlgate.models.originals import Originals
from mlgate.models.scorer import ROWS_PER_BATCH, Scorer, logged_as
from mlgate.predictions.human import human_column, read_human_grades
from mlgate.predictions.predictions import Predictions, has_targets
from mlgate.predictions.task import Regression, Task
from mlgate.predictions.units import Units
from mlgate.roles import Roles
from mlgate.stats.rows import Array, Outputs
from mlgate.tables.polars_engine import reading
from mlgate.tables.sampling import draw
from mlgate.tables.table import ROW_NUMBER, Table

_ROWS_TO_GAUGE = 1_000
_SAMPLES_THAT_FIT = 4
"""A sample leaves room for the altered copies that checks make of it."""


class ScoredRows:
    """Rows that take over `max_bytes` are not held: each use reads them again, and only labels and outputs are kept."""

    def __init__(
        self,
        source: Table,
        roles: Roles,
        needs: Iterable[Needs],
        candidate: Model,
        champion: Model | None = None,
        others: Mapping[str, Model] = {},
        max_bytes: int | None = None,
    ) -> None:
        self.source, self.roles, self._needs = source, roles, list(needs)
        self._max_bytes = max_bytes
        models = [candidate, *filter(None, [champion]), *others.values()]
        logged = (model.source for model in models if isinstance(model.source, Scored) and model.source.columns)
        stored = [name for each in logged for name in logged_as(each, roles, list(source.schema)).columns]
        self.outputs_read = set(filter(None, map(source.find, stored)))
        """The columns that hold these models' outputs."""
        taken = self.outputs_read.union(filter(None, map(source.find, roles.columns_with_a_role)))
        self._originals = Originals(source)
        features = roles.features or [name for name in source.schema if name not in taken]

        self.candidate = Scorer(candidate, roles, self._originals, features)
        self.champion = Scorer(champion, roles, self._originals, features) if champion else None
        self.others = {name: Scorer(model, roles, self._originals, features) for name, model in others.items()}
        self._scorers = [self.candidate, *filter(None, [self.champion]), *self.others.values()]
        uses_own_inputs = self.candidate.declared_inputs and not roles.features
        self.features = self.candidate.columns if uses_own_inputs else tuple(source.find(f) or f for f in features)
        self._outputs: dict[Scorer, Outputs | CheckError] = {}

    def __len__(self) -> int:
        return self._stored.row_count

    @cached_property
    def columns(self) -> list[str]:
        """Those that something needs, the fingerprint included."""
        asked = [*self.roles.columns_with_a_role, *(name for needs in self._needs for name in needs.columns)]
        asked += () if self.roles.id else self.roles.features or ()
        wanted = {self.source.find(name) for name in asked}.union(*(scorer.columns for scorer in self._scorers))
        is_named = self.roles.id or self.roles.features
        takes_all = not is_named or any(needs.every_column for needs in self._needs)
        return [name for name in self.source.schema if takes_all or name in wanted] or list(self.source.schema)

    @cached_property
    def _stored(self) -> Table:
        return self._originals.with_cells().local(self.columns)

    @cached_property
    def max_rows(self) -> int:
        """How many rows may be in memory at once, going by the size of the first ones."""
        if self._max_bytes is None:
            return len(self)
        stored = self._stored
        sized = [name for name, dtype in stored.schema.items() if not dtype.is_numeric()]
        first = stored.engine.collect(stored.frame.select(sized).head(_ROWS_TO_GAUGE)) if sized else pl.DataFrame()
        row_bytes = 8 * len(stored.schema) + first.to_arrow().nbytes / max(len(first), 1)
        return max(int(self._max_bytes / max(row_bytes, 1)), _SAMPLES_THAT_FIT)

    @property
    def sample_size(self) -> int:
        """How many rows stand in for more than `max_rows`."""
        return self.max_rows // _SAMPLES_THAT_FIT

    @cached_property
    def _held(self) -> pl.DataFrame | None:
        return None if len(self) > self.max_rows else self._stored.engine.collect(self._stored.frame)

    @cached_property
    def table(self) -> Table:
        return self.as_table(self._stored.frame.to_native() if self._held is None else self._held)

    def as_table(self, rows: pl.DataFrame | pl.LazyFrame) -> Table:
        """The columns that were not read are blank, so that a mistyped name can still be told its nearest."""
        read = rows.collect_schema()
        unread = [pl.lit(None, pl.String).alias(name) for name in self.source.schema if name not in read]
        return replace(self.source, frame=nw.from_native(self._originals.with_values(rows.lazy()).with_columns(unread)))

    def table_at(self, positions: Array) -> Table:
        """Those rows, each once and in the source's order, without reading them."""
        # A set of millions of positions would take far more memory than a mask.
        kept = self._mask(positions)
        is_kept = pl.col(ROW_NUMBER).map_batches(lambda at: pl.Series(kept[at]), pl.Boolean, is_elementwise=True)
        rows = self.table.frame.to_native().with_row_index(ROW_NUMBER).filter(is_kept).drop(ROW_NUMBER)
        return replace(self.table, frame=nw.from_native(rows))

    def read(self, columns: Iterable[str], positions: Array | None = None) -> pl.DataFrame:
        """As the source has them. Blank text stays as it is, since that is what a model is served."""
        columns = list(dict.fromkeys(columns))
        if self._held is not None:
            return self._held[columns] if positions is None else self._held[columns][positions]
        if positions is None:
            return self._stored.engine.collect(self._stored.frame.select(columns))
        kept, parts = self._mask(positions), []
        for batch in self._batches(columns):
            # Filtered text still points into its whole batch, which this copy lets go.
            parts.append(pl.DataFrame(batch.filter(kept[: len(batch)]).to_arrow(), batch.schema))
            kept = kept[len(batch) :]
        rows = pl.concat(parts)
        return rows if (np.diff(positions) > 0).all() else rows[np.unique(positions, return_inverse=True)[1]]

    def _mask(self, positions: Array) -> Array:
        kept = np.zeros(len(self), bool)
        kept[positions] = True
        return kept

    def _batches(self, columns: Iterable[str]) -> Iterator[pl.DataFrame]:
        rows: pl.LazyFrame = self._stored.frame.select(list(dict.fromkeys(columns))).to_native()
        with reading(self.source.source):
            yield from filter(len, rows.collect_batches(chunk_size=min(self.sample_size, ROWS_PER_BATCH)))

    @cached_property
    def population(self) -> pl.DataFrame:
        """Rows that show which values are real: all of them if they fit, and else a random sample."""
        if self._held is not None:
            return self._held
        return self.read(self.columns, draw(len(self), self.sample_size, np.random.default_rng(0)))

    @cached_property
    def predictions(self) -> Predictions:
        """The labels, weights and units. Each model's outputs are kept apart, as arrays."""
        rows = Predictions(self.table, self.roles, Task.named_by(self.roles) or Regression())
        if self.roles.kind != "classification":
            return rows
        declared = self.candidate.declared_classes
        labels = self.table.rows([rows.target]).to_series().drop_nulls().unique().to_list() if self.has_labels else []
        fallback = [0, 1] if self.roles.positive is None else [self.roles.positive]
        names = find_classes(labels or declared or fallback, self.roles, [declared])
        return replace(rows, task=Task.of(names).spelled_like([*declared, *labels]))

    @cached_property
    def units(self) -> Units:
        """Apart from `predictions`, for checks that have no use for the target."""
        return Units(self.table, self.roles)

    @property
    def has_labels(self) -> bool:
        return has_targets(self.source, self.roles)

    @property
    def task(self) -> Task:
        return self.predictions.task

    def stored(self, columns: Scored) -> Scorer:
        return Scorer(adapt(columns), self.roles, self._originals, ())

    def outputs(self, scorer: Scorer) -> Outputs:
        """A model that failed once is not asked again."""
        if scorer not in self._outputs:
            try:
                self._outputs[scorer] = self._score(scorer)
            except CheckError as error:
                self._outputs[scorer] = error
        if isinstance(outputs := self._outputs[scorer], CheckError):
            raise outputs
        return outputs

    def _score(self, scorer: Scorer) -> Outputs:
        ours, theirs = self.candidate.model.version, scorer.model.version
        are_stored = not (scorer.can_rescore or self.candidate.can_rescore)
        if are_stored and ours and theirs and ours != theirs and set(scorer.columns) & set(self.candidate.columns):
            raise CheckError(f"Versions {ours} and {theirs} would be read from the same column. Name one for each.")
        batches = self._batches(scorer.columns or self.columns) if self._held is None else [self._held]
        outputs = scorer.score_batches(batches, self.task.classes)
        if not self.roles.human:
            return outputs
        if name := human_column(self.source, self.roles, scorer.columns[0]):
            self.source.require(name)
        return replace(outputs, human=read_human_grades(self.table, self.roles, scorer.columns[0]))

    def threshold(self, scorer: Scorer) -> float | None:
        """The threshold that a model was judged at, if any check had it scored."""
        return getattr(self._outputs.get(scorer), "threshold", None)
