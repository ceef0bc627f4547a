"""Which bins suit a column, judged from a sample of the reference."""

from __future__ import annotations

import numpy as np
import polars as pl

from mlgate.identifiers import are_identifiers, pseudonym, without_identifiers
from mlgate.profiles.columns.binning import Aspect, Binning, margin_around
from mlgate.profiles.times import posix_unit
from mlgate.stats.shift import Floats
from mlgate.tables.table import Table

QUANTILES = 40
MAX_VALUES = 32
"""Numbers with more distinct values are counted between quantiles."""
MAX_LEVELS = 100
"""Of categories, or of words. Each takes a part of the false alarms, and rarer ones hardly move a column."""
MIN_ROWS = 5
"""A level or word in fewer rows is never stored or named: it could identify someone."""

_GLANCE = 5_000
"""How many rows it takes to tell what kind of text a column holds."""
_TEN_YEARS = 3.2e8
_ISO_DATE = r"^\d{4}-\d\d-\d\d"


def choose_for_feature(values: pl.Series, sample: Table) -> list[Binning]:
    """Ids and times are new in every window by nature, so only their presence is watched."""
    name, kind, present = values.name, sample.kind(values.name), values.drop_nulls()
    if kind in ("date", "datetime", "other") or present.is_empty():
        return [_presence(name)]
    if kind == "bool":
        return [Binning(column=name, layout="levels", levels=(False, True))]
    if kind == "text" and not _spells_numbers(present.head(_GLANCE)):
        return _choose_for_text(present, sample)
    if are_identifiers(present):
        whole = present if kind == "text" else present.cast(pl.Int64, strict=False).drop_nulls()
        return _choose_for_text(whole.cast(pl.String), sample)
    numbers = finite_numbers(present)
    return [_presence(name) if _are_ids(numbers) or _are_times(numbers) else choose_for_numbers(name, numbers)]


def choose_for_numbers(name: str, numbers: Floats, aspect: Aspect = "value") -> Binning:
    """Value by value if there are few, else between quantiles, which an outlier cannot move. Takes sorted numbers."""
    if len(numbers) == 0:
        return _presence(name)
    distinct = numbers[np.diff(numbers, prepend=-np.inf) > 0]
    if aspect == "value" and len(distinct) <= min(MAX_VALUES, len(numbers) / MIN_ROWS):
        return Binning(column=name, layout="values", points=tuple(distinct))
    quantiles, repeats = np.unique(numbers[np.arange(1, QUANTILES) * len(numbers) // QUANTILES], return_counts=True)
    margin = margin_around(quantiles)
    # A value that fills several quantiles, often zero, gets a bin of its own.
    edges = np.concatenate([quantiles + margin, (quantiles - margin)[repeats > 1]])
    return Binning(column=name, aspect=aspect, layout="ranges", points=tuple(np.sort(edges)))


def finite_numbers(values: pl.Series) -> Floats:
    """In rising order."""
    numbers = values.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    return np.sort(numbers[np.isfinite(numbers)])


def _presence(name: str) -> Binning:
    return Binning(column=name, aspect="presence", layout="levels", levels=(True,))


def _spells_numbers(text: pl.Series) -> bool:
    return text.n_unique() > MAX_LEVELS and text.cast(pl.Float64, strict=False).null_count() < len(text) / 10


def _are_ids(numbers: Floats) -> bool:
    """Whole numbers that hardly ever repeat, though so many in so narrow a range would repeat by chance."""
    if len(numbers) < 2 or (numbers != np.round(numbers)).any():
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
        wording = Binning(column=text.name, aspect="wording", layout="ranges", words=common)
        shares = sample.with_columns(share=wording.measure(sample)).sample(["share"], _GLANCE).rows["share"]
        chosen.append(
            wording.model_copy(update={"points": choose_for_numbers("", finite_numbers(shares), "wording").points})
        )
    return chosen


def _common_levels(text: pl.Series, fewest: int = MIN_ROWS) -> tuple[tuple[str, ...], float]:
    """Commonest first, with the share of rows that they cover. Levels that tie for the last place are all left out."""
    counted = text.alias("level").value_counts().sort("count", "level", descending=[True, False])
    if len(counted) > MAX_LEVELS:
        fewest = max(fewest, counted["count"][MAX_LEVELS] + 1)
    kept = counted.filter(pl.col("count") >= fewest)
    return tuple(kept["level"]), float(kept["count"].sum()) / max(len(text), 1)
