"""From columns of text to the numbers, times and booleans that they spell."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlgate.errors import DataError
from mlgate.phrases import counted, listed
from mlgate.tables.engine import FEW_ROWS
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
_NUMBER_LIKE = rf"^[+\-\u2212]?(?:[\d.,][\d.,{_SPACES}eE+-]*|(?i:inf|infinity))$"
_ODD_NEGATIVE = r"^(?:\([\d.,]+\)|[\d.,]+-)$"
_UNIT = r"[\p{Sc}%]"
"""A currency sign or a percent sign."""

_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    *(mark.join([*order, year]) for mark in "/-" for order in (("%d", "%m"), ("%m", "%d")) for year in ("%Y", "%y")),
    "%d.%m.%Y",
    *(f"%d{mark}%B{mark}{year}" for mark in " -" for year in ("%Y", "%y")),
    "%B %d, %Y",
)
_ISO_CLOCKS = tuple(mark + clock for mark in " T" for clock in ("%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z"))
_CLOCKS = (*_ISO_CLOCKS, " %I:%M:%S %p", " %I:%M %p", "")
_DATE_LIKE = r"^(?:\d{1,4}[-/. ](?:\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d{1,2}, \d{4})"
_SERIAL_OF_1970, _LAST_SERIAL = 25_569, 2_958_466
_SAMPLE = 200

Text = TypeVar("Text", pl.Series, pl.Expr)


@dataclass(frozen=True)
class Reading:
    """How one column's text becomes its values."""

    values: pl.Expr
    doubt: str | None = None
    note: str | None = None
    is_formatted: bool = False
    """The cells are dates, or numbers with a sign or a separator, which pandas would leave as text."""
    has_decimal_comma: bool = False
    could_be_thousands: bool = False
    """Each point is followed by just three digits, which matters if other columns have a decimal comma."""
    time_format: str | None = None


def trimmed(cells: pl.Expr, options: ReadOptions) -> pl.Expr:
    text = cells.str.strip_chars()
    return pl.when(~text.is_in(["", *(options.missing or ())])).then(text)


def plain_numbers(text: pl.Series, options: ReadOptions) -> pl.Series | None:
    """The ints or floats, if each cell is missing or is a number as a program would write it."""
    if options.missing:
        text = text.set(text.is_in(options.missing).fill_null(False), None)
    numbers = text.cast(pl.Float64, strict=False).rechunk()
    if numbers.count() < text.count() and not text.filter(numbers.is_null()).is_in(("", *MISSING_MARKS)).all():
        return None
    values = numbers.to_numpy()
    is_whole, is_missing = values == np.floor(values), np.isnan(values)
    whole = text.filter(is_whole) if is_whole.any() else text.clear()
    if len(whole) and _has_codes(whole, values[is_whole]):
        return None
    if len(whole) + (missing := is_missing.sum()) < len(text):
        return numbers.fill_nan(None) if missing > numbers.null_count() else numbers
    integers = text.cast(pl.Int64, strict=False)
    if integers.count() == len(whole):
        return integers
    # Digits alone that are too many for an int would lose their last places as a float.
    return numbers.fill_nan(None) if whole.str.contains("[.eEiI]").any() else None


def _has_codes(whole: pl.Series, values: NDArray[np.float64]) -> bool:
    """Few cells start with a sign or a needless zero, or are so long, and only those need the slower search."""
    suspects = whole if values.max() >= 1e19 else whole.filter((whole < "1") & (whole != "0"))
    return len(suspects) > 0 and suspects.str.contains(_CODE).any()


def only_words(cells: pl.DataFrame, options: ReadOptions) -> set[str]:
    """The columns of text that need no judging: each cell starts with a letter, and spells no value and no mark."""
    if options.date_format or cells.is_empty():
        return set()
    marks = "|".join(map(pl.escape_regex, (*MISSING_MARKS, *(options.missing or ()))))
    others = rf"^(?:\P{{L}}|(?:|{marks}|(?i:true|false|inf|infinity|nan))$|[A-Za-z]+ \d+, \d)"
    # Each end has a search of its own, or all that lies between would be searched too.
    is_odd = pl.first().str.contains(others) | pl.first().str.contains(r"\s$")
    columns = [column.unique() if _repeats_itself(column) else column for column in cells]
    # One query for all columns, since each takes a while to set up.
    stacked = _evaluated(is_odd.fill_null(False), pl.concat(columns, rechunk=False)).to_numpy()
    has_others = np.logical_or.reduceat(stacked, np.cumsum([0, *map(len, columns[:-1])]))
    return {
        column.name for column, is_mixed in zip(columns, has_others, strict=True) if column.count() and not is_mixed
    }


def _repeats_itself(column: pl.Series) -> bool:
    return len(column) > FEW_ROWS and column.head(10 * _SAMPLE).n_unique() < _SAMPLE


def could_be_thousands(text: pl.Series) -> bool:
    return (text.str.contains(_WITH_DECIMAL[","]) | text.is_in(("", *MISSING_MARKS))).all()


def read_cells(text: pl.Series, as_typed: pl.Expr, options: ReadOptions) -> Reading:
    """Judge a whole column of trimmed cells. `as_typed` is the expression that gives them.

    If most cells spell one type and the rest do not, the column stays text, so that a check can count the rest.
    """
    if options.stays_text(text.name):
        return Reading(as_typed)
    spelled = text.filter(~text.is_in(MISSING_MARKS))
    cell = pl.when(~as_typed.is_in(MISSING_MARKS)).then(as_typed) if len(spelled) < text.count() else as_typed
    if spelled.is_empty():
        return Reading(as_typed if (text == "None").any() else cell)
    sample = spelled.gather_every(len(spelled) // _SAMPLE + 1)
    reading = None
    if _mostly(sample.str.to_lowercase().is_in(["true", "false"])):
        is_pure = spelled.str.to_lowercase().is_in(["true", "false"]).all()
        reading = Reading(cell.str.to_lowercase() == "true") if is_pure else None
    elif _mostly(sample.str.contains(_UNIT)) and _mostly(_without_unit(sample).str.contains(_NUMBER_LIKE)):
        reading = _read_amounts(spelled, cell, options)
    elif options.date_format or _mostly(sample.str.contains(_DATE_LIKE)):
        reading = _read_times(spelled, sample, cell, options)
    if reading is None and _mostly(sample.str.contains(_NUMBER_LIKE)):
        is_serial = options.holds_serial_dates(text.name)
        reading = _read_serial_dates(spelled, cell) if is_serial else _read_numbers(spelled, cell, options)
    return reading or Reading(as_typed)


def _mostly(flags: pl.Series) -> bool:
    return 2 * int(flags.sum()) >= len(flags)


def _read_numbers(spelled: pl.Series, cell: pl.Expr, options: ReadOptions) -> Reading | None:
    if options.decimal != "," and (plain := plain_numbers(spelled, options)) is not None:
        is_doubtful = plain.dtype == pl.Float64 and options.decimal is None and could_be_thousands(spelled)
        return Reading(cell.cast(plain.dtype), could_be_thousands=is_doubtful)
    if spelled.str.contains(_CODE).any():
        return Reading(cell) if _mostly(spelled.cast(pl.Float64, strict=False).is_not_null()) else None

    signed = spelled.str.replace_many(_IN_ASCII)
    fits = {mark: signed.str.contains(_WITH_DECIMAL[mark]) for mark in options.decimal or ".,"}
    mark = max(fits, key=lambda mark: int(fits[mark].sum()))
    if not _mostly(fits[mark]):
        return None
    numbers = signed.filter(fits[mark])
    if len(fits) == 2 and fits["."].sum() == fits[","].sum() and numbers.str.contains(",", literal=True).any():
        return Reading(cell, thousands_doubt(spelled.name, "comma"))

    def canonical(text: Text) -> Text:
        grouping = dict.fromkeys(f"{'.' if mark == ',' else ','}{_SPACES}", "")
        return text.str.replace_many(_IN_ASCII | grouping | {mark: "."})

    has_fractions = bool(numbers.str.contains(f"[{mark}eE]").any())
    has_decimal_comma = mark == "," and has_fractions
    if strays := len(spelled) - len(numbers):
        if spelled.filter(~fits[mark]).str.contains(_ODD_NEGATIVE).all():
            doubt = f"{spelled.name} has numbers like (12) or 12-, so the column is left as text."
            return Reading(cell, f"{doubt} If they are negative, save them as -12.")
        is_number = cell.str.replace_many(_IN_ASCII).str.contains(_WITH_DECIMAL[mark])
        note = f"{spelled.name} is left as text, because it is not a number in {counted(strays, 'row')}."
        values = pl.when(is_number).then(canonical(cell)).otherwise(cell)
        return Reading(values, note=note, is_formatted=True, has_decimal_comma=has_decimal_comma)
    if not has_fractions and canonical(numbers).cast(pl.Int64, strict=False).has_nulls():
        return Reading(cell)
    values = canonical(cell).cast(pl.Float64 if has_fractions else pl.Int64)
    return Reading(values, is_formatted=True, has_decimal_comma=has_decimal_comma)


def thousands_doubt(name: str, mark: str) -> str:
    return (
        f"The {mark} in {name} could mark decimals or thousands, so the column is left as text. "
        'Set `read: {decimal: ","}` or `read: {decimal: "."}`.'
    )


def _read_amounts(spelled: pl.Series, cell: pl.Expr, options: ReadOptions) -> Reading | None:
    """Numbers with a currency sign or a percent sign."""
    name, amounts = spelled.name, _without_unit(spelled)
    units = spelled.filter(amounts.str.contains(_NUMBER_LIKE)).str.extract(_UNIT, 0).drop_nulls()
    if len(signs := units.unique().sort()) > 1:
        return Reading(cell, f"{name} mixes amounts in {listed(signs)}, so the column is left as text.")
    if "%" in signs:
        doubt = f"{name} holds percentages, so the column is left as text: 12% could stand for 12 or for 0.12."
        return Reading(cell, f"{doubt} Save it as plain numbers.")
    reading = _read_numbers(amounts, _without_unit(cell), options)
    note = f"The currency sign in {name} is left out; `read.text` would keep it."
    return reading and replace(reading, note=reading.note or note, is_formatted=True)


def _without_unit(text: Text) -> Text:
    """Accountants write ($12) for -$12."""
    signed = text.str.replace(rf"^(?:\((.*{_UNIT}.*)\)|{_UNIT}\s*\((.*)\))$", "-$1$2")
    return signed.str.replace(rf"\s*{_UNIT}\s*", "")


def _read_serial_dates(spelled: pl.Series, cell: pl.Expr) -> Reading:
    days = spelled.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if strays := len(days) - int(days.is_between(1, _LAST_SERIAL).sum()):
        raise DataError(f"{spelled.name} is not a spreadsheet's day number in {counted(strays, 'row')}.")
    seconds = (cell.str.replace(",", ".", literal=True).cast(pl.Float64) - _SERIAL_OF_1970) * 86_400
    times = (seconds.round().cast(pl.Int64) * 10**6).cast(pl.Datetime("us"))
    return Reading(times.dt.date() if (days % 1 == 0).all() else times)


def _read_times(spelled: pl.Series, sample: pl.Series, cell: pl.Expr, options: ReadOptions) -> Reading | None:
    # A format that the policy gives settles the matter; other columns are still read in the usual ways.
    candidates = [list(options.date_format)] if options.date_format else []
    if not candidates or not _mostly(_parsed(sample, candidates[0]).is_not_null()):
        candidates = _likely_formats(sample)
    if not candidates:
        return None
    tried = sorted((_best_try(spelled, sample, each) for each in candidates), key=lambda pair: pair[0].null_count())
    best, formats = tried[0]
    if any(times.null_count() == best.null_count() and not times.equals(best) for times, _ in tried[1:]):
        doubt = f"Day and month cannot be told apart in {spelled.name}, so the column is left as text."
        return Reading(cell, f'{doubt} Set `read: {{date_format: "{formats[0]}"}}` or "{tried[1][1][0]}".')

    times = _parse_times(cell, formats)
    if not any("%H" in each or "%I" in each or "%T" in each for each in formats):
        times = times.dt.date()
    values = pl.coalesce(times.dt.to_string("iso:strict"), cell) if best.has_nulls() else times
    return Reading(values, is_formatted=True, time_format=formats[0])


def _best_try(text: pl.Series, sample: pl.Series, formats: list[str]) -> tuple[pl.Series, list[str]]:
    """The times, and the formats that they need. Most columns need one, and each takes a pass over the cells."""
    used = [each for each in formats if _parsed(sample, [each]).count()]
    times = _parsed(text, used)
    if len(unread := text.filter(times.is_null())):
        used += [each for each in formats if each not in used and _parsed(unread, [each]).count()]
        times = _parsed(text, used)
    return times, used


def _likely_formats(sample: pl.Series) -> list[list[str]]:
    """For each spelling of the day that fits most of the sample, that with the spellings of the time of day."""
    if not _mostly(sample.str.contains(_DATE_LIKE)):
        return []
    days = _DAYS[:1] if _mostly(sample.str.contains(r"^\d{4}-")) else _DAYS
    clocks = _CLOCKS if sample.str.contains(":").any() else ("",)
    likely = [day for day in days if _mostly(_parsed(sample, [day + clock for clock in clocks]).is_not_null())]
    return [[day + clock for clock in _CLOCKS] for day in likely]


def _parsed(text: pl.Series, formats: list[str]) -> pl.Series:
    try:
        return _evaluated(_parse_times(pl.first(), formats), text)
    except pl.exceptions.PolarsError:
        raise DataError(f"`read.date_format` is not a whole date such as %d/%m/%Y: {formats}.") from None


def _evaluated(values: pl.Expr, column: pl.Series) -> pl.Series:
    """Only the streaming engine shares one column among the cores, but it takes longer to start."""
    query = column.to_frame().lazy().select(values)
    return query.collect(engine="streaming" if len(column) > FEW_ROWS else "in-memory").to_series()


def _parse_times(text: pl.Expr, formats: list[str]) -> pl.Expr:
    """By the first format that fits. Times with an offset become UTC."""
    tries = [text.str.to_datetime(each, time_unit="us", strict=False).dt.replace_time_zone(None) for each in formats]
    # %Y would take the 24 of 31/01/24 for a year in antiquity.
    return pl.coalesce(pl.when(times.dt.year() >= 1000).then(times) for times in tries)
