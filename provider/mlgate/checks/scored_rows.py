"""The test rows, read once, and each model's outputs for them, computed once for all checks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import narwhals as nw
import numpy as np
import polars as pl

from mlgate.checks.base import Needs
from mlgate.errors import CheckError
from mlgate.models import Scored
from mlgate.models.classes import code_labels, find_classes
from mlgate.models.model import Model, adapt
from mlgate.models.scorer import Scorer, top_threshold
from mlgate.phrases import counted
from mlgate.roles import Roles, TopShare
from mlgate.stats.rows import Array, Outputs
from mlgate.tables.table import Table
from mlgate.tables.units import read_clusters, read_numbers, read_weights


class ScoredRows:
    def __init__(
        self,
        source: Table,
        roles: Roles,
        needs: Iterable[Needs],
        candidate: Model,
        champion: Model | None = None,
        others: Mapping[str, Model] = {},
        most_cells: int | None = None,
    ) -> None:
        self.source, self.roles, self._needs = source, roles, list(needs)
        self._most_cells = most_cells
        models = [candidate, *filter(None, [champion]), *others.values()]
        stored = [name for model in models if isinstance(model.source, Scored) for name in model.source.columns]
        taken = {source.find(name) for name in (*roles.columns_with_a_role, *stored)}
        columns = list(source.schema)
        features = roles.features or [name for name in columns if name not in taken]

        self.candidate = Scorer(candidate, roles, columns, features)
        self.champion = Scorer(champion, roles, columns, features) if champion else None
        self.others = {name: Scorer(model, roles, columns, features) for name, model in others.items()}
        self._scorers = [self.candidate, *filter(None, [self.champion]), *self.others.values()]
        uses_own_inputs = self.candidate.declared_inputs and not roles.features
        self.features = self.candidate.columns if uses_own_inputs else tuple(source.find(f) or f for f in features)
        self._outputs: dict[Scorer, Outputs | CheckError] = {}

    def _wanted(self, *, features: bool) -> list[str]:
        asked = [*self.roles.columns_with_a_role, *(name for needs in self._needs for name in needs.columns)]
        read = (scorer.columns for scorer in self._scorers if features or not scorer.can_rescore)
        wanted = {self.source.find(name) for name in asked}.union(*read)
        # Without an id, the fingerprint covers every column.
        takes_all = features and (self.roles.id is None or any(needs.every_column for needs in self._needs))
        return [name for name in self.source.schema if takes_all or name in wanted] or list(self.source.schema)

    @cached_property
    def _stored(self) -> Table:
        """Only the columns that something needs, and not yet in memory."""
        return self.source.local(self._wanted(features=True))

    @cached_property
    def is_large(self) -> bool:
        """Then the features are never in memory all at once: models score them in batches."""
        return self._most_cells is not None and self._stored.row_count * len(self._stored.schema) > self._most_cells

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Blank text stays as it is, since that is what a model is served."""
        return self._stored.engine.collect(
            self._stored.frame.select(self._wanted(features=not self.is_large))
        ).rechunk()

    @cached_property
    def sample(self) -> ScoredRows:
        """As many random rows as are held with their features, for the checks that need those."""
        size = max((self._most_cells or 0) // 10 // len(self._stored.schema), 1)
        rows = self._stored.as_verbatim.sample(self._stored.schema, size).rows
        others = {name: scorer.model for name, scorer in self.others.items()}
        champion = self.champion.model if self.champion else None
        return ScoredRows(self._padded(rows), self.roles, self._needs, self.candidate.model, champion, others)

    def as_table(self, rows: pl.DataFrame) -> Table:
        """Rows in memory as a Table. Features that were too large to hold are absent, never blank."""
        return replace(self.source, frame=nw.from_native(rows.lazy())) if self.is_large else self._padded(rows)

    def _padded(self, rows: pl.DataFrame) -> Table:
        """A Table that still knows the names of the columns that were not read."""
        unread = [pl.lit(None, pl.String).alias(name) for name in self.source.schema if name not in rows.columns]
        return replace(self.source, frame=nw.from_native(rows.lazy().with_columns(unread)))

    @cached_property
    def table(self) -> Table:
        return self._stored if self.is_large else self.as_table(self.rows)

    @property
    def has_labels(self) -> bool:
        return bool(self.roles.target and self.source.find(self.roles.target))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        if self.roles.task == "regression":
            return ()
        declared = self.candidate.declared_classes
        labels = self._target.drop_nulls().unique().to_list() if self.has_labels else []
        fallback = [0, 1] if self.roles.positive is None else [self.roles.positive]
        return find_classes(labels or declared or fallback, self.roles, [declared])

    @cached_property
    def _target(self) -> pl.Series:
        if self.roles.target is None:
            raise CheckError("The policy has no `target`.")
        return self.table.rows([self.roles.target]).to_series()

    @cached_property
    def labels(self) -> Array:
        """A missing one is -1, or for regression NaN."""
        target = self._target
        if not self.classes:
            return read_numbers(self.table, target.name)
        codes, known = np.full(len(target), -1, np.intp), target.is_not_null().to_numpy()
        if known.any():
            codes[known] = code_labels(target.drop_nulls(), self.classes)
        return codes

    @cached_property
    def weights(self) -> Array | None:
        return read_weights(self.table, self.roles)

    @cached_property
    def clusters(self) -> Array | None:
        # Taking such rows as independent would narrow the intervals that `cluster` is there to widen.
        if self.roles.cluster and (missing := self.table.rows([self.roles.cluster]).to_series().null_count()):
            raise CheckError(f"The cluster, {self.roles.cluster}, is missing in {counted(missing, 'row')}.")
        return read_clusters(self.table, self.roles)

    def stored(self, columns: Scored) -> Scorer:
        return Scorer(adapt(columns), self.roles, list(self.source.schema), ())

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
        if not (self.is_large and scorer.can_rescore and scorer.columns):
            return scorer.score(self.rows, self.classes)
        batches = self._stored.engine.batches(self._stored.frame.select(scorer.columns))
        parts = [scorer.score(batch, self.classes) for batch in batches if len(batch)]
        scores = None if parts[0].scores is None else np.concatenate([part.require_scores() for part in parts])
        if isinstance(self.roles.threshold, TopShare) and scores is not None and scores.ndim == 1:
            cut = top_threshold(scores, self.roles.threshold.top)
            return replace(parts[0], predictions=(scores >= cut).astype(np.intp), scores=scores, threshold=cut)
        return replace(parts[0], predictions=np.concatenate([part.predictions for part in parts]), scores=scores)

    def threshold(self, scorer: Scorer) -> float | None:
        """The threshold that a model was judged at, if any check had it scored."""
        return getattr(self._outputs.get(scorer), "threshold", None)
