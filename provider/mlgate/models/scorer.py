"""From rows to one model's labels and scores, coded like the target."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from mlgate.column_names import quoted, unquoted
from mlgate.errors import CheckError
from mlgate.models import several
from mlgate.models.classes import code_labels, in_order
from mlgate.models.handover import Handover
from mlgate.models.model import Model, Unloadable
from mlgate.models.networks import Network
from mlgate.models.originals import Originals
from mlgate.models.predictors import Answer, Predictor
from mlgate.models.raw_outputs import as_numbers, ask, finite, from_answer, from_columns, joined
from mlgate.models.scored import Scored
from mlgate.models.thresholds import Labeller
from mlgate.phrases import counted, unknown
from mlgate.roles import DEFAULT_THRESHOLD, Roles
from mlgate.stats.rows import Outputs

if TYPE_CHECKING:
    import pandas as pd

ROWS_PER_BATCH = 100_000

T = TypeVar("T")


class Scorer:
    """A model, fitted to a policy and to the columns of a table."""

    def __init__(self, model: Model, roles: Roles, table: Originals | Handover, features: Sequence[str]) -> None:
        """`features` are what a model gets if it does not say what it needs.

        With another model's Handover, it gets its columns in the same forms, as a model that was trained again must.
        """
        self.handover = table if isinstance(table, Handover) else Handover(table)
        source, columns = model.source, self.handover.source.columns
        self.model, self._roles, self._columns = model, roles, columns
        self._targets = [found for name in roles.targets if (found := _find(name, columns))]
        self._source = logged_as(source, roles, columns) if isinstance(source, Scored) else source
        absent = [name for name in getattr(source, "optional_inputs", ()) if not _find(name, columns)]
        self.declared_inputs = [name for name in getattr(source, "inputs", None) or () if name not in absent]
        asked = self._source.columns if isinstance(self._source, Scored) else self.declared_inputs or features
        self._found = {name: _find(name, columns) for name in asked}
        self._fault: str | None = None
        if self.handover is not table and isinstance(self._source, Predictor) and all(self._found.values()):
            self._fault = self._unknown_order(self._source) or self._settle(self._source)

    def _unknown_order(self, predictor: Predictor) -> str | None:
        are_numbered = list(self._found) == [str(place) for place in range(len(self._found))]
        if not predictor.goes_by_position or self._roles.features or len(self._found) < 2 or are_numbered:
            return None
        return (
            "The model takes its inputs by position, and did not record their names. List them in the policy's "
            "`features`, in the order of training."
        )

    def _settle(self, predictor: Predictor) -> str | None:
        names: dict[str | int, str | None] = dict([*enumerate(self._found.values()), *self._found.items()])

        def by_column(facts: Mapping[str | int, Any]) -> dict[str, Any]:
            return {
                found: fact for key, fact in facts.items() if (found := names.get(key)) and found not in self._targets
            }

        forms, levels, likely = map(by_column, (predictor.forms, predictor.levels, predictor.likely_levels))
        self.handover.settle(self.columns, forms, levels, likely, lambda rows: predictor.predict(self.given(rows)))
        return self.handover.fault

    def beside(self, handover: Handover) -> Scorer:
        """For the rows of another table, which it then gets as that Handover's model does."""
        is_own_table = handover.source is self.handover.source
        return self if is_own_table else Scorer(self.model, self._roles, handover, list(self._found))

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that scoring reads."""
        return tuple(name for name in self._found.values() if name)

    @property
    def can_rescore(self) -> bool:
        return not isinstance(self._source, Scored)

    def runnable(self) -> Scorer:
        if not self.can_rescore:
            raise CheckError("This must run the model, and only its stored outputs were given.")
        return self

    @property
    def declared_classes(self) -> Sequence[Any]:
        if isinstance(self._source, Scored):
            return list(self._source.score) if isinstance(self._source.score, Mapping) else ()
        return getattr(self._source, "classes", None) or ()

    def score(self, rows: pl.DataFrame, classes: tuple[str, ...], threshold: float | None = None) -> Outputs:
        """`classes` is empty for regression. `threshold` holds the cut where it was on other rows."""
        return self.score_batches([rows], classes, threshold)

    def score_batches(
        self, batches: Iterable[pl.DataFrame], classes: tuple[str, ...], threshold: float | None = None
    ) -> Outputs:
        """The same for rows that come a batch at a time, of which only the outputs are kept."""
        if self._roles.parts:
            return self._score_several(batches, threshold)
        labels, scores, owners = joined(
            self._parts(
                batches,
                lambda answer, rows: from_answer(answer, rows, classes, self._roles),
                lambda scored, rows: from_columns(scored, rows, bool(classes)),
            )
        )
        if not classes:
            if labels is None:
                raise CheckError(f"The model gives scores for classes, but the policy has `task: {self._roles.task}`.")
            return Outputs(finite(as_numbers(labels), "prediction"))
        if labels is not None and (missing := labels.null_count()):
            raise CheckError(f"The model's label is missing in {counted(missing, 'row')}.")
        own = None if labels is None else code_labels(labels, classes)
        if scores is None:
            assert own is not None
            return Outputs(own)
        if owners is None and scores.ndim == 2:
            owners = self._sorted(classes)
        outputs = self._labeller.label(finite(scores, "score"), owners, own, classes, threshold)
        return replace(outputs, are_margins=getattr(self._source, "gives_margins", False))

    def _score_several(self, batches: Iterable[pl.DataFrame], cut: float | None) -> Outputs:
        roles = self._roles
        read = partial(several.from_answer, roles=roles), partial(several.from_columns, roles=roles)
        own, scores = joined(self._parts(batches, *read))
        own, scores = (None if each is None else finite(each, "output") for each in (own, scores))
        margins = getattr(self._source, "gives_margins", False)
        if own is not None and (scores is None or roles.quantiles or roles.threshold == DEFAULT_THRESHOLD):
            return Outputs(own, scores, are_margins=margins)
        assert scores is not None
        cut = self._labeller.threshold(scores.ravel()) if cut is None else cut
        return Outputs((scores >= cut).astype(float), scores, cut, margins)

    def _parts(
        self,
        batches: Iterable[pl.DataFrame],
        from_answer: Callable[[Answer, int], T],
        from_columns: Callable[[Scored, Mapping[str, pl.Series]], T],
    ) -> Iterator[T]:
        for rows in batches:
            source = self._able_to_score(rows)
            if isinstance(source, Scored):
                yield from_columns(source, {name: rows[str(found)] for name, found in self._found.items()})
                continue
            for batch in rows.iter_slices(ROWS_PER_BATCH):
                yield from_answer(ask(source, self.given(batch), self.handover.source.advice), len(batch))

    def _able_to_score(self, rows: pl.DataFrame) -> Predictor | Scored:
        if self._roles.task == "graded" and self.can_rescore:
            raise CheckError("A graded model is not run. Name the column with its grades, as in Scored(score=...).")
        if isinstance(self._source, Unloadable):
            raise CheckError(f"The model cannot be loaded: {self._source.reason}.")
        present = set(rows.columns)
        for name, found in self._found.items():
            if found not in present:
                raise CheckError(
                    f"The model needs a column that the data lacks. {unknown('column', name, self._columns)}"
                )
        if not self._found:
            raise CheckError("The data has no columns to give the model.")
        if self._fault:
            raise CheckError(self._fault)
        if isinstance(self._source, Scored) and self._targets_read:
            raise CheckError(f"{self._targets_read[0]} is the target, so it cannot also be a model's output.")
        return self._source

    @property
    def _targets_read(self) -> list[str]:
        return [name for name in self._targets if name in self.columns]

    def given(self, rows: pl.DataFrame) -> pd.DataFrame:
        """What the model gets. A pipeline may list the target only to drop it, so that column is left blank."""
        inputs = rows[list(dict.fromkeys(self.columns))]
        if self._targets_read:
            inputs = inputs.with_columns(inputs[name].clear(len(inputs)) for name in self._targets_read)
        frame = self.handover.frame(inputs)
        ours = list(map(self.handover.source.label, self.columns))
        theirs = list(map(unquoted if self.declared_inputs else self.handover.source.label, self._found))
        return frame if ours == theirs == list(frame.columns) else frame[ours].set_axis(theirs, axis=1)

    def _sorted(self, classes: tuple[str, ...]) -> list[str]:
        """The order of scores that come without names. scikit-learn puts "10" before "2", but 2 before 10."""
        is_text = any(map(self.handover.source.holds_text, self._targets))
        return sorted(classes) if is_text and not isinstance(self._source, Network) else in_order(classes)

    @property
    def _labeller(self) -> Labeller:
        return Labeller(self._roles.threshold, self.model.tags)


def logged_as(scored: Scored, roles: Roles, columns: Sequence[str]) -> Scored:
    """With the policy's logged columns filled in, if it names none of its own."""
    if roles.parts:
        return several.by_part(scored, roles, lambda name: _find(name, columns))
    if scored.columns:
        return scored
    score = _find(roles.score, columns) if roles.task == "classification" else None
    return Scored(prediction=_find(roles.prediction, columns) or (None if score else roles.prediction), score=score)


def _find(name: str, columns: Sequence[str]) -> str | None:
    """The table's spelling of an input. LightGBM writes spaces as underscores."""

    def folded(text: str) -> str:
        return text.strip().casefold().replace(" ", "_")

    name = quoted(name)
    fits = [name] if name in columns else [column for column in columns if folded(column) == folded(name)]
    return fits[0] if len(fits) == 1 else None
