"""`poisoning`: signs that the training data was tampered with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.checks.base import Needs
from mlgate.checks.security.learning import FOLDS, chances, draw_folds, out_of_fold
from mlgate.checks.training import training_sample
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.identifiers import pseudonym
from mlgate.images import holds_images
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Rule, Search, Unmeasured
from mlgate.options import Confidence, Several, Share, Value
from mlgate.phrases import counted, listed, one_line, percent
from mlgate.roles import OF_CLASSES
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    import polars as pl

    from mlgate.checks.security.suspects import RareValues, Suspect

MIN_ROWS = 100
_MIN_SURE_SHARE = 0.1
"""Only a sure prediction can contradict a label, so with fewer of those the labels are all but unchecked."""
_MAX_LISTED, _MAX_TRIGGERS = 1_000, 10  # They keep a report small.


class Poisoning(GateCheck):
    """Few training labels contradict a confident out-of-fold prediction, and no rare value forces one class.

    Honest mistakes and real effects can look the same as tampering, so a finding says where to look. Where the data
    cannot tell them apart, it is an inconclusive warning.
    """

    tasks = OF_CLASSES
    family = "security"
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
    sample_size: int = Field(100_000, ge=MIN_ROWS, description="The most training rows to look at.")
    confidence: Confidence = 0.95

    @property
    def subject(self) -> str:
        return "labels"

    def needs(self) -> Needs:
        return Needs(train=True)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        from mlgate.checks.security.encoding import as_columns, most_related

        rng = self.rng()
        training = training_sample(self, trial, self.sample_size, rng)
        if len(training) < MIN_ROWS:
            doubt = f"There are {counted(len(training), 'training row')}, and it takes {MIN_ROWS} to learn."
            yield Unmeasured(self.subject, doubt, n=len(training))
            return
        rows, labels = training.table.rows(map(training.scored.source.require, trial.features)), training.truth.values
        features, folds = most_related(as_columns(rows), [labels]), draw_folds(training, rng)
        if not features.size:
            raise CheckError("No feature of the training data has values that can be learnt from.")
        probabilities = out_of_fold(features, labels, folds)
        yield self._contradicted(training, probabilities)
        yield from self._triggers(training, rows, features, folds, probabilities)

    def _contradicted(self, training: Trial, probabilities: Array) -> Measurement:
        sureness, rows = probabilities.max(axis=1), counted(len(training), "training row")
        is_sure = sureness >= self.certainty
        flagged = np.flatnonzero(is_sure & (probabilities.argmax(axis=1) != training.truth.values))
        surest = flagged[np.argsort(-sureness[flagged], kind="stable")[:_MAX_LISTED]]
        details = {
            "flagged": len(flagged),
            "positions": surest if training.positions is None else training.positions[surest],
            "sure_share": is_sure.mean(),
        }
        share = len(flagged) / len(training)
        blind_spot = (
            f"A model that did not see the row is {percent(self.certainty)} sure of only {is_sure.sum():,} of "
            f"{rows}, too few to check the labels by. The task is hard, or very many labels are wrong. A lower "
            "`certainty` would check more."
        )
        return Rule.of(
            self.subject,
            f"In {len(flagged):,} of {rows} ({percent(share)}), a model that did not see the row is "
            f"{percent(self.certainty)} sure of another label; at most {percent(self.max_share)} may be so.",
            share,
            Limit(max=self.max_share),
            n=len(training),
            details=details,
            blind_spot=blind_spot if is_sure.mean() < _MIN_SURE_SHARE else None,
            doubt_only_warns=True,
        )

    def _triggers(
        self, training: Trial, rows: pl.DataFrame, features: Array, folds: Array, probabilities: Array
    ) -> Iterator[Measurement]:
        """A binomial test of each suspect against a learner that never saw its value, with Bonferroni's correction."""
        labels, (suspects, searched) = training.truth.values, self._suspects(training, rows)
        level = (1 - self.confidence) / max(searched * len(training.classes), 1)
        expected = _expected_shares(_likeliest(suspects, labels, probabilities), features, labels, folds)
        p_values = {each: each.chance(share) for each, share in expected.items()}

        def search(suspect: Suspect) -> Search:
            return self._trigger(suspect, training, expected[suspect], p_values[suspect], level)

        found = [each for each in expected if search(each).stands_out]
        found.sort(key=p_values.__getitem__)
        if not found:
            message = f"Of {counted(searched, 'rare value')} in the training data, none is shown to force a class."
            limit = Limit(max=self.max_lift)
            yield Search("triggers", message, value=0, p_value=1, level=level, limit=limit, n=len(training))

        # In some columns, such as a tariff's amounts, the rows of any value share their fate, and a value must stand
        # out from those too. Other suspects of its class do not count, or planted values would vouch for each other.
        surprising = [each for each in expected if p_values[each] < 1 - self.confidence]
        for column, label in dict.fromkeys((each.column, each.label) for each in found):
            alike = [each for each in surprising if (each.column, each.label) == (column, label)]
            likeness = self._rare_values(rows[column]).likeness(labels == label, probabilities[:, label], but=alike)
            p_values |= {each: each.chance(expected[each], likeness) for each in alike}
        yield from [trigger for trigger in map(search, found) if trigger.stands_out][:_MAX_TRIGGERS]
        doubtful = [each for each in found if not search(each).stands_out]
        for column in dict.fromkeys(each.column for each in doubtful):
            yield _cannot_tell(column, [each for each in doubtful if each.column == column])

    def _suspects(self, training: Trial, rows: pl.DataFrame) -> tuple[list[Suspect], int]:
        """With how many values were searched."""
        from mlgate.tables.values import equivalents

        source, suspects, searched = training.scored.source, [], 0
        allowed = {
            (source.require(name), same)
            for name, values in self.allow.items()
            for value in values
            for same in equivalents(value, source.dtype(name))
        }
        for values in rows:
            if not (values.dtype.is_nested() or holds_images(values)) and _repeats(values, self.min_rows):
                rare = self._rare_values(values)
                suspects += list(rare.suspects(training.truth, self.min_rows))
                searched += int(np.count_nonzero(rare.sizes >= self.min_rows))
        return [each for each in suspects if (each.column, each.value) not in allowed], searched

    def _rare_values(self, values: pl.Series) -> RareValues:
        from mlgate.checks.security.suspects import RareValues

        return RareValues(values, self.rare * len(values))

    def _trigger(self, suspect: Suspect, training: Trial, expected: float, p_value: float, level: float) -> Search:
        count, label = len(suspect.rows), training.classes[suspect.label]
        place = f"{suspect.column}={_spelled(suspect)}"
        return Search(
            place,
            f"Of the {counted(count, 'training row')} with {place}, {percent(suspect.share)} have the label {label}, "
            f"where the rest of the data predicts {percent(expected)}. It may be a planted trigger; if not, list it "
            "under `allow`.",
            value=suspect.share - expected,
            p_value=p_value,
            level=level,
            limit=Limit(max=self.max_lift),
            n=count,
            details={"column": suspect.column, "class": label, "share": suspect.share, "expected": expected},
        )


def _repeats(values: pl.Series, times: int) -> bool:
    """Whether any value occurs so often. Sorted hashes show that far sooner than a count of each value does."""
    hashes = np.sort(values.hash().to_numpy())
    return bool((hashes[times - 1 :] == hashes[: 1 - times]).any())


def _likeliest(suspects: Sequence[Suspect], labels: Array, probabilities: Array) -> list[Suspect]:
    """As many as can be held out and still leave rows to learn from.

    Where one class is most of the rows, most values have little else. Of those, the least expected ones are taken.
    """
    is_usual = np.bincount(labels) > len(labels) / 2
    ranked = sorted(suspects, key=lambda each: (is_usual[each.label], probabilities[each.rows, each.label].mean()))
    kept = set(ranked[: np.count_nonzero(np.cumsum([len(each.rows) for each in ranked]) <= len(labels))])
    return [each for each in suspects if each in kept]


def _expected_shares(suspects: Sequence[Suspect], features: Array, labels: Array, folds: Array) -> dict[Suspect, float]:
    """The share of each one's rows that should have its label, says a learner that never saw its value."""
    expected: dict[Suspect, float] = {}
    for fold in range(min(FOLDS, len(suspects))):
        held_out, own = folds == fold, suspects[fold::FOLDS]
        held_out[np.concatenate([each.rows for each in own])] = True
        probabilities, places = chances(features, labels, held_out), np.cumsum(held_out) - 1
        expected |= {each: float(probabilities[places[each.rows], each.label].mean()) for each in own}
    return expected


def _cannot_tell(column: str, suspects: Sequence[Suspect]) -> Unmeasured:
    values = [_spelled(each) for each in suspects]
    return Unmeasured(
        column,
        f"Where {column} is {listed(values, joiner='or')}, the label is nearly always one that the rest of the data "
        "does not predict. Its other values have effects of their own too, so a planted trigger cannot be told from an "
        "honest one. List the honest ones under `allow`.",
        n=sum(len(each.rows) for each in suspects),
        details={"column": column, "values": values[:_MAX_LISTED]},
        doubt_only_warns=True,
    )


def _spelled(suspect: Suspect) -> str:
    return one_line(str(pseudonym(suspect.value)))[:60]
