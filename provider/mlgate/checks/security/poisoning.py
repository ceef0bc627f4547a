"""`poisoning`: signs that the training data was tampered with."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.security.learning import (
    FOLDS,
    as_numbers,
    at_most,
    chances,
    draw_folds,
    out_of_fold,
    training_rows,
    without_noise,
)
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind, judge
from mlgate.measurements import Inconclusive, Limit, Measurement, Rule, Search
from mlgate.options import Confidence, Several, Share, Value
from mlgate.phrases import counted, one_line, percent
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    import polars as pl

FEWEST_ROWS = 100
_FORCED, _LEANING = 0.9, 0.7
_MOST_ROWS_LISTED = 1_000
_MOST_TRIGGERS = 10


@dataclass(frozen=True, eq=False)
class _Suspect:
    """A rare value whose rows nearly all have one class."""

    column: str
    value: Any
    rows: Array
    label: int


class Poisoning(GateCheck):
    """Few training labels contradict a confident out-of-fold prediction, and no rare value forces one class.

    Honest mistakes and real effects look the same as tampering, so a finding says where to look.
    """

    kind: ClassVar[Kind] = "search"

    check: Literal["poisoning"] = "poisoning"
    max_share: Share = Field(0.02, description="The share of training rows whose label may be contradicted.")
    certainty: float = Field(0.9, gt=0.5, lt=1, description="How sure of another class a prediction must be.")
    rare: Share = Field(0.02, description="A value is rare if at most this share of the rows has it.")
    min_rows: int = Field(10, ge=5, description="The fewest rows with a value for it to be tested, and named.")
    max_lift: Share = Field(0.5, description="How far a value may raise a class's share above what is expected.")
    allow: dict[str, Several[Value]] = Field(
        default_factory=dict, description="By column, values that are known to force a class for a good reason."
    )
    sample_size: int = Field(100_000, ge=FEWEST_ROWS, description="The most training rows to look at.")
    confidence: Confidence = 0.95

    @property
    def subject(self) -> str:
        return "labels"

    def needs(self) -> Needs:
        return Needs(train=True)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        if not trial.classes:
            raise CheckError("`poisoning` needs classes, and the policy has `task: regression`.")
        rng = self.rng()
        training = at_most(training_rows(self, trial), self.sample_size, rng)
        if len(training) < FEWEST_ROWS:
            doubt = f"There are {counted(len(training), 'training row')}, and it takes {FEWEST_ROWS} to learn."
            yield Inconclusive(self.subject, doubt, n=len(training))
            return
        rows = training.table.rows(map(training.scored.source.require, trial.features))
        features = without_noise(as_numbers(rows), training.truth.values)
        if not features.shape[1]:
            raise CheckError("No feature of the training data has values that can be learnt from.")
        yield self._contradicted(training, out_of_fold(features, training.truth.values, draw_folds(training, rng)))
        yield from self._triggers(training, rows, features)

    def _contradicted(self, training: Trial, probabilities: Array) -> Rule:
        assert training.positions is not None
        probabilities[np.arange(len(training)), training.truth.values] = 0
        against = probabilities.max(axis=1)
        count = int(np.count_nonzero(against >= self.certainty))
        surest = np.argsort(-against, kind="stable")[: min(count, _MOST_ROWS_LISTED)]
        share = count / len(training)
        return Rule(
            self.subject,
            f"In {count:,} of {counted(len(training), 'training row')} ({percent(share)}), a model that did not see "
            f"the row is {percent(self.certainty)} sure of another label; at most {percent(self.max_share)} may be so.",
            holds=Limit(max=self.max_share).allows(share),
            value=share,
            threshold=self.max_share,
            n=len(training),
            details={"flagged": count, "positions": training.positions[surest]},
        )

    def _triggers(self, training: Trial, rows: pl.DataFrame, features: Array) -> Iterator[Search]:
        """A binomial test of each suspect against a learner that never saw its value, with Bonferroni's correction."""
        labels, searched = training.truth.values, 0
        suspects: list[_Suspect] = []
        for column in rows.columns:
            rare = list(self._rare_values(training, rows[column]))
            forcing = [each for each in rare if np.mean(labels[each.rows] == each.label) >= _FORCED]
            suspects += _lone(forcing, rows[column], labels)
            searched += len(rare)
        level, tested = (1 - self.confidence) / max(searched * len(training.classes), 1), []
        for fold in filter(None, (suspects[start::FOLDS] for start in range(FOLDS))):
            unseen = np.zeros(len(labels), bool)
            unseen[np.concatenate([each.rows for each in fold])] = True
            expected = chances(features, labels, ~unseen | unseen.all(), np.arange(len(labels)))
            tested += [self._test(each, training, expected[each.rows, each.label].mean(), level) for each in fold]
        found = [each for each in tested if judge(each, check=self.check).status == "fail"]
        yield from sorted(found, key=lambda each: each.p_value)[:_MOST_TRIGGERS]
        if not found:
            message = f"Of {counted(searched, 'rare value')} in the training data, none is shown to force a class."
            limit = Limit(max=self.max_lift)
            yield Search("triggers", message, value=0, p_value=1, level=level, limit=limit, n=len(training))

    def _rare_values(self, training: Trial, values: pl.Series) -> Iterator[_Suspect]:
        import polars as pl

        from mlgate.tables.values import equivalents

        if values.dtype.is_nested() or values.dtype == pl.Binary:
            return
        source = training.scored.source
        given = (
            value for name, listed in self.allow.items() if source.require(name) == values.name for value in listed
        )
        allowed = {same for value in given for same in equivalents(value, source.dtype(values.name))}
        groups = values.alias("value").to_frame().with_row_index("rows").drop_nulls().group_by("value").agg("rows")
        rare = groups.filter(pl.col("rows").list.len().is_between(self.min_rows, self.rare * len(values)))
        for value, rows in rare.sort("value").iter_rows():
            if value not in allowed:
                yield _Suspect(
                    values.name, value, np.array(rows), int(np.bincount(training.truth.values[rows]).argmax())
                )

    def _test(self, suspect: _Suspect, training: Trial, expected: float, level: float) -> Search:
        from scipy.special import bdtrc

        count, forced = len(suspect.rows), int(np.count_nonzero(training.truth.values[suspect.rows] == suspect.label))
        place, label = f"{suspect.column}={one_line(str(suspect.value))[:60]}", training.classes[suspect.label]
        return Search(
            place,
            f"{forced:,} of the {counted(count, 'training row')} with {place} have the label {label}, where the rest "
            f"of the data predicts {percent(expected)}. It may be a planted trigger; if not, list it under `allow`.",
            value=forced / count - expected,
            p_value=float(bdtrc(forced - 1, count, expected)),
            level=level,
            limit=Limit(max=self.max_lift),
            n=count,
            details={"column": suspect.column, "class": label, "share": forced / count, "expected": expected},
        )


def _lone(suspects: list[_Suspect], values: pl.Series, labels: Array) -> Iterator[_Suspect]:
    """A number whose neighbours on either side lean to the same class is part of a trend."""
    if not (suspects and values.dtype.is_numeric()):
        yield from suspects
        return
    order = np.argsort(values.to_numpy(), kind="stable")[: values.count()]
    places = np.zeros(len(values), np.intp)
    places[order] = np.arange(len(order))
    for suspect in suspects:
        first, count = places[suspect.rows].min(), len(suspect.rows)
        sides = order[max(first - count, 0) : first], order[first + count : first + 2 * count]
        if not any(len(side) and np.mean(labels[side] == suspect.label) >= _LEANING for side in sides):
            yield suspect
