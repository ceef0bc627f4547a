"""Python's collector of cycles, which by default takes a third of a short process.

MLflow and scikit-learn make a million objects as they are imported. It goes through them again and again, and at exit.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLDS = 100_000, 30
"""New objects between two collections, and collections before their survivors are looked at again."""


@contextmanager
def collected_seldom() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def leave_at_exit() -> None:
    """For a process of our own. Exit handlers still run, and temporary files are still removed."""
    atexit.register(gc.freeze)
