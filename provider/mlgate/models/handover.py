"""Which form of each column a model is given. It is settled once, so that altered rows come in the same."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import polars as pl

from mlgate.errors import CheckError
from mlgate.models.originals import Originals
from mlgate.models.predictors.parts import plain
from mlgate.phrases import percent
from mlgate.stats.rows import class_name
from mlgate.tables.originals.columns import Form

if TYPE_CHECKING:
    import pandas as pd

_RIVALS: dict[Form, tuple[Form, ...]] = {
    "pandas": ("pandas", "text", "verbatim", "value"),
    "text": ("text", "verbatim", "value"),
}
"""The forms that a model's levels choose among. Of two that match as well, the earlier is taken."""


class Handover:
    """A column is as pandas holds or reads it, unless the model says, or shows by raising, that it takes another."""

    def __init__(self, source: Originals) -> None:
        self.source = source
        self.forms: dict[str, Form] = {}
        self.fault: str | None = None
        """Why the model's outputs for this table would mean nothing."""

    def frame(self, rows: pl.DataFrame) -> pd.DataFrame:
        return self.source.restore(rows, self.forms)

    def settle(
        self,
        columns: Sequence[str],
        declared: Mapping[str, Form],
        levels: Mapping[str, Sequence[Any]],
        call: Callable[[pl.DataFrame], object],
    ) -> None:
        """`declared` and `levels` are what the model says of some columns, and `call` runs it on rows."""
        as_text = {name for name, form in declared.items() if form != "value"}
        self.source.prepare(columns, as_text | {name for name in levels if str in map(type, levels[name])})
        self.forms = {name: declared.get(name, "pandas") for name in columns}
        for name, specimens in self.source.specimens(list(levels)).items():
            self._match_levels(specimens.alias(name), levels[name], is_converted=name in declared)
        known = {*declared, *levels}
        doubtful = [name for name in columns if name not in known and self.source.is_doubtful(name)]
        if doubtful and not self.fault:
            rows = self.source.trial_rows(columns)
            self._try_out(doubtful, lambda: _succeeds(call, rows))
        self.source.keep(self.forms)

    def _match_levels(self, specimens: pl.Series, levels: Sequence[Any], *, is_converted: bool) -> None:
        """A signature converts between numbers and text, so then only the spelling counts."""
        name, known = specimens.name, set(levels)

        def values_in(form: Form) -> list[Any]:
            with suppress(CheckError):  # Not every column can be had in every form.
                return list(map(plain, self.source.restore(specimens.to_frame(), {name: form}).iloc[:, 0].dropna()))
            return []

        tried = {form: values_in(form) for form in _RIVALS.get(self.forms[name], [self.forms[name]])}
        self.forms[name] = max(tried, key=lambda form: sum(value in known for value in tried[form]))
        values, spellings = tried[self.forms[name]], set(map(class_name, known)) if is_converted else ()
        is_respelled = is_converted and len({isinstance(each, str) for each in (*values, *known)}) > 1
        strangers = sum(not (value in known or (is_respelled and class_name(value) in spellings)) for value in values)
        if known and 2 * strangers > len(values):
            self.fault = (
                f"About {percent(round(strangers / len(values), 2))} of the values in {name} are none of the levels "
                "that the model knows. Give that column with the type and the spelling that it had in training."
            )

    def _try_out(self, names: Sequence[str], succeeds: Callable[[], bool]) -> None:
        """Convert as few of these columns as the model needs. If that does not help, the fault lies elsewhere."""
        if succeeds():
            return
        as_in_pandas = self.forms
        self.forms = as_in_pandas | dict.fromkeys(names, "value")
        if not succeeds():
            self.forms = as_in_pandas
            return
        for name in names if len(names) > 1 else ():
            self.forms[name] = "pandas"
            self.forms[name] = "pandas" if succeeds() else "value"


def _succeeds(call: Callable[[pl.DataFrame], object], rows: pl.DataFrame) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            call(rows)
    except Exception:
        return False
    return True
