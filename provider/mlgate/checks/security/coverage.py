"""`coverage`: how much of a network the test rows exercise."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.checks.explanation.probing import probe_of
from mlgate.checks.trial import GateCheck, Trial
from mlgate.errors import CheckError
from mlgate.judge import Kind
from mlgate.measurements import Limit, Measurement, Rule
from mlgate.options import Share
from mlgate.phrases import counted, percent
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    from mlgate.models.networks import Network

_MAX_SHOWN = 50


class Coverage(GateCheck):
    """The test rows exercise enough of a PyTorch network's neurons.

    This is weak evidence. Low coverage suggests narrow test data, but high coverage says little about faults.
    """

    family = "security"
    kind: ClassVar[Kind] = "rule"

    check: Literal["coverage"] = "coverage"
    of: Literal["neurons", "layers"] = Field(
        "neurons",
        description="`neurons`: the share that some row drives past `threshold` (DeepXplore). "
        "`layers`: the share that is among its layer's `top` most active for some row (DeepGauge).",
    )
    min: Share = Field(description="The least coverage.")
    threshold: float = Field(0.75, gt=0, lt=1, description="From a row's least active neuron in a layer to its most.")
    top: int = Field(2, ge=1, description="How many of a layer's neurons a row covers.")
    sample_size: int = Field(10_000, ge=10, description="The most rows to run.")

    @property
    def subject(self) -> str:
        return self.of

    def measure(self, trial: Trial) -> Iterator[Measurement]:
        sample = trial.sample(self.sample_size, self.rng())
        sample.score(sample.rows.head(1))  # A model that cannot be loaded or run says why here.
        network = probe_of(trial).torch_network("`coverage`")
        layers = self._covered(network, sample)
        covered, neurons = sum(int(each.sum()) for each in layers.values()), sum(map(len, layers.values()))
        least = sorted(layers, key=lambda name: layers[name].mean())[:_MAX_SHOWN]
        how = "past the threshold" if self.of == "neurons" else f"into their layer's top {self.top}"
        yield Rule.of(
            self.subject,
            f"{counted(len(sample), 'row')} drive {covered:,} of {counted(neurons, 'neuron')} {how} "
            f"({percent(covered / neurons)}); at least {percent(self.min)} should be. Coverage is weak evidence.",
            covered / neurons,
            Limit(min=self.min),
            n=len(sample),
            details={"least_covered_layers": {name: layers[name].mean() for name in least}},
        )

    def _covered(self, network: Network, sample: Trial) -> dict[str, Array]:
        """A neuron is a unit of a linear layer, or the mean of a convolution's channel."""
        covered: dict[str, Array] = {}

        def note(name: str, layer: Any, given: Any, output: Any) -> None:
            by_neuron = output.movedim(-1, 1) if layer.weight.ndim == 2 else output
            activity = by_neuron.reshape(*by_neuron.shape[:2], -1).float().mean(dim=2).cpu().numpy()
            if activity.shape[1] > 1:
                covered[name] = np.logical_or(covered.get(name, False), self._reached(activity).any(axis=0))

        with ExitStack() as hooks:
            for name, layer in network.runtime.layers("Linear", "Conv1d", "Conv2d", "Conv3d").items():
                hooks.enter_context(layer.register_forward_hook(partial(note, name)))
            sample.score(sample.rows)
        if not covered:
            raise CheckError("The model shows no linear or convolutional layer, as an exported one does not.")
        return covered

    def _reached(self, activity: Array) -> Array:
        if self.of == "layers":
            return (-activity).argsort(axis=1, kind="stable").argsort(axis=1) < self.top
        reached: Array = (
            activity - activity.min(axis=1, keepdims=True) > self.threshold * np.ptp(activity, axis=1)[:, None]
        )
        return reached
