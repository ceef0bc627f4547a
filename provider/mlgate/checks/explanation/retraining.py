"""What the checks that train the model again have in common."""

from __future__ import annotations

import inspect
import re
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, field_validator

from mlgate.checks.explanation.probing import probe_of
from mlgate.checks.training import training_rows
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.models.classes import match_labels
from mlgate.models.model import adapt
from mlgate.options import imported
from mlgate.phrases import counted
from mlgate.stats.metrics import Metric
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    from mlgate.models.scorer import Scorer


class Retraining(GateCheck):
    """A check on the way that the candidate was trained, which it learns about by training again."""

    family = "explanation"
    metric: Metric = Field(description="What to measure.")
    trainer: str | None = Field(
        None,
        description="The import path of a function `(features, labels, seed)` that returns a fitted model. "
        "By default, a clone of the candidate's estimator is fitted.",
    )

    @field_validator("trainer")
    @classmethod
    def _require_a_function(cls, path: str | None) -> str | None:
        if path is not None and not callable(imported(path)):
            raise ValueError(f"{path} is not a function.")
        return path

    def training_rows(self, trial: Trial) -> Trial:
        training = training_rows(self, trial)
        if absent := [name for name in _inputs(trial) if not training.scored.source.find(name)]:
            raise CheckError(f"The training data lacks {absent[0]}, which the model needs.")
        return training

    def retrain(self, trial: Trial, training: Trial, seed: int) -> tuple[Scorer, bool]:
        """A model fitted to these rows, and whether it took weights. It has the candidate's tags, and so its cut."""
        from mlgate.models.predictors import reason_for
        from mlgate.models.scorer import Scorer

        candidate, inputs = trial.scored.candidate, _inputs(trial)
        try:
            if self.trainer:
                rows = training.rows[list(map(training.table.require, inputs))]
                features = training.scored.candidate.handover.frame(rows)
                labels = training.column(trial.roles.sole_target).to_pandas()
                fitted, is_weighted = imported(self.trainer)(features, labels, seed), False
            else:
                fitted, is_weighted = _fit_clone(training, seed)
        except CheckError:
            raise
        except Exception as error:
            raise CheckError(f"Training on {counted(len(training), 'row')} failed: {reason_for(error)}.") from None
        if not (callable(fitted) or hasattr(fitted, "predict")):
            raise CheckError(f"{self.trainer} returned a {type(fitted).__name__}, not a fitted estimator or function.")
        model = replace(adapt(fitted), tags=candidate.model.tags)
        return Scorer(model, trial.roles, candidate.handover, inputs), is_weighted

    def on_weights(self, trial: Trial, is_weighted: bool) -> str:
        """A sentence to add to a message, if the models were trained without the policy's `weight`."""
        if is_weighted or not trial.roles.weight:
            return ""
        return f" Training did not use {trial.roles.weight}, since {self.trainer or 'the estimator'} takes no weights."


def _inputs(trial: Trial) -> tuple[str, ...]:
    return trial.inputs if trial.scored.candidate.can_rescore else trial.features


def _fit_clone(training: Trial, seed: int) -> tuple[Any, bool]:
    from sklearn.base import clone

    scorer = training.scored.candidate
    if not scorer.can_rescore or not hasattr((probe := probe_of(training, scorer)).estimator, "get_params"):
        raise CheckError("The candidate is no scikit-learn estimator that could be cloned; name a `trainer`.")
    estimator = clone(probe.estimator)
    seeded = [name for name in estimator.get_params() if name.rpartition("__")[2] in ("random_state", "seed")]
    labels = training.truth.values
    if training.task.has_classes and (own := scorer.declared_classes):
        # As the candidate spells them, which its `class_weight` may rely on.
        spelling = dict(zip(match_labels(own, training.classes), own, strict=True))
        labels = np.array([spelling.get(code, name) for code, name in enumerate(training.classes)])[labels]
    estimator.set_params(**dict.fromkeys(seeded, seed))
    features = probe.as_fitted(training.rows)
    if training.weights is not None and _fit_weighted(weighted := clone(estimator), features, labels, training.weights):
        return weighted, True
    return estimator.fit(features, labels), False


def _fit_weighted(estimator: Any, features: Any, labels: Array, weights: Array) -> bool:
    """False if it takes no weights. Only trying tells, since an ensemble's `fit` hands on whatever it is given."""
    from sklearn import config_context

    try:
        # With routing on, each part would have had to ask for the weights.
        with config_context(enable_metadata_routing=False), warnings.catch_warnings():
            warnings.filterwarnings("error", ".* does not appear to accept sample_weight")
            estimator.fit(features, labels, **{_weight_parameter(estimator): weights})
    except (TypeError, ValueError, UserWarning) as error:
        if re.search("sample[ _]weight", str(error)):
            return False
        raise
    return True


def _weight_parameter(estimator: Any) -> str:
    """A pipeline's weights go to its last step, also from within a search or a transformed target."""
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    inner = getattr(estimator, "estimator", getattr(estimator, "regressor", None))
    hands_on = inner is not None and "sample_weight" not in inspect.signature(estimator.fit).parameters
    return _weight_parameter(inner) if hands_on else "sample_weight"
