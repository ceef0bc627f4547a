from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import ClassVar, Literal

from pydantic import Field

from mlgate.checks.window import MonitorCheck, Window
from mlgate.errors import CheckError
from mlgate.measurements import Measurement, Rule
from mlgate.options import Duration, spell_duration
from mlgate.phrases import figure

_DAY = timedelta(days=1)


class ChampionAge(MonitorCheck):
    """The champion was promoted recently enough, which shows that retraining has not quietly stopped."""

    about_rows: ClassVar[bool] = False
    takes_each: ClassVar[bool] = False
    reads_rows: ClassVar[bool] = False

    check: Literal["champion_age"] = "champion_age"
    max: Duration = Field(description="How long a champion may serve, such as 90d.")

    def measure(self, window: Window) -> Iterator[Measurement]:
        if window.champion_since is None:
            raise CheckError("It is not known when the champion was promoted; give `champion_since`.")
        age = window.now - window.champion_since
        days = round(age / _DAY, 2)
        message = f"The champion has served for {figure(days)} days; at most {spell_duration(self.max)} is allowed."
        yield Rule("champion", message, holds=age <= self.max, value=days, threshold=self.max / _DAY)
