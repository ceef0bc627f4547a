from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar, Literal

from mlgate.checks.base import Needs
from mlgate.checks.monitoring.pooled import OutputDrift
from mlgate.checks.window import Window
from mlgate.errors import CheckError
from mlgate.measurements import Measurement
from mlgate.roles import Roles


class LabelDrift(OutputDrift):
    """The true labels are distributed as in the reference. Rows that have no label are left out."""

    about_model: ClassVar[bool] = False

    check: Literal["label_drift"] = "label_drift"

    def needs(self) -> Needs:
        return Needs(labels=True)

    def subject_in(self, roles: Roles) -> str | None:
        return ", ".join(roles.targets) or None

    def measure(self, window: Window) -> Iterator[Measurement]:
        if not (labels := window.profile.labels):
            raise CheckError("The reference has no labels to compare with.")
        yield from self.search(window.labelled, {label.binning.column: [label] for label in labels})
