"""A model as a server would call it: on frames that are ready, one call at a time."""

from __future__ import annotations

import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlgate.errors import CheckError
from mlgate.models.interpreter import OtherInterpreter
from mlgate.models.model import load
from mlgate.models.predictors import Function
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from mlgate.models.scorer import Scorer

MEGABYTE = 1e6

_MIN_CALLS = 5
MAX_EXTRA_SECONDS = 120
"""How much longer than it was asked to a check may go on, to time enough calls for its percentile."""
_DIFFERENT_ROWS = 50
_WARM_UP = 2
_CHILD = f"import sys; sys.path[:0] = sys.argv[1:]; from {__name__} import report_peak; report_peak()"


class Served:
    def __init__(self, scorer: Scorer, rows: pl.DataFrame, rng: np.random.Generator) -> None:
        self.model, self._scorer, self._rows, self._rng = scorer.model, scorer, rows, rng
        self.predictor: Any = scorer.model.source

    def requests(self, size: int) -> list[pd.DataFrame]:
        """A few frames of this many test rows, after the model has been warmed up on them."""
        drawn = self._rng.integers(len(self._rows), size=(max(_DIFFERENT_ROWS // size, 1), size))
        frames = [self._scorer.given(self._rows[rows]) for rows in drawn]
        for _ in range(_WARM_UP):
            self.call(frames[0])
        return frames

    def call(self, frame: pd.DataFrame) -> float:
        """The seconds that it takes. The model gets a copy, as it may alter what it is given."""
        given = frame.copy(deep=False)
        started = time.perf_counter()
        self.predictor.predict(given)
        return time.perf_counter() - started

    def megabytes(self) -> float:
        """Of its files, or else of its pickle."""
        if files := self.model.files:
            return sum(path.stat().st_size for path in (files, *files.rglob("*")) if path.is_file()) / MEGABYTE
        if isinstance(self.predictor, Function):
            raise CheckError("A function has no size to measure; give the model itself, or its MLflow URI.")
        return len(_pickled(self.predictor)) / MEGABYTE

    def peak_megabytes(self, batch_size: int) -> float:
        """Of a new process that loads the model and scores a batch. This one's peak is mostly the test data's."""
        if isinstance(self.predictor, OtherInterpreter):
            raise CheckError("Peak memory cannot be measured for a model that runs in `model_python`.")
        job = _pickled((self.model.files or self.predictor, self.requests(batch_size)[0]))
        child = subprocess.run([sys.executable, "-c", _CHILD, *sys.path], input=job, capture_output=True, check=False)
        if child.returncode:
            raise CheckError(
                f"A new process could not load and run the model: it ended with status {child.returncode}."
            )
        return int(child.stdout.split()[-1]) / MEGABYTE


def timings(models: Sequence[Served], size: int, seconds: float, min_calls: int) -> list[Array]:
    """The seconds of each model's calls. They take turns, so that a busy spell on the machine slows all alike."""
    requests = [model.requests(size) for model in models]
    rounds: list[list[float]] = []
    end = time.perf_counter() + seconds * len(models)
    while len(rounds) < max(min_calls, _MIN_CALLS) or time.perf_counter() < end:
        if len(rounds) == _MIN_CALLS:
            needed = min_calls * np.median(rounds, axis=0).mean()
            if needed > seconds + MAX_EXTRA_SECONDS:
                raise CheckError(
                    f"This percentile takes {min_calls:,} calls, or about {needed:,.0f} seconds. "
                    "Lower `percentile`, or raise `seconds`."
                )
        rounds.append([model.call(own[len(rounds) % len(own)]) for model, own in zip(models, requests, strict=True)])
    return list(np.array(rounds).T)


def _pickled(thing: Any) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(thing))
    except (TypeError, pickle.PicklingError, RuntimeError):
        raise CheckError("The model cannot be pickled; give it as an MLflow URI.") from None


def report_peak() -> None:
    """Runs in the new process."""
    model, frame = pickle.load(sys.stdin.buffer)
    predictor: Any = load(model, "The model").source if isinstance(model, Path) else model
    predictor.predict(frame)
    if sys.platform == "linux":  # There, `getrusage` would give the parent's peak.
        peak = 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    else:
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"\n{peak}")
