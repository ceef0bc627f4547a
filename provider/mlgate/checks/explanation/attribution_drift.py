"""`attribution_drift`: whether the model still decides for the same reasons."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.checks.monitoring.column_window import PooledShift
from mlgate.checks.monitoring.pooled import PooledDrift, rows_worth
from mlgate.checks.monitoring.shift_account import chart
from mlgate.checks.window import Window
from mlgate.errors import CheckError
from mlgate.measurements import Errored, Limit, Measurement, Search, Unmeasured
from mlgate.options import Share
from mlgate.phrases import figure, percent, unknown
from mlgate.profiles.attributions import Attributions
from mlgate.profiles.columns.distribution import Distribution
from mlgate.roles import ROW_BY_ROW
from mlgate.stats.rows import Array


class AttributionDrift(PooledDrift):
    """Each feature contributes to the model's output as it did in the reference.

    Unlike `feature_drift`, it lets pass a shift that the model ignores. It needs no model, labels or logged outputs
    in the window: attributions come from an additive stand-in for the model, which the profile holds.
    """

    tasks = ROW_BY_ROW
    family = "explanation"
    names_breaks: ClassVar[bool] = False

    check: Literal["attribution_drift"] = "attribution_drift"
    min_shift: Share = Field(
        0.05, description="The least shift in a feature's attributions, as a share of all features' mean attribution."
    )
    min_fidelity: Share = Field(0.5, description="The least share of the outputs' variance the stand-in must explain.")

    def least_shift(self, distribution: Distribution, counts: Array) -> float:
        """However few rows move, they count by how much they weigh with the model."""
        return 0

    def measure(self, window: Window) -> Iterator[Measurement]:
        profile, attributions = window.profile, window.profile.attributions
        if attributions is None:
            raise CheckError(
                "The profile holds no attributions. Build it with this check in the policy, from at least 100 rows, "
                "and with the model or its logged outputs."
            )
        if attributions.fidelity < self.min_fidelity:
            explained = f"An additive stand-in explains only {percent(max(attributions.fidelity, 0))} of the model's"
            yield Unmeasured(None, f"{explained} outputs, too little to attribute them.", value=attributions.fidelity)
            return

        sizes = {
            name: attributions.size(name, np.array(profile.columns[name][0].counts)) for name in attributions.effects
        }
        names = sorted(sizes, key=lambda name: -sizes[name])
        present = {name: profile.columns[name][:1] for name in names if window.table.find(name)}
        # Attributions move only if the feature does, so its own test, which allows for seasons and clusters, serves.
        yield from self.search(window, present, partial(self._weighed, attributions, sum(sizes.values())))
        yield from (
            Errored(name, unknown("column", name, window.table.schema)) for name in names if name not in present
        )

    def _weighed(self, attributions: Attributions, total: float, look: PooledShift, window: Window) -> Search:
        shift, distribution, pool = look.shift, look.distribution, look.pool
        name, before, after = shift.subject or "", np.array(distribution.counts), pool.counts
        moved = attributions.distance(name, before, after) / total
        was, now = (attributions.size(name, counts) / total for counts in (before, after))
        lean = (attributions.mean(name, after) or 0) / total
        leaning = (
            f" On average it now {'raises' if lean > 0 else 'lowers'} the output." if abs(lean) > moved / 2 else ""
        )
        usual = shift.limit.below or 0  # The part of the feature's own shift that its seasons explain.
        size = f"{figure(moved)} in {rows_worth(shift.n or 0, window)}"
        return replace(
            shift,
            message=f"{name} contributes as before: the shift of {size} is small, or within noise.",
            if_found=f"What {name} contributes has shifted by {size}. Its size is {percent(now)} of the reference's "
            f"total attribution, and was {percent(was)}.{leaning}",
            value=moved,
            effect=moved * (1 - usual / shift.value) if shift.value else 0,
            limit=Limit(below=self.min_shift),
            chart=chart(distribution, after)[0],
            details={
                "windows": pool.windows,
                "reference_share": was,
                "window_share": now,
                "fidelity": attributions.fidelity,
            },
        )
