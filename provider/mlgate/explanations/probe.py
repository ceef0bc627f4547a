"""A model as every explainer sees it: something to ask about rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mlgate.errors import CheckError
from mlgate.extras import import_extra
from mlgate.stats.rows import Array, Outputs

if TYPE_CHECKING:
    import polars as pl

    from mlgate.models.networks import Network
    from mlgate.models.predictors import Estimator
    from mlgate.models.scorer import Scorer
    from mlgate.predictions.task import Task


@dataclass(frozen=True, eq=False)
class Probe:
    scorer: Scorer
    task: Task
    threshold: float | None = None
    """Where the test rows put the cut, if it depends on them."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.task.classes

    @property
    def inputs(self) -> list[str]:
        return list(self.scorer.columns)

    def outputs(self, rows: pl.DataFrame) -> Outputs:
        return self.scorer.score(rows, self.classes, self.threshold)

    def numbers(self, rows: pl.DataFrame) -> Array:
        """What is explained: one column for a value or for the positive one of two classes, else one for each class.

        For a model that gives only labels, it is 1 where the class is predicted and 0 elsewhere.
        """
        outputs = self.outputs(rows)
        numbers = outputs.predictions if outputs.scores is None else self.task.numbers(outputs)
        if len(self.classes) <= 2:
            return numbers.astype(float)[:, None]
        if numbers.ndim == 1:
            return np.asarray(numbers[:, None] == np.arange(len(self.classes)), float)
        return numbers[:, : len(self.classes)]

    def class_of(self, column: int) -> str | None:
        """The class that a column of `numbers` is about."""
        return self.classes[1 if len(self.classes) == 2 else column] if self.task.has_classes else None

    def name_of(self, prediction: float) -> str | float:
        """A prediction as the user would write it."""
        if not self.task.has_classes:
            return float(prediction)
        return self.classes[int(prediction)] if prediction < len(self.classes) else "(another class)"

    @property
    def estimator(self) -> Any:
        """The fitted estimator inside the model, if it has one in this interpreter."""
        return self._wrapped and self._wrapped.estimator

    def as_fitted(self, rows: pl.DataFrame) -> Any:
        """The rows in the form that `estimator` takes."""
        from mlgate.models.predictors import Pyfunc

        assert self._wrapped
        source, frame = self.scorer.model.source, self.scorer.given(rows)
        return self._wrapped.as_fitted(source.typed(frame) if isinstance(source, Pyfunc) else frame)

    def torch_network(self, wanted_by: str, advice: str = "") -> Network:
        """The model, for what must look inside it."""
        from mlgate.models.networks import Network
        from mlgate.models.runtimes import TorchRuntime

        import_extra("torch", "vision")
        source = self.scorer.model.source
        if isinstance(source, Network) and isinstance(source.runtime, TorchRuntime):
            return source
        raise CheckError(f"{wanted_by} needs a PyTorch model that runs in this interpreter. {advice}".strip())

    @property
    def _wrapped(self) -> Estimator | None:
        from mlgate.models.predictors import Estimator, Pyfunc

        source = self.scorer.model.source
        inner = source.wrapped if isinstance(source, Pyfunc) else source
        return inner if isinstance(inner, Estimator) else None
