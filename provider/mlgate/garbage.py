"""Python's collector of cycles, which by default takes a third of a short process.

MLflow and scikit-learn make most of a million objects as they are imported, and hardly any of them is garbage. It goes
through them again and again, and at exit.
"""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_ROOM_FOR_IMPORTS = 800_000
"""New objects before the first collection."""
_THRESHOLDS = 100_000, 30
"""New objects between two later ones, and collections before their survivors are looked at again."""


@contextmanager
def collected_seldom() -> Iterator[None]:
    def after_the_imports(*_: object) -> None:
        gc.set_threshold(*_THRESHOLDS)

    usual = gc.get_threshold()
    gc.set_threshold(_ROOM_FOR_IMPORTS)
    gc.callbacks.append(after_the_imports)
    try:
        yield
    finally:
        gc.callbacks.remove(after_the_imports)
        # This makes all objects old at no cost. The usual thresholds would otherwise have them looked at straight away.
        gc.freeze()
        gc.unfreeze()
        gc.set_threshold(*usual)


def leave_at_exit() -> None:
    """For a process of our own. Exit handlers still run, and temporary files are still removed."""
    atexit.register(gc.freeze)
