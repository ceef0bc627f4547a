"""`latency`: how quick and how large the model is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.checks.serving.costs import Cost, CostCheck
from mlgate.measurements import Limit
from mlgate.options import mistake
from mlgate.phrases import counted, figure
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    from mlgate.checks.serving.served import Served

_LOAD_SECONDS = 60
_SPIKE_SECONDS = 5


class Latency(CostCheck):
    """The model's response time, throughput, size or peak memory is within a limit, or close to the champion's."""

    check: Literal["latency"] = "latency"
    of: Literal["row", "batch", "steady", "spike", "throughput", "size", "memory"] = Field(
        "row",
        description="Milliseconds for one `row`, for a `batch`, or for a request under `steady` load or in a `spike`. "
        "Or `throughput` in single rows a second, or `size` or peak `memory` in MB.",
    )
    percentile: float = Field(95, gt=0, lt=100, description="Of the times.")
    min: float | None = Field(None, gt=0, description="For `throughput`: the least that it may be.")
    rate: float | None = Field(None, ge=1, le=20_000, description="For `steady` and `spike`: requests a second.")
    surge: float = Field(10, gt=1, le=100, description="For `spike`: how many times the rate rises, for 5 seconds.")

    @property
    def limit(self) -> Limit:
        return Limit(min=self.min, max=self.max)

    @model_validator(mode="after")
    def _refuse_what_does_not_fit(self) -> Self:
        if (self.max if self.of == "throughput" else self.min) is not None:
            raise mistake("`throughput` takes `min`, and every other figure takes `max`.", at="of")
        if (self.rate is None) == (self.of in ("steady", "spike")):
            raise mistake("`steady` and `spike` need a `rate`, and no other figure takes one.", at="of")
        return self

    @property
    def subject(self) -> str:
        return self.of if self.of in ("throughput", "size", "memory") else f"{self.of} p{figure(self.percentile)}"

    def ratio(self, ours: float, theirs: float) -> float:
        return theirs / ours if self.of == "throughput" else ours / theirs

    def costs(self, models: Sequence[Served]) -> list[Cost]:
        from mlgate.checks.serving.served import timings

        if self.of == "size":
            return [Cost(size, f"The model takes {figure(size)} MB") for size in (each.megabytes() for each in models)]
        if self.of == "memory":
            peaks = (each.peak_megabytes(self.batch_size) for each in models)
            return [Cost(peak, f"A process that scores a batch peaks at {figure(round(peak))} MB") for peak in peaks]
        return list(map(self._timed, timings(models, self.batch_size if self.of == "batch" else 1, self.seconds)))

    def _timed(self, seconds: Array) -> Cost:
        calls, rows = len(seconds), self.batch_size if self.of == "batch" else 1
        throughput, what = rows / seconds.mean(), counted(rows, "row")
        if self.rate:
            seconds, throughput = self._under_load(seconds, self.rate)
            what = (
                f"a request in a spike to {figure(self.rate * self.surge)}"
                if self.of == "spike"
                else f"a request at {figure(self.rate)}"
            )
            what += f" a second, of which one worker answers {figure(round(throughput))},"
        details = {f"p{rank}_ms": 1000 * np.percentile(seconds, rank) for rank in (50, 95, 99)}
        details["rows_per_second"] = throughput
        if self.of == "throughput":
            return Cost(
                throughput, f"One worker answers {figure(round(throughput))} single rows a second", calls, details
            )
        time = 1000 * float(np.percentile(seconds, self.percentile))
        return Cost(time, f"The p{figure(self.percentile)} time for {what} is {figure(time)} ms", calls, details)

    def _under_load(self, seconds: Array, rate: float) -> tuple[Array, float]:
        """The requests' response times, and how many are answered in a second, with the timed calls as one queue."""
        rng = self.rng()
        span, rate = (_SPIKE_SECONDS, rate * self.surge) if self.of == "spike" else (_LOAD_SECONDS, rate)
        arrivals = np.sort(rng.uniform(0, span, round(span * rate)))
        responses = response_times(arrivals, rng.choice(seconds, len(arrivals)))
        return responses, len(arrivals) / max(arrivals[-1] + responses[-1], span)


def response_times(arrivals: Array, work: Array) -> Array:
    """Waiting and working, by Lindley's recursion. Assumes one worker, who takes requests in their order."""
    worked = np.cumsum(work)
    responses: Array = worked + np.maximum.accumulate(arrivals - (worked - work)) - arrivals
    return responses
