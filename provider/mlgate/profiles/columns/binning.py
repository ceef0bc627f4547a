"""How a column is reduced to counts, which any engine can compute and which can be added across windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import narwhals as nw
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from mlgate.predictions.units import has_sound_weight, refuse_broken_weights
from mlgate.stats.rows import Array
from mlgate.stats.shift import Floats, Layout, effective_counts
from mlgate.tables.bins import MISSING, OTHER, Bins, Levels
from mlgate.tables.values import kind_of

if TYPE_CHECKING:
    from mlgate.tables.table import Table

_ASPECTS = r"value|presence|length|wording|ending|seconds|mean|likeness|diagonal|norm|(item|holds|direction) \d+"
Aspect = Annotated[str, Field(pattern=f"^({_ASPECTS})$")]
"""Of a list, `item 0` is the first item, and `holds 0` is whether it has the commonest one."""
MAIN_DIRECTION = "direction 0"
"""A vector's extent along it stands for the vector's own value: it is zero, constant or rescaled when that is."""

_HAVE_NO_PLAIN_VALUES = ("duration", "list", "struct", "other")
_OPENING = 200
"""Wording is judged on this many characters, so that long texts cost no more than short ones."""


class Binning(BaseModel):
    """The bins for one aspect of one column."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    column: str
    aspect: Aspect = "value"
    layout: Layout
    points: tuple[float, ...] = ()
    """The upper edges of ranges, or the values."""
    levels: tuple[bool | int | float | str, ...] = ()
    words: tuple[str, ...] = ()
    """The reference's commonest, for the aspect `wording`. For `holds`, the one item."""
    directions: tuple[tuple[float, ...], ...] = ()
    """Those along which an aspect of a vector is measured."""

    @model_serializer(mode="wrap")
    def _keep_stored_hashes(self, plainly: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in plainly(self).items() if value or key != "directions"}

    @property
    def name(self) -> str:
        """Of the column that is counted."""
        return self.column if self.aspect == "value" else f"{self.column} ({self.aspect})"

    def measure(self, table: Table) -> nw.Expr:
        """What is counted, for each row."""
        values = table.column(self.column)
        if self.aspect == "value":
            return values
        if self.aspect == "presence":
            return nw.when(~values.is_null()).then(True)
        if self.aspect == "seconds":
            return table.seconds(self.column)
        if table.kind(self.column) == "list":
            return self._measure_list(table)
        text = values.cast(nw.String)
        if self.aspect == "length":
            return text.str.len_chars()
        if self.aspect == "ending":
            return text.str.tail(1)
        opening = text.str.head(_OPENING).str.to_lowercase()
        familiar = f"(?:{'|'.join(self.words)})"
        if table.in_database:  # Not every database knows where a word with an accent ends. This form is slower.
            unfamiliar = opening.str.replace_all(rf"{familiar}(\W|$)|(\w+)", "${1}${2}")
        else:
            unfamiliar = opening.str.replace_all(rf"\b{familiar}\b", "")
        return 1 - unfamiliar.str.len_chars() / opening.str.len_chars()

    def _measure_list(self, table: Table) -> nw.Expr:
        lists, (what, _, place) = table.lists(self.column), self.aspect.partition(" ")
        if what == "holds":
            return table.items_among(self.column, self.words) > 0
        if what == "item":
            return nw.when(lists.list.len() > int(place)).then(lists).list.get(int(place)).cast(nw.Float64)
        return lists.list.mean().cast(nw.Float64) if what == "mean" else lists.list.len().cast(nw.Int64)

    def suits(self, table: Table) -> bool:
        """Whether the column is still of a type that has this aspect."""
        kind, what = table.kind(self.column), self.aspect.partition(" ")[0]
        if what in ("mean", "item", "holds") or self.directions:
            items = ("text",) if what == "holds" else ("int", "float")
            return kind == "list" and kind_of(table.item_type(self.column)) in items
        if what == "seconds":
            return kind in ("duration", "text")
        return what == "presence" or (what, kind) == ("length", "list") or kind not in _HAVE_NO_PLAIN_VALUES

    @property
    def bins(self) -> Bins | Levels:
        if self.layout == "levels":
            return Levels(self.levels)
        if self.layout == "ranges":
            return Bins(self.points)
        values = np.array(self.points)
        margin = margin_around(values)
        return Bins(tuple(np.column_stack([values - margin, values + margin]).ravel()))

    def tally(self, histograms: Array) -> Floats:
        """A row of counts for each histogram in `bins`. Where there are weights, a histogram has two rows."""
        folded = self.fold(histograms.astype(float))
        return folded if folded.ndim == 2 else np.array([effective_counts(self.layout, *each) for each in folded])

    def fold(self, counts: Floats) -> Floats:
        """A histogram in `bins` as counts in this layout: what falls between values is "other"."""
        if self.layout != "values":
            return counts
        other = counts[..., 0:OTHER:2].sum(axis=-1) + counts[..., OTHER]
        return np.concatenate([counts[..., 1:OTHER:2], other[..., None], counts[..., MISSING:]], axis=-1)


def count(table: Table, binnings: Sequence[Binning], weight: str | None = None) -> list[Floats]:
    """The table's counts in each binning, from one scan. With `weight`, they are `effective_counts`."""
    if weight is None:
        measured, bins = _measured(table, binnings)
        histograms = measured.histogram(bins).values()
        return [each.tally(sums[None])[0] for each, sums in zip(binnings, histograms, strict=True)]
    by_soundness = count_by(table, binnings, has_sound_weight(table, weight), weight)
    if False in by_soundness:
        refuse_broken_weights(table, weight)
    return by_soundness.get(True) or [each.tally(np.zeros((1, each.bins.size)))[0] for each in binnings]


def count_by(
    table: Table, binnings: Sequence[Binning], by: nw.Expr, weight: str | None = None
) -> dict[object, list[Floats]]:
    """The same for each value of `by`."""
    measured, bins = _measured(table, binnings)
    weights = None if weight is None else nw.when(has_sound_weight(table, weight)).then(table.numbers(weight))
    groups = measured.histograms(bins, by, weights)
    if not groups:
        return {}
    stacked = (np.array([histograms[name] for histograms in groups.values()]) for name in bins)
    tallies = [each.tally(sums) for each, sums in zip(binnings, stacked, strict=True)]
    return {group: [each[index] for each in tallies] for index, group in enumerate(groups)}


def with_aspects(table: Table, binnings: Sequence[Binning]) -> Table:
    """With a column for each, under its `name`. A reference's sample brings those of its vectors along."""
    lacking = [each for each in binnings if each.directions and each.name not in table.schema]
    for column in dict.fromkeys(each.column for each in lacking):
        from mlgate.profiles.columns.vector_figures import with_figures

        own = [each for each in lacking if each.column == column]
        views = {each.aspect: np.array(each.directions) for each in own}
        table = with_figures(table, column, views, {each.aspect: each.name for each in own})
    derived = {each.name: each.measure(table) for each in binnings if each.aspect != "value" and not each.directions}
    return table.with_columns(**derived) if derived else table


def _measured(table: Table, binnings: Sequence[Binning]) -> tuple[Table, dict[str, Bins | Levels]]:
    return with_aspects(table, binnings), {each.name: each.bins for each in binnings}


def stored(counts: Floats) -> tuple[int | float, ...]:
    """Whole numbers where they can be, which are shorter in JSON."""
    return tuple((counts if (counts % 1).any() else counts.astype(int)).tolist())


def margin_around(points: Floats) -> Floats:
    """Room around each point, so that a value stays in its bin when it is stored as a 32-bit float."""
    margin: Floats = np.minimum(np.maximum(np.abs(points) * 1e-6, 1e-12), np.diff(points).min(initial=np.inf) / 4)
    return margin
