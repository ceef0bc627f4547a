"""From columns of text to the numbers, times and booleans that they spell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from mlgate.errors import DataError
from mlgate.phrases import counted
from mlgate.tables.options import ReadOptions
from mlgate.tables.values import MISSING_MARKS

_SPACES = " \u00a0\u202f'\u2019"
_WITH_DECIMAL = {
    ".": rf"^[+-]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[,{_SPACES}][0-9]{{3}})+)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?$",
    ",": rf"^[+-]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[.{_SPACES}][0-9]{{3}})+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?$",
}
_IN_ASCII = {"\u2212": "-"} | {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.-"}
"""The minus sign, and full-width numbers."""
_CODE = r"^(?:0\d+|\+\d{7,}|\d{20,})$"
"""Digits that are a name, and would not survive as a number: 007, a phone number, a long id."""

_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    *(mark.join([*order, year]) for mark in "/-" for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")),
    "%d.%m.%Y",
    *(f"%d{mark}%B{mark}{year}" for mark in " -" for year in ("%Y", "%y")),
    "%B %d, %Y",
)
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p", "")
_DATE_LIKE = r"^(?:\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})"
_SAMPLE = 200


@dataclass(frozen=True)
class Reading:
    """How one column's text becomes its values."""

    values: pl.Expr
    doubt: str | None = None
    note: str | None = None
    has_decimal_comma: bool = False
    could_be_thousands: bool = False
    """Each point is followed by just three digits, which matters if other columns have a decimal comma."""


def trimmed(cells: pl.Expr, options: ReadOptions) -> pl.Expr:
    text = cells.str.strip_chars()
    return pl.when(~text.is_in(["", *(options.missing or ())])).then(text)


def read_cells(text: pl.Series, options: ReadOptions) -> Reading:
    """Judge a whole column of trimmed cells. The reading's expression is over a column of the same name.

    If most cells spell one type and the rest do not, the column stays text, so that a check can count the rest.
    """
    present = text.drop_nulls()
    spelled = present.filter(~present.is_in(MISSING_MARKS))
    as_typed = pl.selectors.by_name(text.name).as_expr()
    cell = pl.when(~as_typed.is_in(MISSING_MARKS)).then(as_typed) if len(spelled) < len(present) else as_typed
    if spelled.is_empty():
        return Reading(as_typed if (present == "None").any() else cell)
    sample = spelled.gather_every(len(spelled) // _SAMPLE + 1)
    reading = None
    if _mostly(sample.str.to_lowercase().is_in(["true", "false"])):
        is_pure = spelled.str.to_lowercase().is_in(["true", "false"]).all()
        reading = Reading(cell.str.to_lowercase() == "true") if is_pure else None
    elif options.date_format or _mostly(sample.str.contains(_DATE_LIKE)):
        reading = _read_times(spelled, sample, cell, options)
    if reading is None and _mostly(
        sample.str.contains(rf"^[+\-\u2212]?(?:[\d.,][\d.,{_SPACES}eE+-]*|(?i:inf|infinity))$")
    ):
        reading = _read_numbers(spelled, cell, options)
    return reading or Reading(as_typed)


def _mostly(flags: pl.Series) -> bool:
    return 2 * int(flags.sum()) >= len(flags)


def _read_numbers(spelled: pl.Series, cell: pl.Expr, options: ReadOptions) -> Reading | None:
    if spelled.str.contains(_CODE).any():
        return Reading(cell) if _mostly(spelled.cast(pl.Float64, strict=False).is_not_null()) else None
    if options.decimal != "," and not (plain := spelled.cast(pl.Float64, strict=False)).has_nulls():
        if (plain % 1 == 0).all() and not spelled.str.contains(r"[.eE]").any():
            return Reading(cell if spelled.cast(pl.Int64, strict=False).has_nulls() else cell.cast(pl.Int64))
        grouped = all(part.str.contains(_WITH_DECIMAL[","]).all() for part in (spelled.head(_SAMPLE), spelled))
        return Reading(cell.cast(pl.Float64), could_be_thousands=grouped and options.decimal is None)

    signed = spelled.str.replace_many(_IN_ASCII)
    fits = {mark: signed.str.contains(_WITH_DECIMAL[mark]) for mark in options.decimal or ".,"}
    mark = max(fits, key=lambda mark: int(fits[mark].sum()))
    if not _mostly(fits[mark]):
        return None
    numbers = signed.filter(fits[mark])
    if len(fits) == 2 and fits["."].sum() == fits[","].sum() and numbers.str.contains(",", literal=True).any():
        return Reading(cell, thousands_doubt(spelled.name, "comma"))

    text = cell.str.replace_many(_IN_ASCII)
    canonical = text.str.replace_all(f"[{'.' if mark == ',' else ','}{_SPACES}]", "").str.replace(
        ",", ".", literal=True
    )
    has_fractions = bool(numbers.str.contains(f"[{mark}eE]").any())
    if fits[mark].all():
        values = canonical.cast(pl.Float64 if has_fractions else pl.Int64, strict=False)
    else:
        values = pl.when(text.str.contains(_WITH_DECIMAL[mark])).then(canonical).otherwise(cell)
    strays = len(spelled) - len(numbers)
    note = (
        f"{spelled.name} is left as text, because it is not a number in {counted(strays, 'row')}." if strays else None
    )
    return Reading(values, note=note, has_decimal_comma=mark == "," and has_fractions)


def thousands_doubt(name: str, mark: str) -> str:
    return (
        f"The {mark} in {name} could mark decimals or thousands, so the column is left as text. "
        'Set `read: {decimal: ","}` or `read: {decimal: "."}`.'
    )


def _read_times(spelled: pl.Series, sample: pl.Series, cell: pl.Expr, options: ReadOptions) -> Reading | None:
    def parsed(text: pl.Series, formats: list[str]) -> pl.Series:
        try:
            return text.to_frame().select(_parse_times(pl.first(), formats)).to_series()
        except pl.exceptions.PolarsError:
            raise DataError(f"`read.date_format` is not a whole date such as %d/%m/%Y: {formats}.") from None

    # A format that the policy gives settles the matter; other columns are still read in the usual ways.
    candidates = [list(options.date_format)] if options.date_format else []
    if not candidates or not _mostly(parsed(sample, candidates[0]).is_not_null()):
        candidates = list(_likely_formats(sample))
    if not candidates:
        return None
    distinct = spelled.unique()
    tried = sorted(
        ((parsed(distinct, formats), formats) for formats in candidates), key=lambda pair: pair[0].null_count()
    )
    best, formats = tried[0]
    if any(times.null_count() == best.null_count() and not times.equals(best) for times, _ in tried[1:]):
        doubt = f"Day and month cannot be told apart in {spelled.name}, so the column is left as text."
        return Reading(
            cell,
            f'{doubt} Set `read: {{date_format: "{_fitting(formats, sample)}"}}` or "{_fitting(tried[1][1], sample)}".',
        )

    times = _parse_times(cell, formats)
    if not any("%H" in each or "%I" in each or "%T" in each for each in formats):
        times = times.dt.date()
    return Reading(pl.coalesce(times.dt.to_string("iso:strict"), cell) if best.has_nulls() else times)


def _fitting(formats: list[str], sample: pl.Series) -> str:
    return min(formats, key=lambda each: sample.str.to_datetime(each, strict=False).null_count())


def _likely_formats(sample: pl.Series) -> Iterator[list[str]]:
    """For each spelling of the day that fits most of the sample, that with the spellings of the time of day."""
    if not _mostly(sample.str.contains(_DATE_LIKE)):
        return
    clocks = _CLOCKS if sample.str.contains(":").any() else ("",)
    days = _DAYS[:1] if _mostly(sample.str.contains(r"^\d{4}-")) else _DAYS
    for day in days:
        formats = [day + clock for clock in clocks]
        if _mostly(sample.to_frame().select(_parse_times(pl.first(), formats).is_not_null()).to_series()):
            yield formats


def _parse_times(text: pl.Expr, formats: list[str]) -> pl.Expr:
    """By the first format that fits. Times with an offset become UTC."""
    plain = text.str.replace(r"^(\d{4}-\d\d-\d\d)T", "$1 ")
    tries = [
        (text if "T" in each else plain).str.to_datetime(each, time_unit="us", strict=False).dt.replace_time_zone(None)
        for each in formats
    ]
    # %Y would take the 24 of 31/01/24 for a year in antiquity.
    return pl.coalesce(pl.when(times.dt.year() >= 1000).then(times) for times in tries)
