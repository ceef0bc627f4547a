"""`importance`: what the model relies on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.charts import Importances
from mlgate.checks.base import Needs
from mlgate.checks.explanation.probing import probe_of
from mlgate.checks.trial import CannotCompareError, GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.explanations.permutation import REPEATS, SAMPLE_SIZE, as_shares, permutation_drops
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Rule, Skipped, Unmeasured
from mlgate.options import Several, Share, mistake
from mlgate.phrases import counted, figure, percent
from mlgate.stats.metrics import Metric

if TYPE_CHECKING:
    from mlgate.models.scorer import Scorer

Shares = dict[str, float]
"""Largest first."""

_NEARLY_ALL = 0.95
_MAX_SHOWN = 15


class Importance(GateCheck):
    """The candidate relies on the right features, by their shares of its permutation importance on the test rows.

    A feature's importance is how much worse the metric gets when its values are shuffled, or zero if it gets better.
    One feature with most of the importance is often a leak.
    """

    family = "explanation"
    kind: ClassVar[Kind] = "rule"
    check: Literal["importance"] = "importance"
    max_share: Share | None = Field(None, description="The greatest share that one feature may carry.")
    must_matter: Several[str] | None = Field(None, description="Features whose share must be more than `negligible`.")
    must_not_matter: Several[str] | None = Field(None, description="Features whose share may be at most `negligible`.")
    negligible: Share = Field(0.01, description="A feature with this share or less does not matter.")
    max_features: int | None = Field(None, ge=1, description="The most features it may take to carry 95% of the total.")
    min_agreement: float | None = Field(
        None, ge=-1, le=1, description="The least agreement of the ranking with the champion's: 1 is the same order."
    )
    metric: Metric | None = Field(
        None, description="By default `roc_auc`, `r2` for regression, and `balanced_accuracy` without scores."
    )
    sample_size: int = Field(SAMPLE_SIZE, ge=10, description="The most rows to score again.")
    repeats: int = Field(REPEATS, ge=1, le=100, description="How often each feature is shuffled.")

    @model_validator(mode="after")
    def _require_a_rule(self) -> Self:
        rules = ("max_share", "must_matter", "must_not_matter", "max_features", "min_agreement")
        if all(getattr(self, rule) is None for rule in rules):
            raise mistake(f"The check needs at least one of {', '.join(f'`{rule}`' for rule in rules)}.")
        return self

    def needs(self) -> Needs:
        return Needs(labels=True)

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        probe, sample = probe_of(trial), trial.sample(self.sample_size, self.rng())
        metric = self.metric or trial.task.metric_for("skill", has_scores=probe.outputs(sample.rows).scores is not None)
        shares = self._shares(trial, sample, probe.scorer, metric)
        for index, rule in enumerate(self._rules(trial, shares)):
            drawn = replace(rule, details={"metric": metric.subject}, chart=Importances(shares=_largest(shares)))
            yield replace(rule if index else drawn, n=len(sample))
        if self.min_agreement is not None:
            yield self._agreement(trial, sample, metric, shares)

    def _shares(self, trial: Trial, sample: Trial, scorer: Scorer, metric: Metric) -> Shares:
        probe, rng = probe_of(trial, scorer), self.rng().spawn(1)[0]
        named = set(map(trial.table.require, (*(self.must_matter or ()), *(self.must_not_matter or ()))))
        population = trial.within_memory(rng).rows
        drops = permutation_drops(
            probe, sample.rows, sample.truth, metric, rng, population=population, repeats=self.repeats, named=named
        )
        if max(drops.values()) <= 0:
            raise CheckError(f"{metric.heading} is no worse with any feature shuffled, so none has any importance.")
        return as_shares(drops)

    def _rules(self, trial: Trial, shares: Shares) -> Iterator[Rule]:
        if self.max_share is not None:
            limit = Limit(max=self.max_share)
            for name in [name for name, share in shares.items() if not limit.allows(share)] or [next(iter(shares))]:
                yield _share_rule(name, shares, limit, f"no feature may carry more than {percent(self.max_share)}")
        least = percent(self.negligible)
        for name in map(trial.table.require, self.must_matter or ()):
            yield _share_rule(name, shares, Limit(above=self.negligible), f"it must carry more than {least}")
        for name in map(trial.table.require, self.must_not_matter or ()):
            rule = f"it may carry at most {least}. Proxies for it were not tested"
            yield _share_rule(name, shares, Limit(max=self.negligible), rule)
        if self.max_features is not None:
            count = int(np.searchsorted(np.cumsum(list(shares.values())), _NEARLY_ALL)) + 1
            yield Rule.of(
                "sparsity",
                f"It takes {count:,} of {counted(len(shares), 'feature')} to carry {percent(_NEARLY_ALL)} of the "
                f"importance; at most {self.max_features:,} may be needed.",
                count,
                Limit(max=self.max_features),
            )

    def _agreement(self, trial: Trial, sample: Trial, metric: Metric, ours: Shares) -> Measurement:
        assert self.min_agreement is not None
        if trial.scored.champion is None:
            return Skipped("ranking", "There is no champion yet.")
        try:
            theirs = self._shares(trial, sample, trial.scored.champion, metric)
        except CheckError as error:
            return Unmeasured("ranking", str(CannotCompareError.of("champion", error)))
        agreement = rank_agreement(ours, theirs, self.negligible)
        moved = max(ours | theirs, key=lambda name: abs(ours.get(name, 0) - theirs.get(name, 0)))
        return Rule.of(
            "ranking",
            f"The ranking of features agrees with the champion's at {figure(agreement)}; at least "
            f"{figure(self.min_agreement)} is required. {moved} differs most, with {percent(ours.get(moved, 0))} of "
            f"the importance against the champion's {percent(theirs.get(moved, 0))}.",
            agreement,
            Limit(min=self.min_agreement),
            n=len(sample),
            chart=Importances(shares=_largest(ours), champion_shares=_largest(theirs)),
        )


def _largest(shares: Shares) -> Shares:
    return {name: round(share, 4) for name, share in islice(shares.items(), _MAX_SHOWN)}


def _share_rule(name: str, shares: Shares, limit: Limit, rule: str) -> Rule:
    share = shares.get(name, 0.0)
    fact = f"{name} carries {percent(share)} of the importance" if name in shares else f"The model does not read {name}"
    return Rule.of(name, f"{fact}; {rule}.", share, limit)


def rank_agreement(ours: Shares, theirs: Shares, negligible: float) -> float:
    """Vigna's weighted Kendall tau, in which the top ranks count most.

    The order of features that matter to neither model is noise, so they stand as one last rank.
    """
    from scipy.stats import weightedtau

    least = min(negligible, *(max(shares.values()) / 2 for shares in (ours, theirs)))
    both = np.array([[ours.get(name, 0), theirs.get(name, 0)] for name in ours | theirs])
    both = np.where(both > least, both, 0)
    return float(weightedtau(*np.vstack([both[both.any(axis=1)], [0, 0]]).T).statistic)
