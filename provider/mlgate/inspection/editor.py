"""What a person can do on the page: pick a row, edit it, see it explained, and save it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import narwhals as nw
import polars as pl

from mlgate.checks.explanation.probing import probe_of
from mlgate.checks.trial import Trial
from mlgate.errors import CheckError, UsageError
from mlgate.explanations.columns import common, is_free_text
from mlgate.explanations.local import explain_row
from mlgate.explanations.results import Case
from mlgate.images import holds_images
from mlgate.inspection.examples_file import add_case, correct_cases, examples_file
from mlgate.inspection.vetting import broken_rule, twins
from mlgate.phrases import listed
from mlgate.policy import Policy
from mlgate.report import ModelSummary
from mlgate.stats.rows import class_key
from mlgate.tables.series import holds_levels
from mlgate.tables.values import adapt
from mlgate.workflows.explain import find_ids, find_rows, shuffled_sample

_MAX_CHOICES = 200
_MAX_DIGITS = 18
_EXPECTED = {"int": "a whole number", "float": "a number", "bool": "true or false", "date": "a date such as 2026-03-02"}


@dataclass(frozen=True)
class Field:
    column: str
    original: str
    choices: list[str]
    is_long: bool


@dataclass(frozen=True)
class Opinion:
    """What one model makes of the edited row, and of the row as it was. Or else why it cannot say."""

    role: str
    model: ModelSummary
    case: Case | None = None
    before: Case | None = None
    fault: str | None = None


class RowEditor:
    def __init__(self, trial: Trial, policy: Policy) -> None:
        self.trial, self.file, self._policy = trial, examples_file(policy), policy
        self.target = next(iter(policy.targets), "")
        self._sample = shuffled_sample(trial)
        scorers = {"Candidate": trial.scored.candidate, "Champion": trial.scored.champion}
        self._scorers = {role: scorer for role, scorer in scorers.items() if scorer}
        inputs = {name for scorer in self._scorers.values() for name in scorer.columns}
        self._columns = [name for name in trial.rows.columns if name in inputs]
        for values in trial.rows[self._columns]:
            if values.dtype.is_nested() or holds_images(values):
                raise UsageError(f"{values.name} holds images or lists, which cannot be edited on a page.")
        self._unedited = lru_cache(lambda role, position: self._explain(role, trial.rows[position]))
        if fault := self.opinions(0, trial.rows[0])[0].fault:
            raise UsageError(f"The candidate cannot be inspected. {fault}")

    def find(self, wanted: str) -> int:
        """By id if the policy has one, and otherwise by position."""
        if isinstance(self.trial.roles.id, str):
            return next(find_ids(self.trial, [wanted]))
        return self.position(wanted)

    def position(self, number: str) -> int:
        if not number.isdecimal() or len(number) > _MAX_DIGITS:
            raise UsageError("Give the row's number, counting from 0.")
        return next(find_rows(self.trial, [int(number)]))

    def fields(self, position: int) -> list[Field]:
        fields = []
        for name in self._columns:
            values, is_long = self._sample[name], is_free_text(self._sample[name])
            has_levels = holds_levels(values) and not is_long
            choices = sorted(map(_as_text, common(values, _MAX_CHOICES))) if has_levels else []
            original = _as_text(self.trial.rows[name][position])
            fields.append(Field(name, original, choices, is_long or "\n" in original))
        return fields

    def recorded_answer(self, position: int) -> str:
        found = self.trial.scored.source.find(self.target)
        return _as_text(self.trial.rows[found][position]) if found else ""

    def edited(self, position: int, typed: Mapping[str, str]) -> pl.DataFrame:
        """The row with what was typed, in each column's own type. An empty field is a missing value."""
        row = self.trial.rows[position]
        changed = (name for name in self._columns if typed.get(name, was := _as_text(row[name][0])) != was)
        return row.with_columns(self._parsed(name, typed[name]) for name in changed)

    def opinions(self, position: int, row: pl.DataFrame) -> list[Opinion]:
        original, opinions = self.trial.rows[position], []
        for role, scorer in self._scorers.items():
            model = ModelSummary(name=scorer.model.name, version=scorer.model.version)
            try:
                before = self._unedited(role, position)
                cases = (before, None) if row.equals(original) else (self._explain(role, row), before)
                opinions.append(Opinion(role, model, *cases))
            except CheckError as error:
                opinions.append(Opinion(role, model, fault=str(error)))
        return opinions

    def save(self, row: pl.DataFrame, typed: str) -> str:
        """Add the case to the examples, or correct the answer of one with these values. Says which."""
        answer, policy = self._answer(typed), self._policy
        self._refuse_unfit(row)
        known = list(twins(row, self.trial, policy, self.file))
        others = [twin for twin in known if class_key(twin.answer) != class_key(answer)]
        if fixed := next((twin for twin in others if twin.position is None), None):
            raise UsageError(
                f"The policy gives these values the answer {fixed.answer} in {fixed.place}. Change it there."
            )
        if positions := [twin.position for twin in others if twin.position is not None]:
            correct_cases(self.file, positions, self.target, answer, policy)
            return f"Corrected {others[0].place} from {others[0].answer} to {answer}. The next gate run checks it."
        if known:
            return f"This case is saved already, as {known[0].place}."
        cells = row.select(self._columns).row(0, named=True)
        case = {column: None if cell != cell else cell for column, cell in cells.items()} | {self.target: answer}
        count = add_case(self.file, case, [*self.trial.inputs, self.target], policy)
        return f"Saved as case {count:,} of {self.file.name}. The next gate run checks it."

    def _refuse_unfit(self, row: pl.DataFrame) -> None:
        if broken := broken_rule(row, self._sample, self._policy):
            raise UsageError(f"The case breaks a rule on the data, so it was not saved. {broken.message}")
        try:
            self.trial.score(row)
        except CheckError as error:
            raise UsageError(f"The candidate cannot score the case, so it was not saved. {error}") from None

    def _explain(self, role: str, row: pl.DataFrame) -> Case:
        return explain_row(probe_of(self.trial, self._scorers[role]), row, self._sample, role)

    def _answer(self, typed: str) -> Any:
        """As the data spells it."""
        classes, source = self.trial.classes, self.trial.scored.source
        if classes and class_key(typed) not in map(class_key, classes):
            raise UsageError(f"Choose the right answer: {listed(classes, joiner='or')}.")
        if not classes and not isinstance(adapt(typed, nw.Float64()), int | float):
            raise UsageError("Give the right answer as a number.")
        if found := source.find(self.target):
            return self._parsed(found, typed)[0]
        return typed if classes else float(typed)

    def _parsed(self, name: str, typed: str) -> pl.Series:
        source, dtype = self.trial.scored.source, self.trial.rows.schema[name]
        value = adapt(typed, source.dtype(name)) if typed.strip() else None
        is_fraction = isinstance(value, float) and (dtype.is_integer() or not math.isfinite(value))
        parsed = pl.Series(name, [value]).cast(dtype, strict=False)
        if typed.strip() and (is_fraction or parsed.has_nulls()):
            raise UsageError(f"{name} must be {_EXPECTED.get(source.kind(name), 'like its other values')}.")
        return parsed


def _as_text(value: Any) -> str:
    if value is None or value != value:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value).replace("\r\n", "\n")
