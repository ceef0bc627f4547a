"""Who did something."""

from __future__ import annotations

import getpass

from pydantic import BaseModel, ConfigDict, Field


def _local_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return "unknown"


class Actor(BaseModel):
    """A person or a task."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    user: str = Field(default_factory=_local_user)
    authenticated: bool = Field(False, description="Airflow vouches for the user's name.")
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    map_index: int | None = None

    @property
    def key(self) -> str | None:
        """The same for every try of one task, and None outside a task."""
        if self.run_id is None:
            return None
        return f"{self.dag_id}/{self.run_id}/{self.task_id}/{-1 if self.map_index is None else self.map_index}"

    def __str__(self) -> str:
        if self.dag_id is None or self.authenticated:
            return self.user
        # A task acts as whoever triggered its run, or else as "airflow".
        return f"DAG {self.dag_id}" + ("" if self.user == "airflow" else f", triggered by {self.user}")

    def is_retry_of(self, earlier: Actor) -> bool:
        return self.key is not None and self.key == earlier.key
