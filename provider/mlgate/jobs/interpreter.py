"""Another Python, which runs one task's Jobs in turn."""

from __future__ import annotations

import logging
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from mlgate.errors import UnreachableError, UsageError
from mlgate.extras import FULL, SKINNY, installed_version
from mlgate.jobs.job import Connections, Job, Outcome
from mlgate.jobs.messages import STOP_SECONDS, Reply, Request

Log = Callable[[int, str], object]
"""Takes a level and a line."""


class Interpreter:
    def __init__(self, python: str | os.PathLike[str], log: Log) -> None:
        self._python = python
        self._version: str | None = None
        ours, theirs = os.pipe()
        self._replies = os.fdopen(ours, "rb")
        try:
            self._process = subprocess.Popen(
                [python, "-P", "-u", "-m", "mlgate.jobs.server", str(theirs)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs],
                env={name: value for name, value in os.environ.items() if name != "PYTHONHOME"},
                start_new_session=True,  # So that what it starts is stopped with it.
            )
        except OSError as error:
            self._replies.close()
            raise UsageError(f"`python` is {python}, which cannot be run: {error.strerror}.") from None
        finally:
            os.close(theirs)
        self._relay = threading.Thread(target=_relay, args=(self._process.stdout, log), daemon=True)
        self._relay.start()

    def run(self, job: Job[Outcome], connections: Connections) -> Outcome:
        request = Request.of(job, connections).model_dump_json()
        self._require_our_version()
        assert self._process.stdin
        with suppress(BrokenPipeError):  # Reading will tell that it has ended.
            self._process.stdin.write(f"{request}\n".encode())
            self._process.stdin.flush()
        if not (line := self._replies.readline()).endswith(b"\n"):
            self.stop()
            status = self._process.wait()
            cause = " It was killed, perhaps for lack of memory." * (status == -signal.SIGKILL)
            raise UnreachableError(f"{self._python} ended with status {status} before its work was done.{cause}")
        return job.outcomes().validate_json(Reply.model_validate_json(line).outcome())

    def _require_our_version(self) -> None:
        if self._version is None:
            self._version = self._replies.readline().decode().strip()
        ours = installed_version(FULL) or installed_version(SKINNY)
        if not self._version:
            raise UsageError(f"`python` is {self._python}, which cannot run mlgate; install {FULL} {ours} in it.")
        if self._version != ours:
            raise UsageError(
                f"`python` is {self._python}, which has mlgate {self._version}, but Airflow has {ours}; "
                "install one version in both."
            )

    def stop(self) -> None:
        """It touches no pipe, so a signal's handler may call it while `run` waits."""
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has ended.
            os.killpg(self._process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_SECONDS)
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.stop()
        self._process.wait()
        self._relay.join(STOP_SECONDS)
        self._replies.close()
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()


def _relay(output: IO[bytes], log: Log) -> None:
    levels = logging.getLevelNamesMapping()
    with output:
        for line in output:
            text = line.decode(errors="replace").rstrip()
            first, _, rest = text.partition(" ")
            if levels.get(first):
                log(levels[first], rest)
            elif text:
                log(logging.INFO, text)
