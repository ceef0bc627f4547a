"""Which bins suit a column, judged from a sample of the reference."""

from __future__ import annotations

import numpy as np
import polars as pl

from mlgate.identifiers import are_identifiers, pseudonym, without_identifiers
from mlgate.profiles.columns.binning import Aspect, Binning, margin_around
from mlgate.stats.shift import Floats
from mlgate.tables.durations import DURATION
from mlgate.tables.table import Table
from mlgate.tables.times import posix_unit
from mlgate.tables.values import kind_of

QUANTILES = 40
MAX_VALUES = 32
"""Numbers with more distinct values are counted between quantiles."""
MAX_LEVELS = 100
"""Of categories, or of words. Each takes a part of the false alarms, and rarer ones hardly move a column."""
MAX_ITEMS = 16
"""Of a list's tags, or a vector's places."""
MIN_ROWS = 5
"""A level or word in fewer rows is never stored or named: it could identify someone."""

_GLANCE = 5_000
"""How many rows it takes to tell what kind of text a column holds."""
_TEN_YEARS = 3.2e8
_ISO_DATE = r"^\d{4}-\d\d-\d\d"


def choose_for_feature(values: pl.Series, sample: Table) -> list[Binning]:
    """Ids and times are new in every window by nature, so only their presence is watched."""
    name, kind, present = values.name, sample.kind(values.name), values.drop_nulls()
    if kind in ("date", "datetime", "struct", "other") or present.is_empty():
        return [_presence(name)]
    if kind == "list":
        return _choose_for_lists(present.head(_GLANCE), sample)
    if kind == "duration" or (kind == "text" and _spells_durations(present.head(_GLANCE))):
        return _with_ranges([Binning(column=name, aspect="seconds", layout="ranges")], sample)
    if kind == "bool":
        return [Binning(column=name, layout="levels", levels=(False, True))]
    if kind == "text" and not _spells_numbers(present.head(_GLANCE)):
        return _choose_for_text(present, sample)
    if are_identifiers(present):
        whole = present if kind == "text" else present.cast(pl.Int64, strict=False).drop_nulls()
        return _choose_for_text(whole.cast(pl.String), sample)
    numbers = numbers_in(sample, name, values)
    return [_presence(name) if _are_ids(numbers) or _are_times(numbers) else choose_for_numbers(name, numbers)]


def choose_for_numbers(name: str, numbers: Floats, aspect: Aspect = "value") -> Binning:
    """Value by value if there are few, else between quantiles, which an outlier cannot move. Takes sorted numbers."""
    if len(numbers) == 0:
        return _presence(name)
    distinct = 1 + np.count_nonzero(numbers[1:] != numbers[:-1])
    if aspect == "value" and distinct <= min(MAX_VALUES, len(numbers) / MIN_ROWS):
        return Binning(column=name, layout="values", points=tuple(np.unique(numbers)))
    quantiles, repeats = np.unique(numbers[np.arange(1, QUANTILES) * len(numbers) // QUANTILES], return_counts=True)
    margin = margin_around(quantiles)
    # A value that fills several quantiles, often zero, gets a bin of its own.
    edges = np.concatenate([quantiles + margin, (quantiles - margin)[repeats > 1]])
    return Binning(column=name, aspect=aspect, layout="ranges", points=tuple(np.sort(edges)))


def finite_numbers(values: pl.Series) -> Floats:
    """In rising order."""
    numbers = np.sort(values.cast(pl.Float64, strict=False).to_numpy())
    return numbers[numbers.searchsorted(-np.inf, "right") : numbers.searchsorted(np.inf)]


def numbers_in(sample: Table, name: str, read: pl.Series | None = None) -> Floats:
    """A column's finite numbers, in rising order. Give the column if it is `read` already."""
    return sample.once(("sorted", name), lambda: finite_numbers(sample.rows([name])[name] if read is None else read))


def _presence(name: str) -> Binning:
    return Binning(column=name, aspect="presence", layout="levels", levels=(True,))


def _spells_numbers(text: pl.Series) -> bool:
    return text.n_unique() > MAX_LEVELS and text.cast(pl.Float64, strict=False).null_count() < len(text) / 10


def _spells_durations(text: pl.Series) -> bool:
    """A bare 09:30:00 is more often the time of day, and a few values such as 12m are categories."""
    if text.n_unique() <= MAX_LEVELS:
        return False
    return (text.str.contains(DURATION) & text.str.contains("[a-z]")).sum() > 0.9 * len(text)


def _are_ids(numbers: Floats) -> bool:
    """Whole numbers that hardly ever repeat, though so many in so narrow a range would repeat by chance."""
    if len(numbers) < 2 or numbers[0] % 1 or (numbers != np.round(numbers)).any():
        return False
    repeats = int((np.diff(numbers) == 0).sum())
    by_chance = len(numbers) ** 2 / (2 * (numbers[-1] - numbers[0] + 1))
    return bool(by_chance > 10 and repeats < min(by_chance, len(numbers)) / 10)


def _are_times(numbers: Floats) -> bool:
    """POSIX times within ten years. Large amounts spread wider than that."""
    unit = posix_unit(numbers[0], numbers[-1]) if len(numbers) else None
    return unit is not None and bool(numbers[-1] - numbers[0] < _TEN_YEARS * unit)


def _choose_for_text(text: pl.Series, sample: Table) -> list[Binning]:
    name, glance = text.name, text.head(_GLANCE)
    distinct = glance.n_unique()
    spaces = glance.str.head(100).str.count_matches(" ").to_numpy().mean()
    if glance.str.contains(_ISO_DATE).all():
        return [_presence(name)]
    # Chinese and Japanese have no spaces, but ids are ASCII.
    is_wordy = spaces >= 1 or glance.str.len_bytes().sum() > 2 * glance.str.len_chars().sum()
    if (distinct > MAX_LEVELS and spaces >= 3) or (distinct > len(glance) / 2 and is_wordy):
        return _choose_for_prose(glance, sample)
    if distinct > 0.95 * len(glance) and text.n_unique() > 0.95 * len(text):
        return [_presence(name)]
    levels, share = _common_levels(text)
    chosen = [Binning(column=name, layout="levels", levels=tuple(dict.fromkeys(map(pseudonym, levels))))]
    if share < 0.5:
        # Most rows are "other", where a collapse to one value would not show. It shows in their last characters.
        chosen.append(
            Binning(column=name, aspect="ending", layout="levels", levels=_common_levels(text.str.tail(1))[0])
        )
    return chosen


def _choose_for_prose(text: pl.Series, sample: Table) -> list[Binning]:
    openings = without_identifiers(text.str.head(1_100)).str.head(1_000)
    words = openings.str.to_lowercase().str.extract_all(r"\w+").list.unique().explode().drop_nulls()
    common = _common_levels(words, fewest=max(2 * MIN_ROWS, len(text) // 100))[0]
    chosen = [choose_for_numbers(text.name, finite_numbers(text.str.len_chars()), "length")]
    if common:
        chosen += _with_ranges([Binning(column=text.name, aspect="wording", layout="ranges", words=common)], sample)
    return chosen


def _choose_for_lists(lists: pl.Series, sample: Table) -> list[Binning]:
    """Their lengths. Of tags also the commonest, and of vectors the mean and some places, evenly spread."""
    name, item = lists.name, kind_of(sample.item_type(lists.name))
    if item not in ("text", "int", "float"):
        return [_presence(name)]
    lists = lists.cast(pl.List(pl.String if item == "text" else pl.Float64))
    items, aspects = lists.list.unique().explode().drop_nulls(), ["length"]
    if item != "text" and not are_identifiers(items):
        usual = int(np.median(lists.list.len().to_numpy()))
        places = np.linspace(0, usual - 1, min(usual, MAX_ITEMS)).astype(int)
        aspects += ["mean", *(f"item {place}" for place in places)]
    tags = [tag for tag in _common_levels(items)[0] if pseudonym(tag) == tag] if item == "text" else []
    return _with_ranges([Binning(column=name, aspect=each, layout="ranges") for each in aspects], sample) + [
        Binning(column=name, aspect=f"holds {rank}", layout="levels", levels=(False, True), words=(tag,))
        for rank, tag in enumerate(tags[:MAX_ITEMS])
    ]


def _with_ranges(binnings: list[Binning], sample: Table) -> list[Binning]:
    """With edges that suit what each measures. One that finds no number is left out."""
    measures = {f"mlgate {each.aspect}": each.measure(sample) for each in binnings}
    numbers = map(finite_numbers, sample.with_columns(**measures).sample(measures, _GLANCE).rows)
    return [
        each.model_copy(update={"points": choose_for_numbers("", own, each.aspect).points})
        for each, own in zip(binnings, numbers, strict=True)
        if len(own)
    ]


def _common_levels(text: pl.Series, fewest: int = MIN_ROWS) -> tuple[tuple[str, ...], float]:
    """Commonest first, with the share of rows that they cover. Levels that tie for the last place are all left out."""
    counted = text.alias("level").value_counts().sort("count", "level", descending=[True, False])
    if len(counted) > MAX_LEVELS:
        fewest = max(fewest, counted["count"][MAX_LEVELS] + 1)
    kept = counted.filter(pl.col("count") >= fewest)
    return tuple(kept["level"]), float(kept["count"].sum()) / max(len(text), 1)
