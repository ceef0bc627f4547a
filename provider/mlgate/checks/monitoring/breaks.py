"""The ways in which a pipeline breaks a column: each is a sign that leaves all that the column has shown before."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from mlgate.checks.monitoring.shift_account import level_names, missing_in, unseen_in
from mlgate.checks.window import Window
from mlgate.phrases import figure, percent, significant
from mlgate.profiles.columns.binning import MAIN_DIRECTION, with_aspects
from mlgate.profiles.columns.choosing import finite_numbers
from mlgate.profiles.columns.distribution import Distribution
from mlgate.profiles.columns.scale import RUNG, Gauge, Sizes, split, typical_size
from mlgate.stats.shift import Floats, design_effect, signed_root_deviance
from mlgate.tables.bins import MISSING, OTHER
from mlgate.tables.holding import as_table

if TYPE_CHECKING:
    import polars as pl

MARGIN = 1.5
"""Records fall now and then by chance, but rarely by half as much again."""
_LEAST_SHARE = 0.01
"""A few odd rows are for the data checks."""
_NEW_LEVELS = 0.05
_LEAST_FACTOR = math.log(5, RUNG)
_MIN_NUMBERS = 5
_GLANCE = 10_000
_SIGNS = 6
_PLAIN = ("value", "seconds", MAIN_DIRECTION)
"""The aspects that are a column's own values. In any other, only missing ones are a break."""

Records = Mapping[str, float]
"""The most that each sign has reached in a sound window."""


class Break(NamedTuple):
    kind: str
    share: float
    """Of the rows that show it."""
    message: str


def signs(distribution: Distribution, tallies: Floats) -> dict[str, Floats]:
    """For each row of tallies. Each is higher the more broken it looks, and NaN where the rows cannot show it."""
    counts, sizes = split(distribution.gauge, tallies)
    rows = counts.sum(axis=-1)
    present = np.where(rows > counts[..., MISSING], rows - counts[..., MISSING], np.nan)
    found = {"missing": counts[..., MISSING] / rows, "sameness": counts[..., :MISSING].max(axis=-1) / present}
    if distribution.binning.layout != "values":
        found["unseen"] = counts[..., OTHER] / rows
    if sizes.size:
        summed = Sizes(*sizes.T)
        size = summed.rungs / np.where(summed.nonzero >= _MIN_NUMBERS, summed.nonzero, np.nan)
        # A column that grows passes through the outer values, which makes room for it among the far ones.
        found |= {"zeroed": summed.zeros / rows, "far": summed.outer / rows, "larger": size, "smaller": -size}
    return found


def first_records(distribution: Distribution, own: Floats | None) -> dict[str, float]:
    """From the whole reference, and from the tallies of its own windows, oldest first."""
    whole = _whole(distribution)[None]
    seen = signs(distribution, whole if own is None else np.concatenate([whole, own]))
    if own is not None and distribution.binning.layout == "levels":
        # The reference has no unseen levels, but some of them, such as a month's name, were new in their day.
        is_new = np.maximum.accumulate(own[:, :OTHER] > 0)
        is_new[1:] ^= is_new[:-1]
        seen["unseen"] = np.append(seen["unseen"], ((own[:, :OTHER] * is_new).sum(axis=1) / own.sum(axis=1))[7:])
    return {sign: float(np.nanmax(values)) for sign, values in seen.items() if not np.isnan(values).all()}


@dataclass(frozen=True, kw_only=True)
class Inspection:
    """One column of one window, against its records."""

    window: Window
    distribution: Distribution
    tally: Floats
    records: Records
    level: float
    was: Break | None
    """How it was broken in the window before. That takes less evidence to go on than to begin."""
    knows_windows: bool
    """Whether the records come from any window, and not from the whole reference alone."""

    @cached_property
    def found(self) -> Break | None:
        """The first that nobody has accepted."""
        for each in self._breaks() if self._counts.any() else ():
            if not self.is_accepted(each):
                return each
            if each.kind in ("unit", "stuck"):
                break  # Whatever else stands out follows from that.
        return None

    @cached_property
    def accepted(self) -> list[Break]:
        breaks = self._breaks() if self.window.accepted and self._counts.any() else ()
        return list(filter(self.is_accepted, breaks))

    def is_accepted(self, found: Break) -> bool:
        """Up to the size at which a person accepted it, with the margin that any record has."""
        if not (sizes := self.window.accepted_sizes(self.distribution.binning.column, found.kind)):
            return False
        most = max(sizes)
        is_within = found.share <= min(MARGIN * most + _LEAST_SHARE, (1 + most) / 2)
        return is_within or self._z(found.share, most, self._rows) < self._least_z

    @property
    def is_mended(self) -> bool:
        """A window may be too small to have held any of the broken rows."""
        if self.was is None or not self._counts.any():
            return False
        if self.was.kind not in self._shares:
            return self.was.kind != "unit" or not math.isnan(self._signs["larger"])
        return self._z(self._shares[self.was.kind], self.was.share, self._rows * 100) < -1.5

    def learned(self) -> dict[str, float]:
        """The records after this window. What is beyond their margin teaches nothing, even if it is unproven."""
        records = dict(self.records)
        for sign, value in self._signs.items():
            if not math.isnan(value) and (sign not in self._shares or self._shares[sign] <= self._limit(sign)):
                records[sign] = round(max(value, records.get(sign, value)), 5)
        if records.get("sameness") == 1 != self.records.get("sameness") and not self._is_constant:
            records["sameness"] = 0.999
        return records

    def _breaks(self) -> Iterator[Break]:
        name, binning = self.distribution.binning.column, self.distribution.binning
        if self._stands_out("missing"):
            yield self._share_of_rows("missing", missing_in(binning))
        if binning.aspect not in _PLAIN:
            return
        if self._stands_out("unseen"):
            yield self._share_of_rows("unseen", unseen_in(binning), self._respelt())
        if self._is_stuck():
            at_zero = " zero" if self._sizes and self._sizes.zeros else " the same value"
            yield Break("stuck", 1.0, f"{name} is stuck: it holds{at_zero} in every row, which it never has before.")
        found = next(self._breaks_of_size(name), None) if self._sizes else None
        # One value for a whole window, and not for the first time, is how a calendar turns.
        if found and (self.was or not self._is_constant):
            yield found

    def _breaks_of_size(self, name: str) -> Iterator[Break]:
        if self._is_rescaled():
            message = f"{name} is about {self._factor()}, as if it were in another unit."
            if self.distribution.binning.directions:
                message = f"{name} is {self._factor()} in its main direction, as if rescaled or from another model."
            yield Break("unit", 1.0, message)
        if self._stands_out("zeroed"):
            yield self._share_of_rows("zeroed", f"{name} is zero")
        if self._stands_out("far"):
            yield self._share_of_rows("far", f"{name} is far outside its usual range")

    def _stands_out(self, sign: str) -> bool:
        if sign not in self._shares:
            return False
        if self._goes_on(sign):
            return self._shares[sign] > (self._most(sign) + self._limit(sign)) / 2
        is_beyond = self._shares[sign] > self._limit(sign)
        return is_beyond and self._z(self._shares[sign], self._usual[sign], self._reference_rows) > self._least_z

    def _most(self, sign: str) -> float:
        # A column that wanders far has rows on the way there. Codes lie apart, whatever it has done before.
        is_apart = sign == "far" and self._signs[sign] < 1.25 * self._shares[sign] < 0.5
        return self._usual[sign] if is_apart else self.records[sign]

    def _limit(self, sign: str) -> float:
        usual, most = self._usual[sign], self._most(sign)
        limit = max(usual + MARGIN * (most - usual), most + _LEAST_SHARE)
        if sign == "zeroed" and self._sizes:
            # Rounded numbers that pass through zero, as temperatures do, leave some rows on it.
            limit += min(self._sizes.small / self._counts.sum(), 0.15)
            # Where zero is an ordinary value, its share swings as any other's does.
            limit = max(limit, usual + min(4 * usual, 0.2) * (1 - usual))
            if usual and self.distribution.binning.layout == "values":
                return max(limit, self.records["sameness"])
        if sign == "unseen" and most and self._gone.sum() < (self._shares[sign] - usual) / 2:
            # Where new levels have come before, a few more that displace none are ordinary.
            limit += _NEW_LEVELS
        return min(limit, (1 + most) / 2)

    def _is_stuck(self) -> bool:
        if self._signs["sameness"] != 1 or self.records.get("sameness", 1) == 1:
            return False
        if not self._goes_on("stuck"):
            place, before = self._counts[:MISSING].argmax(), np.array(self.distribution.counts[:MISSING])
            usual, rows = before[place] / before.sum(), self._rows * (1 - self._shares["missing"])
            # A weekday is constant in each day, which only other windows can show.
            is_telling = self.knows_windows or self.distribution.binning.layout == "ranges"
            has_come_close = usual > 0.5 and 1 - self.records["sameness"] < (1 - usual) / 3
            if not is_telling or has_come_close or self._z(1, usual, self._reference_rows, rows) < self._least_z:
                return False
        return self._is_constant

    def _is_rescaled(self) -> bool:
        if math.isnan(self._signs["larger"]) or "larger" not in self.records:
            return False
        beyond = max(self._signs[way] - self.records[way] for way in ("larger", "smaller"))
        least = max(_LEAST_FACTOR, (self.records["larger"] + self.records["smaller"]) / 2)
        if self._goes_on("unit"):
            return beyond > least / 2
        assert self._sizes
        before = Sizes(*split(self.distribution.gauge, _whole(self.distribution))[1])
        spread = max(
            each.squared_rungs / each.nonzero - (each.rungs / each.nonzero) ** 2 for each in (before, self._sizes)
        )
        error = math.sqrt(max(spread, 0.1) * (self._design_effect / self._sizes.nonzero + 1 / before.nonzero))
        return beyond > least and abs(self._signs["larger"] - self._usual["larger"]) > self._least_z * error

    def _share_of_rows(self, sign: str, what: str, hint: str = "") -> Break:
        usual, most = percent(self._usual[sign]), percent(self._most(sign))
        before = f"{usual} in the reference" + ("" if most == usual else f" and at most {most} in any window before")
        return Break(
            sign, self._shares[sign], f"{what} in {percent(self._shares[sign])} of rows, against {before}.{hint}"
        )

    def _respelt(self) -> str:
        """Names only the old spelling, since the new one could be anything."""
        if not self._gone.any():
            return ""
        level = level_names(self.distribution)[self._gone.argmax()]
        return f" No row holds {level}, which may have a new spelling."

    def _factor(self) -> str:
        typical = cast(Gauge, self.distribution.gauge).scale.typical
        factor = typical_size(self._numbers) / typical if self._numbers.any() else 1
        size = figure(significant(max(factor, 1 / factor), 1))
        return f"{size} times {'larger' if self._signs['larger'] > self._usual['larger'] else 'smaller'} than before"

    def _goes_on(self, kind: str) -> bool:
        return self.was is not None and self.was.kind == kind

    def _z(self, share: float, other: float, other_rows: float, rows: float | None = None) -> float:
        return float(signed_root_deviance(*map(np.asarray, (share, rows or self._rows, other, other_rows))))

    @cached_property
    def _gone(self) -> Floats:
        """The reference's share of each level that should have had several rows, and has none."""
        before = np.array(self.distribution.counts[:OTHER]) / sum(self.distribution.counts)
        is_gone = (self._counts[:OTHER] == 0) & (before * self._rows >= _MIN_NUMBERS)
        gone: Floats = before * is_gone * (self.distribution.binning.layout == "levels")
        return gone

    @cached_property
    def _is_constant(self) -> bool:
        """One bin may hold many values, so the rows are read where the counts leave doubt."""
        if self._signs["sameness"] != 1:
            return False
        binning = self.distribution.binning
        if binning.aspect not in _PLAIN or (binning.layout != "ranges" and not self._counts[OTHER]):
            return True
        return self._values.drop_nulls().n_unique() == 1

    @cached_property
    def _values(self) -> pl.Series:
        binning = self.distribution.binning
        drawn = self.window.sample([binning.column], _GLANCE)
        if binning.directions:
            drawn = with_aspects(as_table(drawn, self.window.table), [binning]).rows([binning.name])
        return drawn.to_series()

    @cached_property
    def _numbers(self) -> Floats:
        return finite_numbers(self._values)

    @cached_property
    def _counts(self) -> Floats:
        return split(self.distribution.gauge, self.tally)[0]

    @cached_property
    def _sizes(self) -> Sizes | None:
        sizes = split(self.distribution.gauge, self.tally)[1]
        return Sizes(*sizes.tolist()) if sizes.size else None

    @cached_property
    def _signs(self) -> dict[str, float]:
        return {sign: float(value) for sign, value in signs(self.distribution, self.tally).items()}

    @cached_property
    def _shares(self) -> dict[str, float]:
        """The signs that are shares of the rows."""
        shares = {sign: self._signs[sign] for sign in ("missing", "unseen", "zeroed") if sign in self._signs}
        return shares | ({"far": self._sizes.far / float(self._counts.sum())} if self._sizes else {})

    @cached_property
    def _usual(self) -> dict[str, float]:
        each = self.distribution
        return each.once("signs", lambda: {sign: float(value) for sign, value in signs(each, _whole(each)).items()})

    @cached_property
    def _design_effect(self) -> float:
        return design_effect(self.window.cluster_size, self.distribution.likeness) if self.distribution.likeness else 1

    @property
    def _rows(self) -> float:
        return float(self._counts.sum()) / self._design_effect

    @property
    def _reference_rows(self) -> float:
        each = self.distribution
        return sum(each.counts) / design_effect(each.cluster_size, each.likeness)

    @property
    def _least_z(self) -> float:
        return -NormalDist().inv_cdf(self.level / _SIGNS)


def _whole(distribution: Distribution) -> Floats:
    return np.array([*distribution.counts, *(distribution.past.sizes if distribution.past else ())], dtype=float)
