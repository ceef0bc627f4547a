"""What Claims and Guards share: margins, and the least that an interval needs."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator

from mlgate.measurements import Comparison, Limit
from mlgate.phrases import counted, figure
from mlgate.stats.intervals import MIN_CLUSTERS, has_too_few_clusters
from mlgate.stats.rows import Truth


def _parse_margin(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+) ?%?", given.strip()):
        raise ValueError(f"{given!r} is not a number such as 0.01 or a percentage such as -2%.")
    return given.replace(" ", "") if "%" in given else float(given)


Margin = Annotated[float | str, BeforeValidator(_parse_margin)]
"""A number in the metric's own units, or a percentage of what it is compared with."""


def share_in(margin: float | str) -> float:
    """The relative part of a margin: -0.02 for `-2%`, and 0 for a plain number."""
    return float(margin.removesuffix("%")) / 100 if isinstance(margin, str) else 0.0


def resolve_margin(margin: float | str, reference: float) -> float:
    return share_in(margin) * abs(reference) if isinstance(margin, str) else margin


class LeastGain(Limit):
    """A limit on a gain. One below 0 is told as the loss that it allows."""

    def __str__(self) -> str:
        least = self.span[0] or 0
        return f"no worse than the allowed loss of {figure(-least)}" if least < 0 else super().__str__()


def unless_too_few_clusters(measured: Comparison, truth: Truth) -> Comparison:
    if not has_too_few_clusters(truth):
        return measured
    doubt = f"The rows make up only {counted(truth.units, 'cluster')}, and an interval needs {MIN_CLUSTERS}."
    return replace(measured, no_interval=doubt)
