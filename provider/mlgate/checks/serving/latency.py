"""`latency`: how quick and how large the model is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from mlgate.checks.serving.costs import Cost, CostCheck
from mlgate.measurements import Limit
from mlgate.options import mistake
from mlgate.phrases import counted, figure, listed
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    from mlgate.checks.serving.served import Served

_LOAD_SECONDS = 60
_SPIKE_SECONDS = 5
_TIMES = ("row", "batch", "steady", "spike")
_FIGURES_THAT_TAKE = {"percentile": _TIMES, "batch_size": ("batch", "memory"), "surge": ("spike",)}


class Latency(CostCheck):
    """The model's response time, throughput, size or peak memory is within a limit, or close to the champion's.

    The model is called one request at a time. `steady` and `spike` simulate a queue from those times, so they are no
    load test of a server.
    """

    check: Literal["latency"] = "latency"
    of: Literal["row", "batch", "steady", "spike", "throughput", "size", "memory"] = Field(
        "row",
        description="Milliseconds for one `row`, for a `batch`, or for a request in a simulated queue under `steady` "
        "load or in a `spike`. Or `throughput` in single rows a second, or `size` or peak `memory` in MB.",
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
        for option, figures in _FIGURES_THAT_TAKE.items():
            if self.of not in figures and getattr(self, option) != type(self).model_fields[option].default:
                raise mistake(f"`of: {self.of}` takes no `{option}`; that is for {listed(figures)}.", at=option)
        return self

    @property
    def subject(self) -> str:
        return f"{self.of} p{figure(self.percentile)}" if self.of in _TIMES else self.of

    def ratio(self, ours: float, theirs: float) -> float:
        return theirs / ours if self.of == "throughput" else ours / theirs

    def costs(self, models: Sequence[Served]) -> list[Cost]:
        from mlgate.checks.serving.served import timings

        if self.of == "size":
            return [Cost(size, f"The model takes {figure(size)} MB") for size in (each.megabytes() for each in models)]
        if self.of == "memory":
            peaks = (each.peak_megabytes(self.batch_size) for each in models)
            return [Cost(peak, f"A process that scores a batch peaks at {figure(round(peak))} MB") for peak in peaks]
        # With fewer calls, none would be expected beyond the percentile, and the figure would be too low.
        min_calls = math.ceil(round(100 / (100 - self.percentile), 6)) if self.of in _TIMES else 0
        rows = self.batch_size if self.of == "batch" else 1
        return [self._timed(seconds, rows) for seconds in timings(models, rows, self.seconds, min_calls)]

    def _timed(self, seconds: Array, rows: int) -> Cost:
        if self.rate:
            return self._queued(seconds, self.rate)
        throughput = rows / seconds.mean()
        details = _summary(seconds, throughput)
        if self.of == "throughput":
            said = f"Called back to back, the model answers {figure(round(throughput, 1))} single rows a second"
            return Cost(throughput, said, len(seconds), details)
        time = 1000 * float(np.percentile(seconds, self.percentile))
        said = f"The p{figure(self.percentile)} time for {counted(rows, 'row')} is {figure(time)} ms"
        return Cost(time, said, len(seconds), details)

    def _queued(self, seconds: Array, rate: float) -> Cost:
        """Requests arrive at random at an idle worker, and each takes as long as one of the timed calls."""
        rng = self.rng()
        span, rate = (_SPIKE_SECONDS, rate * self.surge) if self.of == "spike" else (_LOAD_SECONDS, rate)
        arrivals = np.sort(rng.uniform(0, span, round(span * rate)))
        responses = response_times(arrivals, rng.choice(seconds, len(arrivals)))
        throughput = len(arrivals) / max(arrivals[-1] + responses[-1], span)
        time = 1000 * float(np.percentile(responses, self.percentile))
        said = (
            f"In a queue simulated from {counted(len(seconds), 'timed call')}, one worker gets {figure(rate)} requests "
            f"a second for {span} seconds and answers {figure(round(throughput, 1))} a second. With the wait, the "
            f"p{figure(self.percentile)} time is {figure(time)} ms"
        )
        return Cost(time, said, len(seconds), _summary(responses, throughput) | {"is_simulated": True})


def _summary(seconds: Array, throughput: float) -> dict[str, Any]:
    times = {f"p{rank}_ms": 1000 * np.percentile(seconds, rank) for rank in (50, 95, 99)}
    return {**times, "rows_per_second": throughput}


def response_times(arrivals: Array, work: Array) -> Array:
    """Waiting and working, by Lindley's recursion. Assumes one worker, who takes requests in their order."""
    worked = np.cumsum(work)
    responses: Array = worked + np.maximum.accumulate(arrivals - (worked - work)) - arrivals
    return responses
