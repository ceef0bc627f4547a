"""What can be said of a model, and how grave it is."""

from dataclasses import dataclass
from typing import Literal, get_args

ModelState = Literal["failing", "waiting", "overdue", "warning", "acknowledged", "unclear", "unmonitored", "ok"]
STATES: tuple[ModelState, ...] = get_args(ModelState)
"""The gravest first."""


@dataclass(frozen=True)
class Concern:
    state: ModelState
    text: str
    report: str | None = None
    """The run that holds the report which tells more."""
    advice: str = ""
