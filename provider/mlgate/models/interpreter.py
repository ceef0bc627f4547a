"""A model that runs in another Python, which has MLflow and the model's own libraries."""

from __future__ import annotations

import os
import pickle
import subprocess
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from mlgate.errors import UsageError
from mlgate.models import pipe_server
from mlgate.models.predictors import Answer, Predictor, Refusal

# Running the file by its path would put its neighbours before the model's own modules.
_START = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"


class OtherInterpreter(Predictor):
    """A predictor that keeps the model loaded in a child process for as long as it is in use."""

    def __init__(self, python: str | os.PathLike[str], folder: Path) -> None:
        # This process's libraries must not shadow the model's.
        environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
        try:
            self._process = subprocess.Popen(
                [python, "-c", _START, pipe_server.__file__, folder],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # What a model prints may quote rows.
                env=environment,
            )
        except OSError as error:
            raise UsageError(f"`model_python` is {python}, which cannot be run: {error.strerror}.") from None
        weakref.finalize(self, _stop, self._process)
        try:
            self.mismatched_requirements: list[str] = self._receive()
        except Refusal:
            raise UsageError(f"`model_python` is {python}, which must be a Python with MLflow and pandas.") from None

    def load(self) -> OtherInterpreter:
        vars(self).update(self._receive())
        return self

    def predict(self, frame: pd.DataFrame) -> Answer:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # Receiving will say that the process has ended.
            pipe_server.send(
                self._process.stdin, {name: pipe_server.pack_column(frame[name]) for name in frame.columns}
            )
        return Answer(*map(pipe_server.unpack, self._receive()))

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            reply = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            _stop(self._process)
            raise Refusal(f"its interpreter ended with status {self._process.returncode}") from None
        if isinstance(reply, str):
            raise Refusal(reply)
        return reply


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired, ValueError):
        process.communicate(timeout=5)
    process.kill()
    process.wait()
