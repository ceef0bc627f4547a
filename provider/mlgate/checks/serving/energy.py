"""`energy`: an estimate of the electricity that predictions take."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from mlgate.checks.serving.costs import Cost, CostCheck
from mlgate.errors import CheckError
from mlgate.extras import import_extra
from mlgate.phrases import figure

if TYPE_CHECKING:
    from mlgate.checks.serving.served import Served


class Energy(CostCheck):
    """CodeCarbon's estimate of the watt-hours in 1,000 predictions is within a limit, or close to the champion's.

    Where the processor has no energy counter that can be read, it comes from processor time and rated power.
    """

    check: Literal["energy"] = "energy"
    grid: float | None = Field(None, ge=0, description="The grid's grams of CO2e per kWh, to estimate emissions too.")

    @property
    def subject(self) -> str:
        return "energy"

    def costs(self, models: Sequence[Served]) -> list[Cost]:
        return list(map(self._estimated, models))

    def _estimated(self, model: Served) -> Cost:
        tracker, batch, rows = _offline_tracker(), model.requests(self.batch_size)[0], 0
        with tracker:
            end = time.perf_counter() + self.seconds
            while not rows or time.perf_counter() < end:
                model.call(batch)
                rows += len(batch)
        # CodeCarbon logs its failures and carries on.
        kilowatt_hours = getattr(getattr(tracker, "final_emissions_data", None), "energy_consumed", 0)
        if not kilowatt_hours > 0:
            raise CheckError("CodeCarbon could not estimate any energy on this machine; try more `seconds`.")
        watt_hours = kilowatt_hours * 1000 * 1000 / rows
        details: dict[str, Any] = {"is_estimate": True, "watt_hours": watt_hours}
        said = f"1,000 predictions take an estimated {figure(watt_hours)} Wh"
        if self.grid is not None:
            details["grams_co2e"] = watt_hours * self.grid / 1000
            said += f" ({figure(details['grams_co2e'])} g CO2e)"
        return Cost(watt_hours, said, rows, details)


def _offline_tracker() -> Any:
    """Each way to write a file or call a server is shut here, as CodeCarbon's own settings could open it."""
    codecarbon = import_extra("codecarbon", "energy")
    logging.getLogger("codecarbon").setLevel(logging.ERROR)  # It prints several lines before it reads `log_level`.
    return codecarbon.OfflineEmissionsTracker(
        output_methods=[],
        output_handlers=[],
        output_dir=".",
        emissions_endpoint=None,
        live_output_file=None,
        allow_multiple_runs=True,  # Otherwise it takes a lock file.
        force_carbon_intensity_g_co2e_kwh=0,  # Otherwise it may ask a server for the grid's.
        country_iso_code=None,
        cloud_provider=None,
        cloud_region=None,
        tracking_mode="process",
        log_level="error",
    )
