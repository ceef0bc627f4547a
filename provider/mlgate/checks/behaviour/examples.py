"""`examples`: cases with known answers."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import narwhals as nw
import numpy as np
from pydantic import Field, model_validator

from mlgate.checks.base import Needs
from mlgate.checks.behaviour.counterexamples import keep
from mlgate.checks.behaviour.metamorphic import movement
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Rule
from mlgate.options import PolicyPath, Several, Share, Value, mistake
from mlgate.phrases import counted, listed, percent, unknown
from mlgate.stats.rows import Array, class_key
from mlgate.tables.values import adapt

if TYPE_CHECKING:
    import polars as pl

MAX_CASES = 100_000
"""Cases are built one at a time in Python, and a template with many blanks soon makes millions."""
_MAX_NAMED = 20
_BLANK = re.compile(r"\{(\w+)\}")

Row = dict[str, Value | None]
Case = tuple[str, Mapping[str, Any]]
"""Where it comes from, as a message would say, and its cells."""


class Examples(GateCheck):
    """The model gives the known answer to each case. A case is a row: the model's inputs, and the target."""

    family = "behaviour"
    kind: ClassVar[Kind] = "rule"
    takes_each: ClassVar[bool] = False

    check: Literal["examples"] = "examples"
    cases: tuple[Row, ...] = Field((), description="Cases written out in the policy.")
    file: PolicyPath | None = Field(None, description="A table of cases beside the policy, such as JSON Lines or CSV.")
    templates: tuple[Row, ...] = Field((), description="Cases whose text has blanks, as in `I {verb} the {thing}`.")
    fill: dict[str, Several[str]] = Field(default_factory=dict, description="The words for each blank.")
    defaults: Row = Field(default_factory=dict, description="Values for the columns that a case leaves out.")
    tolerance: float = Field(0, ge=0, description="For regression: how close to the answer a prediction must be.")
    max_share: Share = Field(0, description="The share of cases that may be wrong.")

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if not (self.cases or self.file or self.templates):
            raise mistake("An examples check needs `cases`, `templates` or a `file`.")
        if self.where:
            raise mistake("An examples check takes no `where`, since it does not read the test rows.", at="where")
        for blank in (blank for template in self.templates for blank in _blanks(template) if blank not in self.fill):
            raise mistake(unknown("entry in `fill` for the blank", blank, self.fill), at="templates")
        sizes = (math.prod(len(self.fill[blank]) for blank in _blanks(template)) for template in self.templates)
        if sum(sizes) > MAX_CASES:
            raise mistake(f"The templates make more than the limit of {MAX_CASES:,} cases.", at="templates")
        return self

    @property
    def subject(self) -> str:
        return self.file.name if self.file else "examples"

    def needs(self) -> Needs:
        return Needs(labels=True, tables=(self.file,) if self.file else ())

    def known(self, trial: Trial) -> tuple[list[Case], pl.DataFrame]:
        """All the cases, those of the file last, and the same as rows of the candidate's inputs and the target."""
        target = trial.table.require(trial.roles.sole_target)
        cases = [*self._written(trial), *self._from_file(trial, [*trial.inputs, target])]
        if not cases:
            raise CheckError(f"{self.subject} holds no cases.")
        like = trial.table.frame.to_native().select(*dict.fromkeys([*trial.inputs, target])).clear().collect()
        like = like if trial.task.has_classes else like.with_columns(like[target].cast(float))
        return cases, self._as_rows(cases, like)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        (cases, rows), target = self.known(trial), trial.table.require(trial.roles.sole_target)
        wrong = np.flatnonzero(self._is_wrong(trial, rows, cases, target))
        keep(self, trial, rows[wrong], rows[target][wrong])

        places = list(dict.fromkeys(cases[index][0] for index in wrong))
        share, allowed = len(wrong) / len(cases), f"at most {percent(self.max_share)}" if self.max_share else "none"
        where = f" ({listed(places, most=5)})" if places else ""
        message = f"The model is wrong in {len(wrong):,} of {counted(len(cases), 'example')}{where}; {allowed} may be."
        details = {"violations": len(wrong), "wrong": places[:_MAX_NAMED]}
        yield Rule.of(self.subject, message, share, Limit(max=self.max_share), n=len(cases), details=details)

    def _written(self, trial: Trial) -> Iterator[Case]:
        for number, case in enumerate(self.cases, 1):
            yield f"case {number}", _respelled(case, trial)
        for number, template in enumerate(self.templates, 1):
            blanks, cells = _blanks(template), _respelled(template, trial)
            for words in product(*(self.fill[blank] for blank in blanks)):
                yield f"template {number}", _filled(cells, dict(zip(blanks, words, strict=True)))

    def _from_file(self, trial: Trial, columns: list[str]) -> Iterator[Case]:
        if self.file is None or not (table := trial.tables[self.file]).row_count:
            return
        if table.row_count > MAX_CASES:
            raise CheckError(f"{self.subject} has more than the limit of {MAX_CASES:,} cases.")
        present = [name for name in columns if table.find(name)]
        for name in present:
            if trial.table.kind(name) != "text":
                table.refuse_doubt(name)
        rows = table.rows(present or table.schema)
        for number, row in enumerate(rows.iter_rows(named=True), 1):
            yield f"row {number} of {self.subject}", row

    def _as_rows(self, cases: list[Case], like: pl.DataFrame) -> pl.DataFrame:
        """With the test data's columns and types."""
        import polars as pl

        def cells(name: str, dtype: nw.dtypes.DType) -> Iterator[Any]:
            for place, case in cases:
                if name not in case and name not in self.defaults:
                    raise CheckError(f"There is no value for {name} in {place}, nor in `defaults`.")
                given = self.defaults.get(name) if case.get(name) is None else case[name]
                cell = None if given is None else adapt(given, dtype)
                if given is not None and (cell is None or (dtype.is_integer() and isinstance(cell, float))):
                    raise CheckError(f"The value for {name} in {place} is not of the test data's type, {dtype}.")
                yield cell

        schema = nw.from_native(like).schema
        return pl.DataFrame({name: list(cells(name, dtype)) for name, dtype in schema.items()}, schema=like.schema)

    def _is_wrong(self, trial: Trial, rows: pl.DataFrame, cases: list[Case], target: str) -> Array:
        codes = {class_key(name): code for code, name in enumerate(trial.classes)}
        answers = [codes.get(class_key(answer)) if codes else answer for answer in rows[target]]
        if None in answers:
            expected = listed(trial.classes, joiner="or") if codes else "a number"
            raise CheckError(f"{target} in {cases[answers.index(None)][0]} is not {expected}.")
        errors = np.abs(movement(np.array(answers, float), trial.score(rows).predictions))
        return errors > (0 if codes else self.tolerance)


def _blanks(template: Row) -> list[str]:
    texts = (cell for cell in template.values() if isinstance(cell, str))
    return list(dict.fromkeys(blank for text in texts for blank in _BLANK.findall(text)))


def _filled(template: Row, words: Mapping[str, str]) -> Row:
    return {
        name: _BLANK.sub(lambda blank: words[blank[1]], cell) if isinstance(cell, str) else cell
        for name, cell in template.items()
    }


def _respelled(case: Row, trial: Trial) -> Row:
    """Under the test data's names, so that a mistyped one cannot fall back on a default unnoticed."""
    return {trial.table.require(name): cell for name, cell in case.items()}
