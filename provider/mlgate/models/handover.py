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
        frame, names = self.source.restore(rows, self.forms), list(map(self.source.label, rows.columns))
        return frame if names == rows.columns else frame.set_axis(names, axis=1)

    def settle(
        self,
        columns: Sequence[str],
        declared: Mapping[str, Form],
        levels: Mapping[str, Sequence[Any]],
        likely_levels: Mapping[str, Sequence[Any]],
        call: Callable[[pl.DataFrame], object],
    ) -> None:
        """`declared` and the levels are what the model says of some columns, and `call` runs it on rows."""
        known = {**likely_levels, **levels}
        as_text = {name for name, form in declared.items() if form != "value"}
        self.source.prepare(columns, as_text | {name for name in known if str in map(type, known[name])})
        self.forms = {name: declared.get(name, "pandas") for name in columns}
        settled = set(declared)
        for name, specimens in self.source.specimens(list(known)).items():
            form, strangers = self._nearest_form(specimens.alias(name), known[name], is_converted=name in declared)
            if strangers <= 0.5:
                self.forms[name] = form
                settled.add(name)
            elif name in levels:
                self.fault = (
                    f"About {percent(round(strangers, 2))} of the values in {name} are none of the levels that the "
                    "model knows. Give that column with the type and the spelling that it had in training."
                )
        doubtful = [name for name in columns if name not in settled and self.source.is_doubtful(name)]
        if doubtful and not self.fault:
            rows = self.source.trial_rows(columns)
            self._try_out(doubtful, rows, lambda: _succeeds(call, rows))
            for name in doubtful:
                if self.forms[name] == "pandas":
                    self.source.note_codes(name)
        self.source.keep(self.forms)

    def _nearest_form(self, specimens: pl.Series, levels: Sequence[Any], *, is_converted: bool) -> tuple[Form, float]:
        """The form in which most values are among the levels, and the share that are not.

        A signature converts between numbers and text, so then only the spelling counts.
        """
        name, known = specimens.name, set(levels)

        def values_in(form: Form) -> list[Any]:
            with suppress(CheckError):  # Not every column can be had in every form.
                return list(map(plain, self.source.restore(specimens.to_frame(), {name: form}).iloc[:, 0].dropna()))
            return []

        tried = {form: values_in(form) for form in _RIVALS.get(self.forms[name], [self.forms[name]])}
        form = max(tried, key=lambda form: sum(value in known for value in tried[form]))
        values, spellings = tried[form], set(map(class_name, known)) if is_converted else ()
        is_respelled = is_converted and len({isinstance(each, str) for each in (*values, *known)}) > 1
        strangers = sum(not (value in known or (is_respelled and class_name(value) in spellings)) for value in values)
        return form, strangers / len(values) if known and values else 0

    def _try_out(self, names: Sequence[str], rows: pl.DataFrame, succeeds: Callable[[], bool]) -> None:
        """Convert as few of these columns as the model needs."""
        if succeeds():
            return
        unconvertible = {}
        for name in names:
            try:
                self.source.restore(rows[[name]], {name: "value"})
            except CheckError as error:
                unconvertible[name] = str(error)
        as_in_pandas, names = self.forms, [name for name in names if name not in unconvertible]
        self.forms = as_in_pandas | dict.fromkeys(names, "value")
        if not succeeds():
            self.forms, self.fault = as_in_pandas, next(iter(unconvertible.values()), None)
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
