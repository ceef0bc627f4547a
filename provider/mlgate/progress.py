"""Word of how far long work has got. Quick work says nothing."""

import logging
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

log = logging.getLogger(__name__)

SECONDS_BETWEEN_REPORTS = 3.0

T = TypeVar("T")


def tracked(steps: Sequence[T], work: str) -> Iterator[T]:
    """The steps, with a line every few seconds: in the log if anyone reads that, else on standard error."""
    reported = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if time.monotonic() - reported >= SECONDS_BETWEEN_REPORTS:
            line, reported = f"{work}: {done:,} of {len(steps):,}", time.monotonic()
            if log.isEnabledFor(logging.INFO):
                log.info(line)
            else:
                print(line, file=sys.stderr)
