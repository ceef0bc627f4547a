"""Runs in the interpreter that `python=` names. Requests come on standard input, and all that is printed is its log."""

import logging
import os
import pkgutil
import signal
import sys
import threading
import time
import traceback
from queue import SimpleQueue

from mlgate.errors import MlgateError, without_message
from mlgate.extras import FULL, installed_version
from mlgate.garbage import collected_seldom, leave_at_exit
from mlgate.jobs.messages import STOP_SECONDS, Reply, Request

log = logging.getLogger("mlgate")


def serve(pipe: int) -> None:
    os.set_inheritable(pipe, False)
    logging.basicConfig(format="%(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, _leave)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(_take_standard_input(), requests), daemon=True).start()
    leave_at_exit()
    with collected_seldom(), os.fdopen(pipe, "w", encoding="utf-8") as replies:
        # Every version must begin with this line.
        print(installed_version(FULL) or "", file=replies, flush=True)
        while True:
            print(_answer(requests.get()).model_dump_json(), file=replies, flush=True)


def _answer(line: bytes) -> Reply:
    try:
        request = Request.model_validate_json(line)
        job = pkgutil.resolve_name(request.kind).model_validate_json(request.job)
        return Reply(text=job.outcomes().dump_json(job.run(request.connections())).decode())
    except MlgateError as error:
        return Reply.failing(error)
    except Exception as error:
        log.error("%s was raised here:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
        return Reply.failing(without_message(error))


def _take_standard_input() -> int:
    """So that no model or library can read from it."""
    taken = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return taken


def _listen(pipe: int, requests: SimpleQueue[bytes]) -> None:
    with os.fdopen(pipe, "rb") as lines:
        for line in lines:
            requests.put(line)
    # The task has gone, perhaps killed with no time to stop us. It gave us a process group of our own.
    os.killpg(0, signal.SIGTERM)
    time.sleep(STOP_SECONDS)
    os.killpg(0, signal.SIGKILL)


def _leave(number: int, _: object) -> None:
    """By an exception, so that temporary files are removed and served models are stopped."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
