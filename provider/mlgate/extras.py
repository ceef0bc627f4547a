"""Libraries that only some features need."""

from importlib import import_module
from typing import Any

from mlgate.errors import CheckError, UsageError


class MissingExtraError(CheckError, UsageError):
    """In a check it is an `error` finding. Anywhere else it stops the run."""


def import_extra(module: str, extra: str) -> Any:
    """A module that one of the package's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {error.name or module}, which cannot be imported. "
            f'In a clone of mlgate, run: pip install ".[{extra}]"'
        ) from error
