"""Libraries that only some features need."""

from importlib import import_module, metadata
from typing import Any

from mlgate.errors import CheckError, UsageError

FULL = "airflow-provider-mlgate"
SKINNY = f"{FULL}-skinny"
"""The same code, without the libraries that checks need."""


class MissingExtraError(CheckError, UsageError):
    """In a check it is an `error` finding. Anywhere else it stops the run."""


def installed_version(distribution: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=distribution)), None)


def is_skinny() -> bool:
    return not installed_version(FULL) and bool(installed_version(SKINNY))


def import_extra(module: str, extra: str) -> Any:
    """A module that one of the package's extras installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {error.name or module}, which cannot be imported. "
            f'In a clone of mlgate, run: pip install ".[{extra}]"'
        ) from error
